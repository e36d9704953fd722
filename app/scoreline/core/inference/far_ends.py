"""Carries the end of an interval further into its tail, so that many groups need no second evaluation.

An interval is built to hold at its own level, and far in the tail a normal approximation would be much too bold.
The functions for each kind of figure take the `high` end at `level`, and give the one for the chance `tail`.
"""

import math
from typing import Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.inference.intervals.endpoints import Bounds, Ends, critical

Kind: TypeAlias = Literal["plain", "estimated", "weighted", "contrast"]
"""A value between two bounds is treated as a share, and a contrast of two is not. Under weights a share gets no more
trials than it has effective units, since a sample whose errors happen to weigh little looks both better and surer.
Where its variance is estimated, as under weights or for an area, the trials are cut to allow for that."""

FEW_UNITS = 12


def far_ends(value: Floats, ends: Ends, units: Floats, bounds: Bounds, level: float, tail: float, kind: Kind) -> Ends:
    """The ends that the truth passes with the chance `tail`, or the interval's if further."""
    most_trials = units if kind == "weighted" else math.inf
    trust = _trust(units, level, tail) if kind != "plain" and tail < (1 - level) / 2 else 1
    found = []
    for sign in (-1, 1):
        # Mirrored, a lower end is an upper one.
        point, (floor, ceiling) = sign * value, sorted(sign * each for each in bounds)
        low, high = (sign * each for each in ends[::sign])
        if kind != "contrast" and math.isfinite(width := ceiling - floor):
            share, end = (point - floor) / width, (high - floor) / width
            further = floor + width * _for_a_share(share, end, trust, most_trials, level, tail)
        elif math.isfinite(ceiling):
            further = _towards_a_limit(point, high, units, level, tail)
        elif tail > (1 - level) / 2:
            further = _on_few_units(point, high, units, level, tail)
        else:
            further = _into_the_open(point, low, high, units, level, tail)
        found.append(sign * np.where(further > high, further, high))
    return found[0], found[1]


def _for_a_share(
    share: Floats, high: Floats, trust: Floats | float, most_trials: Floats | float, level: float, tail: float
) -> Floats:
    """Clopper and Pearson's end, for the number of trials at which Wilson's would be `high`."""
    from scipy.special import betainccinv

    trials = trust * np.minimum(critical(level) ** 2 * high * (1 - high) / (high - share) ** 2, most_trials)
    return np.where(high > share, betainccinv(trials * share + 1, trials * (1 - share), tail), high)


def _trust(units: Floats, level: float, tail: float) -> Floats:
    """The share of the trials that reaches as far as Student's t. A variance rests mostly on a few of the units."""
    freedom = np.minimum(units - 1, np.maximum(units / 4, FEW_UNITS))
    return (critical(1 - 2 * tail) / critical(level) / _stretch(freedom, level, tail)) ** 2


def _towards_a_limit(value: Floats, high: Floats, units: Floats, level: float, tail: float) -> Floats:
    """As far as Student's t reaches."""
    return high if tail > (1 - level) / 2 else value + _stretch(units - 1, level, tail) * (high - value)


def _into_the_open(value: Floats, low: Floats, high: Floats, units: Floats, level: float, tail: float) -> Floats:
    """Where nothing bounds the figure, a sample may have missed the rare large rows.

    The error that skewness causes shrinks only with the root of the units, so that is the degrees of freedom. An
    interval that already leans this way goes further still, and one on few units starts from the end that a pass needs.
    """
    stretch, lean = _stretch(np.sqrt(units), level, tail), np.fmax((high - value) / (value - low), 1)
    return value + stretch * lean ** (2 * (stretch - 1)) * (_on_few_units(value, high, units, level, 1 - level) - value)


def _on_few_units(value: Floats, high: Floats, units: Floats, level: float, tail: float) -> Floats:
    """The same within the interval's own level, where only a dozen units or fewer leave it too short."""
    from scipy.special import stdtrit

    further, few = high.copy(), units <= FEW_UNITS
    freedom = np.fmax(units[few] - 1, 1)
    stretch = stdtrit(np.fmax(freedom / 3, 1), tail) / stdtrit(freedom, (1 - level) / 2)
    further[few] = value[few] + stretch * (high - value)[few]
    return further


def _stretch(freedom: Floats, level: float, tail: float) -> Floats:
    from scipy.special import stdtrit

    distinct, places = np.unique(np.fmax(freedom, 1).round(1), return_inverse=True)
    return np.asarray(np.fmax(stdtrit(distinct, tail) / stdtrit(distinct, (1 - level) / 2), 1))[places]
