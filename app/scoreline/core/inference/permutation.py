"""Tests whether predictions beat chance, by pairing them with the truth of other rows (Ojala and Garriga 2010).

The shuffles keep whatever links the rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, factorise, kinds, owners_of, starts_of, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Pairing
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.engine.task import Shuffle, Task
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.spread import spread_of
from scoreline.core.inference.resampling import TIE_SLACK, Units, blocks, magnitude, replicate_values, sample_values
from scoreline.core.limits import PERMUTATIONS, Limit

SHUFFLED_ROWS = Limit(20_000_000, "counted rows in a shuffle", "Use interval, which needs no row of its own for each.")
MANY_ROWS = 10_000
ENOUGH_IN_A_SAMPLE = 50
FAR = 12
"""Standard errors from one shuffle. No other shuffle comes near a value that is so far away."""

SMALL_TABLE = 64
FIRST_ROWS = 2000
UNITS_IN_A_POOL = 8
MOST_DRAWN = 10**9
"""NumPy draws hypergeometric counts only from fewer things than this."""


@dataclass(eq=False)
class Shuffles:
    """A weight goes with its row's truth, as one that balances the classes must."""

    sides: Pairing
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
        sides = self.sides
        rows, weights = repeated(self.observations)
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

    @cached_property
    def _table(self) -> tuple[Ints, Ints, Ints, Ints] | None:
        """A row of each kind of truth and how many there are, and the same for predictions, if the kinds are few."""
        observations = self.observations
        if observations.weight is not None or observations.is_linked or observations.n >= MOST_DRAWN:
            return None
        truths, down = kinds(self.sides.truth)
        predictions, across = kinds(self.sides.predictions)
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
        codes = Units.of(self.observations).codes
        time = self.observations.time
        assert codes is not None
        order = np.argsort(codes[rows], kind="stable") if time is None else np.lexsort((time[rows], codes[rows]))
        rows = rows[order]
        weights = None if weights is None else weights[order]
        owners = factorise(codes[rows])[1]
        sizes = np.bincount(owners)
        starts = starts_of(sizes)
        truth = self.sides.truth[rows]
        is_constant = weights is None and (truth == truth[starts[owners]]).all()
        pools = np.zeros_like(sizes) if is_constant else _pools(sizes)
        progress = (np.arange(len(rows)) - starts[owners] + 0.5) / sizes[owners]
        by_pool = np.argsort(pools, kind="stable")
        donors = np.empty_like(sizes)
        while True:
            donors[by_pool] = np.lexsort((generator.random(len(sizes)), pools))
            given = starts[donors][owners] + (progress * sizes[donors][owners]).astype(np.intp)
            yield rows[given], rows, None if weights is None else weights[given]


def repeated(observations: Observations) -> tuple[Ints, Weights]:
    """Each observation that has weight, as often as it is counted, and the weight of each of those."""
    rows = observations.rows
    repeats = observations.repeats
    if repeats is not None:
        SHUFFLED_ROWS.check(repeats.sum(), "count")
    places = np.arange(rows.size) if repeats is None else owners_of(repeats.astype(np.intp))
    if (weight := observations.own_weights) is None:
        return places, None
    places = places[weight[places] > 0]
    return places, weight[places]


def _pools(sizes: Ints) -> Ints:
    """Units of one size share a pool. A size with too few units to trade among joins its neighbours."""
    _, places, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    pools = []
    pool = 0
    held = 0
    left = len(sizes)
    for count in counts.tolist():
        if min(held, left) >= UNITS_IN_A_POOL:
            pool = pool + 1
            held = 0
        pools.append(pool)
        held = held + count
        left = left - count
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


@dataclass(frozen=True)
class PermutationTest(Analysis):
    permutations: int = 1000
    seed: int = 0
    within: Shuffle | None = None

    name = "permutation_test"

    def for_task(self, task: Task) -> Self:
        return replace(self, within=task.shuffle)

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        PERMUTATIONS.check(self.permutations, "permutation_test")

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        by_sides: dict[Pairing | None, list[Result]] = {}
        for result in results:
            result.analyses["p_value"] = None
            scorer = result.scorer
            if not result.is_ranked:
                _no_test(result, "It needs one value, for which higher or lower is better.")
            elif not math.isfinite(result.value or 0):
                continue
            elif self.within and observations.is_linked:
                _no_test(result, "Shuffling each observation by itself would ignore that unit or time links them.")
            elif (sides := observations.rows.sides(scorer.metric.columns, scorer.options)) or self.within:
                by_sides.setdefault(sides, []).append(result)
            else:
                _no_test(result, "It has no truth and predictions to pair anew.")
        for sides, tested in by_sides.items():
            shuffles = Shuffles(sides, observations) if sides else None
            if shuffles and not observations.is_linked and observations.n >= MANY_ROWS and not shuffles.are_tables:
                self._add_without_drawing(tested, shuffles)
            if tested := [result for result in tested if result.analyses["p_value"] is None]:
                self._add_drawn(tested, shuffles, observations)

    def _add_drawn(self, tested: Sequence[Result], shuffles: Shuffles | None, observations: Observations) -> None:
        scorers = [result.scorer.bare() for result in tested]
        generator = np.random.default_rng(self.seed)
        if shuffles:
            drawn = shuffles.values(scorers, self.permutations, generator)
        else:
            assert self.within
            places, weights = repeated(observations)
            seeds = generator.integers(2**63, size=self.permutations)
            samples = (RowSample(self.within(observations.rows, places, seed), weights) for seed in seeds.tolist())
            drawn = np.transpose([sample_values(scorers, sample) for sample in samples])
        for result, values in zip(tested, drawn, strict=True):
            if not np.isfinite(values).any():
                _no_test(result, "It has no value once truth and predictions are paired anew.")
                continue
            result.analyses["p_value"] = _p_value(result, values[np.isfinite(values)])
            if observations.is_linked and np.allclose(values, result.value or 0, rtol=TIE_SLACK, atol=0):
                message = "No trade of truth between whole units changes the value, so p_value can only be 1."
                result.warnings.append(Notice("no_variation", message))

    def _add_without_drawing(self, tested: Sequence[Result], shuffles: Shuffles) -> None:
        """On many rows, what the shuffles would show is nearly always known beforehand."""
        evidence = Evidence(shuffles.observations)
        shuffled = None
        for result in tested:
            if (share := _mann_whitney(result, shuffles.sides, evidence)) is None:
                shuffled = shuffled or Evidence(next(shuffles.shuffled(np.random.default_rng(self.seed))))
                share = _far_from(result, shuffled, evidence)
            if share is not None:
                result.analyses["p_value"] = (share * self.permutations + 1) / (self.permutations + 1)


def _mann_whitney(result: Result, sides: Pairing, evidence: Evidence) -> float | None:
    """For a concordance of two large samples, the share of shuffles that do as well (Mann and Whitney 1947)."""
    scorer = result.scorer
    repeats = evidence.observations.repeats
    n = float(evidence.observations.n)
    method = declared_method(scorer, evidence.context)
    if evidence.context.weighted or sides.predictions.ndim > 1 or not method:
        return None
    if (samples := method.two_samples(scorer, evidence)) is None:
        return None
    if (sizes := tally(samples.astype(np.intp), 2, repeats)).min() < ENOUGH_IN_A_SAMPLE:
        return None
    if repeats is None:
        tied = np.unique_counts(sides.predictions).counts.astype(np.float64)
    else:
        tied = tally(np.unique_inverse(sides.predictions).inverse_indices, 0, repeats)
    # Where nearly all scores tie, the few others decide, and their sum is far from normal.
    if (n - tied.max()) * sizes.min() / n < ENOUGH_IN_A_SAMPLE / 2:
        return None
    variance = (n + 1 - tied @ (tied * tied - 1) / (n * (n - 1))) / (12 * sizes.prod())
    return math.erfc(((result.value or 0) - 0.5) / math.sqrt(2 * variance)) / 2


def _far_from(result: Result, shuffled: Evidence, evidence: Evidence) -> float | None:
    """0 if the value is far better than that of one shuffle, and 1 if it is far worse."""
    scorer = plain_scorer(result.scorer)
    (value,) = sample_values([scorer], shuffled.powered())
    if not np.isfinite(value) or not scorer.metric.interval or not (influence := influence_of(scorer, shuffled)):
        return None
    spread = spread_of(influence(shuffled.observations.rows), shuffled)
    gain = ((result.value or 0) / factor_of(result.scorer, evidence) - value) * (1 if scorer.better == "higher" else -1)
    is_far = spread.error > 0 and abs(gain) > np.maximum(FAR * spread.error, TIE_SLACK * magnitude(scorer, value, 0))
    return float(gain < 0) if is_far else None


def _no_test(result: Result, why: str) -> None:
    result.explain("no_test", f"{result.scorer.metric.name} has no permutation test. {why}")


def _p_value(result: Result, values: Floats) -> float:
    """The pairing as sent counts as a permutation, so the share is never 0 (Phipson and Smyth 2010)."""
    assert result.value is not None
    gains = (values - result.value) * (1 if result.scorer.better == "higher" else -1)
    size = magnitude(result.scorer, result.value, float(np.median(np.abs(values))) if len(values) else 0)
    return (int(np.count_nonzero(gains >= -TIE_SLACK * size)) + 1) / (len(values) + 1)
