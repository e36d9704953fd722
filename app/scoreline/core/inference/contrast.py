"""Sets a value against another: the difference and the ratio, with intervals and a p-value.

The two values' own intervals are combined (the MOVER of Zou and Donner 2008), so a contrast is as sound on skewed or
scarce rows as those are. Each level that a test needs has intervals of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.caching import cached_property
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.endpoints import Ends, critical, difference_ends
from scoreline.core.inference.intervals.evidence import Evidence

LEAST_P = 1e-300


@dataclass(frozen=True)
class Bounded:
    """Values with their intervals. The last axis holds the levels, and for `value` is 1 long."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, results: Sequence[Result], observations: Observations, levels: Sequence[Intervals]) -> list[Self]:
        """For results that are one number, or one for each group."""
        evidence = Evidence(observations)
        by_result = zip(*(level.ends(results, evidence) for level in levels), strict=True)
        return [
            cls(np.asarray(result.outcome.value)[..., None], *np.stack(ends, axis=-1))
            for result, ends in zip(results, by_result, strict=True)
        ]

    @classmethod
    def unknown(cls, groups: int, levels: int) -> Self:
        return cls(np.full((groups, 1), np.nan), *np.full((2, groups, levels), np.nan))

    def take(self, groups: Ints) -> Self:
        """The place -1 has no value."""
        is_absent = groups[:, None] < 0
        return type(self)(*(np.where(is_absent, np.nan, part[groups]) for part in (self.value, self.low, self.high)))

    def put(self, group: int, other: Self) -> None:
        self.value[group] = other.value
        self.low[group] = other.low
        self.high[group] = other.high

    def means_of_others(self, weights: Floats, levels: Sequence[float], inflation: Floats) -> Self:
        """For each group, the weighted mean of all the others' values.

        A reach is a normal one plus a term for skew, as in Cornish and Fisher's expansion. Variances add, and so do
        the third cumulants behind those terms. `inflation` multiplies the variance, for groups that share units.
        """
        shares = weights[:, None] / weights.sum()
        quantiles = np.array([critical(level) for level in levels])
        error = (self.high[:, :1] - self.low[:, :1]) / (2 * quantiles[0])

        def summed(terms: Floats, power: int) -> Floats:
            return _sums_of_others(np.where(shares > 0, shares**power * terms, 0)) / _sums_of_others(shares) ** power

        def joint(reach: Floats) -> Floats:
            variance = summed(error**2, 2)
            skew = summed(error**2 * np.maximum(reach - quantiles * error, 0), 3) / variance
            return np.asarray((quantiles * np.sqrt(variance) + skew) * np.sqrt(inflation[:, None]))

        mean = summed(self.value, 1)
        return type(self)(mean, mean - joint(self.value - self.low), mean + joint(self.high - self.value))


def _sums_of_others(values: Floats) -> Floats:
    """Those before and those after are added, since taking a large value from the total would lose the small ones."""
    sums = np.zeros_like(values)
    sums[1:] += values[:-1].cumsum(axis=0)
    sums[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
    return sums


@dataclass(frozen=True)
class GroupContrast:
    """Each group against what it is compared with. Ends have the levels on their last axis."""

    own: Bounded
    other: Bounded
    correlation: Floats
    """Of the two values, from the units that have rows in both."""

    levels: Sequence[float]
    """Ascending."""

    sizes: Floats | None = None
    """Each group's rows over the effective number of what it is compared with. Without it, no variance is pooled."""

    @property
    def difference(self) -> Floats:
        return (self.own.value - self.other.value)[:, 0]

    @property
    def ratio(self) -> Floats:
        return np.where(self.other.value == 0, np.nan, self.own.value / self.other.value)[:, 0]

    def difference_ends(self) -> Ends:
        own = self.own
        other = self.other
        correlation = self.correlation[:, None]
        low, high = difference_ends(own.value, (own.low, own.high), other.value, (other.low, other.high), correlation)
        difference = own.value - other.value
        return np.minimum(low, difference - self._least_reach), np.maximum(high, difference + self._least_reach)

    @cached_property
    def _least_reach(self) -> Floats | float:
        """Of the further levels: as if all rows varied alike, which is Student's pooled variance.

        A small group that happens to lack the rare large losses looks both better and surer.
        """
        if self.sizes is None:
            return 0
        ours, theirs = (
            (each.high - each.low)[:, :1] / (2 * critical(self.levels[0])) for each in (self.own, self.other)
        )
        sizes = self.sizes[:, None]
        error = np.sqrt(ours**2 * sizes + theirs**2 / sizes - 2 * self.correlation[:, None] * ours * theirs)
        return np.asarray(np.nan_to_num(error, posinf=0) * [0, *map(critical, self.levels[1:])])

    def ratio_ends(self) -> Ends:
        """The ratios r at which own - r other could be 0 (Zou and Donner 2010). Both must lie on one side of 0."""
        is_negative = self.other.value < 0
        own, other = (
            Bounded(
                np.where(is_negative, -each.value, each.value),
                np.where(is_negative, -each.high, each.low),
                np.where(is_negative, -each.low, each.high),
            )
            for each in (self.own, self.other)
        )
        has_ends = ~np.isnan([own.low, own.high, other.low, other.high]).any(axis=0)
        is_known = has_ends & (own.value >= 0) & (other.value > 0)
        low = np.minimum(self._least_ratio(own, other), np.maximum(own.value - self._least_reach, 0) / other.value)
        high = np.maximum(1 / self._least_ratio(other, own), (own.value + self._least_reach) / other.value)
        return np.where(is_known, low, np.nan), np.where(is_known, high, np.nan)

    def _least_ratio(self, top: Bounded, bottom: Bounded) -> Floats:
        """The smaller root of (top - r bottom)² = fall² - 2 correlation r fall rise + r² rise²."""
        fall = top.value - np.maximum(top.low, 0)
        rise = bottom.high - bottom.value
        constant = (top.value - fall) * (top.value + fall)
        linear = top.value * bottom.value - self.correlation[:, None] * fall * rise
        root = np.sqrt(np.maximum(linear**2 - constant * (bottom.value**2 - rise**2), 0))
        return np.where((constant == 0) | np.isinf(rise), 0, constant / (linear + root))

    def p_value(self) -> Floats:
        """One minus the level at which the interval just reaches 0.

        Between two levels, and beyond the last, its reach is taken to grow with the normal quantile.
        """
        from scipy.special import ndtr

        low, high = self.difference_ends()
        difference = self.difference[:, None]
        reaches = np.where(difference > 0, difference - low, high - difference)
        distance = np.abs(self.difference)
        z = np.where((distance == 0) & (reaches[:, 0] >= 0), 0, critical(self.levels[0]) * distance / reaches[:, 0])
        is_past = np.ones(len(z), np.bool_)
        for place, level in enumerate(self.levels):
            reach = reaches[:, place]
            beyond = critical(level) * distance / reach
            if place + 1 < len(self.levels):
                share = (distance - reach) / np.maximum(reaches[:, place + 1] - reach, 0)
                beyond = critical(level) + (critical(self.levels[place + 1]) - critical(level)) * np.fmin(
                    np.nan_to_num(share), 1
                )
            is_past &= distance > reach
            z = np.where(is_past, beyond, z)
        return np.asarray(np.maximum(2 * ndtr(-z), LEAST_P))
