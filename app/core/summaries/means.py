"""The weighted mean of a per-row term, such as a loss."""

from dataclasses import dataclass
from typing import Any, Self

from app.core.arrays import Floats, Weights, total_weight, weighted_sum
from app.core.rows.base import Rows
from app.core.summaries.base import Summary, Term


@dataclass(frozen=True)
class Mean(Summary):
    total: Floats
    weight: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        values = term.of(rows)
        weight = total_weight(len(values), weights)
        return cls(weighted_sum(values, weights), weight[..., None] if values.ndim == 2 else weight)

    def merge(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.weight + other.weight)

    @property
    def mean(self) -> Floats:
        return self.total / self.weight
