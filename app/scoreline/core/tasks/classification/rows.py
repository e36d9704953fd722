"""Classification rows: class codes or 0/1 matrices, and scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.rows import Ignored, Inputs, Pairing, Rows, required
from scoreline.core.errors import Invalid
from scoreline.core.tasks.classification.classes import Classes, resolve_classes, resolve_without_truth
from scoreline.core.tasks.classification.plausibility import suspect_labels, with_doubts
from scoreline.core.tasks.classification.score_names import PROBABILITY_SLACK

SUM_TOLERANCE = 0.05

Target: TypeAlias = int | Literal["pooled", "top"]
"""A binary problem within the rows: one class against the rest, every (row, class) pair, or each row's top class."""


@dataclass(eq=False)
class ClassRows(Rows[Classes]):
    sent_truth: NDArray[Any] | None
    sent_predictions: NDArray[Any] | None
    sent_scores: Floats | None

    @classmethod
    def ignored(cls, inputs: Inputs) -> Ignored | None:
        if (label := inputs.get("ignore_label")) is None:
            return None
        truth: Column | None = inputs.get("y_true")
        if truth is None or not truth.is_flat:
            detail = "ignore_label drops rows, so it needs one true label in each."
            raise Invalid("shape_mismatch", f"{detail} Flatten sequences to a row for each token.", "ignore_label")
        if truth.texts is not None:
            has_label = np.array([text == str(label) for text in truth.texts])[truth.values]
        elif isinstance(label, str):
            raise Invalid("mixed_labels", "ignore_label is text, but the labels are numbers.", "ignore_label")
        else:
            has_label = truth.values == label
        return Ignored("ignore_label", has_label if truth.missing is None else has_label & ~truth.missing)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Classes:
        context = (resolve_classes if "y_true" in inputs else resolve_without_truth)(inputs, others)
        return with_doubts(context, inputs, others)

    @classmethod
    def build(cls, inputs: Inputs, context: Classes) -> Self:
        truth = _labels("y_true", inputs, context) if "y_true" in inputs else None
        predictions = _labels("y_pred", inputs, context) if "y_pred" in inputs else None
        scores = inputs["y_score"].values if "y_score" in inputs else None
        if scores is not None and context.multilabel:
            scores = _label_matrix("y_score", inputs, context)
        if scores is not None and "sample_weight" in inputs:
            scores = _neutral_where(inputs["sample_weight"].values == 0, scores)
        return cls(context, truth, predictions, scores)

    @property
    def width(self) -> int:
        return len(self.context.known) ** (1 if self.context.multilabel else 2)

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing:
        context = self.context
        if "y_pred" not in columns:
            return self.memo(
                Pairing, lambda: Pairing(self.truth, self.scores, lambda y, s: ClassRows(context, y, None, s))
            )
        cut = options.get("threshold")
        return self.memo(
            (Pairing, cut),
            lambda: Pairing(self.truth, self.predictions(cut), lambda y, p: Decided(context, y, p, None)),
        )

    def operand(self, name: str, threshold: float | None) -> Column:
        """With two classes, it speaks of the positive one."""
        context = self.context
        if name == "y_score":
            return Column(self._scores_of(context.code(context.pos_label)) if context.binary else self.scores)
        if name not in ("y_true", "y_pred"):
            return self.variable(name)
        codes = self.truth if name == "y_true" else self.predictions(threshold)
        if context.multilabel or context.binary:
            return Column((codes == (context.multilabel or context.code(context.pos_label))).astype(np.intp))
        if isinstance(context.known[0], str):
            return Column(codes, list(map(str, context.known)))
        return Column(np.array(context.known)[codes])

    def suspects(self) -> Bools | None:
        if self.sent_scores is None or self.sent_truth is None or self.context.multilabel:
            return None
        try:
            scores = self.distributions
        except Invalid:
            return None
        if scores.ndim == 1:
            return suspect_labels(self.is_positive.astype(np.intp), np.stack([1 - scores, scores], axis=1))
        return suspect_labels(self.truth, scores) if len(self) >= scores.shape[1] == len(self.context.known) else None

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        if self.context.has_truth:
            return self.sides(columns, options)
        context = self.context
        cut = options.get("threshold")
        return self.memo(
            (Pairing, cut),
            lambda: Pairing(np.zeros(len(self)), self.predictions(cut), lambda _, p: Decided(context, None, p, None)),
        )

    @property
    def truth(self) -> NDArray[Any]:
        """Class codes, or a boolean matrix in multilabel data."""
        return required(self.sent_truth, "y_true")

    @property
    def scores(self) -> Floats:
        return required(self.sent_scores, "y_score", "This metric works on scores, not on predicted classes.")

    @cached_property
    def probabilities(self) -> Floats:
        """The scores, refused unless each lies in [0, 1]."""
        scores = self.scores
        if self.context.unit_scores:
            return scores.clip(0, 1) if self.context.overshoots else scores
        if (outside := (scores < -PROBABILITY_SLACK) | (scores > 1 + PROBABILITY_SLACK)).any():
            detail = f"This metric needs probabilities, and y_score holds {scores[outside][0]:g}, outside [0, 1]."
            raise Invalid("not_probabilities", detail, "y_score", Column(scores).first_row(outside))
        return scores.clip(0, 1)

    @cached_property
    def distributions(self) -> Floats:
        """The probabilities, refused unless each row gives one distribution over all the classes."""
        scores = self.probabilities
        if scores.ndim == 1:
            self.require_two_classes()
            return scores
        sums = np.einsum("ij->i", scores)
        # The slack keeps a row that misses by exactly the tolerance in decimals from failing on binary rounding.
        if (off := np.abs(sums - 1) > SUM_TOLERANCE + 1e-12).any():
            detail = f"This metric needs probabilities that sum to 1, and a row of y_score sums to {sums[off][0]:g}."
            raise Invalid("not_probabilities", detail, "y_score", int(off.argmax()))
        return scores

    def require_two_classes(self) -> None:
        if not self.context.binary:
            detail = f"There are {len(self.context.known)} classes, so a flat y_score cannot tell them apart."
            raise Invalid("shape_mismatch", f"{detail} Send a matrix with a column for each class.", "y_score")

    def require_one_label(self) -> None:
        if self.context.multilabel:
            raise Invalid("not_multilabel", "This metric needs one class a row, and y_true is a matrix.", "y_true")

    @cached_property
    def is_positive(self) -> Bools:
        return np.asarray(self.truth == self.context.code(self.context.pos_label))

    @cached_property
    def indicators(self) -> Bools:
        """Whether each row has each class that a score matrix has a column for."""
        if self.context.multilabel:
            return self.truth
        matrix = np.zeros((len(self), len(self.context.known)), np.bool_)
        matrix.ravel()[self._true_cells(matrix)] = True
        return matrix[:, : self.context.listed]

    @cached_property
    def true_scores(self) -> Floats:
        """Each row's cell in a score matrix for its true class."""
        self.require_one_label()
        return np.asarray(self.scores.take(self._true_cells(self.scores)))

    def _true_cells(self, matrix: NDArray[Any]) -> Ints:
        """Places in the flattened matrix, which NumPy reaches twice as fast as a row and a column."""
        return np.asarray(np.arange(0, matrix.size, matrix.shape[1]) + self.truth)

    def problem(self, target: Target) -> tuple[Bools, Floats]:
        """Which cases of a binary problem are positive, and their scores."""
        scores = self.scores
        if scores.ndim == 1:
            return self.is_positive, scores
        if target == "pooled":
            return self.indicators.ravel(), scores.ravel()
        if target == "top":
            self.require_one_label()
            top = scores.argmax(axis=1)
            return top == self.truth, scores[np.arange(len(self)), top]
        scores = self._scores_of(target)
        return self.truth[:, target] if self.context.multilabel else self.truth == target, scores

    def _scores_of(self, code: int) -> Floats:
        if self.scores.ndim == 2 and code >= self.context.listed:
            raise Invalid("unknown_label", "y_score has no column for the class that pos_label names.", "pos_label")
        return self.scores if self.scores.ndim == 1 else self.scores[:, code]

    def predictions(self, threshold: float | None) -> NDArray[Any]:
        """Predicted class codes, or a boolean matrix in multilabel data."""
        context = self.context
        if threshold is None:
            if self.sent_predictions is not None:
                return self.sent_predictions
            scores = required(self.sent_scores, "y_pred", "Send predicted classes in y_pred, or scores in y_score.")
            if scores.ndim == 2 and not context.multilabel:
                return np.asarray(scores.argmax(axis=1))
            detail = (
                "y_score has values outside [0, 1], so 0.5 is no natural cut. Send threshold (0 for logits) or y_pred."
            )
            raise Invalid("threshold_needed", detail, "threshold")
        if context.multilabel:
            return self.scores >= threshold
        if self.scores.ndim == 1:
            self.require_two_classes()
        elif not context.binary:
            detail = (
                f"threshold cuts between two classes, and there are {len(context.known)}. The highest score decides."
            )
            raise Invalid("invalid_option", detail, "threshold")
        positive = context.code(context.pos_label)
        above = self._scores_of(positive) >= threshold
        return (above if positive else ~above).astype(np.intp)


class Decided(ClassRows):
    """Rows whose predicted classes stand, whatever threshold a metric has."""

    def predictions(self, threshold: float | None) -> NDArray[Any]:
        return super().predictions(None)


def _neutral_where(weightless: Bools, scores: Floats) -> Floats:
    """A row of weight 0 is never refused for its scores, as a dropped row would not be."""
    if weightless.any():
        scores = scores.copy()
        scores[weightless] = 1 / max(scores[0].size, 2)
    return scores


def _labels(name: str, inputs: Inputs, context: Classes) -> NDArray[Any]:
    if context.multilabel:
        return _label_matrix(name, inputs, context)
    column: Column = inputs[name]
    labels, positions = column.factors
    if tuple(labels) == context.known[: len(labels)]:
        return positions
    # Only rows of weight 0 can have a label that is no class, so any code serves for it.
    return np.array([context.codes.get(label, 0) for label in labels])[positions]


def _label_matrix(name: str, inputs: Inputs, context: Classes) -> NDArray[Any]:
    column: Column = inputs[name]
    truth: Column = inputs["y_true" if context.has_truth else "y_pred"]
    values = column.values
    if values.shape != truth.values.shape:
        detail = f"y_true is a multilabel matrix of {truth.values.shape[1]} columns, so {name} must be one too."
        raise Invalid("shape_mismatch", detail, name)
    if name != "y_score" and values.dtype != np.bool_:
        if column.texts is not None or values.min() < 0 or values.max() > 1:
            index = 0 if column.texts is not None else column.first_row((values < 0) | (values > 1))
            detail = f"{name} is a matrix, so it is multilabel and may hold only 0 and 1, a column for each label."
            raise Invalid("invalid_label", detail, name, index)
        values = values.astype(np.bool_)
    return values if context.indicators is None else values[:, list(context.indicators)]
