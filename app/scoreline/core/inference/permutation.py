"""Tests whether predictions beat chance, by pairing them with the truth of other rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats, Ints, Weights, factorise, kinds, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Sides
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Notice
from scoreline.core.inference.resampling import ROUNDING, blocks, magnitude, replicate_values, sample_values
from scoreline.core.limits import PERMUTATIONS
from scoreline.core.segments import owners_of, starts_of
from scoreline.core.tasks.clustering.summaries.distances import seconds_for
from scoreline.core.tasks.ranking.rows.queries import QueryRows
from scoreline.core.tasks.ranking.rows.rearranged import shuffled

SMALL_TABLE = 64
UNITS_IN_A_POOL = 8
MOST_DRAWN = 10**9
"""NumPy draws hypergeometric counts only from fewer things than this."""

SECONDS_A_CALL = 6e-5
SECONDS_A_CELL = 1e-8
SECONDS_A_DRAW = 2e-7


@dataclass(eq=False)
class RowShuffles:
    """A weight goes with its row's truth, as one that balances the classes must."""

    sides: Sides
    observations: Observations

    def seconds(self, tested: Sequence[Result], parts: int) -> float:
        """For one permutation of each of `parts` equal slices."""
        size = self.observations.n / parts
        distances = sum(seconds_for_distances(result.scorer, self.sides, size) for result in tested)
        return parts * distances + self._seconds(len(tested), parts)

    def _seconds(self, scorers: int, parts: int) -> float:
        width: int = max(side[0].size for side in (self.sides.truth, self.sides.predictions))
        if self._table is not None:
            cells = len(self._table[0]) * len(self._table[2])
            if parts == 1 or cells <= SMALL_TABLE:
                work.reserve(8 * cells * width, "the table of truth against predictions")
                return parts * (SECONDS_A_CALL / 2 + cells * (SECONDS_A_DRAW + scorers * width * SECONDS_A_CELL))
        cells = self.observations.n * width
        work.reserve(8 * cells, "the rows to shuffle")
        return (scorers + 1) * (parts * SECONDS_A_CALL + cells * SECONDS_A_CELL)

    def values(self, scorers: Sequence[Scorer], permutations: int, generator: np.random.Generator) -> Floats:
        sides = self.sides
        if self._table is not None:
            truths, heights, predictions, widths = self._table
            rows = sides.join(
                sides.truth[truths.repeat(len(widths))], sides.predictions[np.tile(predictions, len(heights))]
            )
            tables = (
                np.array([_random_table(heights, widths, generator) for _ in range(size)], np.float64)
                for size in blocks(permutations, rows.size)
            )
            return np.hstack([replicate_values(scorers, rows, block) for block in tables])
        values = np.empty((len(scorers), permutations))
        pairings = self._rows(generator) if self.observations.unit is None else self._units(generator)
        for place, (truths, predictions, weights) in zip(range(permutations), pairings, strict=False):
            rows = sides.join(sides.truth[truths], sides.predictions[predictions])
            values[:, place] = sample_values(scorers, RowSample(rows, weights))
        return values

    @cached_property
    def _table(self) -> tuple[Ints, Ints, Ints, Ints] | None:
        """A row of each kind of truth and how many there are, and the same for predictions, if the kinds are few."""
        observations = self.observations
        if observations.weight is not None or observations.unit is not None or observations.n >= MOST_DRAWN:
            return None
        (truths, down), (predictions, across) = kinds(self.sides.truth), kinds(self.sides.predictions)
        if len(truths) * len(predictions) > max(SMALL_TABLE, observations.n // 8):
            return None
        heights, widths = (tally(codes, 0, observations.repeats).astype(np.intp) for codes in (down, across))
        return truths, heights, predictions, widths

    def _rows(self, generator: np.random.Generator) -> Iterator[tuple[Ints, Ints, Weights]]:
        rows, weights = _repeated(self.observations)
        while True:
            yield rows, generator.permutation(rows), weights

    def _units(self, generator: np.random.Generator) -> Iterator[tuple[Ints, Ints, Weights]]:
        """Units trade their truth whole: any two if each has only one, and otherwise those of like size.

        A donor of another size is read at even steps, which keeps its mix and its course.
        """
        assert self.observations.unit is not None
        rows, weights = _repeated(self.observations)
        order = np.argsort(self.observations.unit[rows], kind="stable")
        rows, weights = rows[order], None if weights is None else weights[order]
        owners = factorise(self.observations.unit[rows])[1]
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


@dataclass(eq=False)
class ListShuffles:
    """In ranking, grades are shuffled within each query."""

    rows: QueryRows
    observations: Observations

    def seconds(self, tested: Sequence[Result], parts: int) -> float:
        judged, repeats = self.rows.ranking("average", None).lists.judged, self.observations.repeats
        cells = int((judged.counts + 1) @ (np.ones(self.rows.size) if repeats is None else repeats))
        work.reserve(32 * cells, "the lists to shuffle")
        return (len(tested) + 4) * (2 * parts * SECONDS_A_CALL + 2 * cells * SECONDS_A_CELL)

    def values(self, scorers: Sequence[Scorer], permutations: int, generator: np.random.Generator) -> Floats:
        queries, weights = _repeated(self.observations)
        seeds = generator.integers(2**63, size=permutations).tolist()
        samples = (RowSample(shuffled(self.rows, queries, seed), weights) for seed in seeds)
        return np.transpose([sample_values(scorers, sample) for sample in samples])


Shuffles: TypeAlias = RowShuffles | ListShuffles


@dataclass(frozen=True)
class PermutationTest(Analysis):
    permutations: int = 1000
    seed: int = 0

    name = "permutation_test"

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        PERMUTATIONS.check(self.permutations, "permutation_test")
        seconds = sum(shuffles.seconds(tested, 1) for shuffles, tested in _arranged(results, observations)[0])
        work.expect(seconds * self.permutations, f"{self.permutations:,} permutations of {observations.n:,} rows")

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        batches, untested = _arranged(results, observations)
        for result in results:
            result.analyses["p_value"] = None
        for result, why in untested:
            result.explain("no_test", f"{result.scorer.metric.name} has no permutation test. {why}")
        for shuffles, tested in batches:
            scorers = [result.scorer.bare() for result in tested]
            drawn = shuffles.values(scorers, self.permutations, np.random.default_rng(self.seed))
            for result, values in zip(tested, drawn, strict=True):
                result.analyses["p_value"] = _p_value(result, values[np.isfinite(values)])
                if observations.unit is not None and np.allclose(values, result.value or 0, rtol=ROUNDING, atol=0):
                    message = "No trade of truth between whole units changes the value, so p_value can only be 1."
                    result.warnings.append(Notice("no_variation", message))


def seconds_for_distances(scorer: Scorer, sides: Sides | None, size: float) -> float:
    """One silhouette costs the square of its rows. Any other value costs about as much as reading them."""
    if sides is None or "features" not in scorer.metric.columns or "metric" not in scorer.options:
        return 0
    drawn = min(size, scorer.options["sample_size"] or size)
    return seconds_for(int(drawn), sides.truth[0].size, scorer.options["metric"])


def _p_value(result: Result, values: Floats) -> float:
    """The pairing as sent is one of the permutations, so the share that do as well is never 0."""
    assert result.value is not None
    gains = (values - result.value) * (1 if result.scorer.better == "higher" else -1)
    size = magnitude(result.scorer, result.value, float(np.median(np.abs(values))) if len(values) else 0)
    return (int(np.count_nonzero(gains >= -ROUNDING * size)) + 1) / (len(values) + 1)


def _arranged(
    results: Sequence[Result], observations: Observations
) -> tuple[list[tuple[Shuffles, list[Result]]], list[tuple[Result, str]]]:
    """The results that can share each kind of shuffle, and those that have no test, with the reason."""
    rows, batches, untested = observations.rows, dict[Any, list[Result]](), []
    for result in results:
        scorer = result.scorer
        if not result.is_ranked:
            untested.append((result, "It needs one value, for which higher or lower is better."))
        elif not math.isfinite(result.value or 0):
            continue
        elif isinstance(rows, QueryRows) and observations.unit is not None:
            untested.append((result, "Shuffling each query by itself would ignore that unit links them."))
        elif scorer.options.get("metric") == "precomputed" or not (
            source := rows if isinstance(rows, QueryRows) else rows.sides(scorer.metric.columns, scorer.options)
        ):
            untested.append((result, "It has no truth and predictions to pair anew."))
        else:
            batches.setdefault(source, []).append(result)
    return [
        ((RowShuffles if isinstance(source, Sides) else ListShuffles)(source, observations), tested)
        for source, tested in batches.items()
    ], untested


def _repeated(observations: Observations) -> tuple[Ints, Weights]:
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


def _random_table(heights: Ints, widths: Ints, generator: np.random.Generator) -> Ints:
    """The counts that a shuffle would give, a row after another."""
    if len(heights) > len(widths):
        return _random_table(widths, heights, generator).reshape(len(widths), -1).T.ravel()
    table, left = np.empty((len(heights), len(widths)), np.intp), widths.copy()
    for row, height in zip(table[:-1], heights, strict=False):
        row[:] = generator.multivariate_hypergeometric(left, height)
        left -= row
    table[-1] = left
    return table.ravel()
