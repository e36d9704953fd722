"""What a paired test takes and gives. In a batch of groups, every figure is an array over them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, for_each_row
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.inference.intervals.endpoints import SCALES, Bounds, SamplingError, Scale
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of, shared_influence
from scoreline.core.inference.intervals.method import Method, declared_method
from scoreline.core.inference.intervals.spread import Jackknife, spread_of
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
        from scipy.special import stdtr, stdtrit

        tail = stdtr(self._freedom, self._widening * float(stdtrit(self._freedom, (1 - self.level) / 2)))
        return replace(self, level=min(1 - 2 * float(tail), math.nextafter(1, 0)))

    def corrected(self, p_values: Floats) -> Floats:
        """For the training rows that the folds of a cross-validation share.

        Nadeau and Bengio (2003) add 1 / (folds - 1) of a fold's variance to the usual 1 / (folds * repeats). Any test
        can be corrected so, by shrinking the t statistic that would give its p-value.
        """
        if not self.folds:
            return p_values
        from scipy.special import stdtr, stdtrit

        statistic = stdtrit(self._freedom, np.maximum(p_values / 2, LEAST_TAIL))
        return np.asarray(2 * stdtr(self._freedom, statistic / self._widening))

    @property
    def _widening(self) -> float:
        assert self.folds
        return math.sqrt(1 + self.folds * (self.repeats or 1) / (self.folds - 1))

    @property
    def _freedom(self) -> float:
        return self.folds * self.repeats - 1 if self.folds and self.repeats else math.inf


@dataclass(frozen=True)
class Test:
    """A two-sided test of a difference, and the differences that it would not reject. NaN is no test."""

    method: NDArray[Any] | str
    p_value: Floats
    low: Floats
    high: Floats
    wins: Floats | float = np.nan
    losses: Floats | float = np.nan
    """In McNemar's test, the rows that count only for the first model, and only for the second."""

    def unless(self, where: Bools, other: "Test") -> Self:
        return type(self)(
            *(np.where(where, *both) for both in zip(vars(other).values(), vars(self).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each row adds to one model's value, or where that is not known, what each part of a jackknife does."""

    values: Floats
    spread_of: Callable[[Floats], SamplingError]
    """It takes any sum of the models' values, since the rows or parts are the same for all."""

    by_row: bool

    @cached_property
    def spread(self) -> SamplingError:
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
    return np.where(np.abs(difference) <= TIE_SLACK * magnitude(a.scorer, a.value, b.value), 0, difference)


STEEPEST = 1e9


def _in_proportion(contrast: Floats, change: Floats) -> Floats:
    return contrast * np.exp(change)


@dataclass(frozen=True)
class PairContrast:
    value: Floats
    parts: tuple[Floats, Floats]
    """What each row adds to either model's side of it."""

    slope: Floats | float = 1.0
    """About how much it moves with either value."""

    is_linear: bool = True
    """Whether it is a mean of per-row terms wherever the two values, or their numerators or squares, are."""

    size: Floats | None = None
    """The contributions to the other part, if there is one."""

    difference: Callable[[Floats, Floats], Floats] = _in_proportion
    """From a contrast, and a change in the other part."""

    @cached_property
    def contributions(self) -> Floats:
        return self.parts[0] - self.parts[1]


def contrast_of(a: Contender, b: Contender, own: tuple[Contributions, Contributions]) -> PairContrast:
    scale = a.method.scale if a.method else "plain"
    weights = a.evidence.powered().weights
    origin = int(scale == "shortfall")
    parts = [each.values for each in own]
    size = _denominator(a, b, origin) if own[0].by_row and (origin or a.scorer.metric.bounds == (0, None)) else None
    if size is not None:
        parts = [
            part - for_each_row(each.value - origin, weights) * size for part, each in zip(parts, (a, b), strict=True)
        ]
    elif scale not in ("plain", "square", "jaccard"):
        return _on_scale(a, b, own, scale)
    if scale == "square":
        # The difference of the squares, over the sum of the roots.
        shares = (np.nan_to_num(2 * each.value / (a.value + b.value)) for each in (a, b))
        parts = [part * for_each_row(share, weights) for part, share in zip(parts, shares, strict=True)]
    return PairContrast(difference_of(a, b), (parts[0], parts[1]), size=size)


def _denominator(a: Contender, b: Contender, origin: int) -> Floats | None:
    """Each row's relative influence on both values' distance from `origin`, through the summaries that they share."""
    if (shared := shared_influence((a.scorer, b.scorer), (a.evidence, b.evidence))) is None:
        return None
    total = a.value + b.value - 2 * origin
    return np.asarray(shared * for_each_row(np.where(total == 0, 0, 1 / total), a.evidence.powered().weights))


def _on_scale(a: Contender, b: Contender, own: tuple[Contributions, Contributions], scale: Scale) -> PairContrast:
    """The other part is the middle of the two values on the scale of their intervals."""
    transform = SCALES[scale]
    values = np.stack([a.value, b.value])
    weights = a.evidence.powered().weights
    points = transform.forward(values)
    slopes = transform.slope(values)
    # Where a value is at an end of the scale, as a correlation of 1 is, both stay as they are.
    is_plain = ~(np.isfinite(points) & (np.abs(slopes) < STEEPEST)).all(axis=0)
    points = np.where(is_plain, values, points)
    slopes = np.where(is_plain, 1, slopes)
    first, second = (each.values * for_each_row(slope, weights) for each, slope in zip(own, slopes, strict=True))
    middle = points.mean(axis=0)

    def difference(contrast: Floats, change: Floats) -> Floats:
        first, second = (transform.back(middle + change + half) for half in (contrast / 2, -contrast / 2))
        return np.where(is_plain, contrast, first - second)

    value = np.where(difference_of(a, b) == 0, 0, points[0] - points[1])
    return PairContrast(value, (first, second), slopes.mean(axis=0), False, (first + second) / 2, difference)
