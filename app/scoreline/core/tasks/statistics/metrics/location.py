"""Where the values lie: means, quantiles and extremes."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from annotated_types import Interval, Len

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.extremes import Extremes
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.inference.intervals.methods import RATIO, ROOT_OF_MEAN, SHARE_OF_ROWS, SKEWED_T, OrderStatistics
from scoreline.core.tasks.statistics.rows import StatisticsRows, x
from scoreline.core.tasks.statistics.summaries.powers import PowerMean

family = Family("statistics", columns=("x",), directed=True)

QUARTILES = [0.25, 0.5, 0.75]
PROPORTION = replace(SHARE_OF_ROWS, bounds=(0, 1))


def not_negative(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric, harmonic or power mean", or_equal=True)
    return rows.x


@family.metric(interval=replace(SKEWED_T, instead=lambda values, _: PROPORTION if values.are_binary else None))
def mean(moments: Annotated[Moments, x]) -> Floats:
    """Σ x / n."""
    return moments.mean


@family.metric(interval=OrderStatistics(quantile_of=x))
def median(values: Annotated[Distribution, x]) -> Floats:
    """The middle value, or the mean of the two middle ones."""
    return values.median


@family.metric(batched=False, grouped=True)
def mode(values: Annotated[Distribution, x]) -> Floats:
    """The most frequent value, and the least one if several are as frequent."""
    return values.mode


@family.metric()
def minimum(extremes: Annotated[Extremes, x]) -> Floats:
    """The least value among the rows that have weight."""
    return extremes.least


@family.metric()
def maximum(extremes: Annotated[Extremes, x]) -> Floats:
    """The greatest value among the rows that have weight."""
    return extremes.greatest


@family.metric(interval=OrderStatistics(quantile_of=x))
def quantiles(
    values: Annotated[Distribution, x],
    *,
    q: Annotated[
        list[Annotated[float, Interval(ge=0, le=1)]], Len(1, 10_001), "The quantiles to give, each from 0 to 1."
    ] = QUARTILES,
) -> Outcome:
    """The `q` quantiles in `values`, and a single one in `value` too.

    They are interpolated linearly, as NumPy does by default. With `sample_weight` they are `averaged_inverted_cdf`.
    """
    found = values.quantiles(np.array(q, dtype=np.float64))
    return Outcome(found[..., 0] if len(q) == 1 else None, values=found)


@family.metric(bounds=(0, None), batched=False, grouped=True, interval=RATIO)
def geometric_mean(sample: Sample[Context]) -> Floats:
    """exp(the mean of ln x). No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=0.0)


@family.metric(bounds=(0, None), batched=False, grouped=True, interval=SKEWED_T)
def harmonic_mean(sample: Sample[Context]) -> Floats:
    """1 / the mean of 1 / x. No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=-1.0)


@family.metric(bounds=(0, None), interval=ROOT_OF_MEAN)
def root_mean_square(moments: Annotated[Moments, x]) -> Floats:
    """The square root of the mean of x²."""
    return np.hypot(moments.mean, moments.deviation(0))


@family.metric(bounds=(0, None), batched=False, grouped=True, example={"power": 3}, interval=SKEWED_T)
def power_mean(
    sample: Sample[Context],
    *,
    power: Annotated[float, "The exponent: -1 gives the harmonic mean, 0 the geometric and 1 the arithmetic."],
) -> Floats:
    """(The mean of x^`power`)^(1 / `power`). No value may be negative."""
    return sample.summary(PowerMean, term=Term(not_negative), power=power).mean
