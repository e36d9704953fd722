"""Signs that a request's columns do not belong together, or that some of its labels are wrong."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, Label, Weights, grouping_order, spans_of, tally
from scoreline.core.columns import Column
from scoreline.core.engine.rows import MODEL, UNLABELLED, Inputs
from scoreline.core.errors import Notice, quote, quote_some
from scoreline.core.tasks.classification.classes import Classes

SAMPLED_ROWS = 2000
SAMPLED_CLASSES = 12
WORSE_THAN_CHANCE = 0.45
STANDARD_ERRORS, STANDARD_ERRORS_OF_MANY = 2.3, 3.3


def with_doubts(context: Classes, inputs: Inputs, others: Sequence[Inputs]) -> Classes:
    foreign, doubts = _why_predictions_are_foreign(inputs, others, context), tuple(_chance_warnings(inputs, context))
    if foreign or doubts:
        return replace(context, foreign_predictions=foreign, warnings=context.warnings + doubts)
    return context


def concordance(is_positive: Bools, scores: Floats, weights: Weights = None) -> float:
    """ROC AUC, for a few rows that hold both classes."""
    distinct, places = np.unique(scores, return_inverse=True)
    negatives, positives = tally(2 * places + is_positive, 2 * len(distinct), weights).reshape(-1, 2).T
    return float(positives @ (negatives.cumsum() - negatives / 2) / (positives.sum() * negatives.sum()))


def chance_error(positives: float, negatives: float) -> float:
    """The standard error of ROC AUC when the scores know nothing."""
    return math.sqrt((positives + negatives + 1) / (12 * positives * negatives))


def _chance_warnings(inputs: Inputs, context: Classes) -> Iterator[Notice]:
    """Judged on evenly spaced rows, so that it costs the same however many there are."""
    scores: Column | None = inputs.get("y_score")
    if scores is None or context.multilabel or not context.has_truth:
        return
    rows: Index = slice(None, None, len(scores.values) // SAMPLED_ROWS | 1)
    if UNLABELLED in inputs:
        labelled = np.flatnonzero(~inputs[UNLABELLED].values)
        rows = labelled[:: len(labelled) // SAMPLED_ROWS | 1]
    labels, codes = inputs["y_true"].factors
    codes, values = codes[rows], scores.values[rows]
    weight = inputs["sample_weight"].values[rows] if "sample_weight" in inputs else None
    count = inputs["count"].values[rows] if "count" in inputs else None
    owners = [context.pos_label] if values.ndim == 1 else context.known[: min(values.shape[1], SAMPLED_CLASSES)]
    bar = STANDARD_ERRORS if len(owners) <= 2 else STANDARD_ERRORS_OF_MANY
    for label, column in zip(owners, values.reshape(len(values), -1).T, strict=False):
        if label in labels and _is_worse_than_chance(codes == labels.index(label), column, weight, count, bar):
            whose = f" of the model {quote(inputs[MODEL])}" if MODEL in inputs else ""
            way_out = "Check pos_label" if values.ndim == 1 else "Check that labels is the order of its columns"
            message = (
                f"y_score{whose} is clearly worse than chance for the class {quote(label)}: "
                f"it may be another class's score. {way_out}."
            )
            yield Notice("worse_than_chance", message)
            return


def _is_worse_than_chance(is_positive: Bools, scores: Floats, weight: Weights, count: Weights, bar: float) -> bool:
    weights = count if weight is None else weight if count is None else weight * count
    if weights is None:
        # Nearly every real score is cleared by its means, without a sort.
        positives = np.count_nonzero(is_positive)
        if positives in (0, len(scores)) or scores @ is_positive * len(scores) >= scores.sum() * positives:
            return False
    totals = tally(is_positive.astype(np.intp), 2, weights)
    if not totals.all():
        return False
    sizes = totals
    if weight is not None and weights is not None:
        sizes = totals**2 / tally(is_positive.astype(np.intp), 2, weight * weights)
    area = concordance(is_positive, scores, weights)
    return area < WORSE_THAN_CHANCE and 0.5 - area > bar * chance_error(*sizes)


def _why_predictions_are_foreign(inputs: Inputs, others: Sequence[Inputs], context: Classes) -> str | None:
    """Why `y_pred` cannot stand for the model that `y_score` is from, and the way out; None if it can."""
    predictions: Column | None = inputs.get("y_pred")
    scores: Column | None = inputs.get("y_score")
    if predictions is None or scores is None:
        return None
    cut = ", or threshold to cut the score" if context.binary or context.multilabel else ""
    if any(other.get("y_pred") is predictions and other.get("y_score", scores) is not scores for other in others):
        return (
            "The models have scores of their own, but the y_pred at the top would decide for them alike. "
            f"Send y_pred within the model that it is from{cut}."
        )
    is_unasked = predictions.origin and predictions.origin.is_implied and scores.origin and not scores.origin.is_implied
    if not is_unasked or _could_be_cut(predictions, scores.values, context):
        return None
    return (
        f"The table's column y_pred was not named, and no cut of y_score ({quote_some(scores.headers)}) gives it, so "
        f"it seems to be another model's. Send y_pred=y_pred to score it all the same{cut}; or remove that column."
    )


def _could_be_cut(predictions: Column, scores: Floats, context: Classes) -> bool:
    if context.multilabel:
        alike = predictions.values.shape == scores.shape
        return not alike or all(map(is_cut, predictions.values.T == 1, scores.T))
    labels, codes = predictions.factors
    if not context.binary:
        return scores.ndim == 1 or is_highest(np.array([context.codes.get(each, 0) for each in labels])[codes], scores)
    owner: Label | None = context.pos_label if scores.ndim == 1 else context.known[0]
    own = scores if scores.ndim == 1 else scores[:, 0] - scores[:, -1]
    return owner not in labels or is_cut(codes == labels.index(owner), own)


def is_cut(is_above: Bools, scores: Floats) -> bool:
    """Rounded scores may tie at the cut."""
    return bool(np.where(is_above, scores, np.inf).min() >= np.where(is_above, -np.inf, scores).max())


def is_highest(codes: Ints, scores: Floats) -> bool:
    has_columns = codes.max() < scores.shape[1]
    return bool(has_columns and (scores[np.arange(len(scores)), codes] == scores.max(axis=1)).all())


MOST_TOTAL = 1.051
"""The probabilities of a row sum to less, or the request is refused."""


def suspect_labels(labels: Ints, probabilities: Floats) -> Bools:
    """Confident learning (Northcutt, Jiang and Chuang 2021).

    `labels` are columns of `probabilities`, which must come from a model that was not fitted on these rows.

    A row confidently belongs to a class if it scores at least that class's mean on its own rows. Counting those gives
    how many rows of each label belong to each other class, and that many with the widest margin are marked.
    """
    rows, classes = probabilities.shape
    own = probabilities.take(np.arange(0, probabilities.size, classes) + labels)
    sizes = np.bincount(labels, minlength=classes)
    # The slack keeps scores that are all equal from falling below their rounded mean.
    thresholds = np.where(sizes > 0, np.bincount(labels, own, classes) / sizes - 1e-9, np.inf)
    # No other class can lead in such a row or reach its threshold, which spares most rows a search.
    is_clear = own > max(MOST_TOTAL / 2, MOST_TOTAL - thresholds.min())
    agreeing = np.bincount(labels, is_clear & (own >= thresholds.take(labels)), classes)
    rest = np.flatnonzero(~is_clear)
    is_suspect = np.zeros(rows, np.bool_)
    by_label = rest.take(grouping_order(labels.take(rest), classes))
    for label, span in enumerate(spans_of(np.bincount(labels.take(rest)))):
        some = by_label[span]
        if sizes[label] < 2:
            continue
        scores = np.ascontiguousarray(probabilities.take(some, axis=0).T)
        reached = scores >= thresholds[:, None]
        # A row that reaches one threshold counts for that class, and one that reaches several for its likeliest.
        several = np.flatnonzero(reached.sum(axis=0, dtype=np.int32) > 1)
        reached[:, several] = False
        counts = np.count_nonzero(reached, axis=1) + np.bincount(scores[:, several].argmax(axis=0), minlength=classes)
        counts[label] += agreeing[label]
        counts = _scaled_to(counts, sizes[label])
        for other in np.flatnonzero(counts).tolist():
            margins = scores[other] - scores[label]
            ahead = np.flatnonzero(margins > 0)
            if len(ahead) > counts[other]:
                ahead = ahead[np.argpartition(margins[ahead], -counts[other])[-counts[other] :]]
            is_suspect[some[ahead]] = True
    return is_suspect


def _scaled_to(counts: Ints, total: int) -> Ints:
    """Whole numbers in proportion to `counts` that sum to `total`, by the largest remainders."""
    scaled, remainders = np.divmod(counts * total, counts.sum())
    scaled[np.argsort(-remainders, kind="stable")[: total - scaled.sum()]] += 1
    return np.asarray(scaled)
