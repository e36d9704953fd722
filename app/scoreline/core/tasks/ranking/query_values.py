"""The value of each query, for a table."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.tasks.ranking.rows.queries import QueryRows


@dataclass(frozen=True)
class QueryValues(Summary):
    ids: list[Any]
    values: Floats

    @classmethod
    def summarise(cls, rows: QueryRows, weights: Weights, term: Term, counted: Term | None) -> Self:
        """Only the queries that count in the mean are listed."""
        kept = np.ones(rows.size, np.bool_) if weights is None else weights > 0
        if counted:
            kept &= counted.of(rows) > 0
        return cls(list(compress(rows.ids, kept.tolist())), term.of(rows)[kept])

    def merge(self, other: Self) -> Self:
        return type(self)(self.ids + other.ids, np.concatenate([self.values, other.values]))

    def by_id(self) -> Self:
        order = sorted(range(len(self.ids)), key=self.ids.__getitem__)
        return type(self)([self.ids[place] for place in order], self.values[order])
