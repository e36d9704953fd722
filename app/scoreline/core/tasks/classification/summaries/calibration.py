"""Predicted probabilities against outcomes, in bins."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, Weights, tally
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.quantiles import Method, quantiles
from scoreline.core.tasks.classification.rows import ClassRows, Target

FEW_EDGES = 32
BY_WEIGHT = ("quantile", "equal_weight")


@dataclass(frozen=True)
class CalibrationBins(Summary):
    """A bin includes its upper edge, as in scikit-learn."""

    weight: Floats
    expected: Floats
    """The weighted sum of the probabilities."""

    observed: Floats
    """The weight of the positives."""

    @classmethod
    def summarise(
        cls,
        rows: ClassRows,
        weights: Weights,
        target: Target,
        bins: int | tuple[float, ...],
        strategy: Literal["uniform", "quantile", "equal_weight", "edges"],
    ) -> Self:
        """`bins` is their number, or the edges between them.

        `quantile` interpolates between unweighted rows, as scikit-learn does. `equal_weight` never does, so that
        a whole weight equals a repeated row.
        """
        is_positive, scores = forecasts(rows, target)
        edges = np.linspace(0, 1, bins + 1)[1:-1] if isinstance(bins, int) else np.array(bins)
        if strategy in BY_WEIGHT:
            method: Method = "averaged_inverted_cdf" if rows.context.weighted or strategy != "quantile" else "linear"
            # The round trip through percentages gives scikit-learn's edges to the last bit.
            edges = quantiles(scores, weights, edges * 100 / 100, method)
            codes = _bins_between(scores, edges)
        else:
            find = _uniform_bins if strategy == "uniform" else _bins_between
            codes = rows.memo((cls, target, bins), lambda: find(scores, edges))
        sides = (
            (scores, is_positive.astype(np.float64)) if weights is None else (weights * scores, weights * is_positive)
        )
        return cls(*(tally(codes, len(edges) + 1, side) for side in (weights, *sides)))

    @classmethod
    def merges(cls, **options: Any) -> bool:
        return options.get("strategy") not in BY_WEIGHT

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.expected + other.expected, self.observed + other.observed)


def forecasts(rows: ClassRows, target: Target) -> tuple[Bools, Floats]:
    """The outcomes of a binary problem and their probabilities, refused unless they are such."""
    whole_rows = rows.scores.ndim == 2 and not rows.context.multilabel
    checked = rows.distributions if whole_rows else rows.probabilities
    is_positive, scores = rows.problem(target)
    scores = scores.clip(0, 1) if rows.context.overshoots else scores
    if checked.ndim == 1 and target != rows.context.code(rows.context.pos_label):
        return ~is_positive, 1 - scores
    return is_positive, scores


def _bins_between(scores: Floats, edges: Floats) -> Ints:
    """Among few edges, a comparison with each is faster than a search, whose branches cannot be predicted."""
    if len(edges) > FEW_EDGES or len(scores) < 100 * len(edges):
        return edges.searchsorted(scores)
    codes = np.zeros(len(scores), np.uint8)
    for edge in edges:
        codes += (scores > edge).view(np.uint8)
    return codes.astype(np.intp)


def _uniform_bins(scores: Floats, edges: Floats) -> Ints:
    """Multiplying finds the nearest edge far faster than a search; one comparison with that edge makes it exact."""
    nearest = (scores * (len(edges) + 1) + 0.5).astype(np.intp)
    return np.asarray(nearest - (scores <= np.concatenate([[-1], edges, [2]])[nearest]))
