"""How one side's rows spread over the bins of a column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, tally


@dataclass(frozen=True)
class Shares:
    """The bins are the last axis, and the last of them holds the missing cells."""

    weight: Floats
    """The share of the weight in each bin."""

    squares: Floats
    """The share of the squared weights in each bin, which tells a bin of a few heavy rows from one of many."""

    size: Floats
    """How many independent rows of equal weight would say as much: Kish's effective size."""

    @classmethod
    def of(cls, codes: NDArray[Any], bins: int, weights: AnyWeights, lumps: Floats | None) -> Self:
        """`lumps` is the weight that chance moves together with each row: its own, or its unit's. None is 1."""
        counts = tally(codes, bins, weights)
        if lumps is None:
            return cls.counted(counts)
        total, heaviest = counts.sum(axis=-1, keepdims=True), lumps.max()
        squares = tally(codes, bins, lumps / heaviest if weights is None else weights * (lumps / heaviest))
        spread = squares.sum(axis=-1, keepdims=True)
        return cls(counts / total, squares / spread, total / spread * (total / heaviest))

    @classmethod
    def counted(cls, counts: Floats) -> Self:
        total = counts.sum(axis=-1, keepdims=True)
        shares = counts / total
        return cls(shares, shares, total)

    def inflated(self, factor: float) -> Self:
        """For rows whose shares vary that many times more than those of independent ones."""
        return self if factor == 1 else replace(self, size=self.size / factor)

    def over(self, sets: Floats) -> Self:
        """The shares of sets of bins, each a column of 0 and 1."""
        return type(self)(np.minimum(self.weight @ sets, 1), np.minimum(self.squares @ sets, 1), self.size)
