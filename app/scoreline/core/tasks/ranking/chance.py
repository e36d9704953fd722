"""What a ranker that knows nothing would score: the baseline, and the shuffles of a permutation test."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from scoreline.core.arrays import Ints, by_length, descending
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.engine.task import Dummy
from scoreline.core.inference.baselines import NoBaseline
from scoreline.core.tasks.ranking.fields import Queries
from scoreline.core.tasks.ranking.lists import Candidates, Lists, Placed
from scoreline.core.tasks.ranking.rows import QueryRows, WholeQueries


class RandomOrder(Dummy):
    """The mean over all orders of the items that each query retrieved."""

    strategies = ("uniform",)

    @cached_property
    def _sample(self) -> RowSample[Queries]:
        return RowSample(all_tied(cast(QueryRows, self.observations.rows)), self.observations.sample.weights)

    def score(self, scorer: Scorer) -> Outcome:
        if "ties" not in scorer.options:
            raise NoBaseline("Its rule for ties rules out the mean over all orders.")
        return replace(scorer, options={**scorer.options, "ties": "average"}).compute(self._sample)


def all_tied(rows: QueryRows) -> QueryRows:
    """Under `ties: average`, its value is the mean over all orders of each list."""

    def tie(lists: Lists) -> Lists:
        found = lists.found
        return _with(lists, replace(found, above=np.zeros_like(found.above), tied=lists.lengths[found.owners]))

    def level(k: int) -> Candidates:
        candidates = rows.candidates(sys.maxsize)
        return replace(candidates, scores=np.zeros_like(candidates.scores))

    return _relisted(rows.size, lambda by_id: tie(_lists(rows, by_id)), level, rows)


def shuffled(rows: QueryRows, queries: Ints, seed: int) -> QueryRows:
    """Those queries, each with the grades of its retrieved items dealt out anew among its places."""

    def shuffle(by_id: bool) -> Lists:
        generator = np.random.default_rng(seed)
        lists = _lists(rows, by_id).take(queries)
        found = lists.found
        found = replace(found, grades=found.grades[descending(generator.random(len(found.grades)), found.counts)])
        if (found.counts < lists.lengths).any():
            above = _random_places(found, lists.lengths, generator)
            found = replace(found, above=above, tied=np.ones_like(above))
        return _with(lists, found)

    return _relisted(len(queries), shuffle, lambda k: rows.candidates(k).take(queries), rows)


def _lists(rows: QueryRows, by_id: bool) -> Lists:
    return rows.ranking("doc_id" if by_id else "average", None).lists


def _relisted(
    size: int, lists: Callable[[bool], Lists], candidates: Callable[[int], Candidates], like: QueryRows
) -> QueryRows:
    return WholeQueries(like.context, Column(np.arange(size)), like.negative, cache(lists), cache(candidates))


def _with(lists: Lists, found: Placed) -> Lists:
    return Lists(lists.lengths, found if lists.judged is lists.found else lists.judged, found)


def _random_places(found: Placed, lengths: Ints, generator: np.random.Generator) -> Ints:
    """Distinct ascending places for the judged items, at a cost that does not grow with the unjudged ones.

    In a random order, the numbers of unjudged items in the gaps are multinomial with uniformly drawn shares.
    """
    places = np.empty(len(found.grades), np.intp)
    for queries, width in by_length(found.counts):
        counts = found.counts[queries]
        steps = np.arange(width)
        real = steps < counts[:, None]
        shares = generator.standard_exponential((len(queries), width + 1))
        shares[:, :-1] *= real
        gaps = generator.multinomial(lengths[queries] - counts, shares / shares.sum(axis=1, keepdims=True))
        places[(found.starts[queries, None] + steps)[real]] = (gaps[:, :-1].cumsum(axis=1) + steps)[real]
    return places
