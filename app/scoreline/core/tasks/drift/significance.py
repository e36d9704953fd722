"""Whether two sides differ by more than chance.

Pearson's chi-square raises false alarms on rare categories, and far more often in the tail that thousands of columns
and groups lead into. Likelihood ratios, corrected for small counts, hold there.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Weights, tally

LEVEL = 0.05
"""At which periods are found to vary by more than their rows explain."""

FEWEST_STEPS = 7
FEW_UNITS = 100
LARGE_CHANGE = 0.5
"""The share of rows that take new values, in a change that enough units would surely show."""


@dataclass(frozen=True)
class Shares:
    """The bins are the last axis, and the last of them holds the missing cells."""

    weight: Floats
    """The share of the weight in each bin."""

    squares: Floats
    """The share of the squared weights in each bin, which tells a bin of a few heavy rows from one of many."""

    size: Floats
    """How many independent rows of equal weight would say as much: Kish's effective size."""

    @classmethod
    def of(cls, codes: NDArray[Any], bins: int, weights: AnyWeights, clusters: Weights) -> Self:
        """`clusters` is the weight that chance moves together with each row: its own, or its unit's. None is 1."""
        counts = tally(codes, bins, weights)
        if clusters is None:
            return cls.counted(counts)
        total = counts.sum(axis=-1, keepdims=True)
        heaviest = clusters.max()
        squares = tally(codes, bins, clusters / heaviest if weights is None else weights * (clusters / heaviest))
        spread = squares.sum(axis=-1, keepdims=True)
        return cls(counts / total, squares / spread, total / spread * (total / heaviest))

    @classmethod
    def counted(cls, counts: Floats) -> Self:
        total = counts.sum(axis=-1, keepdims=True)
        shares = counts / total
        return cls(shares, shares, total)

    def __getitem__(self, periods: Index) -> Self:
        weight = self.weight[periods]
        return type(self)(weight, weight, self.size[periods])

    def inflated(self, factor: Floats | float) -> Self:
        """For rows whose shares vary that many times more than those of independent ones."""
        return replace(self, size=self.size / factor)

    def tested(self, are_ordered: bool) -> Self:
        """The shares of what is tested one by one: the bins, or ranges of them if they are in order."""
        if not are_ordered:
            return self
        sets = _ranges(self.weight.shape[-1])
        return type(self)(np.minimum(self.weight @ sets, 1), np.minimum(self.squares @ sets, 1), self.size)

    def angles(self, are_ordered: bool) -> Floats:
        return np.arcsin(np.sqrt(self.tested(are_ordered).weight))


class SampleDifference:
    """Two G-tests share the level: one over all bins, and one of each bin alone, or of ranges of bins in order.

    The first finds a change that is spread out, and the second a shift, a new category or missing cells.
    """

    def __init__(self, current: Shares, reference: Shares, are_ordered: bool) -> None:
        from scipy.special import chdtrc

        statistic, freedom = _over_all_bins(current, reference)
        spread_out = np.where(freedom > 1, chdtrc(np.maximum(freedom, 1), statistic), 1)
        greatest, tried = _in_one_bin(current.tested(are_ordered), reference.tested(are_ordered))
        local = chdtrc(1, greatest) * np.maximum(tried, 1)
        self.p_value: Floats = np.minimum(2 * np.minimum(spread_out, local), 1)
        self.beyond_chance = np.where(statistic > freedom, 1 - freedom / statistic, 0)
        """The share of the divergence between the sides that chance does not explain."""


def p_value_of_a_large_change(current: Shares, reference: Shares) -> Floats:
    """If even this is no evidence, the units are too few to tell."""
    if min(current.size.min(), reference.size.min()) > FEW_UNITS:
        return np.zeros(())
    changed = np.array([LARGE_CHANGE, 1 - LARGE_CHANGE])
    usual = np.array([0.0, 1.0])
    sides = Shares(changed, changed, current.size), Shares(usual, usual, reference.size)
    return SampleDifference(*sides, are_ordered=False).p_value


@dataclass(frozen=True)
class Variation:
    """How the shares of the tested bins vary between periods: a one-way model with a random effect of the period.

    A share p is taken as the angle arcsin √p, to which n independent rows give a variance of 1 / 4n whatever p is.
    The variance between periods is the rest of what is seen, by the method of moments.
    """

    variance: Floats
    periods: int
    freedom: float
    """The degrees of freedom of `variance`."""

    divergence: float
    """The Jensen-Shannon divergence of a usual period from all of them."""

    are_ordered: bool

    @classmethod
    def among(cls, periods: Shares, are_ordered: bool) -> Self | None:
        """From the periods of the reference. None if they differ no more than their rows explain."""
        if (count := len(periods.size)) < 2:
            return None
        rows = periods.weight * periods.size
        rest = Shares.counted(np.maximum(rows.sum(axis=0) - rows, 0))
        if SampleDifference(periods, rest, are_ordered).p_value.min() * count > LEVEL:
            return None
        variance = periods.angles(are_ordered).var(axis=0, ddof=1) - np.mean(0.25 / periods.size)
        divergence = np.median(jensen_shannon(periods.weight, rest.weight) ** 2)
        return cls(np.maximum(variance, 0), count, count - 1, float(divergence), are_ordered)

    @classmethod
    def of_steps(cls, periods: Shares, are_ordered: bool) -> Self | None:
        """From the steps between current periods, for a reference that has none. None unless a usual step is real.

        A break makes one or two large steps, and a weekend two in every seven. So the usual step is the greatest that
        is left without the top fifth, and without at least two. As an estimate of a normal deviation, that quantile is
        as precise as the standard deviation of 60% as many.
        """
        from scipy.special import erfinv

        if (count := len(periods.size) - 1) < FEWEST_STEPS:
            return None
        rank = count - 1 - max(count // 5, 2)
        earlier = periods[:-1]
        later = periods[1:]
        if np.sort(SampleDifference(later, earlier, are_ordered).p_value)[-1 - rank] > LEVEL:
            return None
        steps = np.sort(np.abs(np.diff(periods.angles(are_ordered), axis=0)), axis=0)[rank]
        variance = (steps / (2 * erfinv((rank + 1) / (count + 1)))) ** 2 - np.median(0.25 / periods.size)
        divergence = np.median(jensen_shannon(later.weight, earlier.weight) ** 2) / 2
        return cls(np.maximum(variance, 0), count + 1, 0.6 * count, float(divergence), are_ordered)

    def p_values(self, current: Shares, reference: Shares) -> Floats:
        """That a new period lies as far out, by Student's prediction interval in each bin and Bonferroni's bound.

        After it, on a first axis, comes that which a large change would get.
        """
        from scipy.special import stdtr

        gaps = current.angles(self.are_ordered) - reference.angles(self.are_ordered)
        errors = np.sqrt(self.variance * (1 + 1 / self.periods) + 0.25 / current.size + 0.25 / reference.size)
        statistics = np.abs([gaps / errors, np.arcsin(np.sqrt(LARGE_CHANGE)) / errors]).max(axis=-1)
        return np.asarray(np.minimum(2 * len(self.variance) * stdtr(self.freedom, -statistics), 1))


def jensen_shannon(p: Floats, q: Floats) -> Floats:
    """The distance. log1p keeps the digits of nearly equal shares, whose rounding the square root would magnify."""
    tilt = (p - q) / (p + q)
    nats = np.where(p == 0, 0, p * np.log1p(tilt)) + np.where(q == 0, 0, q * np.log1p(-tilt))
    nats = np.where(np.abs(tilt) == 1, (p + q) * np.log(2), nats)
    return np.asarray(np.sqrt(np.clip(nats.sum(axis=-1) / (2 * np.log(2)), 0, 1)))


@cache
def _ranges(bins: int) -> Floats:
    """A column of 0 and 1 for all bins up to each edge, for each middle between two tails, and for missing cells."""
    places = np.arange(bins)
    edges = bins - 2
    sets = [places <= last for last in range(edges)]
    sets += [(places > tail) & (places < edges - tail) for tail in range(edges // 2)]
    return np.column_stack([*sets, places == edges + 1]).astype(np.float64)


def _over_all_bins(current: Shares, reference: Shares) -> tuple[Floats, Floats]:
    """The G statistic and its degrees of freedom. Each bin has Williams's (1976) correction twice over."""
    n = current.size
    m = reference.size
    pooled = _pooled(current, reference)
    deviance = _deviance(n * current.weight, n * pooled) + _deviance(m * reference.weight, m * pooled)
    correction = (1 + (1 / n + 1 / m - 1 / (n + m)) / (3 * pooled)) * _design_effect(current, reference)
    return np.where(pooled > 0, deviance / correction, 0).sum(axis=-1), (pooled > 0).sum(axis=-1) - 1.0


def _in_one_bin(current: Shares, reference: Shares) -> tuple[Floats, Floats]:
    """The greatest G of a bin against the rest, with Yates's correction, and how many bins could have had one."""
    effect = _design_effect(current, reference)
    pooled = _pooled(current, reference)
    n = current.size / effect
    m = reference.size / effect
    surplus = n * (current.weight - pooled)
    surplus = np.sign(surplus) * np.maximum(np.abs(surplus) - 0.5, 0)
    cells = ((n * pooled, 1), (m * pooled, -1), (n * (1 - pooled), -1), (m * (1 - pooled), 1))
    deviance = sum(_deviance(expected + sign * surplus, expected) for expected, sign in cells)
    varies = (pooled > 0) & (pooled < 1)
    return np.where(varies, deviance, 0).max(axis=-1), varies.sum(axis=-1)


def _pooled(current: Shares, reference: Shares) -> Floats:
    return (current.size * current.weight + reference.size * reference.weight) / (current.size + reference.size)


def _deviance(observed: Floats, expected: Floats) -> Floats:
    return np.maximum(2 * (np.where(observed > 0, observed * np.log(observed / expected), 0) - observed + expected), 0)


def _design_effect(current: Shares, reference: Shares) -> Floats:
    """How much more a bin's share varies than its side's effective size says, because its rows are the heavy ones."""
    effect = np.ones(1)
    for side in (current, reference):
        share = side.weight
        squares = side.squares
        if squares is not share:
            variance = squares * (1 - share) ** 2 + (1 - squares) * share**2
            effect = np.maximum(effect, np.where((share > 0) & (share < 1 - 1e-9), variance / (share * (1 - share)), 1))
    return effect
