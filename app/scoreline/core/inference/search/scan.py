"""Sums the rows' harm in the bins of every column and pair of columns, and picks the most surprising conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.inference.search.conditions import Condition, Grid
from scoreline.core.inference.search.harm import Harm, Rate

BLOCK_ROWS = 1 << 15
BEAM = 10
"""So many of the best pairs of conditions are tried with a third."""

LEAST_SURPRISE = 3


@dataclass(frozen=True)
class Candidate:
    conditions: tuple[Condition, ...]
    cost: float
    """The logarithm of the number of candidates that it was chosen among. All their reciprocals sum to 1 at most."""

    merit: float = 0
    """Its surprise less its cost."""

    def met(self) -> Bools:
        return reduce(np.logical_and, (condition.met() for condition in self.conditions))


class Scan:
    def __init__(self, grids: Sequence[Grid], harm: Harm, depth: int, least_share: float) -> None:
        self.grids, self.harm, self.depth = grids, harm, min(depth, len(grids))
        self.left = harm.weight > 0
        self.least_weight = least_share * harm.weight.sum()
        self.rows_a_weight = harm.weight.sum() / harm.squares.sum()
        self.codes = np.stack([grid.codes(slice(None)) for grid in grids])
        pairs = list(combinations(range(len(grids)), 2)) if depth > 1 else []
        self.tallies = {
            places: np.zeros((2, *(grids[place].size for place in places)))
            for places in [*((place,) for place in range(len(grids))), *pairs]
        }
        self._add(np.flatnonzero(self.left), 1)

    def remove(self, rows: Bools) -> None:
        """So that what only echoes these rows is not found next."""
        self._add(np.flatnonzero(rows & self.left), -1)
        self.left &= ~rows

    def _add(self, rows: Ints, sign: int) -> None:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            codes, sides = self.codes[:, block].astype(np.intp), self._sides(block)
            for places, table in self.tallies.items():
                cells = codes[places[0]] if len(places) == 1 else codes[places[0]] * table.shape[2] + codes[places[1]]
                for total, side in zip(table, sides, strict=True):
                    total += sign * np.bincount(cells, side, total.size).reshape(total.shape)

    def _sides(self, rows: Ints) -> tuple[Floats, Floats | None]:
        weight = self.harm.weight[rows]
        return weight * self.harm.each[rows], None if (weight == 1).all() else weight

    def best(self) -> Candidate | None:
        if not self.left.any():
            return None
        self.rate = Rate.of(self.harm.each[self.left], self.harm.weight[self.left])
        self.total = self.harm.weight @ self.left
        found = []
        for places, table in self.tallies.items():
            found += self._best_in([self.grids[place] for place in places], table)
        found.sort(key=lambda candidate: -candidate.merit)
        if self.depth > 2:
            for pair in [candidate for candidate in found if len(candidate.conditions) == 2][:BEAM]:
                found += self._extended(pair.conditions, self.grids)
        best = max(found, key=lambda candidate: candidate.merit, default=None)
        return best and self._refined(best)

    def _best_in(self, grids: Sequence[Grid], table: Floats, given: tuple[Condition, ...] = ()) -> list[Candidate]:
        """`table` holds the harm and the weight in the bins of `grids`, of the rows that meet `given`."""
        table = np.stack([table[0] - self.rate.mean * table[1], table[1]])
        for axis, grid in enumerate(grids, 1):
            table = grid.totals(table, axis)
        excess, weight = table.reshape(2, -1)
        # The normal approximation is cheap, and rules out nearly all.
        least = 2 * LEAST_SURPRISE / self.rows_a_weight / self.total
        kept = np.flatnonzero(excess * np.abs(excess) > least * weight * (self.total - weight))
        kept = kept[np.minimum(weight[kept], self.total - weight[kept]) >= self.least_weight]
        if not len(kept):
            return []
        excess, weight, rest, rate = excess[kept], weight[kept], self.total - weight[kept], self.rate
        surprise = weight * rate(rate.mean + excess / weight) + rest * rate(rate.mean - excess / rest)
        chosen = np.unravel_index(kept, table.shape[1:])
        costs = sum(grid.spans[2][places] for grid, places in zip(grids, chosen, strict=True))
        costs += sum(each.cost for each in given) + math.log(
            self.depth * math.comb(len(self.grids), len(grids) + len(given))
        )
        best = int(np.argmax(merits := surprise * self.rows_a_weight - costs))
        conditions = (grid.condition(places[best]) for grid, places in zip(grids, chosen, strict=True))
        return [Candidate((*given, *conditions), float(np.asarray(costs)[best]), float(merits[best]))]

    def _extended(self, given: tuple[Condition, ...], grids: Sequence[Grid]) -> Iterator[Candidate]:
        """With the best condition on each further column."""
        rows = np.flatnonzero(reduce(np.logical_and, (condition.met() for condition in given), self.left))
        sides = self._sides(rows)
        for grid in grids:
            if all(grid.feature is not condition.feature for condition in given):
                codes = grid.codes(rows)
                yield from self._best_in(
                    [grid], np.stack([np.bincount(codes, side, grid.size) for side in sides]), given
                )

    def _refined(self, best: Candidate) -> Candidate:
        """Each range in turn may move to finer edges, if that pays for the greater choice."""
        for feature in [condition.feature for condition in best.conditions] if best.merit > -LEAST_SURPRISE else ():
            if finer := next(grid for grid in self.grids if grid.feature is feature).finer:
                others = tuple(condition for condition in best.conditions if condition.feature is not feature)
                best = max([best, *self._extended(others, [finer])], key=lambda candidate: candidate.merit)
        return best
