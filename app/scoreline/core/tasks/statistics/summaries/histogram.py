"""The weight in each of a fixed set of bins, under one set of weights."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights, tally
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Histogram(Summary):
    weight: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term, edges: tuple[float, ...]) -> Self:
        values, bounds = term.of(rows), np.array(edges)
        if weights is None:
            return cls(np.histogram(values, bounds)[0].astype(np.float64))
        # NumPy would take differences of a running sum, in which a light bin after a heavy one is lost.
        bounds[-1] = np.nextafter(bounds[-1], np.inf)
        return cls(tally(bounds.searchsorted(values, side="right"), len(bounds) + 1, weights)[1:-1])

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight)
