"""Tests whether predictions beat chance, by pairing them with the truth of other rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, tally
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Sides
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.engine.task import Shuffle, Task
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.spread import spread_of
from scoreline.core.inference.resampling import ROUNDING, magnitude, sample_values
from scoreline.core.inference.shuffles import Shuffles, repeated
from scoreline.core.limits import PERMUTATIONS

MANY_ROWS = 10_000
ENOUGH_IN_A_SAMPLE = 50
FAR = 12
"""Standard errors from one shuffle. No other shuffle comes near a value that is so far away."""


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
        by_sides: dict[Sides | None, list[Result]] = {}
        for result in results:
            result.analyses["p_value"], scorer = None, result.scorer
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
        scorers, generator = [result.scorer.bare() for result in tested], np.random.default_rng(self.seed)
        if shuffles:
            drawn = shuffles.values(scorers, self.permutations, generator)
        else:
            assert self.within
            (places, weights), seeds = repeated(observations, 1), generator.integers(2**63, size=self.permutations)
            samples = (RowSample(self.within(observations.rows, places, seed), weights) for seed in seeds.tolist())
            drawn = np.transpose([sample_values(scorers, sample) for sample in samples])
        for result, values in zip(tested, drawn, strict=True):
            result.analyses["p_value"] = _p_value(result, values[np.isfinite(values)])
            if observations.is_linked and np.allclose(values, result.value or 0, rtol=ROUNDING, atol=0):
                message = "No trade of truth between whole units changes the value, so p_value can only be 1."
                result.warnings.append(Notice("no_variation", message))

    def _add_without_drawing(self, tested: Sequence[Result], shuffles: Shuffles) -> None:
        """On many rows, what the shuffles would show is nearly always known beforehand."""
        evidence, shuffled = Evidence(shuffles.observations), None
        for result in tested:
            if (share := _mann_whitney(result, shuffles.sides, evidence)) is None:
                shuffled = shuffled or Evidence(next(shuffles.shuffled(np.random.default_rng(self.seed))))
                share = _far_from(result, shuffled, evidence)
            if share is not None:
                result.analyses["p_value"] = (share * self.permutations + 1) / (self.permutations + 1)


def _mann_whitney(result: Result, sides: Sides, evidence: Evidence) -> float | None:
    """For a concordance of two large samples, the share of shuffles that do as well, by the normal approximation."""
    scorer, repeats, n = result.scorer, evidence.observations.repeats, float(evidence.observations.n)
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
    is_far = spread.error > 0 and abs(gain) > np.maximum(FAR * spread.error, ROUNDING * magnitude(scorer, value, 0))
    return float(gain < 0) if is_far else None


def _no_test(result: Result, why: str) -> None:
    result.explain("no_test", f"{result.scorer.metric.name} has no permutation test. {why}")


def _p_value(result: Result, values: Floats) -> float:
    """The pairing as sent is one of the permutations, so the share that do as well is never 0."""
    assert result.value is not None
    gains = (values - result.value) * (1 if result.scorer.better == "higher" else -1)
    size = magnitude(result.scorer, result.value, float(np.median(np.abs(values))) if len(values) else 0)
    return (int(np.count_nonzero(gains >= -ROUNDING * size)) + 1) / (len(values) + 1)
