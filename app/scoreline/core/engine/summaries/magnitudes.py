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
    scale_of,
    shares,
    total,
    weight_of,
)
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Magnitude(Summary):
    """The mean of a term that is never negative."""

    weight: Floats
    scale: Floats
    scaled: Floats
    """The mean, with the term measured in `scale`."""

    squared: ClassVar[bool] = False

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: Weights) -> Self:
        def careful(weights: Weights) -> Any:
            share, kept = carrying(weights, values)
            scale = scale_of(kept)
            return cls(weight_of(values, weights), scale, cls._mean(kept / scale, share))

        quick = cls(weight_of(values, weights), ONE, cls._mean(values, weights))
        return mended(quick, ordinary(quick.scaled) & ordinary(quick.weight), weights, careful)

    @classmethod
    def _mean(cls, values: Floats, weights: Weights) -> Floats:
        return total(values, weights, values if cls.squared else None) / weight_of(values, weights)

    def merge(self, other: Self) -> Self:
        if not (self.weight.any() and other.weight.any()):
            return self if self.weight.any() else other
        scale, (own, others) = np.maximum(self.scale, other.scale), shares(self.weight, other.weight)
        return type(self)(
            self.weight + other.weight, scale, own * self.measured(scale) + others * other.measured(scale)
        )

    def measured(self, scale: Floats) -> Floats:
        """The mean, with the term measured in another unit."""
        change = self.scale / scale
        return self.scaled * change * change if self.squared else self.scaled * change

    @property
    def mean(self) -> Floats:
        return self.measured(ONE)


class MeanSquare(Magnitude):
    squared = True

    @property
    def root(self) -> Floats:
        return np.sqrt(self.scaled) * self.scale
