"""The weighted mean of a per-row term, such as a loss."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import weight_of
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.linearisation import Linearisation, along, side_by_side, taken_apart


@dataclass(frozen=True)
class Mean(Summary):
    total: Floats
    weight: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        values = term.of(rows)
        return cls(weighted_sum(values, weights), weight_of(values, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.weight + other.weight)

    def linearised(self, axes: int, term: Term) -> Linearisation:
        outputs = self.total.ndim > axes

        def at(points: Floats) -> Mean:
            weight = np.broadcast_to(self.weight, (len(points), *self.weight.shape))
            return replace(self, total=taken_apart(points, 1, outputs)[0], weight=weight)

        def pull(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            return along([term.of(rows) - for_each_row(self.mean, weights)], slopes, weights)

        steps = np.where(self.total == 0, self.weight, np.abs(self.total))
        return Linearisation(side_by_side(outputs, self.total), side_by_side(outputs, steps), at, pull)

    @property
    def mean(self) -> Floats:
        return self.total / self.weight
