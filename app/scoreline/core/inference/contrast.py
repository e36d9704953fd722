"""Sets a value against another: the difference and the ratio, with intervals and a p-value.

The two values' own intervals are combined (the MOVER of Zou and Donner 2008), so a contrast is as sound on skewed or
scarce rows as those are. Each level that a test needs has intervals of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.endpoints import difference_ends
from scoreline.core.inference.intervals.evidence import Evidence

LEAST_P = 1e-300


Bounded: TypeAlias = Floats
"""On its three axes: the value, the low end and the high end; the groups; and the levels."""


def bounded(results: Sequence[Result], observations: Observations, levels: Sequence[Intervals]) -> list[Bounded]:
    """For results that are one number, or one for each group."""
    evidence = Evidence(observations)
    by_level = []
    for level in levels:
        copies = [Result(each.scorer, Outcome(each.outcome.value), [], {}, each.size) for each in results]
        level.add_from(copies, evidence)
        by_level.append([(each.outcome.value, *map(each.analyses["interval"].get, ("low", "high"))) for each in copies])
    return [np.stack(own, axis=-1).reshape(3, -1, len(levels)) for own in zip(*by_level, strict=True)]


def _error(figures: Bounded, quantiles: Floats) -> Floats:
    """The standard error that the first level implies."""
    return np.asarray((figures[2, :, :1] - figures[1, :, :1]) / (2 * quantiles[0]))


def means_of_others(own: Bounded, weights: Floats, quantiles: Floats, inflation: Floats) -> Bounded:
    """For each group, the weighted mean of all the others' values. `quantiles` are the normal ones of the levels.

    A reach is a normal one plus a term for skew, as in Cornish and Fisher's expansion. Variances add, and so do
    the third cumulants behind those terms. `inflation` multiplies the variance, for groups that share units.
    """
    value, low, high = own
    shares = weights[:, None] / weights.sum()
    error = _error(own, quantiles)

    def summed(terms: Floats, power: int) -> Floats:
        return _sums_of_others(np.where(shares > 0, shares**power * terms, 0)) / _sums_of_others(shares) ** power

    def joint(reach: Floats) -> Floats:
        skew = summed(error**2 * np.maximum(reach - quantiles * error, 0), 3) / variance
        return np.asarray((quantiles * np.sqrt(variance) + skew) * np.sqrt(inflation[:, None]))

    mean = summed(value, 1)
    variance = summed(error**2, 2)
    return np.stack([mean, mean - joint(value - low), mean + joint(high - value)])


def _sums_of_others(values: Floats) -> Floats:
    """Those before and those after are added, since taking a large value from the total would lose the small ones."""
    sums = np.zeros_like(values)
    sums[1:] += values[:-1].cumsum(axis=0)
    sums[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
    return sums


@dataclass(frozen=True)
class GroupContrast:
    """Each group against what it is compared with. Ends have the axes of `Bounded`, without the value."""

    own: Bounded
    other: Bounded
    correlation: Floats
    """Of the two values, from the units that have rows in both. Like `sizes`, it is a column over the groups."""

    quantiles: Floats
    """The normal ones of the levels, ascending."""

    sizes: Floats | None = None
    """Each group's rows over the effective number of what it is compared with. Without it, no variance is pooled."""

    @property
    def difference(self) -> Floats:
        return self.own[0, :, 0] - self.other[0, :, 0]

    @property
    def ratio(self) -> Floats:
        return np.where(self.other[0, :, 0] == 0, np.nan, self.own[0, :, 0] / self.other[0, :, 0])

    @cached_property
    def difference_ends(self) -> Floats:
        value, *ends = self.own
        other, *other_ends = self.other
        low, high = difference_ends(value, tuple(ends), other, tuple(other_ends), self.correlation)
        gap = value - other
        return np.stack([np.minimum(low, gap - self._least_reach), np.maximum(high, gap + self._least_reach)])

    @cached_property
    def _least_reach(self) -> Floats | float:
        """Of the further levels: as if all rows varied alike, which is Student's pooled variance.

        A small group that happens to lack the rare large losses looks both better and surer.
        """
        if self.sizes is None:
            return 0
        ours = _error(self.own, self.quantiles)
        theirs = _error(self.other, self.quantiles)
        error = np.sqrt(ours**2 * self.sizes + theirs**2 / self.sizes - 2 * self.correlation * ours * theirs)
        return np.asarray(np.nan_to_num(error, posinf=0) * [0, *self.quantiles[1:]])

    @property
    def ratio_ends(self) -> Floats:
        """The ratios r at which own - r other could be 0 (Zou and Donner 2010). Both must lie on one side of 0."""
        own, other = (np.where(self.other[0] < 0, -each[[0, 2, 1]], each) for each in (self.own, self.other))
        is_known = ~np.isnan([own, other]).any(axis=(0, 1)) & (own[0] >= 0) & (other[0] > 0)
        low = np.minimum(self._least_ratio(own, other), np.maximum(own[0] - self._least_reach, 0) / other[0])
        high = np.maximum(1 / self._least_ratio(other, own), (own[0] + self._least_reach) / other[0])
        return np.where(is_known, [low, high], np.nan)

    def _least_ratio(self, numerator: Bounded, denominator: Bounded) -> Floats:
        """The smaller root of (top - r bottom)² = fall² - 2 correlation r fall rise + r² rise²."""
        top, low, _ = numerator
        bottom, _, high = denominator
        fall = top - np.maximum(low, 0)
        rise = high - bottom
        constant = (top - fall) * (top + fall)
        linear = top * bottom - self.correlation * fall * rise
        root = np.sqrt(np.maximum(linear**2 - constant * (bottom**2 - rise**2), 0))
        return np.where((constant == 0) | np.isinf(rise), 0, constant / (linear + root))

    @property
    def p_value(self) -> Floats:
        """One minus the level at which the interval just reaches 0.

        Between two levels, and beyond the last, its reach is taken to grow with the normal quantile.
        """
        from scipy.special import ndtr

        difference = self.difference
        low, high = self.difference_ends
        reaches = np.where(difference > 0, difference - low.T, high.T - difference)
        distance = np.abs(difference)
        quantiles = self.quantiles
        is_past = np.logical_and.accumulate(distance > reaches)
        # The share of the way that the distance goes from each level's reach to that of the next.
        shares = np.nan_to_num((distance - reaches[:-1]) / np.maximum(np.diff(reaches, axis=0), 0)).clip(max=1)
        z = np.select(
            [(distance == 0) & (reaches[0] >= 0), is_past[-1], is_past[0]],
            [
                0,
                quantiles[-1] * distance / reaches[-1],
                quantiles[0] + np.diff(quantiles) @ np.where(is_past[:-1], shares, 0),
            ],
            quantiles[0] * distance / reaches[0],
        )
        return np.asarray(np.maximum(2 * ndtr(-z), LEAST_P))
