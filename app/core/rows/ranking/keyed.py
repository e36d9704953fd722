"""Judgements and runs that are keyed by query and document."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import TypeAlias

import numpy as np

from app.core import work
from app.core.arrays import Floats, Ints
from app.core.columns import Column
from app.core.rows.ranking.lists import Judged, Lists, Placed, place

Documents: TypeAlias = Mapping[str, float]
"""The grade or the score of each document of one query."""

NOTHING: Documents = {}


@dataclass(frozen=True, eq=False)
class Keyed:
    queries: Mapping[str, Documents]
    repeating: Sequence[str] = ()
    """The queries that came as a list with a document in it twice."""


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
        counts = sizes_of(self.documents)
        return Judged(counts, _joined((grades.values() for grades in self.documents), counts))


def sizes_of(queries: Sequence[Documents]) -> Ints:
    return np.fromiter(map(len, queries), np.intp, len(queries))


def _joined(lists: Iterable[Iterable[float]], lengths: Ints) -> Floats:
    work.checkpoint()
    return np.fromiter(chain.from_iterable(lists), np.float64, lengths.sum())


class Run:
    """A run, sorted once, against its judgements."""

    def __init__(self, qrels: Qrels, run: Keyed) -> None:
        self.judged = qrels.judged
        self.retrieved = [run.queries.get(query, NOTHING) for query in qrels.ids]
        lengths = sizes_of(self.retrieved)
        pairs = zip(qrels.documents, self.retrieved, strict=True)
        grades = _joined((map(judged.get, scores, repeat(np.nan)) for judged, scores in pairs), lengths)
        self.items, self.order = place(grades, _joined((each.values() for each in self.retrieved), lengths), lengths)

    def lists(self, by_id: bool) -> Lists:
        items = self._untied() if by_id and self.items.has_ties else self.items
        return Lists(items.counts, self.judged, items.where(~np.isnan(items.grades)))

    def _untied(self) -> Placed:
        """Equal scores in descending order of document id. Only the ties that hold a judged document matter."""
        items = self.items
        offsets = items.starts[items.owners]
        tie = offsets + items.above
        matters = np.zeros(len(tie), np.bool_)
        matters[tie[(items.tied > 1) & ~np.isnan(items.grades)]] = True
        members = np.flatnonzero(matters[tie])
        owners, sent = items.owners[members], (self.order[members] - offsets[members]).tolist()
        bounds = np.flatnonzero(np.diff(owners, prepend=-1, append=-1)).tolist()
        by_id: list[int] = []
        for query, (start, stop) in zip(owners[bounds[:-1]].tolist(), pairwise(bounds), strict=True):
            by_id += sorted(sent[start:stop], key=list(self.retrieved[query]).__getitem__, reverse=True)
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(tie))
        moved = ranks[np.array(by_id, np.intp) + offsets[members]]
        grades = items.grades.copy()
        grades[members] = grades[moved[np.argsort(tie[moved], kind="stable")]]
        return Placed(items.counts, grades, np.arange(len(tie)) - offsets, np.broadcast_to(np.intp(1), len(tie)))
