"""How widely the values spread."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, OnlyWith
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.magnitudes import Magnitude
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SKEWED_T
from scoreline.core.tasks.statistics.rows import StatisticsRows, Values, x
from scoreline.core.tasks.statistics.summaries.clusters import Clusters
from scoreline.core.tasks.statistics.summaries.powers import LogMoments

Ddof: TypeAlias = Annotated[
    int, Interval(ge=0, le=2**53), "The variance divides by n - ddof. Above 0 it needs a number of rows, not weights."
]
FEW_ROWS = "there are no more rows than ddof"
WITHOUT_DDOF = OnlyWith("ddof", 0)

family = Family("statistics", columns=("x",), bounds=(0, None), undefined=FEW_ROWS, weighted=WITHOUT_DDOF)


def positive(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric coefficient of variation")
    return rows.x


@family.metric(undefined=f"{FEW_ROWS}, or it passes the range of float64", interval=SKEWED_T)
def variance(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """Σ (x - mean)² / (n - `ddof`)."""
    return moments.scaled_variance(ddof) * moments.scale * moments.scale


@family.metric(interval=ROOT_OF_MEAN)
def standard_deviation(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """The square root of Σ (x - mean)² / (n - `ddof`)."""
    return moments.deviation(ddof)


@family.metric(
    columns=("x", "unit", "time"), weighted=False, merging=True, undefined="there are no more rows or units than ddof"
)
def standard_error(sample: Sample[Values], *, ddof: Ddof = 1) -> Floats:
    """The standard error of the mean: the standard deviation / √n.

    With `unit` it is the clustered error, √(G / (G - `ddof`) Σ (a unit's sum of x - mean)²) / n for G units. With
    `time` the clusters are blocks of neighbours, and with both it is the greater of the two.
    """
    if not sample.context.are_linked:
        moments = sample.summary(Moments, term=Term(x))
        return moments.deviation(ddof) / np.sqrt(moments.weight)
    clusters = sample.summary(Clusters)
    factors = np.where(clusters.count > ddof, clusters.count / (clusters.count - ddof), np.nan)
    return np.asarray((clusters.error * np.sqrt(factors)).max(axis=-1))


@family.metric(weighted=True, undefined=None, batched=False, grouped=True, interval=SKEWED_T)
def mean_absolute_deviation(
    values: Annotated[Distribution, x],
    moments: Annotated[Moments, x],
    *,
    center: Annotated[Literal["mean", "median"], "What the deviations are measured from."] = "mean",
) -> Floats:
    """The mean of |x - `center`|."""
    if center == "median":
        return Magnitude.of(_from_median(values), values.weights).mean
    deviations = moments.centred(values.values, values.weights)
    return Magnitude.of(np.abs(deviations, out=deviations), values.weights).mean * moments.scale


@family.metric(weighted=True, undefined=None, batched=False, grouped=True)
def median_absolute_deviation(values: Annotated[Distribution, x]) -> Floats:
    """The median of |x - the median|, not scaled to estimate a standard deviation."""
    return values.of(_from_median(values)).median


def _from_median(values: Distribution) -> Floats:
    below, step = values.middle
    deviations = values.values - values.for_each_row(below)
    deviations -= values.for_each_row(step)
    return np.abs(deviations, out=deviations)


@family.metric(bounds=(None, None), undefined=f"the mean is 0, or {FEW_ROWS}", interval=SKEWED_T)
def coefficient_of_variation(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """The standard deviation / the mean."""
    return quotient(moments.deviation(ddof), moments.mean)


@family.metric(
    shapes=("numbers",),
    batched=False,
    grouped=True,
    undefined=f"{FEW_ROWS}, or it passes the range of float64",
    interval=ROOT_OF_MEAN,
)
def geometric_coefficient_of_variation(logs: Annotated[LogMoments, positive], *, ddof: Ddof = 1) -> Floats:
    """The square root of exp(s²) - 1, where s² is the variance of ln x. Every value must be above 0."""
    return np.sqrt(np.expm1(variance(logs.moments, ddof=ddof)))


@family.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", interval=SKEWED_T)
def signal_to_noise(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """The mean / the standard deviation."""
    return quotient(moments.mean, moments.deviation(ddof))


@family.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", batched=False)
def z_scores(
    values: Annotated[Distribution, x],
    moments: Annotated[Moments, x],
    *,
    ddof: Ddof = 0,
    with_mean: Annotated[bool, "Subtract the mean before dividing."] = True,
) -> Outcome:
    """(x - the mean) / the standard deviation, for each row, in `values`."""
    scores = moments.centred(values.values) if with_mean else values.values / moments.scale
    scores /= np.sqrt(moments.scaled_variance(ddof)) or np.nan
    return Outcome(values=scores)
