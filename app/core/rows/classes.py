"""Resolves the classes of a classification request: which there are, their order, and which is positive."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app.core.arrays import Label
from app.core.columns import Column
from app.core.errors import Invalid, Notice, quote, quote_some
from app.core.limits import CLASSES
from app.core.rows.base import Frame, Inputs, required


@dataclass(frozen=True, kw_only=True)
class Classes(Frame):
    known: tuple[Label | None, ...]
    """Every class; a class's code is its place here. None is the unnamed other side of a lone positive class."""

    listed: int
    """Results are given for this many classes, the first of `known`. `labels` left the others out."""

    ordered: bool = False
    """Whether the caller chose the order."""

    multilabel: bool = False
    indicators: tuple[int, ...] | None = None
    """The multilabel columns that `labels` selects; None for all."""

    pos_label: Label | None = None
    threshold: float | None = None
    has_predictions: bool = False
    score_axes: int = 0
    """0 without `y_score`, 1 for a flat one, 2 for a matrix."""

    unit_scores: bool = False
    """Whether every score lies in [0, 1]."""

    @cached_property
    def labels(self) -> list[Label]:
        return [label for label in self.known[: self.listed] if label is not None]

    @cached_property
    def codes(self) -> dict[Label | None, int]:
        return {label: code for code, label in enumerate(self.known)}

    @property
    def binary(self) -> bool:
        return not self.multilabel and len(self.known) <= 2

    def code(self, label: Label | None) -> int:
        """The code of the class that an entry reports."""
        if label is None:
            detail = f"The classes are {quote_some(self.labels)}, and none is positive by default. Send pos_label."
            raise Invalid("no_positive_class", detail, "pos_label")
        if label not in self.codes:
            detail = f"pos_label is {quote(label)}, which is not one of the classes: {quote_some(self.labels)}."
            raise Invalid("unknown_label", detail, "pos_label")
        return self.codes[label]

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
                settled["average"] = "binary" if self.binary or options.get("pos_label") is not None else "macro"
            # As in scikit-learn, an average over the one class that a flat y_score describes is that class's result.
            if not cuts and self.score_axes == 1 and options["average"] != "none":
                settled["average"] = "binary"
        return settled

    def _default_threshold(self) -> float | None:
        if self.threshold is not None:
            return self.threshold
        cut_is_needed = not self.has_predictions and (self.score_axes == 1 or self.multilabel)
        return 0.5 if cut_is_needed and self.unit_scores else None


def resolve_classes(inputs: Inputs, others: Sequence[Inputs]) -> Classes:
    truth: Column = required(inputs.get("y_true"), "y_true")
    scores: Column | None = inputs.get("y_score")
    if "threshold" in inputs:
        required(scores, "y_score", "threshold cuts scores into predictions.")
    shared: dict[str, Any] = {
        "weighted": "sample_weight" in inputs,
        "threshold": inputs.get("threshold"),
        "has_predictions": "y_pred" in inputs,
        "score_axes": 0 if scores is None else scores.values.ndim,
        "unit_scores": scores is not None and bool(scores.values.min() >= 0 and scores.values.max() <= 1),
    }
    if truth.values.ndim == 2:
        return Classes(**shared, **_multilabel(inputs, truth))
    return Classes(**shared, **_single_label(inputs, _seen([inputs, *others]), scores))


def _multilabel(inputs: Inputs, truth: Column) -> dict[str, Any]:
    width = truth.values.shape[1]
    names: Sequence[Label] = truth.headers if len(truth.headers) == width else range(width)
    labels, indicators = inputs.get("labels", names), None
    if "labels" in inputs and set(labels) <= set(names):
        indicators = tuple(map(names.index, labels))
    elif len(labels) != width:
        detail = f"y_true has {width} label columns. labels must name each of them, or select some by number from 0."
        raise Invalid("labels_mismatch", detail, "labels")
    resolved = {"known": tuple(labels), "listed": len(labels), "multilabel": True, "indicators": indicators}
    if "pos_label" in inputs and inputs["pos_label"] != 1:
        raise Invalid(
            "unknown_label", "In multilabel data 1 marks a label as present; leave pos_label out.", "pos_label"
        )
    return resolved


def _seen(models: Sequence[Inputs]) -> list[Label]:
    """The classes in the data, ascending."""
    first = models[0]
    columns = [("y_true", first["y_true"]), *(("y_pred", model["y_pred"]) for model in models if "y_pred" in model)]
    found: list[tuple[str, Sequence[Label]]] = []
    for name, column in columns:
        if column.values.ndim == 2:
            detail = f"{name} is a matrix but y_true is flat. A matrix of scores goes in y_score."
            raise Invalid("shape_mismatch", detail, name)
        CLASSES.check(len(column.factors[0]), name)
        found.append((name, column.factors[0]))
    seen = {label for _, labels in found for label in labels}
    found += [("labels", first.get("labels", ())), ("pos_label", [first["pos_label"]] if "pos_label" in first else ())]
    example = found[0][1][0]
    for name, labels in found:
        if labels and isinstance(labels[0], str) != isinstance(example, str):
            detail = f"y_true holds {quote(example)} but {name} holds {quote(labels[0])}. Use text or numbers in both."
            raise Invalid("mixed_labels", detail, name)
    return sorted(seen)


def _single_label(inputs: Inputs, seen: list[Label], scores: Column | None) -> dict[str, Any]:
    labels: list[Label] | None = inputs.get("labels")
    pos_label: Label | None = inputs.get("pos_label")
    flat_scores = scores is not None and scores.values.ndim == 1
    if scores is not None and flat_scores:
        pos_label = _owner_of_scores(scores.headers, [*seen, *(labels or ())], pos_label)
    elif scores is not None:
        labels = _order_of_scores(scores, inputs["y_true"].factors[0], seen, labels)

    listed = set(labels or seen)
    known: list[Label | None] = [*(labels or seen), *(label for label in seen if label not in listed)]
    pair = next((pair for pair in ((0, 1), (-1, 1)) if len(known) <= 2 and set(known) <= set(pair)), None)
    if pos_label is None and pair:
        pos_label = 1
    count = len(listed)
    # Data may show one side of a binary problem only; the other side still exists.
    if len(known) == 1 and pos_label is not None:
        other = next(label for label in (pos_label, *(pair or ()), None) if label not in known)
        known.append(other)
        if scores is not None and labels is None and other is not None:
            known, count = [*sorted([*seen, other])], 2
    if scores is not None and not flat_scores and scores.values.shape[1] != count:
        source = "labels names" if labels else "the data has"
        detail = f"y_score has {scores.values.shape[1]} columns but {source} {len(listed)} classes."
        raise Invalid("labels_mismatch", f"{detail} Send labels: one class for each column, in order.", "y_score")

    warnings = list(case_warnings(known))
    if flat_scores and len(known) > 2 and pos_label is not None:
        message = f"y_score is flat and there are {len(known)} classes: {quote(pos_label)} is scored against the rest."
        warnings.append(Notice("one_vs_rest", message))
    if "threshold" in inputs and "y_pred" in inputs:
        warnings.append(Notice("unused_column", "threshold was sent, so predictions come from y_score, not y_pred."))
    if pos_label is not None:
        Classes(known=tuple(known), listed=count).code(pos_label)
    return {
        "known": tuple(known),
        "listed": count,
        "ordered": labels is not None,
        "pos_label": pos_label,
        "warnings": tuple(warnings),
    }


def _named_classes(headers: Sequence[str], classes: Sequence[Label]) -> list[Label | None]:
    """The class that each header spells, whether or not the data has it."""
    if isinstance(classes[0], str):
        exact, folded = set(classes), {str(label).casefold(): label for label in classes}
        return [header if header in exact else folded.get(header.casefold(), header) for header in headers]
    booleans: dict[str, Label] = {"false": 0, "true": 1}
    numbers = [re.fullmatch(r"(-?\d{1,20})(\.0+)?", header) for header in headers]
    return [int(n[1]) if n else booleans.get(header.lower()) for n, header in zip(numbers, headers, strict=True)]


def _owner_of_scores(headers: Sequence[str], classes: list[Label], pos_label: Label | None) -> Label | None:
    named = _named_classes(headers, classes)[0] if headers else None
    if named not in classes:
        return pos_label
    if pos_label not in (None, named):
        detail = f"y_score is the column {quote(headers[0])}, named after a class, but pos_label is {quote(pos_label)}."
        raise Invalid("labels_mismatch", f"{detail} Send the score of the positive class.", "pos_label")
    return named


def _order_of_scores(
    scores: Column, true: list[Label], seen: list[Label], labels: list[Label] | None
) -> list[Label] | None:
    headers = scores.headers if len(scores.headers) == scores.values.shape[1] else ()
    # Tools put a prefix before the class, as in prob_cat or .pred_cat.
    prefix = headers[0][: max(map(headers[0].rfind, " _.:")) + 1] if headers else ""
    cuts = {0, len(prefix) if all(header.startswith(prefix) for header in headers) else 0}
    for cut in sorted(cuts) if headers else ():
        named = _named_classes([header[cut:] for header in headers], labels or seen)
        complete = None not in named and len(set(named)) == len(named) and set(labels or true) <= set(named)
        if labels is None and complete:
            labels = [label for label in named if label is not None]
        expected = labels or seen
        clashes = any(label in expected and label != want for label, want in zip(named, expected, strict=False))
        if clashes and (complete or not cut) and (labels or not isinstance(seen[0], str)):
            detail = f"The score columns are {quote_some(headers)}, but the classes are {quote_some(expected)}."
            raise Invalid("labels_mismatch", f"{detail} Give one column for each class, in that order.", "labels")
    if labels is None and isinstance(seen[0], str):
        detail = (
            f"y_score is a matrix over text classes ({quote_some(seen)}). Send labels, in the order of its columns."
        )
        raise Invalid("labels_needed", detail, "labels")
    if labels is not None and (unscored := sorted(set(true) - set(labels))):
        detail = f"y_true holds {quote_some(unscored)}, which labels leaves out, so y_score has no column for it."
        raise Invalid("labels_mismatch", detail, "labels")
    return labels


def case_warnings(known: Sequence[Label | None]) -> Iterator[Notice]:
    spellings = defaultdict(list)
    for label in known:
        if isinstance(label, str):
            spellings[label.casefold()].append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        yield Notice(
            "similar_labels", f"Classes that differ only by letter case stay distinct: {quote_some(alike, 10)}."
        )
