"""Ranked lists, reduced to what every metric needs: where each judged item stands, and how many it ties with.

Tied items take the exact mean over all their orders, in the manner of McSherry and Najork (2008).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, by_length, cells_of, descending, owners_of, starts_of
from scoreline.core.caching import cached_property


@dataclass(frozen=True, eq=False)
class JudgedItems:
    """Judged items, query by query."""

    counts: Ints
    """How many each query has."""

    grades: NDArray[Any]

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.counts)

    @cached_property
    def owners(self) -> Ints:
        return owners_of(self.counts)

    def total(self, values: Floats) -> Floats:
        """The sum for each query."""
        return np.bincount(self.owners, values, len(self.counts)).astype(np.float64, copy=False)

    def where(self, wanted: Bools) -> Self:
        cells = wanted.nonzero()[0]
        return self._at(cells, cells.searchsorted(self.starts + self.counts) - cells.searchsorted(self.starts))

    def take(self, queries: Ints) -> Self:
        counts = self.counts[queries]
        return self._at(cells_of(self.starts[queries], counts), counts)

    def _at(self, cells: Ints, counts: Ints) -> Self:
        return replace(self, counts=counts, **{name: getattr(self, name)[cells] for name in self.__match_args__[1:]})


@dataclass(frozen=True, eq=False)
class Placed(JudgedItems):
    """Judged items that were retrieved, in rank order."""

    above: Ints
    """How many items of the list, judged or not, have a higher score."""

    tied: Ints
    """How many have the same score, the item included."""

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.tied > 1).any())

    def among(self, others: "Placed") -> tuple[Ints, Ints]:
        """How many of `others` stand above each item, and how many level with it."""
        earlier = others.starts[self.owners]
        if others is self and not self.has_ties:
            return np.arange(len(earlier)) - earlier, self.tied
        stride = max(self.above.max(initial=0), others.above.max(initial=0)) + 1
        own, theirs = (items.owners * stride + items.above for items in (self, others))
        before = theirs.searchsorted(own)
        return before - earlier, theirs.searchsorted(own, "right") - before

    def share_within(self, cut: int | Ints) -> Floats:
        """The chance that each item lands in the first `cut` places, when ties fall in any order."""
        return np.asarray(np.minimum(np.maximum(cut - self.above, 0), self.tied) / self.tied)


@dataclass(frozen=True, eq=False)
class Lists:
    lengths: Ints
    """How many items each query retrieved."""

    judged: JudgedItems
    found: Placed

    def take(self, queries: Ints) -> Self:
        found = self.found.take(queries)
        return type(self)(
            self.lengths[queries], found if self.judged is self.found else self.judged.take(queries), found
        )

    def placed(self, found: Placed) -> Self:
        """With the retrieved items in other places."""
        return type(self)(self.lengths, found if self.judged is self.found else self.judged, found)


def rank_by_scores(grades: Floats, scores: Floats, lengths: Ints, ids: Ints | bool) -> Lists:
    """Lists in which every item is both judged and retrieved. Ties fall in descending order of any `ids`.

    True takes the items' positions for their ids.
    """
    order = descending(scores, lengths)
    ordered = scores[order]
    starts = starts_of(lengths)
    opens = np.ones(len(order) + 1, np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=opens[1:-1])
    opens[starts] = True
    if ids is not False and not opens.all():
        order = order[np.lexsort((-(order if ids is True else ids[order]), opens[:-1].cumsum()))]
        opens[:] = True
    if opens.all():
        above = np.arange(len(order))
        tied = np.broadcast_to(np.intp(1), len(order))
    else:
        bounds = opens.nonzero()[0]
        sizes = bounds[1:] - bounds[:-1]
        above = bounds[:-1].repeat(sizes)
        tied = sizes.repeat(sizes)
    above -= starts.repeat(lengths)
    items = Placed(lengths, grades[order], above, tied)
    return Lists(lengths, items, items)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Lists under one rule of relevance: what the formula of a metric takes."""

    lists: Lists
    min_relevance: float | None
    first_penalty: int | None
    """The first row of `y_true` with a negative grade: a penalty, as in scikit-learn. In `qrels` it has no gain."""

    def is_relevant(self, items: JudgedItems) -> Bools:
        return items.grades > 0 if self.min_relevance is None else items.grades >= self.min_relevance

    @cached_property
    def hits(self) -> Placed:
        """The relevant items that were retrieved."""
        return self.lists.found.where(self.is_relevant(self.lists.found))

    @cached_property
    def relevant(self) -> Ints:
        """How many items of each query are relevant, retrieved or not."""
        judged = self.lists.judged
        return (self.hits if judged is self.lists.found else judged.where(self.is_relevant(judged))).counts

    @cached_property
    def others(self) -> Ints:
        """How many items of each query are not relevant, of those that were retrieved or judged."""
        return self.lists.lengths + self.lists.judged.counts - self.lists.found.counts - self.relevant

    @cached_property
    def peers(self) -> tuple[Ints, Ints]:
        """How many hits stand above each hit, and how many level with it, itself included."""
        return self.hits.among(self.hits)

    @cached_property
    def gainful(self) -> Placed:
        """The retrieved items that have a gain, whatever `min_relevance` says."""
        found = self.lists.found
        if self.first_penalty is not None:
            return found.where(found.grades != 0)
        return self.hits if self.min_relevance is None else found.where(found.grades > 0)

    @cached_property
    def ideal(self) -> Placed:
        """All items with a gain, in the best order."""
        judged = self.lists.judged
        best = self.gainful if judged is self.lists.found else judged.where(judged.grades > 0)
        grades = best.grades
        if len(grades) and grades.min() < grades.max():
            grades = grades[descending(grades, best.counts)]
        return Placed(best.counts, grades, np.arange(len(grades)) - best.starts[best.owners], np.ones_like(best.owners))

    def per_relevant(self, values: Floats) -> Floats:
        """The sum of a value of each hit, over the number of relevant items; 0 when there are none."""
        return self.hits.total(values) / np.maximum(self.relevant, 1)


Reward = Callable[[Ints], Floats]
"""What each rank, counted from 1, is worth."""


def mean_reward(items: Placed, reward: Reward, cut: int) -> Floats:
    """The mean reward of the ranks that each item may take. Ranks past `cut` earn nothing."""
    if not items.has_ties:
        return reward(items.above + 1) * (items.above < cut)
    first = np.minimum(items.above, cut)
    last = np.minimum(items.above + items.tied, cut)
    rewards = np.concatenate([[0.0], reward(np.arange(1, last.max(initial=0) + 1))])
    # A difference of running sums loses the digits of a deep rank, so what each addition rounded off is summed too.
    sums = rewards.cumsum()
    lost = np.concatenate([[0.0], rewards[1:] - (sums[1:] - sums[:-1])]).cumsum()
    return np.asarray(((sums[last] - sums[first]) + (lost[last] - lost[first])) / items.tied)


def first_hit_reward(ranking: Ranking, reward: Reward, cut: int) -> Floats:
    """The mean reward of the rank of each query's first relevant item. Ranks past `cut` earn nothing."""
    hits = ranking.hits
    queries = hits.counts.nonzero()[0]
    firsts = hits.starts[queries]
    above = hits.above[firsts]
    values = np.zeros(len(hits.counts))
    values[queries] = reward(above + 1) * (above < cut)
    if not hits.has_ties:
        return values
    tied = hits.tied[firsts]
    relevant = ranking.peers[1][firsts]
    reach = np.minimum(tied - relevant + 1, np.maximum(cut - above, 0)) * (tied > relevant)
    for some, width in by_length(reach):
        steps = np.arange(width)
        # The chance that a place holds a relevant item, given that no earlier place of the tie did.
        hazard = relevant[some, None] / np.maximum(tied[some, None] - steps, relevant[some, None])
        chance = hazard * (steps < reach[some, None])
        chance[:, 1:] *= (1 - hazard[:, :-1]).cumprod(axis=1)
        earned = (chance * reward(above[some, None] + steps + 1)).sum(axis=1)
        # Where the cut leaves every order whole, the chances sum to 1 but for rounding.
        values[queries[some]] = earned / np.where(reach[some] > (tied - relevant)[some], chance.sum(axis=1), 1)
    return values


@dataclass(frozen=True, eq=False)
class Candidates(JudgedItems):
    """The scored items of each query. Those that cannot reach the top may be left out.

    An item's grade is its place in the catalog, which rises with its id.
    """

    scores: Floats
    catalog_size: int = field(kw_only=True)

    def leading(self, k: int, *, by_id: bool) -> Placed:
        """Those that may be among the first `k`, in rank order."""
        items = self
        width = int(self.counts.max(initial=0))
        if width > k and (self.counts == width).all():
            # Lists of one length are cut below their `k`th score, which is quicker to find than their order.
            scores = self.scores.reshape(-1, width)
            items = self.where((scores >= np.partition(scores, width - k)[:, width - k, None]).ravel())
        placed = rank_by_scores(items.grades, items.scores, items.counts, by_id and items.grades).found
        return placed.where(placed.above < k)
