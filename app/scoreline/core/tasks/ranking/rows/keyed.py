"""Judgements and runs that are keyed by query and document."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from typing import TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.segments import cells_of, count_leading, descending, spans_of, starts_of
from scoreline.core.tasks.ranking.rows.lists import Judged, Lists, Placed

Documents: TypeAlias = Mapping[str, float]
"""The grade or the score of each document of one query."""

NOTHING: Documents = {}


@dataclass(frozen=True, eq=False)
class Keyed:
    queries: Mapping[str, Documents]
    numbers: Floats
    """The same grades or scores, end to end."""

    repeating: Sequence[str]
    """The queries that came as a list with a document in it twice."""

    @cached_property
    def sizes(self) -> Ints:
        return sizes_of(self.queries.values())


class Unjudged(Keyed):
    """The queries of a request that has no judgements."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Qrels(Column):
    """The ids of the judged queries in the order sent, as a column, so that weights and groups line up with them."""

    keyed: Keyed

    @classmethod
    def of(cls, keyed: Keyed) -> "Qrels":
        return cls(np.arange(len(keyed.queries)), list(keyed.queries), keyed=keyed)

    @cached_property
    def ids(self) -> list[str]:
        return list(map((self.texts or ()).__getitem__, self.values.tolist()))

    @cached_property
    def documents(self) -> list[Documents]:
        return list(map(self.keyed.queries.__getitem__, self.ids))

    @cached_property
    def judged(self) -> Judged:
        return Judged(self.keyed.sizes, self.keyed.numbers).take(self.values)


def sizes_of(queries: Iterable[Documents]) -> Ints:
    return np.fromiter(map(len, queries), np.intp)


def _look_up(tables: Iterable[Documents], wanted: Iterable[Iterable[str]]) -> Floats:
    """What each table gives for its own list of documents, end to end; NaN where it has nothing."""
    found = (map(table.get, ids, repeat(np.nan)) for table, ids in zip(tables, wanted, strict=True))
    return np.fromiter(chain.from_iterable(found), np.float64)


class Run:
    """A run, sorted once. Judged documents are found in it by score, since most of a run is never judged."""

    def __init__(self, qrels: Qrels, run: Keyed) -> None:
        self.qrels, judged = qrels, qrels.judged
        self.retrieved = [run.queries.get(query, NOTHING) for query in qrels.ids]
        self.lengths = sizes_of(self.retrieved)
        starts = dict(zip(run.queries, starts_of(run.sizes).tolist(), strict=True))
        self.starts = np.array([starts.get(query, 0) for query in qrels.ids])
        self.order = descending(run.numbers, run.sizes)

        scores = _look_up(self.retrieved, qrels.documents)
        is_found = ~np.isnan(scores)
        found, scores = judged.where(is_found), scores[is_found]
        order = descending(scores, found.counts)
        lists = run.numbers[self.order], self.starts[found.owners], self.lengths[found.owners]
        above, through = (count_leading(*lists, beats, scores[order]) for beats in (np.greater, np.greater_equal))
        self.found = Placed(found.counts, found.grades[order], above, through - above)

    def lists(self, by_id: bool) -> Lists:
        return Lists(self.lengths, self.qrels.judged, self._untied() if by_id and self.found.has_ties else self.found)

    def _untied(self) -> Placed:
        """Equal scores in descending order of document id. Only the ties that hold a judged document matter."""
        found = self.found
        opens = (np.diff(found.above, prepend=-1) != 0) | (np.diff(found.owners, prepend=-1) != 0)
        ties = found.where(opens & (found.tied > 1))
        places, offsets = cells_of(ties.above, ties.tied), self.starts[ties.owners].repeat(ties.tied)
        sent = (self.order[places + offsets] - offsets).tolist()

        sizes = ties.total(ties.tied.astype(np.float64)).astype(np.intp)
        ids: list[str] = []
        for documents, span in compress(zip(self.retrieved, spans_of(sizes), strict=True), sizes.tolist()):
            ids += map(list(documents).__getitem__, sent[span])
        for span in spans_of(ties.tied):
            ids[span] = sorted(ids[span], reverse=True)

        settled = _look_up(self.qrels.documents, map(ids.__getitem__, spans_of(sizes)))
        grades, above, is_judged = found.grades.copy(), found.above.copy(), ~np.isnan(settled)
        grades[found.tied > 1], above[found.tied > 1] = settled[is_judged], places[is_judged]
        return Placed(found.counts, grades, above, np.ones_like(above))
