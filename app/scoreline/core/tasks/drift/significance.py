"""Whether two sides differ by more than chance.

Pearson's chi-square raises false alarms on rare categories, and far more often in the tail that thousands of columns
and groups lead into. Likelihood ratios, corrected for small counts, hold there.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.tasks.drift.sides import Shares


@dataclass(frozen=True)
class Difference:
    p_value: Floats
    beyond_chance: Floats
    """The share of the divergence between the sides that chance does not explain."""

    @classmethod
    def between(cls, current: Shares, reference: Shares, *, are_ordered: bool) -> Self:
        """Two tests share the level: one over all bins, and one of each bin alone, or of ranges of bins in order.

        The first finds a change that is spread out, and the second a shift, a new category or missing cells.
        """
        from scipy.special import chdtrc

        statistic, freedom = _over_all_bins(current, reference)
        spread_out = np.where(freedom > 1, chdtrc(np.maximum(freedom, 1), statistic), 1)
        if are_ordered:
            ranges = _ranges(len(reference.weight))
            current, reference = current.over(ranges), reference.over(ranges)
        greatest, tried = _in_one_bin(current, reference)
        local = chdtrc(1, greatest) * np.maximum(tried, 1)
        beyond_chance = np.where(statistic > freedom, 1 - freedom / statistic, 0)
        return cls(np.minimum(2 * np.minimum(spread_out, local), 1), beyond_chance)


@cache
def _ranges(bins: int) -> Floats:
    """A column of 0 and 1 for all bins up to each edge, for each middle between two tails, and for missing cells."""
    places, edges = np.arange(bins), bins - 2
    sets = [places <= last for last in range(edges)]
    sets += [(places > tail) & (places < edges - tail) for tail in range(edges // 2)]
    return np.column_stack([*sets, places == edges + 1]).astype(np.float64)


def _over_all_bins(current: Shares, reference: Shares) -> tuple[Floats, Floats]:
    """The G statistic and its degrees of freedom. Each bin has twice Williams's correction, as once is too little."""
    n, m = current.size, reference.size
    pooled = _pooled(current, reference)
    deviance = _deviance(n * current.weight, n * pooled) + _deviance(m * reference.weight, m * pooled)
    correction = (1 + (1 / n + 1 / m - 1 / (n + m)) / (3 * pooled)) * _design_effect(current, reference)
    return np.where(pooled > 0, deviance / correction, 0).sum(axis=-1), (pooled > 0).sum(axis=-1) - 1.0


def _in_one_bin(current: Shares, reference: Shares) -> tuple[Floats, Floats]:
    """The greatest G of a bin against the rest, with Yates's correction, and how many bins could have had one."""
    effect, pooled = _design_effect(current, reference), _pooled(current, reference)
    n, m = current.size / effect, reference.size / effect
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
        share, squares = side.weight, side.squares
        if squares is not share:
            variance = squares * (1 - share) ** 2 + (1 - squares) * share**2
            effect = np.maximum(effect, np.where((share > 0) & (share < 1 - 1e-9), variance / (share * (1 - share)), 1))
    return effect
