"""Sums the rows' losses in the bins of every column and pair of columns, and picks the most surprising conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.inference.search.conditions import BinnedFeature, SliceCondition
from scoreline.core.inference.search.losses import Chernoff, Losses

BLOCK_ROWS = 1 << 15
BEAM = 10
"""So many of the best pairs of conditions are tried with a third."""

LEAST_SURPRISE = 3


@dataclass(frozen=True)
class Candidate:
    conditions: tuple[SliceCondition, ...]
    cost: float
    """The logarithm of the number of candidates that it was chosen among. All their reciprocals sum to 1 at most."""

    merit: float = 0
    """Its surprise less its cost."""

    def met(self) -> Bools:
        return reduce(np.logical_and, (condition.met() for condition in self.conditions))


class Scan:
    def __init__(self, grids: Sequence[BinnedFeature], losses: Losses, depth: int, least_share: float) -> None:
        self.grids = grids
        self.losses = losses
        self.depth = min(depth, len(grids))
        self.left = losses.weight > 0
        self.least_weight = least_share * losses.weight.sum()
        self.rows_a_weight = losses.weight.sum() / losses.squares.sum()
        self.codes = [grid.codes() for grid in grids]
        pairs = list(combinations(range(len(grids)), 2)) if depth > 1 else []
        self.tallies = {
            places: np.zeros((2, *(grids[place].size for place in places)))
            for places in [*((place,) for place in range(len(grids))), *pairs]
        }
        self._add(np.flatnonzero(self.left), 1)

    def set_aside(self, rows: Bools) -> None:
        """So that what only echoes these rows is not found next."""
        self._add(np.flatnonzero(rows & self.left), -1)
        self.left &= ~rows

    def _add(self, rows: Ints, sign: int) -> None:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            codes = [column[block].astype(np.intp) for column in self.codes]
            terms = self._terms(block)
            for places, table in self.tallies.items():
                cells = codes[places[0]] if len(places) == 1 else codes[places[0]] * table.shape[2] + codes[places[1]]
                for total, term in zip(table, terms, strict=True):
                    total += sign * np.bincount(cells, term, total.size).reshape(total.shape)

    def _terms(self, rows: Ints) -> tuple[Floats, Floats | None]:
        """What is summed in each bin: the weighted losses, and the weights unless all are 1."""
        weight = self.losses.weight[rows]
        return weight * self.losses.each[rows], None if (weight == 1).all() else weight

    def cost_of_columns(self, count: int) -> float:
        """Each number of columns gets an equal share of the error rate, and each choice of so many a part of that."""
        return math.log(self.depth * math.comb(len(self.grids), count))

    def candidates(self) -> Iterator[Candidate]:
        """The best of all, and then the best on each column alone, in descending order of merit."""
        if not self.left.any():
            return
        self.bound = Chernoff.of(self.losses.each[self.left], self.losses.weight[self.left])
        self.total = self.losses.weight @ self.left
        found = []
        for places, table in self.tallies.items():
            found += self._best_in([self.grids[place] for place in places], table)
        found.sort(key=lambda candidate: -candidate.merit)
        if self.depth > 2:
            for pair in [candidate for candidate in found if len(candidate.conditions) == 2][:BEAM]:
                found += self._extended(pair.conditions, self.grids)
            found.sort(key=lambda candidate: -candidate.merit)
        singles = [candidate for candidate in found[1:] if len(candidate.conditions) == 1]
        yield from map(self._refined, found[:1] + singles)

    def _best_in(
        self, grids: Sequence[BinnedFeature], table: Floats, given: tuple[SliceCondition, ...] = ()
    ) -> list[Candidate]:
        """`table` holds the losses and the weight in the bins of `grids`, of the rows that meet `given`."""
        table = np.stack([table[0] - self.bound.mean * table[1], table[1]])
        for axis, grid in enumerate(grids, 1):
            table = grid.totals(table, axis)
        excess, weight = table.reshape(2, -1)
        # The normal approximation is cheap, and rules out nearly all.
        least = 2 * LEAST_SURPRISE * self.bound.variance / self.rows_a_weight / self.total
        kept = np.flatnonzero(excess * np.abs(excess) > least * weight * (self.total - weight))
        kept = kept[np.minimum(weight[kept], self.total - weight[kept]) >= self.least_weight]
        if not len(kept):
            return []
        weights = np.stack([weight[kept], self.total - weight[kept]])
        means = self.bound.mean + np.stack([excess[kept], -excess[kept]]) / weights
        chosen = np.unravel_index(kept, table.shape[1:])
        costs = np.sum([grid.spans.costs[places] for grid, places in zip(grids, chosen, strict=True)], axis=0)
        costs += sum(each.cost for each in given) + self.cost_of_columns(len(grids) + len(given))
        merits = self.bound.surprise(means, weights * self.rows_a_weight) - costs
        best = int(merits.argmax())
        conditions = (grid.condition(places[best]) for grid, places in zip(grids, chosen, strict=True))
        return [Candidate((*given, *conditions), float(costs[best]), float(merits[best]))]

    def _extended(self, given: tuple[SliceCondition, ...], grids: Sequence[BinnedFeature]) -> Iterator[Candidate]:
        """With the best condition on each further column."""
        rows = np.flatnonzero(reduce(np.logical_and, (condition.met() for condition in given), self.left))
        terms = self._terms(rows)
        for grid in grids:
            if all(grid.feature is not condition.feature for condition in given):
                codes = grid.codes(rows)
                table = np.stack([np.bincount(codes, term, grid.size) for term in terms], dtype=np.float64)
                yield from self._best_in([grid], table, given)

    def _refined(self, best: Candidate) -> Candidate:
        """Each range in turn may move to finer edges, if that pays for the greater choice."""
        for feature in [condition.feature for condition in best.conditions] if best.merit > -LEAST_SURPRISE else ():
            if finer := next(grid for grid in self.grids if grid.feature is feature).finer:
                others = tuple(condition for condition in best.conditions if condition.feature is not feature)
                best = max([best, *self._extended(others, [finer])], key=lambda candidate: candidate.merit)
        return best
