"""Pairs the truth with the predictions anew, in the way that keeps what links the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, factorise, kinds, owners_of, starts_of, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Sides
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.inference.resampling import Units, blocks, replicate_values, sample_values

SMALL_TABLE = 64
FIRST_ROWS = 2000
UNITS_IN_A_POOL = 8
MOST_DRAWN = 10**9
"""NumPy draws hypergeometric counts only from fewer things than this."""


@dataclass(eq=False)
class Shuffles:
    """A weight goes with its row's truth, as one that balances the classes must."""

    sides: Sides
    observations: Observations

    def values(self, scorers: Sequence[Scorer], permutations: int, generator: np.random.Generator) -> Floats:
        """The value of each scorer (first axis) in each shuffle."""
        sides = self.sides
        if self._table is None:
            drawn = zip(range(permutations), self.shuffled(generator), strict=False)
            return np.transpose([sample_values(scorers, RowSample(each.rows, each.weight)) for _, each in drawn])
        truths, heights, predictions, widths = self._table
        rows = sides.join(
            sides.truth[truths.repeat(len(widths))], sides.predictions[np.tile(predictions, len(heights))]
        )
        tables = (_random_tables(heights, widths, size, generator) for size in blocks(permutations, rows.size))
        return np.hstack([replicate_values(scorers, rows, block.reshape(len(block), -1)) for block in tables])

    def shuffled(self, generator: np.random.Generator) -> Iterator[Observations]:
        sides, (rows, weights) = self.sides, repeated(self.observations, self.width)
        if self.observations.is_linked:
            for truths, predictions, given in self._units(rows, weights, generator):
                yield Observations(sides.join(sides.truth[truths], sides.predictions[predictions]), given)
        truth = sides.truth[rows]
        while True:
            yield Observations(sides.join(truth, sides.predictions[generator.permutation(rows)]), weights)

    @property
    def are_tables(self) -> bool:
        """Whether a shuffle is a small table of counts, and so takes no longer for more rows."""
        if len(kinds(self.sides.truth[:FIRST_ROWS], self.sides.predictions[:FIRST_ROWS])[0]) > SMALL_TABLE:
            return False
        return self._table is not None and len(self._table[0]) * len(self._table[2]) <= SMALL_TABLE

    @property
    def width(self) -> int:
        return int(max(side[0].size for side in (self.sides.truth, self.sides.predictions)))

    @cached_property
    def _table(self) -> tuple[Ints, Ints, Ints, Ints] | None:
        """A row of each kind of truth and how many there are, and the same for predictions, if the kinds are few."""
        observations = self.observations
        if observations.weight is not None or observations.is_linked or observations.n >= MOST_DRAWN:
            return None
        (truths, down), (predictions, across) = kinds(self.sides.truth), kinds(self.sides.predictions)
        if len(truths) * len(predictions) > max(SMALL_TABLE, observations.n // 8):
            return None
        heights, widths = (tally(codes, 0, observations.repeats).astype(np.intp) for codes in (down, across))
        return truths, heights, predictions, widths

    def _units(
        self, rows: Ints, weights: Weights, generator: np.random.Generator
    ) -> Iterator[tuple[Ints, Ints, Weights]]:
        """Units trade their truth whole: any two if each has only one, and otherwise those of like size.

        A donor of another size is read at even steps, which keeps its mix and its course.
        """
        codes, time = Units.of(self.observations).codes, self.observations.time
        assert codes is not None
        order = np.argsort(codes[rows], kind="stable") if time is None else np.lexsort((time[rows], codes[rows]))
        rows, weights = rows[order], None if weights is None else weights[order]
        owners = factorise(codes[rows])[1]
        sizes = np.bincount(owners)
        starts, truth = starts_of(sizes), self.sides.truth[rows]
        is_constant = weights is None and (truth == truth[starts[owners]]).all()
        pools = np.zeros_like(sizes) if is_constant else _pools(sizes)
        progress = (np.arange(len(rows)) - starts[owners] + 0.5) / sizes[owners]
        by_pool, donors = np.argsort(pools, kind="stable"), np.empty_like(sizes)
        while True:
            donors[by_pool] = np.lexsort((generator.random(len(sizes)), pools))
            given = starts[donors][owners] + (progress * sizes[donors][owners]).astype(np.intp)
            yield rows[given], rows, None if weights is None else weights[given]


def repeated(observations: Observations, width: int) -> tuple[Ints, Weights]:
    """Each observation that has weight, as often as it is counted, and the weight of each of those."""
    rows, repeats = observations.rows, observations.repeats
    places = np.arange(rows.size) if repeats is None else owners_of(repeats.astype(np.intp))
    if (weight := observations.own_weights) is None:
        return places, None
    places = places[weight[places] > 0]
    return places, weight[places]


def _pools(sizes: Ints) -> Ints:
    """Units of one size share a pool. A size with too few units to trade among joins its neighbours."""
    _, places, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    pools, pool, held, left = [], 0, 0, len(sizes)
    for count in counts.tolist():
        if min(held, left) >= UNITS_IN_A_POOL:
            pool, held = pool + 1, 0
        pools.append(pool)
        held, left = held + count, left - count
    return np.array(pools)[places]


def _random_tables(heights: Ints, widths: Ints, count: int, generator: np.random.Generator) -> Floats:
    """The counts that so many shuffles would give, a row after another."""
    if len(heights) > len(widths):
        return _random_tables(widths, heights, count, generator).swapaxes(1, 2)
    tables = np.zeros((count, len(heights), len(widths)), np.intp)
    tables[:, 0] = generator.multivariate_hypergeometric(widths, heights[0], count)
    left = widths - tables[:, 0]
    for place in range(1, len(heights) - 1):
        tables[:, place] = [generator.multivariate_hypergeometric(each, heights[place]) for each in left]
        left -= tables[:, place]
    tables[:, -1] += left
    return tables.astype(np.float64)
