"""The classes of a classification request: which there are, their order, and which is positive."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from scoreline.core.arrays import Label
from scoreline.core.caching import cached_property
from scoreline.core.engine.rows import Context
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.names import alike_but_for_case

BINARY = ("binary",)
ONE_LABEL = ("binary", "multiclass")
"""The shapes of data that some metrics are confined to."""

PRINTED_GAPS = frozenset(["nan", "NaN", "NULL", "null", "<NA>", "\\N"])
WHOLE_NUMBER = re.compile(r"-?[0-9]+(\.0)?")
PROBABILITY_SLACK = 1e-4
"""How far a probability may lie outside [0, 1]: sums of float32 or of rounded parts give 1.00001."""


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
