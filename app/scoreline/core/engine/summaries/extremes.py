"""The least and the greatest value of a term, among the rows that have weight."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, reduce_rows, row_weights
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term


@dataclass(frozen=True)
class Extremes(Summary):
    least: Floats
    greatest: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights) -> Self:
        each = row_weights(weights)
        if each is None or (each.ndim == 1 and each.all()):
            return cls(reduce_rows(np.minimum, values, weights), reduce_rows(np.maximum, values, weights))
        present = each[..., None, :] > 0 if values.ndim == 2 else each > 0
        values = np.moveaxis(np.where(present, values.T, np.nan), -1, 0)
        return cls(reduce_rows(np.fmin, values, weights), reduce_rows(np.fmax, values, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(np.fmin(self.least, other.least), np.fmax(self.greatest, other.greatest))
