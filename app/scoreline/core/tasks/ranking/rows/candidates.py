"""Which item stands at each place of a list, for the metrics that look across queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.segments import cells_of, starts_of
from scoreline.core.tasks.ranking.rows.keyed import NOTHING, Keyed, Qrels, sizes_of
from scoreline.core.tasks.ranking.rows.lists import Placed, rank_by_scores


@dataclass(frozen=True, eq=False)
class Candidates:
    """The scored items of each query, end to end. Those that cannot reach the top may be left out."""

    lengths: Ints
    items: Ints
    """Places in the catalog, which rise with the item's id."""

    scores: Floats
    catalog_size: int

    @classmethod
    def of_matrix(cls, scores: Floats, lengths: Ints) -> Self:
        """A column is an item."""
        return cls(lengths, cells_of(np.zeros_like(lengths), lengths), scores, int(lengths.max()))

    @classmethod
    def of_run(cls, qrels: Qrels, run: Keyed, catalog: Mapping[str, int]) -> Self:
        retrieved = [run.queries.get(query, NOTHING) for query in qrels.ids]
        items = np.fromiter(map(catalog.__getitem__, chain.from_iterable(retrieved)), np.intp)
        scores = np.fromiter(chain.from_iterable(documents.values() for documents in retrieved), np.float64)
        return cls(sizes_of(retrieved), items, scores, len(catalog))

    def take(self, queries: Ints) -> Self:
        cells = cells_of(starts_of(self.lengths)[queries], self.lengths[queries])
        return type(self)(self.lengths[queries], self.items[cells], self.scores[cells], self.catalog_size)

    def leading(self, k: int) -> Self:
        """Lists of one length are cut below their `k`th score, which is quicker to find than their order."""
        width = int(self.lengths.max(initial=0))
        if width <= k or (self.lengths != width).any():
            return self
        scores = self.scores.reshape(-1, width)
        kept = np.flatnonzero(scores >= np.partition(scores, width - k)[:, width - k, None])
        return type(self)(np.bincount(kept // width), self.items[kept], self.scores[kept], self.catalog_size)

    def placed(self, *, by_id: bool) -> Placed:
        """The items in rank order, each with its place in the catalog for a grade."""
        return rank_by_scores(self.items.astype(np.float64), self.scores, self.lengths, by_id and self.items).found
