"""Predicted probabilities against outcomes, in bins."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, tally
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.quantiles import Method, quantiles
from scoreline.core.tasks.classification.rows import ClassRows, Target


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
        n_bins: int,
        strategy: Literal["uniform", "quantile"],
    ) -> Self:
        whole_rows = rows.scores.ndim == 2 and not rows.context.multilabel
        checked = rows.distributions if whole_rows else rows.probabilities
        is_positive, scores = rows.problem(target)
        scores = scores.clip(0, 1) if rows.context.overshoots else scores
        if checked.ndim == 1 and target != rows.context.code(rows.context.pos_label):
            is_positive, scores = ~is_positive, 1 - scores
        edges = np.linspace(0, 1, n_bins + 1)[1:-1]
        if strategy == "quantile":
            method: Method = "averaged_inverted_cdf" if weights is not None and rows.context.weighted else "linear"
            # The round trip through percentages gives scikit-learn's edges to the last bit.
            edges = quantiles(scores, weights, edges * 100 / 100, method)
            bins = edges.searchsorted(scores)
        else:
            bins = rows.memo((cls, target, n_bins), lambda: _uniform_bins(scores, edges))
        sides = (
            (scores, is_positive.astype(np.float64)) if weights is None else (weights * scores, weights * is_positive)
        )
        return cls(tally(bins, n_bins, weights), *(tally(bins, n_bins, side) for side in sides))

    @classmethod
    def merges(cls, **options: Any) -> bool:
        return options.get("strategy") != "quantile"

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.expected + other.expected, self.observed + other.observed)


def _uniform_bins(scores: Floats, edges: Floats) -> Ints:
    """Multiplying finds the nearest edge far faster than a search; one comparison with that edge makes it exact."""
    nearest = (scores * (len(edges) + 1) + 0.5).astype(np.intp)
    return np.asarray(nearest - (scores <= np.concatenate([[-1], edges, [2]])[nearest]))
