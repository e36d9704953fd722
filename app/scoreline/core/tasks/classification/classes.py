"""The classes of a classification request: which there are, their order, and which is positive."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Label
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.rows import Context, Inputs, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.limits import CLASSES
from scoreline.core.names import alike_but_for_case
from scoreline.core.tasks.classification.score_names import (
    PROBABILITY_SLACK,
    class_of_score,
    classes_of_matrix,
    refuse_confidence,
    refuse_other_order,
)

BINARY = ("binary",)
ONE_LABEL = ("binary", "multiclass")
"""The shapes of data that some metrics are confined to."""

PRINTED_GAPS = frozenset(["nan", "NaN", "NULL", "null", "<NA>", "\\N"])
WHOLE_NUMBER = re.compile(r"-?[0-9]+(\.0)?")


@dataclass(frozen=True, kw_only=True)
class Classes(Context):
    swept = "threshold"

    known: tuple[Label | None, ...]
    """Every class; a class's code is its place here. None is the unnamed other side of a lone positive class."""

    listed: int
    """Results are given for this many classes, the first of `known`. `labels` left the others out."""

    left_out: tuple[Label, ...] = ()
    """The classes in the data that `labels` does not list."""

    two_weighed: bool = False
    """Whether there are more than two classes only because of rows of weight 0."""

    ordered: bool = False
    """Whether the caller chose the order."""

    multilabel: bool = False
    indicators: tuple[int, ...] | None = None
    """The multilabel columns that `labels` selects; None for all."""

    one_hot: bool = False
    """Whether multilabel data looks like one class a row: a single 1 in `y_true`, and scores that sum to 1."""

    pos_label: Label | None = None
    has_truth: bool = True
    has_predictions: bool = False
    score_axes: int = 0
    """0 without `y_score`, 1 for a flat one, 2 for a matrix."""

    unit_scores: bool = False
    """Whether every score lies in [0, 1], but for rounding."""

    overshoots: bool = False
    """Whether rounding has put some of those just outside."""

    foreign_predictions: str | None = None
    """Why `y_pred` seems to be from another model than `y_score`. Metrics that would read it are refused."""

    @cached_property
    def labels(self) -> list[Label]:
        return [label for label in self.known[: self.listed] if label is not None]

    @cached_property
    def codes(self) -> dict[Label | None, int]:
        return {label: code for code, label in enumerate(self.known)}

    @property
    def binary(self) -> bool:
        return not self.multilabel and len(self.known) <= 2

    def agrees_with(self, other: Self) -> bool:
        return (self.labels, self.pos_label) == (other.labels, other.pos_label)

    def code(self, label: Label | None) -> int:
        """The code of the class that a metric reports."""
        if label is None:
            if self.multilabel and len(self.known) == 1:
                return 0
            raise Invalid("no_positive_class", self._why_none_is_positive(), "pos_label")
        if label not in self.codes:
            detail = f"pos_label is {quote(label)}, which is not one of the classes: {quote_some(self.labels)}."
            raise Invalid("unknown_label", detail, "pos_label")
        return self.codes[label]

    def _why_none_is_positive(self) -> str:
        classes = quote_some(label for label in self.known if label is not None)
        if self.multilabel:
            return (
                f"y_true is a multilabel matrix ({classes}), and this metric reports one label, which pos_label cannot "
                "name at the top of a request. Select it with labels, or send an average such as macro."
            )
        way_out = "Send pos_label."
        if not self.binary and self.score_axes == 1:
            way_out = "Send pos_label to say whose score a flat y_score is, or a matrix with a column for each class."
        elif not self.binary:
            way_out = "Send pos_label to score one against the rest, or an average such as macro if the metric has one."
        return f"The classes are {classes}, and none is positive by default. {way_out}"

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        settled = {**options}
        cuts = "threshold" in options
        if cuts and options["threshold"] is None:
            settled["threshold"] = self._default_threshold()
        if options.get("pos_label") is None:
            settled["pos_label"] = self.pos_label
        else:
            self.code(options["pos_label"])
        if "average" in options:
            if options["average"] is None:
                settled["average"] = "binary" if self._reports_one(options.get("pos_label")) else "macro"
            # As in scikit-learn, an average over the one class that a flat y_score describes is that class's result.
            if not cuts and self.score_axes == 1 and options["average"] != "none":
                settled["average"] = "binary"
        if not self._needs_positive_class(options, settled):
            settled["pos_label"] = None
            if "pos_label" not in options:
                del settled["pos_label"]
        return settled

    def single_out(self, options: Mapping[str, Any], place: int) -> dict[str, Any] | None:
        if "pos_label" not in options:
            return None
        return {**options, "pos_label": self.known[place], **({"average": "binary"} if "average" in options else {})}

    def remarks(self, sent: Mapping[str, Any], settled: Sequence[Mapping[str, Any]]) -> Iterator[Notice]:
        if not sent and not self.one_hot:
            return
        cuts = {options.get("threshold") for options in settled} - {None}
        if "threshold" in sent and sent["threshold"] not in cuts:
            yield Notice("unused_option", "threshold has no effect: no metric asked for cuts the scores there.")
        elif "threshold" in sent and self.has_predictions:
            yield Notice("unused_column", "threshold was sent, so predictions come from y_score, not y_pred.")
        elif self.one_hot and cuts == {0.5} and not self.has_predictions and not sent:
            message = (
                "y_true is a 0/1 matrix, so it is multilabel and each score is cut at 0.5. "
                "If it is one-hot, send each row's class instead, and the highest score will decide."
            )
            yield Notice("one_hot", message)
        if "pos_label" in sent and all(options.get("pos_label") is None for options in settled):
            message = "pos_label has no effect: no metric that it was sent for singles out one class."
            averaged = any("average" in options for options in settled)
            yield Notice("unused_option", message + ' For that class alone, send "average": "binary".' * averaged)

    def _reports_one(self, own_pos_label: Label | None) -> bool:
        return self.binary or own_pos_label is not None or (self.two_weighed and self.pos_label is not None)

    def _needs_positive_class(self, options: Mapping[str, Any], settled: Mapping[str, Any]) -> bool:
        """Whether the metric reports that class, or reads scores that belong to it."""
        is_averaged = settled.get("average", "binary") != "binary"
        if "pos_label" in options and not is_averaged:
            return True
        if options.get("pos_label") is not None:
            return False
        if "threshold" in options:
            return settled["threshold"] is not None and not self.multilabel
        return self.score_axes == 1 or (self.binary and not is_averaged)

    def refuse_foreign_predictions(self) -> None:
        if self.foreign_predictions and "threshold" not in self.shared:
            raise Invalid("other_model", self.foreign_predictions, "y_pred")

    def _default_threshold(self) -> float | None:
        self.refuse_foreign_predictions()
        if "threshold" in self.shared:
            return float(self.shared["threshold"])
        cut_is_needed = not self.has_predictions and (self.score_axes == 1 or self.multilabel)
        return 0.5 if cut_is_needed and self.unit_scores else None


def spelling_warnings(known: Sequence[Label | None]) -> Iterator[Notice]:
    if not (texts := [label for label in known if isinstance(label, str)]):
        return
    if alike := alike_but_for_case(texts):
        yield Notice(
            "similar_labels",
            f"Classes that differ only by letter case, spaces or a full stop stay distinct: {quote_some(alike, 10)}.",
        )
    # One stray cell, such as "?" or a row of units, makes a file's whole column of numbers text.
    words = [text for text in texts if not WHOLE_NUMBER.fullmatch(text)]
    if 0 < len(words) <= 2 and len(words) < len(texts) - len(words):
        message = f"The classes are numbers, except {quote_some(words)}. If that is a stray cell, correct or empty it."
        yield Notice("stray_labels", message)
    elif gaps := sorted(PRINTED_GAPS.intersection(texts)):
        message = f"{quote_some(gaps)} is scored as a class. If it stands for a missing value, leave such cells empty."
        yield Notice("stray_labels", message)


def resolve_classes(inputs: Inputs, others: Sequence[Inputs]) -> Classes:
    truth: Column = required(inputs.get("y_true"), "y_true")
    scores: Column | None = inputs.get("y_score")
    if "threshold" in inputs:
        required(scores, "y_score", "threshold cuts scores into predictions.")
    low, high = (-np.inf, np.inf) if scores is None else (scores.values.min(), scores.values.max())
    # The slack below 0 shrinks with the scores, so that tiny decision values are not taken for probabilities.
    is_unit = bool(low >= -PROBABILITY_SLACK * max(high, 0) and high <= 1 + PROBABILITY_SLACK)
    facts: dict[str, Any] = {
        "weighted": "sample_weight" in inputs,
        "has_predictions": "y_pred" in inputs,
        "score_axes": 0 if scores is None else scores.values.ndim,
        "unit_scores": is_unit,
        "overshoots": is_unit and bool(low < 0 or high > 1),
    }
    options = {name: inputs[name] for name in ("threshold", "pos_label") if name in inputs}
    if truth.values.ndim == 2:
        # There `pos_label` can only be 1, which says nothing new.
        options.pop("pos_label", None)
        return Classes(**facts, **_multilabel(inputs, truth), shared=options, one_hot=_is_one_hot(truth, scores))
    seen = _seen([inputs, *others])
    weighed = _weighed(seen, [inputs, *others]) if "sample_weight" in inputs else seen
    # A label that only rows of weight 0 have, such as padding, is no class where the scores have no room for it.
    if scores is not None and len(weighed) <= max(scores.values[0].size, 2) < len(seen):
        seen = weighed
    return Classes(**facts, **_single_label(inputs, seen, weighed, scores), shared=options)


def _is_one_hot(truth: Column, scores: Column | None) -> bool:
    if scores is None or scores.values.shape != truth.values.shape:
        return False
    # The first rows settle it for nearly all multilabel data, without a pass over the rest.
    return all(
        (truth.values[rows].sum(axis=1) == 1).all() and (np.abs(scores.values[rows].sum(axis=1) - 1) < 0.01).all()
        for rows in (slice(100), slice(None))
    )


def _multilabel(inputs: Inputs, truth: Column) -> dict[str, Any]:
    width = truth.values.shape[1]
    for name in ("y_pred", "y_score"):
        if name in inputs:
            refuse_other_order(name, inputs[name], truth)
    names: Sequence[Label] = truth.headers if len(truth.headers) == width else range(width)
    labels = inputs.get("labels", names)
    indicators = None
    if "labels" in inputs and set(labels) <= set(names):
        indicators = tuple(map(names.index, labels))
    elif len(labels) != width:
        detail = f"y_true has {width} label columns. labels must name each of them, or select some by number from 0."
        raise Invalid("labels_mismatch", detail, "labels")
    resolved = {"known": tuple(labels), "listed": len(labels), "multilabel": True, "indicators": indicators}
    if "pos_label" in inputs and inputs["pos_label"] != 1:
        detail = (
            f"pos_label is {quote(inputs['pos_label'])}, but y_true is a multilabel matrix, in which 1 marks a label "
            f"as present. To score some of its labels ({quote_some(names)}), select them with labels."
        )
        raise Invalid("unknown_label", detail, "pos_label")
    return resolved


def _seen(models: Sequence[Inputs]) -> list[Label]:
    """The classes in the data: ascending, or as an ordered category has them."""
    first = models[0]
    columns = [("y_true", first["y_true"])]
    columns += [("y_pred", model["y_pred"]) for model in models if "y_pred" in model]
    found: list[tuple[str, Sequence[Label]]] = []
    seen: set[Label] = set()
    for name, column in columns:
        if column.values.ndim == 2:
            detail = f"{name} is a matrix but y_true is flat. A matrix of scores goes in y_score."
            raise Invalid("shape_mismatch", detail, name)
        CLASSES.check(len(column.distinct[0]), name)
        found.append((name, column.factors[0]))
        seen.update(column.factors[0])
    found += [("labels", first.get("labels", ())), ("pos_label", [first["pos_label"]] if "pos_label" in first else ())]
    example = found[0][1][0]
    for name, labels in found:
        if labels and isinstance(labels[0], str) != isinstance(example, str):
            detail = f"y_true holds {quote(example)} but {name} holds {quote(labels[0])}. Use text or numbers in both."
            raise Invalid("mixed_labels", detail, name)
    if not (order := _levels(first["y_true"])):
        return sorted(seen)
    levels = [level for level in order if level in seen]
    return [*levels, *sorted(seen.difference(levels))]


def _levels(truth: Column) -> Sequence[str]:
    return truth.texts or () if truth.ordered else ()


def _weighed(seen: list[Label], models: Sequence[Inputs]) -> list[Label]:
    """Among more than two classes, those that some row with weight has."""
    weights: Column = models[0]["sample_weight"]
    if len(seen) <= 2 or weights.values.all() or not weights.values.any():
        return seen
    found: set[Label] = set()
    for column in (models[0]["y_true"], *(model["y_pred"] for model in models if "y_pred" in model)):
        labels, positions = column.factors
        found.update(compress(labels, np.bincount(positions, weights.values)))
    return [label for label in seen if label in found]


def _single_label(inputs: Inputs, seen: list[Label], weighed: list[Label], scores: Column | None) -> dict[str, Any]:
    labels: list[Label] | None = inputs.get("labels")
    pos_label: Label | None = inputs.get("pos_label")
    flat_scores = scores is not None and scores.values.ndim == 1
    if scores is not None and flat_scores:
        if scores.headers:
            pos_label = _owner_of_scores(scores, [*seen, *(labels or ())], pos_label)
    elif scores is not None:
        true = sorted(set(inputs["y_true"].factors[0]).intersection(seen))
        labels = _order_of_scores(scores, true, seen, labels)

    listed = set(labels or seen)
    left_out = tuple(label for label in seen if label not in listed) if labels else ()
    known: list[Label | None] = [*(labels or seen), *left_out]
    counted = {*weighed, *(labels or ())} if flat_scores or scores is None else set(known)
    pair = (0, 1) if counted <= {0, 1} else (-1, 1) if counted <= {-1, 1} else None
    if pair and len(known) > 2 and 1 not in known:
        pair = None
    displaces_one = pair and "pos_label" not in inputs and pos_label not in (None, 1)
    if pos_label is None and pair:
        pos_label = 1
    count = len(listed)
    # Data may show one side of a binary problem only; the other side still exists.
    if len(known) == 1 and pos_label is not None:
        other = next(label for label in (pos_label, *(pair or ()), None) if label not in known)
        known.append(other)
        if scores is not None and labels is None and other is not None:
            known = [*sorted([*seen, other])]
            count = 2
    if scores is not None and not flat_scores and scores.values.shape[1] != count:
        source = "labels names" if labels else "the data has"
        detail = f"y_score has {scores.values.shape[1]} columns but {source} {len(listed)} classes."
        raise Invalid("labels_mismatch", f"{detail} Send labels: one class for each column, in order.", "y_score")

    warnings = list(spelling_warnings(known)) if isinstance(seen[0], str) else []
    if displaces_one:
        message = f"By its name, y_score is the score of {quote(pos_label)}, so that is the positive class, and not 1."
        warnings.append(Notice("positive_class", message))
    if flat_scores and len(known) > 2 and pos_label is not None:
        message = f"y_score is flat and there are {len(known)} classes: {quote(pos_label)} is scored against the rest."
        warnings.append(Notice("one_vs_rest", message))
    if len(left_out) == len(seen) and pos_label not in listed:
        message = f"No row has any of the classes in labels. The data holds {quote_some(seen)}."
        warnings.append(Notice("absent_labels", message))
    if pos_label is not None and pos_label not in known:
        Classes(known=tuple(known), listed=count).code(pos_label)
    return {
        "known": tuple(known),
        "listed": count,
        "left_out": left_out,
        "two_weighed": len(counted) <= 2 < len(known),
        "ordered": labels is not None or set(seen) <= set(_levels(inputs["y_true"])),
        "pos_label": pos_label,
        "warnings": tuple(warnings),
    }


def _owner_of_scores(scores: Column, classes: list[Label], pos_label: Label | None) -> Label | None:
    refuse_confidence(scores, len(set(classes)))
    assumed = 1 if pos_label is None and set(classes) <= {0, 1} else pos_label
    named, siblings = class_of_score(scores.headers[0], scores.origin, classes, assumed)
    if named is None or named == pos_label:
        return pos_label
    detail = f"y_score is the column {quote(scores.headers[0])}, whose name makes it the score of {quote(named)}"
    if pos_label is not None:
        own = quote(siblings[pos_label]) if pos_label in siblings else "that class's score"
        way_out = f"Send {own} as y_score or, if the name misleads, rename the column."
        raise Invalid("labels_mismatch", f"{detail}, but pos_label is {quote(pos_label)}. {way_out}", "pos_label")
    if named not in classes and len(set(classes)) > 1:
        raise Invalid("labels_mismatch", f"{detail}, but the classes are {quote_some(classes)}.", "y_score")
    return named


def _order_of_scores(
    scores: Column, true: list[Label], seen: list[Label], labels: list[Label] | None
) -> list[Label] | None:
    headers = scores.headers if len(scores.headers) == scores.values.shape[1] else ()
    for is_cut, named in enumerate(classes_of_matrix(headers, labels or seen) if headers else ()):
        complete = None not in named and len(set(named)) == len(named) and set(labels or true) <= set(named)
        if labels is None and complete:
            labels = [label for label in named if label is not None]
        expected = labels or seen
        clashes = any(label in expected and label != want for label, want in zip(named, expected, strict=False))
        if clashes and (complete or not is_cut) and (labels or not isinstance(seen[0], str)):
            detail = f"The score columns are {quote_some(headers)}, but the classes are {quote_some(expected)}."
            raise Invalid("labels_mismatch", f"{detail} Give one column for each class, in that order.", "labels")
        if complete:
            break
    if labels is None and isinstance(seen[0], str):
        detail = (
            f"y_score is a matrix over text classes ({quote_some(seen)}). Send labels, in the order of its columns."
        )
        raise Invalid("labels_needed", detail, "labels")
    if labels is not None and (unscored := sorted(set(true) - set(labels))):
        detail = f"y_true holds {quote_some(unscored)}, which labels leaves out, so y_score has no column for it."
        raise Invalid("labels_mismatch", detail, "labels")
    return labels


def resolve_without_truth(inputs: Inputs, others: Sequence[Inputs]) -> Classes:
    """The predictions stand in for the truth, to show which classes there are."""
    shown = {name: value for name, value in inputs.items() if name != "sample_weight"}
    shown["y_true"] = inputs["y_pred"] if "y_pred" in inputs else _scored_classes(inputs)
    return replace(resolve_classes(shown, others), has_truth=False, weighted="sample_weight" in inputs)


def _scored_classes(inputs: Inputs) -> Column:
    scores: Column = required(inputs.get("y_score"), "y_true")
    usual = list(range(scores.values.shape[1])) if scores.values.ndim == 2 else [inputs.get("pos_label", 1)]
    labels: list[Any] = inputs.get("labels", usual)
    return Column(np.arange(len(labels)), labels) if isinstance(labels[0], str) else Column(np.array(labels))
