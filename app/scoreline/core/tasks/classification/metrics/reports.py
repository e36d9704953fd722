"""How often each class is predicted and true, and tables of counts and rates by class."""

from typing import Annotated, Any, Literal

import numpy as np

from scoreline.core.arrays import Bools, Floats, whole
from scoreline.core.engine.declaration import Family, Scorer
from scoreline.core.engine.outcome import Outcome, Table, stack
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.methods import SHARE_OF_ROWS
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.classification.classes import BINARY, ONE_LABEL, Classes
from scoreline.core.tasks.classification.confusion import (
    Confusion,
    Counts,
    RowConfusion,
    Support,
    Threshold,
    confusion_of,
)
from scoreline.core.tasks.classification.metrics import rates
from scoreline.core.tasks.classification.metrics.averaging import (
    Average,
    PosLabel,
    ZeroDivision,
    on_positive_class,
    require_multilabel,
)
from scoreline.core.tasks.classification.rows import ClassRows

OUTCOMES = ("tp", "fp", "fn", "tn")

family = Family("classification", columns=("y_true", "y_pred", "y_score"))


def is_predicted(rows: ClassRows, *, code: int, threshold: float | None) -> Bools:
    predictions = rows.predictions(threshold)
    return np.asarray(predictions[:, code] if rows.context.multilabel else predictions == code)


@family.metric(bounds=(0, 1), interval=SHARE_OF_ROWS)
def selection_rate(sample: Sample[Classes], *, pos_label: PosLabel = None, threshold: Threshold = None) -> Outcome:
    """Selection rate: predicted positives / all rows. Among more classes with none positive, each one's share.

    It needs no `y_true`.
    """
    context = sample.context
    for_each = pos_label is None and not context.binary
    codes = list(range(context.listed)) if for_each else [context.code(pos_label)]
    shares: Floats
    if context.has_truth:
        # The label metrics beside it have made these counts already, and a dummy model has expected ones.
        counts = confusion_of(sample, threshold).classes[codes]
        shares = counts.predicted / counts.total
    else:
        terms = (Term(is_predicted, (("code", code), ("threshold", threshold))) for code in codes)
        shares = np.stack([sample.summary(Mean, term=term).mean for term in terms], axis=-1)
    return Outcome(values=shares) if for_each else Outcome(shares[..., 0])


@family.metric(columns=("y_true",), bounds=(0, 1), interval=SHARE_OF_ROWS)
def prevalence(support: Support, context: Classes, *, pos_label: PosLabel = None) -> Outcome:
    """Prevalence: positives / all rows. Among more classes with none positive, each one's share."""
    if pos_label is None and not context.binary:
        return Outcome(values=support.shares[..., : context.listed])
    return Outcome(support.shares[..., context.code(pos_label)])


@family.metric(totals=("matrix",), shapes=ONE_LABEL)
def confusion_matrix(
    confusion: Confusion,
    context: Classes,
    *,
    normalize: Annotated[
        Literal["true", "pred", "all"] | bool | None, "Divide by the total of each true class, predicted class, or all."
    ] = None,
) -> Outcome:
    """Confusion matrix: the weight of each pair of classes, with true ones down and predicted ones across."""
    size = context.listed
    REPLY_VALUES.check(size * size, "labels")
    confusion = confusion.among(size)
    weight = confusion.weight if normalize else whole(confusion.weight)
    matrix = np.zeros((*weight.shape[:-1], size * size), weight.dtype)
    matrix[..., confusion.cells] = weight
    matrix = matrix.reshape(*matrix.shape[:-1], size, size)
    if not normalize:
        return Outcome(matrix=matrix)
    axes: dict[Any, Any] = {"true": -1, True: -1, "pred": -2, "all": (-2, -1)}
    totals = matrix.sum(axis=axes[normalize], keepdims=True)
    return Outcome(matrix=np.where(totals > 0, matrix / totals, 0))


@family.metric(totals=OUTCOMES)
def multilabel_confusion_matrix(
    sample: Sample[Classes],
    *,
    samplewise: Annotated[bool, "Count among the labels of each multilabel row, not the rows of each label."] = False,
    threshold: Threshold = None,
) -> Outcome:
    """One-vs-rest confusion matrices: label, tn, fp, fn and tp, for each class against the rest."""
    context = sample.context
    if samplewise:
        require_multilabel(context, "samplewise")
        return Outcome(table=count_columns(sample.summary(RowConfusion, threshold=threshold).rows))
    counts = confusion_of(sample, threshold).classes[: context.listed]
    return Outcome(table={"label": context.labels, **count_columns(counts)})


@family.metric(
    shapes=BINARY,
    apply=on_positive_class,
    undefined="there are no positives, no false positives or no true negatives",
)
def class_likelihood_ratios(
    counts: Counts,
    *,
    replace_undefined_by: Annotated[
        float | dict[Literal["LR+", "LR-"], float] | None, "The value to give instead of null, for both or for each."
    ] = None,
) -> Outcome:
    """Likelihood ratios: positive_likelihood_ratio = tpr / fpr, and negative_likelihood_ratio = fnr / tnr."""
    table: Table = {}
    ratios: dict[Any, Any] = {"LR+": rates.positive_likelihood_ratio, "LR-": rates.negative_likelihood_ratio}
    for key, ratio in ratios.items():
        fill = replace_undefined_by.get(key) if isinstance(replace_undefined_by, dict) else replace_undefined_by
        table[ratio.__name__] = np.atleast_1d(ratio(counts, replace_undefined_by=fill))
    return Outcome(table=table)


@family.metric(totals=("support",), undefined="a class is never predicted, or has no true rows")
def precision_recall_fscore_support(
    sample: Sample[Classes],
    *,
    beta: rates.Beta = 1.0,
    average: Annotated[Average, "`none` gives a row for each class; any other average gives one row."] = "none",
    pos_label: PosLabel = None,
    zero_division: ZeroDivision = "warn",
    threshold: Threshold = None,
) -> Outcome:
    """Precision, recall, F-score and support: each class's label, rates (f1 is F-beta, given `beta`) and weight."""
    context = sample.context
    options = {"average": average, "pos_label": pos_label, "zero_division": zero_division, "threshold": threshold}
    support = confusion_of(sample, threshold).classes.positives
    table: Table = {"label": context.labels if average == "none" else [pos_label if average == "binary" else None]}
    warnings: tuple[Notice, ...] = ()
    for heading, name in (("precision", "precision"), ("recall", "recall"), ("f1", "fbeta")):
        outcome = Scorer(name, rates.family.metrics[name], {**options, "beta": beta}).compute(sample)
        table[heading] = np.atleast_1d(np.asarray(outcome.values if average == "none" else outcome.value))
        warnings += outcome.warnings
    support = support[[context.code(pos_label)]] if average == "binary" else support[: context.listed]
    table["support"] = whole(support if average == "none" else support.sum(keepdims=True))
    return Outcome(table=table, warnings=warnings)


@family.metric(totals=("support",), undefined="a class is never predicted, or has no true rows")
def classification_report(
    sample: Sample[Classes],
    *,
    target_names: Annotated[list[str] | None, "Names to show for the classes, in `labels` order."] = None,
    zero_division: ZeroDivision = "warn",
    threshold: Threshold = None,
) -> Outcome:
    """Classification report: each class's precision, recall, f1 and support, and their `averages`.

    Those are the micro, macro and weighted ones.
    """
    context = sample.context
    if target_names is not None and len(target_names) != context.listed:
        detail = f"target_names has {len(target_names)} names for {context.listed} classes."
        raise Invalid("labels_mismatch", detail, "target_names")
    averages: list[Any] = ["none", "micro", "macro", "weighted", *(["samples"] if context.multilabel else [])]
    outcomes = [
        precision_recall_fscore_support(sample, average=average, zero_division=zero_division, threshold=threshold)
        for average in averages
    ]
    classes, *rows = ({**(outcome.table or {})} for outcome in outcomes)
    for row in rows:
        del row["label"]
    classes["label"] = target_names or context.labels
    warnings = tuple(dict.fromkeys(notice for outcome in outcomes for notice in outcome.warnings))
    return Outcome(table=classes, averages=stack("average", averages[1:], rows), warnings=warnings)


def count_columns(counts: Counts) -> Table:
    columns: dict[str, Floats] = {"tn": counts.tn, "fp": counts.fp, "fn": counts.fn, "tp": counts.tp}
    return {name: whole(column) for name, column in columns.items()}
