"""The least and the greatest value of a term, among the rows that have weight."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Extremes(Summary):
    least: Floats
    greatest: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        values = term.of(rows)
        if weights is None or (weights.ndim == 1 and weights.all()):
            return cls(values.min(axis=0), values.max(axis=0))
        present = weights[..., None, :] > 0 if values.ndim == 2 else weights > 0
        values = np.where(present, values.T, np.nan)
        return cls(np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1))

    def merge(self, other: Self) -> Self:
        return type(self)(np.fmin(self.least, other.least), np.fmax(self.greatest, other.greatest))
