"""Chooses the test for each metric and pair of models, and draws the verdicts."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Notice, quote
from scoreline.core.inference.comparison.classical import Test, classical_method, delong, mcnemar
from scoreline.core.inference.comparison.jackknife import PARTS, LeftOut, by_contributions
from scoreline.core.inference.comparison.paired_permutation import Stack, freed_of
from scoreline.core.inference.comparison.sign_flips import METHOD, Settings
from scoreline.core.inference.intervals.methods import OrderStatistics
from scoreline.core.inference.permutation import seconds_for_distances
from scoreline.core.inference.resampling import Units
from scoreline.core.tasks.classification.intervals.areas import Area
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.confusion import Support
from scoreline.core.tasks.ranking.rows.queries import QueryRows

Verdict: TypeAlias = Literal["a_better", "b_better", "inconclusive", "undefined"]

MANY_ROWS = 20_000
MANY_IN_A_CLASS = 500
ENOUGH_FOR_AN_AREA = 30
SECONDS_A_TEST = 5e-4
SECONDS_A_CALL = 1e-4
SECONDS_A_CELL = 6e-9


@dataclass(frozen=True)
class Scored:
    """One model on some rows."""

    name: str
    observations: Observations
    results: Sequence[Result]


@dataclass
class Difference:
    metric: str
    a: str
    b: str
    difference: float
    low: float
    high: float
    p_value: float
    p_adjusted: float
    method: str
    verdict: Verdict
    warnings: list[Notice]


@dataclass(frozen=True)
class Tester(Settings):
    def seconds(self, result: Result, observations: Observations, models: int, slices: int) -> float:
        """What the tests of one metric take, overall and in the slices."""
        tests = math.comb(models, 2) * SECONDS_A_TEST
        return sum(
            parts * (tests + (0 if result.value is None else self._seconds(result.scorer, observations, parts, models)))
            for parts in ((1, slices) if slices else (1,))
        )

    def _seconds(self, scorer: Scorer, observations: Observations, parts: int, models: int) -> float:
        rows, pairs = observations.rows, math.comb(models, 2)
        size, classes = rows.size / parts, len(rows.context.labels or ())
        sides = rows.sides(scorer.metric.columns, scorer.options)
        cell = SECONDS_A_CELL * (sides.predictions[0].size if sides else 1)
        overhead = 0 if scorer.batched else SECONDS_A_CALL + seconds_for_distances(scorer, sides, size)
        if classical_method(scorer, observations):
            return (pairs + 10 * models) * size * SECONDS_A_CELL
        if _merges(scorer, observations):
            return pairs * (self.permutations * min(size, classes**3) * 8 + 10 * size) * cell
        if _by_contributions(scorer, observations, parts):
            return models * min(PARTS, size) * (size * cell + overhead) + pairs * self.permutations * PARTS * cell
        return pairs * self.permutations * 2 * (2 * size * cell + overhead)

    def differences(self, models: Sequence[Scored]) -> list[Difference]:
        """For each metric, each pair in the order sent."""
        pairs = list(combinations(models, 2))
        left_out: dict[tuple[str, int], LeftOut] = {}
        tests = [self._tests(a, b, left_out) for a, b in pairs]
        found = []
        for place in range(len(models[0].results)):
            adjusted = holm(np.array([each[place].p_value for each in tests]))
            for (a, b), each, p_adjusted in zip(pairs, tests, adjusted.tolist(), strict=True):
                found.append(self._difference(a, b, place, each[place], p_adjusted))
        return found

    def _tests(self, a: Scored, b: Scored, left_out: dict[tuple[str, int], LeftOut]) -> list[Test]:
        tests: dict[int, Test | None] = {}
        values = [(_value(first), _value(second)) for first, second in zip(a.results, b.results, strict=True)]
        stacks: dict[Hashable, list[int]] = {}
        for place, (first, second) in enumerate(zip(a.results, b.results, strict=True)):
            work.checkpoint()
            tests[place] = self._direct(a, b, place)
            if tests[place] is None and not _by_contributions(first.scorer, a.observations):
                sides = (
                    m.observations.rows.swappable(r.scorer.metric.columns, r.scorer.options)
                    for m, r in ((a, first), (b, second))
                )
                stacks.setdefault((*sides, freed_of(first.scorer)), []).append(place)
        for key, places in stacks.items():
            if stack := _stack(a.observations, b.observations, key):
                scorers = [a.results[place].scorer for place in places]
                tests |= zip(places, stack.tests(scorers, [values[place] for place in places], self), strict=True)

        waiting = [place for place, test in tests.items() if test is None]
        for model in (a, b):
            if new := [place for place in waiting if (model.name, place) not in left_out]:
                parts = LeftOut.of_each([model.results[place].scorer for place in new], model.observations, self.seed)
                left_out |= {(model.name, place): part for place, part in zip(new, parts, strict=True)}
        return [
            test or by_contributions(left_out[a.name, place], left_out[b.name, place], values[place], self)
            for place, test in tests.items()
        ]

    def _direct(self, a: Scored, b: Scored, place: int) -> Test | None:
        """None if it takes permutations."""
        first, second, models = a.results[place], b.results[place], (a.observations, b.observations)
        scorers, difference = (first.scorer, second.scorer), _value(first) - _value(second)
        methods = set(map(classical_method, scorers, models))
        method = (methods.pop() if len(methods) == 1 else None) or METHOD
        if not math.isfinite(difference):
            lacking = [quote(model.name) for model in (a, b) if not math.isfinite(_value(model.results[place]))]
            why = f"is undefined for {' and '.join(lacking) or 'so large a difference'}"
            why = "gives no single value to compare" if first.value is None else why
            return Test(method, warnings=(Notice("undefined", f"{first.scorer.metric.name} {why}."),))
        if method == "mcnemar":
            return mcnemar(scorers, models, self.level)
        return delong(scorers, models, difference, self.level) if method == "delong" else None

    def _difference(self, a: Scored, b: Scored, place: int, test: Test, p_adjusted: float) -> Difference:
        scorer, warnings = a.results[place].scorer, list(test.warnings)
        difference = _value(a.results[place]) - _value(b.results[place])
        floor, ceiling = scorer.metric.bounds
        span = (
            math.inf
            if floor is None or ceiling is None or scorer.options.get("normalize") is False
            else ceiling - floor
        )
        verdict: Verdict = "undefined"
        if math.isfinite(p_adjusted) and scorer.better is None:
            warnings.append(Notice("no_direction", f"Neither a higher nor a lower {scorer.metric.name} is better."))
        elif p_adjusted <= 1 - self.level + 1e-15:
            verdict = "a_better" if (difference > 0) == (scorer.better == "higher") else "b_better"
        elif math.isfinite(p_adjusted):
            verdict = "inconclusive"
        low, high = min(max(test.low, -span), difference) + 0.0, max(min(test.high, span), difference) + 0.0
        return Difference(
            scorer.key, a.name, b.name, difference, low, high, test.p_value, p_adjusted, test.method, verdict, warnings
        )


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) step-down adjustment, over the tests that have a p-value."""
    order, adjusted = np.argsort(p_values)[: np.isfinite(p_values).sum()], np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _value(result: Result) -> float:
    return math.nan if result.value is None else result.value


def _merges(scorer: Scorer, observations: Observations) -> bool:
    """Whether the rows reduce to the cells of true class, a's class and b's class."""
    rows = observations.rows
    is_plain = observations.weight is None and observations.unit is None
    return (
        is_plain and isinstance(rows, ClassRows) and "y_pred" in scorer.metric.columns and not rows.context.multilabel
    )


def _by_contributions(scorer: Scorer, observations: Observations, parts: int = 1) -> bool:
    """Whether to swap contributions, in each of `parts` equal slices. They need many rows on both sides of a class."""
    rows = observations.rows
    if scorer.metric.task == "clustering" or (scorer.metric.blind_to and scorer.options.get("average") == "samples"):
        return True
    # Two curves of equal area may cross. Swapping their ranks then rejects too often, and contributions do not.
    if scorer.metric.interval and isinstance(scorer.metric.interval.influence, Area) and observations.unit is None:
        counted = Support.summarise(cast(ClassRows, rows), Units.of(observations).copies)
        sizes = counted.classes[counted.classes > 0]
        if len(sizes) and np.minimum(sizes, counted.total - sizes).min() >= ENOUGH_FOR_AN_AREA * parts:
            return True
    if rows.size <= MANY_ROWS * parts or _merges(scorer, observations):
        return False
    # Leaving rows out seldom moves a maximum or a median, however uncertain it is.
    if scorer.metric.interval is None or isinstance(scorer.metric.interval, OrderStatistics):
        return False
    if not isinstance(rows, ClassRows):
        return True
    sizes = rows.memo(Support, lambda: Support.summarise(rows, None).classes)
    return bool(np.minimum(sizes, rows.size - sizes).max() >= MANY_IN_A_CLASS * parts)


def _stack(a: Observations, b: Observations, key: Any) -> Stack | None:
    if isinstance(a.rows, QueryRows) and isinstance(b.rows, QueryRows):
        return Stack.of_queries(a.rows, b.rows, Units.of(a))
    first, second, blindness = key
    return (
        Stack.of(first, second, a, blindness) if first and first.predictions.shape == second.predictions.shape else None
    )
