"""A smooth calibration curve: a local linear regression of outcomes on probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts

CELLS = 100


@dataclass(frozen=True)
class LocalLines:
    """Neighbouring scores are pooled into cells, and each cell gets a line fitted to those around it.

    Distance is the mean of two shares that lie between the cells: of the expected positives, and of the expected
    negatives. Distance by score would leave a rare class in one window, and by rank would blur its few high risks.
    """

    starts: Ints
    """Where each cell starts among the distinct scores, ascending."""

    scores: Floats
    weight: Floats
    observed: Floats
    smoother: Floats
    """A row for each cell: what a positive of weight 1 in each other cell adds to its fitted frequency."""

    @classmethod
    def of(cls, counts: ThresholdCounts, span: float) -> Self:
        scores, positive = counts.scores[::-1], counts.positive[::-1]
        weight = positive + counts.negative[::-1]
        expected = weight * scores
        sides = [side / side.sum() for side in (expected, weight - expected) if side.any()]
        shares = sum(sides[1:], sides[0]) / len(sides)
        middles = shares.cumsum() - shares / 2
        # The slack keeps a score that lies exactly on a boundary in one cell, whatever the rounding.
        starts = np.unique(middles.searchsorted(np.arange(CELLS) / CELLS - 1e-12))
        starts = starts[starts < len(scores)]
        shares, weight, expected, observed = (
            np.add.reduceat(each, starts) for each in (shares, weight, expected, positive)
        )
        places, scores = shares.cumsum() - shares / 2, expected / weight
        return cls(starts, scores, weight, observed, _smoother(places, scores, weight, span))

    @property
    def fitted(self) -> Floats:
        return np.asarray(np.clip(self.smoother @ self.observed, 0, 1))


def _smoother(places: Floats, scores: Floats, weight: Floats, span: float) -> Floats:
    # Near an end the window keeps its width and grows to the other side, as in Cleveland's lowess.
    reach = np.maximum(span / 2, span - np.minimum(places, 1 - places))
    kernel = np.maximum(1 - np.abs((places - places[:, None]) / reach[:, None]) ** 3, 0) ** 3
    kernel /= (kernel @ weight)[:, None]
    offsets = scores - scores[:, None]
    centre = (kernel * offsets) @ weight
    away = offsets - centre[:, None]
    variance = (kernel * away * away) @ weight
    tilt = np.divide(centre, variance, out=np.zeros_like(centre), where=variance > 0)
    return np.asarray(kernel * (1 - tilt[:, None] * away))
