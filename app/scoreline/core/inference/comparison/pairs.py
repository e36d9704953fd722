"""What a paired test takes and gives. In a batch of groups, every figure is an array over them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats
from scoreline.core.caching import cached_property
from scoreline.core.engine.scorers import Scorer
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Bounds, Spread
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import Method, declared_method
from scoreline.core.inference.intervals.spread import Jackknife, spread_of
from scoreline.core.inference.resampling import ROUNDING, magnitude


@dataclass(frozen=True)
class Settings:
    level: float
    permutations: int
    seed: int


@dataclass(frozen=True)
class Test:
    """A two-sided test of a difference, and the differences that it would not reject. NaN is no test."""

    method: NDArray[Any] | str
    p_value: Floats
    low: Floats
    high: Floats

    def unless(self, where: Bools, other: "Test") -> Self:
        return type(self)(
            *(np.where(where, *both) for both in zip(vars(other).values(), vars(self).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each row adds to one model's value, or where that is not known, what each part of a jackknife does."""

    values: Floats
    spread_of: Callable[[Floats], Spread]
    """It takes any sum of the models' values, since the rows or parts are the same for all."""

    by_row: bool

    @cached_property
    def spread(self) -> Spread:
        return self.spread_of(self.values)


@dataclass(frozen=True, eq=False)
class Contender:
    """One model under one metric."""

    scorer: Scorer
    """Without negation or extras, and as a mean where a total was asked for."""

    value: Floats
    evidence: Evidence
    seed: int

    @property
    def method(self) -> Method | None:
        return declared_method(self.scorer, self.evidence.context)

    @property
    def bounds(self) -> Bounds:
        floor, ceiling = (self.method and self.method.bounds) or self.scorer.metric.bounds
        return -math.inf if floor is None else floor, math.inf if ceiling is None else ceiling

    @property
    def span(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @cached_property
    def influence(self) -> Contributions | None:
        evidence = self.evidence
        if not (influence := influence_of(self.scorer, evidence)):
            return None
        return Contributions(influence(evidence.observations.rows), lambda values: spread_of(values, evidence), True)

    @cached_property
    def jackknife(self) -> Contributions:
        """Not in a batch."""
        found = Jackknife.of([self.scorer], self.evidence, self.seed)
        return Contributions(found.contributions[0], found.spread_of, False)


def difference_of(a: Contender, b: Contender) -> Floats:
    """0 where the two differ only by rounding."""
    difference = a.value - b.value
    return np.where(np.abs(difference) <= ROUNDING * magnitude(a.scorer, a.value, b.value), 0, difference)
