"""From an estimate and its uncertainty to the two ends of an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.inference.intervals.effective_size import Size
from scoreline.core.inference.intervals.methods import Scale

Ends: TypeAlias = tuple[float, float]
ROUNDING = 1e-12


@dataclass(frozen=True)
class Spread:
    """How an estimate varies from one sample to the next."""

    error: float
    skew: float
    """The skewness of the units' contributions, over the root of their number."""

    noise: float
    """The variance of `error`², relative to its square."""

    units: float

    def freedom(self, explained: float = 0) -> float:
        """Satterthwaite's degrees of freedom, less any noise that the shape of an interval already allows for."""
        return min(self.units - 1, 2 / max(self.noise - explained, 1e-300))


@dataclass(frozen=True)
class Transform:
    """A rising function, with its inverse and its derivative."""

    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]
    slope: Callable[[Any], Any]


SCALES: dict[Scale, Transform] = {
    "plain": Transform(lambda x: x, lambda x: x, lambda x: 1.0),
    "square": Transform(np.square, lambda x: np.sqrt(np.maximum(x, 0)), lambda x: 2 * x),
    "log": Transform(np.log, np.exp, np.reciprocal),
    "shortfall": Transform(lambda x: -np.log1p(-x), lambda x: -np.expm1(-x), lambda x: np.reciprocal(1 - x)),
    "fisher": Transform(np.arctanh, np.tanh, lambda x: np.reciprocal(1 - x * x)),
    "jaccard": Transform(lambda x: x / (2 - x), lambda x: 2 * x / (1 + x), lambda x: 2 / (2 - x) ** 2),
}


def critical(level: float, freedom: float = math.inf) -> float:
    """How many standard errors a two-sided interval reaches. The lower tail keeps its digits at a level near 1."""
    tail = (1 - level) / 2
    if freedom == math.inf:
        return -NormalDist().inv_cdf(tail)
    from scipy.special import stdtrit

    return -float(stdtrit(max(freedom, 1), tail))


def wilson(share: float, trials: float, reach: float) -> Ends:
    pull = reach * reach / trials
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull * pull / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def score(value: float, spread: Spread, size: Size, bounds: Ends, level: float) -> Ends:
    """Wilson's interval between any two bounds, with the number of trials that gives the observed standard error.

    One more unit, as variable as the bounds allow, stands for the rare bad rows that a small sample misses.
    At a bound nothing varies, and each unit counts as one trial.
    """
    floor, span = bounds[0], bounds[1] - bounds[0]
    share = (value - floor) / span
    if (widest := share * (1 - share)) < ROUNDING:
        low, high = wilson(share, size.units, critical(level))
    else:
        variance = (size.units * (spread.error / span) ** 2 + widest / size.rows) / (size.units + 1)
        low, high = wilson(share, widest / variance, critical(level, spread.freedom(spread.skew**2)))
    return floor + span * low, floor + span * high


def skewed_t(value: float, spread: Spread, scale: Scale, level: float) -> Ends:
    """Student's interval, with the end on the side of the long tail moved out by Hall's (1992) transformation.

    The other end stays: an outlier of a symmetric distribution looks like skew, and moving both would lose coverage.
    """
    transform, reach, skew = SCALES[scale], critical(level, spread.freedom()), abs(spread.skew)
    root = math.cbrt(1 - skew * (reach + skew / 6))
    long = max(reach, 3 * (reach + skew / 6) / (1 + root + root * root))
    below, above = (reach, long) if spread.skew > 0 else (long, reach)
    # Squares are taken of a number near 1, so that they neither overflow nor vanish.
    size_of_value = value if scale == "square" else 1.0
    point = np.float64(value) / size_of_value
    centre, error = transform.forward(point), transform.slope(point) * spread.error / size_of_value
    return float(size_of_value * transform.back(centre - below * error)), float(
        size_of_value * transform.back(centre + above * error)
    )


def percentiles(draws: Floats, level: float) -> Ends:
    """The central share `level` of the draws that are defined."""
    ordered = np.sort(draws[np.isfinite(draws)])
    if not len(ordered):
        return math.nan, math.nan
    places = np.array([1 - level, 1 + level]) / 2 * (len(ordered) + 1) - 1
    low, high = np.interp(places, np.arange(len(ordered)), ordered).tolist()
    return low, high
