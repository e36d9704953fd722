"""What a paired test takes and gives. In a batch of groups, every figure is an array over them."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, for_each_row
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.inference.intervals.endpoints import Bounds, Size
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import Method, declared_method, range_under
from scoreline.core.inference.intervals.spread import Contributions, jackknife
from scoreline.core.inference.resampling import TIE_SLACK, magnitude

LEAST_TAIL = 1e-100
"""Further out, the quantiles of Student's t overflow."""


@dataclass(frozen=True)
class PairSettings:
    level: float
    permutations: int
    seed: int
    folds: int | None = None
    repeats: int | None = None
    """Given where the rows are the scores of the folds, and not predictions."""

    @property
    def strict(self) -> Self:
        """With the level at which a test must be made, for `corrected` to hold at this one."""
        if not self.folds:
            return self
        return replace(self, level=min(1 - float(self.corrected(1 - self.level, power=-1)), math.nextafter(1, 0)))

    def corrected(self, p_values: Floats | float, power: int = 1) -> Floats:
        """For the training rows that the folds of a cross-validation share. A `power` of -1 undoes it.

        Nadeau and Bengio (2003) add 1 / (folds - 1) of a fold's variance to the usual 1 / (folds * repeats). Any test
        can be corrected so, by shrinking the t statistic that would give its p-value.
        """
        if not self.folds:
            return np.asarray(p_values)
        from scipy.special import stdtr, stdtrit

        freedom = self.folds * self.repeats - 1 if self.repeats else math.inf
        widening = math.sqrt(1 + self.folds * (self.repeats or 1) / (self.folds - 1))
        statistic = stdtrit(freedom, np.maximum(p_values / 2, LEAST_TAIL))
        return np.asarray(2 * stdtr(freedom, statistic / widening**power))


class Test(NamedTuple):
    """A two-sided test of a difference, and the differences that it would not reject. NaN is no test."""

    method: NDArray[Any] | str
    p_value: Floats
    low: Floats
    high: Floats
    wins: Floats | float = np.nan
    losses: Floats | float = np.nan
    """In McNemar's test, the rows that count only for the first model, and only for the second."""

    def unless(self, where: Bools, other: "Test") -> "Test":
        return Test(*(np.where(where, *both) for both in zip(other, self, strict=True)))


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
        return range_under(self.method, self.scorer)

    @property
    def span(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @cached_property
    def size(self) -> Size:
        return self.method.size(self.scorer, self.evidence) if self.method else self.evidence.size

    def for_each_row(self, figure: Floats) -> Floats:
        return for_each_row(figure, self.evidence.powered().weights)

    @cached_property
    def influence(self) -> Contributions | None:
        influence = influence_of(self.scorer, self.evidence)
        return influence and Contributions.of_rows(influence(self.evidence.observations.rows), self.evidence)

    @cached_property
    def jackknife(self) -> Contributions:
        """Not in a batch."""
        return jackknife([self.scorer], self.evidence, self.seed)[0]


def difference_of(a: Contender, b: Contender) -> Floats:
    """0 where the two differ only by rounding."""
    difference = a.value - b.value
    return np.where(np.abs(difference) <= TIE_SLACK * magnitude(a.scorer, a.value, b.value), 0, difference)
