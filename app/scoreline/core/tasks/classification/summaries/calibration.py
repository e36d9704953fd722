"""Predicted probabilities against outcomes, in bins."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, Ints, Segments, count_leading, groups_in, tally
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.distribution import QuantileMethod, quantiles
from scoreline.core.tasks.classification.rows import ClassRows, Target

TABLE_CELLS = 1 << 12
ODDS_BINS = 64 * 64
"""Odds from 2^-32 to 2^32, with 64 bins to each doubling. They are narrow wherever scores crowd, and they merge."""


@dataclass(frozen=True)
class CalibrationBins(Summary):
    """A bin includes its upper edge, as in scikit-learn."""

    weight: Floats
    expected: Floats
    """The weighted sum of the probabilities."""

    observed: Floats
    """The weight of the positives."""

    by_group = True

    @classmethod
    def summarise(
        cls,
        rows: ClassRows,
        weights: AnyWeights,
        target: Target,
        bins: int | tuple[float, ...],
        strategy: Literal["uniform", "quantile", "edges", "odds"],
    ) -> Self:
        """`bins` is their number, or the edges between them."""
        is_positive, scores = forecasts(rows, target)
        edges = np.linspace(0, 1, bins + 1)[1:-1] if isinstance(bins, int) else np.array(bins)
        if strategy == "quantile":
            method: QuantileMethod = (
                "averaged_inverted_cdf" if weights is not None and rows.context.weighted else "linear"
            )
            # The round trip through percentages gives scikit-learn's edges to the last bit.
            edges = quantiles(scores, weights, edges * 100 / 100, method)
            codes = _bins_between(scores, edges, groups_in(weights))
        else:
            find = {"uniform": _uniform_bins, "edges": _bins_between, "odds": _bins_of_odds}[strategy]
            codes = rows.memo((cls, target, bins, strategy), lambda: find(scores, edges))
        size = edges.shape[-1] + 1
        outcomes = tally(2 * codes + is_positive, 2 * size, weights)
        expected = tally(codes, size, scores if weights is None else weights * scores)
        return cls(outcomes[..., ::2] + outcomes[..., 1::2], expected, outcomes[..., 1::2])

    @classmethod
    def merges(cls, **options: Any) -> bool:
        return options.get("strategy") != "quantile"

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.expected + other.expected, self.observed + other.observed)

    def joined(self, n_bins: int) -> Self:
        """Neighbours pooled into bins of nearly equal weight. Each goes where its first row would."""
        before = (self.weight.cumsum() - self.weight) / self.weight.sum()
        codes = np.minimum(before * n_bins + 1e-9, n_bins - 1).astype(np.intp)
        return type(self)(*(tally(codes, n_bins, side) for side in (self.weight, self.expected, self.observed)))


def forecasts(rows: ClassRows, target: Target) -> tuple[Bools, Floats]:
    """The outcomes of a binary problem and their probabilities, refused unless they are such."""
    whole_rows = rows.scores.ndim == 2 and not rows.context.multilabel
    checked = rows.distributions if whole_rows else rows.probabilities
    is_positive, scores = rows.problem(target)
    scores = scores.clip(0, 1) if rows.context.overshoots else scores
    if checked.ndim == 1 and target != rows.context.code(rows.context.pos_label):
        return ~is_positive, 1 - scores
    return is_positive, scores


def _bins_between(scores: Floats, edges: Floats, groups: Segments | None = None) -> Ints:
    """A search mispredicts its branches, so a table settles the scores that are not close to an edge."""
    if groups:
        count = edges.shape[1]
        return count_leading(edges.ravel(), groups.owners * count, np.full(len(scores), count), np.less, scores)
    if len(scores) < 4 * TABLE_CELLS:
        return edges.searchsorted(scores)
    below = edges.searchsorted(np.arange(TABLE_CELLS + 2) / TABLE_CELLS)
    codes = np.where(below[:-1] == below[1:], below[:-1], -1).take((scores * TABLE_CELLS).astype(np.intp))
    near = np.flatnonzero(codes < 0)
    codes[near] = edges.searchsorted(scores[near])
    return codes


def _bins_of_odds(scores: Floats, edges: Floats) -> Ints:
    """A double's leading bits are its exponent and the start of its fraction, and rise with it."""
    codes = (scores / (1 - scores)).view(np.int64) >> (52 - 6)
    codes -= (1023 - 32) << 6
    return np.asarray(codes.clip(0, len(edges), out=codes))


def _uniform_bins(scores: Floats, edges: Floats) -> Ints:
    """Multiplying finds the nearest edge far faster than a search; one comparison with that edge makes it exact."""
    nearest = (scores * (len(edges) + 1) + 0.5).astype(np.intp)
    return np.asarray(nearest - (scores <= np.concatenate([[-1], edges, [2]])[nearest]))
