"""From an estimate and its uncertainty to the two ends of an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from scoreline.core.arrays import ROUNDING, Floats

Ends: TypeAlias = tuple[Floats, Floats]
"""The low and the high end, for the one result or for each group. NaN is no interval, and infinity an open end."""

Binomial: TypeAlias = Callable[[Floats, Floats, Floats | float], Ends]
"""An interval for a share, given the number of trials and how many standard errors it reaches."""

Bounds: TypeAlias = tuple[float, float]
Scale: TypeAlias = Literal["plain", "square", "log", "shortfall", "fisher", "angle", "jaccard"]
"""An interval or a difference is built on v, or on v², log v, log(1 - v), artanh v, arcsin √v or v / (2 - v)."""

ZERO = np.zeros(())
MANY_TRIALS = 15
"""From this binomial variance on, the exact one-sided bound lies within Wilson's 95% interval."""

HEAVIEST_UNSEEN = 3
"""Over the typical weight of a side's own rows, so that a side that is light by design keeps a short interval."""


@dataclass(frozen=True)
class Size:
    """The length of a run of coin flips that would say as much about a value, counted in rows and in units."""

    rows: Floats
    units: Floats


def effective(total: Floats, squares: Floats) -> Floats:
    """Kish's effective number of rows, from the sum of their weights and of the weights' squares."""
    return np.where(squares > 0, total * (total / squares), 0)


class SamplingError(NamedTuple):
    """How an estimate varies from one sample to the next."""

    units: Floats
    error: Floats = ZERO
    skew: Floats = ZERO
    """The skewness of the units' contributions, over the root of their number."""

    noise: Floats = ZERO
    """The variance of `error`², relative to its square."""

    unseen_below: Floats = ZERO
    unseen_above: Floats = ZERO
    """How far one row beyond the sample's extremes could lower the estimate, and raise it."""

    @property
    def contributors(self) -> Floats:
        """How many equal contributions, among others of 0, would give an error as noisy."""
        return np.where(self.error > 0, np.maximum(1 / (self.noise + 1 / self.units), 1), 0)

    @property
    def step(self) -> Floats:
        """The size of each of those."""
        return np.asarray(self.error / np.sqrt(np.maximum(self.contributors, 1)))

    @property
    def freedom(self) -> Floats:
        """Satterthwaite's (1946) degrees of freedom, without the noise that skew explains, which the ends allow for."""
        return np.clip(2 / np.maximum(self.noise - self.skew**2, 1e-300), 1, np.maximum(self.units - 1, 1))

    def reaches(self, level: float) -> Ends:
        """How far an interval reaches below and above the estimate.

        It is Student's, with Hall's (1992) transformation on the side that the skew points to. The other side stays:
        an outlier of a symmetric distribution looks like skew, and moving both ends would lose coverage. Neither end
        is nearer than the rows that the sample may have missed could carry the estimate.
        """
        student = student_critical(level, self.freedom)
        skew = np.abs(self.skew)
        root = np.cbrt(1 - skew * (student + skew / 6))
        hall = np.maximum(student, 3 * (student + skew / 6) / (1 + root + root * root))
        below = self.error * np.where(self.skew > 0, student, hall)
        above = self.error * np.where(self.skew > 0, hall, student)
        missed_below, missed_above = self.missed(level)
        return np.maximum(below, missed_below), np.maximum(above, missed_above)

    def missed(self, level: float) -> Ends:
        """How far all the unseen rows could move the estimate down and up.

        A sample holds none of a kind of row with probability exp(-their expected number): the rule of three.
        """
        rows = math.log(2 / (1 - level))
        return rows * self.unseen_below, rows * self.unseen_above

    def p_value(self, estimate: Floats) -> Floats:
        """Two-sided, for a true value of 0: one minus the level at which `reaches` just gets there."""
        from scipy.special import stdtr

        errors = np.abs(estimate) / self.error
        skew = np.where((self.skew > 0) == (estimate < 0), np.abs(self.skew), 0)
        hall = np.clip(errors * (1 - skew * errors / 3 + (skew * errors) ** 2 / 27) - skew / 6, 0, errors)
        student = np.where(self.error == 0, 0, 2 * stdtr(self.freedom, -hall))
        unseen = np.where(estimate > 0, self.unseen_below, self.unseen_above)
        return np.where(estimate == 0, 1, np.clip(2 * np.exp(-np.abs(estimate) / unseen), student, 1))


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
    "angle": Transform(
        lambda x: np.arcsin(np.sqrt(x)),
        lambda x: np.sin(np.clip(x, 0, np.pi / 2)) ** 2,
        lambda x: 0.5 / np.sqrt(x - x * x),
    ),
    "jaccard": Transform(lambda x: x / (2 - x), lambda x: 2 * x / (1 + x), lambda x: 2 / (2 - x) ** 2),
}


def critical(level: float) -> float:
    """How many standard errors a two-sided interval reaches. The lower tail keeps its digits at a level near 1."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def student_critical(level: float, freedom: Floats | float) -> Floats:
    from scipy.special import stdtrit

    return -np.asarray(stdtrit(np.maximum(freedom, 1), (1 - level) / 2))


def wilson(share: Floats | float, trials: Floats | float, reach: Floats | float) -> Ends:
    pull = np.divide(reach * reach, trials)
    half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull * pull / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def clopper_pearson(share: Floats | float, trials: Floats | float, reach: Floats | float) -> Ends:
    """The exact binomial interval (1934), with the tails that a normal has beyond `reach` standard errors.

    The trials may be an effective number, as in Korn and Graubard (1998).
    """
    from scipy.special import betaincinv, ndtr

    tail = ndtr(-np.asarray(reach))
    hits = np.clip(share, 0, 1) * trials
    misses = trials - hits
    places: Any = ...
    if not tail.ndim and np.size(hits) > 100:
        # The quantiles are slow, and many small groups have few different counts.
        distinct, places = np.unique(hits + 1j * misses, return_inverse=True)
        hits = distinct.real
        misses = distinct.imag
    low = np.where(hits == 0, 0, betaincinv(hits, misses + 1, tail))
    high = 1 - np.where(misses == 0, 0, betaincinv(misses, hits + 1, tail))
    return low[places], high[places]


def guarded_wilson(share: Floats, trials: Floats, reach: Floats | float) -> Ends:
    """Wilson's interval, but never inside the exact one-sided bound at the same level, as it is for 1 in 1."""
    from scipy.special import ndtr, ndtri

    low, high = map(np.array, wilson(share, trials, reach))
    share, trials, reach = np.broadcast_arrays(share, trials, reach)
    few = trials * share * (1 - share) < MANY_TRIALS
    least, most = clopper_pearson(share[few], trials[few], -ndtri(2 * ndtr(-reach[few])))
    low[few] = np.minimum(low[few], least)
    high[few] = np.maximum(high[few], most)
    return low, high


def weighted_wilson(
    share: Floats, total: Floats, squared_share: Floats, squares: Floats, reach: float, binomial: Binomial = wilson
) -> Ends:
    """For a share of `total`, given the same under squared weights, with the number of trials that gives its variance.

    A side that missed its heavy rows looks both smaller and surer. So at the end where a side is greater, what it
    gains weighs as the rows of both sides do, if that is more.
    """
    shares = np.stack([share, 1 - share])
    usual = squares / total
    counts = effective(shares * total, np.stack([squared_share, 1 - squared_share]) * squares)
    # One more row of the usual weight steadies the typical weight of a side that has few rows or none.
    typical = (shares * total + usual) / (counts + 1)
    weight = (typical * shares[::-1]).sum(axis=0)
    gained = 1 - shares / wilson(shares, total / weight, reach)[1]
    heavier = gained * (usual.clip(typical, HEAVIEST_UNSEEN * typical) - typical)
    lows, highs = binomial(share, total / (weight + heavier * shares[::-1]), reach)
    return lows[1], highs[0]


def score(
    value: Floats, spread: SamplingError, size: Size, bounds: Bounds, level: float, binomial: Binomial = wilson
) -> Ends:
    """Wilson's interval between any two bounds, with the number of trials that gives the observed standard error.

    One more unit, as variable as the bounds allow, stands for the rare bad rows that a small sample misses.
    At a bound nothing varies, and each unit counts as one trial.
    """
    floor = bounds[0]
    span = bounds[1] - bounds[0]
    share = (value - floor) / span
    widest = share * (1 - share)
    variance = (size.units * (spread.error / span) ** 2 + widest / size.rows) / (size.units + 1)
    reach = np.where(widest < ROUNDING, critical(level), student_critical(level, spread.freedom))
    low, high = binomial(share, np.where(widest < ROUNDING, size.units, widest / variance), reach)
    below, above = spread.missed(level)
    return np.minimum(floor + span * low, value - below), np.maximum(floor + span * high, value + above)


def skewed_t(value: Floats, spread: SamplingError, scale: Scale, level: float) -> Ends:
    """The interval of `SamplingError.reaches`, on a scale where the error depends less on the value."""
    transform = SCALES[scale]
    # Squares are taken of a number near 1, so that they neither overflow nor vanish.
    factor = value if scale == "square" else np.ones(())
    centre = transform.forward(value / factor)
    slope = transform.slope(value / factor) / factor
    reaches = slope * np.stack(spread.reaches(level))
    if scale in ("log", "shortfall"):
        # Large rows that add a share x to one side of a ratio move its logarithm by log(1 + x), not by x.
        reaches = np.maximum(np.log1p(reaches), slope * spread.error * student_critical(level, spread.freedom))
    return factor * transform.back(centre - reaches[0]), factor * transform.back(centre + reaches[1])


def percentiles(draws: Floats, level: float) -> Ends:
    """The central share `level` of the draws that are defined, along the last axis."""
    is_defined = np.isfinite(draws)
    ordered = np.sort(draws if is_defined.all() else np.where(is_defined, draws, np.nan))
    last = np.maximum(np.count_nonzero(is_defined, axis=-1, keepdims=True) - 1, 0)
    places = np.clip(np.array([1 - level, 1 + level]) / 2 * (last + 2) - 1, 0, last)
    below, above = (np.take_along_axis(ordered, near(places).astype(np.intp), -1) for near in (np.floor, np.ceil))
    ends = below + (above - below) * (places % 1)
    return ends[..., 0], ends[..., 1]


def difference_ends(a: Floats, of_a: Ends, b: Floats, of_b: Ends, correlation: Floats | float = 0) -> Ends:
    """Of a - b. An end that either interval leaves open stays open."""

    def reach(first: Floats, second: Floats) -> Floats:
        joint = np.hypot(first - correlation * second, np.sqrt(1 - correlation**2) * second)
        return np.where(np.isinf(first + second), np.inf, joint)

    return a - b - reach(a - of_a[0], of_b[1] - b), a - b + reach(of_a[1] - a, b - of_b[0])
