"""The mean size and the mean square of a per-row term, at any scale of the term and of the weights."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    ONE,
    carrying,
    mended,
    ordinary,
    shares,
    total,
    unit_of,
    weight_of,
)
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Magnitude(Summary):
    """The mean of a term that is never negative."""

    weight: Floats
    unit: Floats
    scaled: Floats
    """The mean, with the term measured in `unit`."""

    squared: ClassVar[bool] = False

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: Weights) -> Self:
        def careful(weights: Weights) -> Any:
            share, kept = carrying(weights, values)
            unit = unit_of(kept)
            return cls(weight_of(values, weights), unit, cls._mean(kept / unit, share))

        quick = cls(weight_of(values, weights), ONE, cls._mean(values, weights))
        return mended(quick, ordinary(quick.scaled) & ordinary(quick.weight), weights, careful)

    @classmethod
    def _mean(cls, values: Floats, weights: Weights) -> Floats:
        return total(values, weights, values if cls.squared else None) / weight_of(values, weights)

    def merge(self, other: Self) -> Self:
        if not (self.weight.any() and other.weight.any()):
            return self if self.weight.any() else other
        unit, (own, others) = np.maximum(self.unit, other.unit), shares(self.weight, other.weight)
        return type(self)(self.weight + other.weight, unit, own * self.measured(unit) + others * other.measured(unit))

    def measured(self, unit: Floats) -> Floats:
        """The mean, with the term measured in another unit."""
        change = self.unit / unit
        return self.scaled * change * change if self.squared else self.scaled * change

    @property
    def mean(self) -> Floats:
        return self.measured(ONE)


class MeanSquare(Magnitude):
    squared = True

    @property
    def root(self) -> Floats:
        return np.sqrt(self.scaled) * self.unit
