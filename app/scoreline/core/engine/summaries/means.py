"""The weighted mean of a per-row term, such as a loss."""

from dataclasses import dataclass
from typing import Any, Self

from scoreline.core.arrays import Floats, Weights, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import weight_of
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Mean(Summary):
    total: Floats
    weight: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        values = term.of(rows)
        return cls(weighted_sum(values, weights), weight_of(values, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.weight + other.weight)

    @property
    def mean(self) -> Floats:
        return self.total / self.weight
