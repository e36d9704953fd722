"""Summaries that are no sums over rows, such as counts of pairs, and so state their own derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights, near_reciprocal
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.linearisation import Linearisation, taken_apart


@dataclass(frozen=True)
class Statistic(Summary):
    value: Floats
    """One number, or one for each place on a last axis. Scaling the weights does not change it."""

    influence: Callable[[Floats], Floats]
    """The derivative of `slopes · value` by each row's weight, given the slopes. Replicates have none."""

    def linearised(self, axes: int, **options: Any) -> Linearisation:
        outputs, point = self.value.ndim > 0, np.atleast_1d(self.value)
        return Linearisation(
            point,
            np.where(point == 0, 1, np.abs(point)),
            lambda points: replace(self, value=taken_apart(points, 1, outputs)[0]),
            lambda slopes, rows, weights: self.influence(slopes.reshape(self.value.shape)),
        )

    @classmethod
    def of_each(cls, parts: Sequence[Self]) -> Self:
        """Side by side, as for several outputs."""
        return cls(
            np.stack([part.value for part in parts], axis=-1),
            lambda slopes: np.sum([part.influence(slope) for part, slope in zip(parts, slopes, strict=True)], axis=0),
        )


def rescaled(weights: Weights, size: int) -> tuple[Floats, Floats]:
    """Weights whose products stay in range, and the factor that made them so."""
    if weights is None:
        return np.ones(size), np.ones(1)
    factor = near_reciprocal(weights.sum(axis=-1, keepdims=True))
    return weights * factor, factor
