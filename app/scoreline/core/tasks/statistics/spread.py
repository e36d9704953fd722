"""How widely the values spread."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import (
    AnyWeights,
    Floats,
    Ints,
    Weights,
    factorise,
    for_each_row,
    tally,
)
from scoreline.core.engine.declaration import Family, OnlyWith
from scoreline.core.engine.observations import time_blocks
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    blockwise,
    log_ratio,
    quotient,
)
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.means import Extremes, Magnitude, Moments
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SKEWED_T
from scoreline.core.tasks.statistics.rows import StatisticsRows, Values, by_column, x


@dataclass(frozen=True)
class LogMoments(Summary):
    reference: Floats
    moments: Moments
    """Of ln(value / reference)."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        values = term.of(rows)
        reference = np.nan_to_num(Extremes.of(values, weights).greatest, nan=1)
        logs = blockwise(lambda x, base: log_ratio(x, base, x - base), values, for_each_row(reference, weights))
        return cls(reference, Moments.of(logs, weights))

    def merge(self, other: Self) -> Self:
        if not (self.moments.weight and other.moments.weight):
            return self if self.moments.weight else other
        shift = log_ratio(other.reference, self.reference, other.reference - self.reference)
        # Logarithms are never large or tiny enough to need a unit of their own.
        moved = other.moments.measured(np.ones(()))
        return type(self)(self.reference, self.moments.merge(replace(moved, centre=moved.centre + shift)))


@dataclass(frozen=True)
class Clusters(Summary):
    """On the last axis: by unit, by block of time, or by each."""

    error: Floats
    """The root of the sum of each cluster's squared total deviation, over the number of rows."""

    count: Floats

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights) -> Self:
        links = [
            each for each in (rows.unit, None if rows.time is None else time_blocks(rows.time)) if each is not None
        ]
        errors, counts = zip(*(_clustered(rows, weights, each) for each in links), strict=True)
        return cls(np.stack(errors, axis=-1), np.stack(counts, axis=-1))


def _clustered(rows: StatisticsRows, weights: Weights, names: Ints) -> tuple[Floats, Floats]:
    """A cluster is its rows with their `count`. Any weight beyond that repeats the cluster."""
    moments = Moments.of(rows.x, rows.count)
    distinct, codes = factorise(names)
    deviations = moments.centred(rows.x)
    sizes = tally(codes, len(distinct), rows.count)
    sums = tally(codes, len(distinct), deviations if rows.count is None else deviations * rows.count)
    repeats = tally(codes, len(distinct), weights) / sizes
    n = repeats @ sizes
    squares = (sums - sizes * (repeats @ sums / n)[..., None]) ** 2
    return moments.scale * np.sqrt(np.vecdot(repeats, squares)) / n, repeats.sum(axis=-1)


Ddof: TypeAlias = Annotated[
    int, Interval(ge=0, le=2**53), "The variance divides by n - ddof. Above 0 it needs a number of rows, not weights."
]
FEW_ROWS = "there are no more rows than ddof"
WITHOUT_DDOF = OnlyWith("ddof", 0)

family = Family(
    "statistics", columns=("x",), bounds=(0, None), undefined=FEW_ROWS, weighted=WITHOUT_DDOF, apply=by_column
)


def positive(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric coefficient of variation")
    return rows.x


@family.metric(undefined=f"{FEW_ROWS}, or it passes the range of float64", interval=SKEWED_T)
def variance(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """Variance: Σ (x - mean)² / (n - `ddof`)."""
    return moments.scaled_variance(ddof) * moments.scale * moments.scale


@family.metric(interval=ROOT_OF_MEAN)
def standard_deviation(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """Standard deviation: √(Σ (x - mean)² / (n - `ddof`))."""
    return moments.deviation(ddof)


@family.metric(
    columns=("x", "unit", "time"), weighted=False, merging=True, undefined="there are no more rows or units than ddof"
)
def standard_error(sample: Sample[Values], *, ddof: Ddof = 1) -> Floats:
    """Standard error of the mean: the standard deviation / √n.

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
    """Mean absolute deviation: the mean of |x - `center`|."""
    if center == "median":
        return Magnitude.of(_from_median(values), values.weights).mean
    deviations = moments.centred(values.values, values.weights)
    return Magnitude.of(np.abs(deviations, out=deviations), values.weights).mean * moments.scale


@family.metric(weighted=True, undefined=None, batched=False, grouped=True)
def median_absolute_deviation(values: Annotated[Distribution, x]) -> Floats:
    """Median absolute deviation: the median of |x - the median|, not scaled to estimate a standard deviation."""
    return values.of(_from_median(values)).median


def _from_median(values: Distribution) -> Floats:
    below, step = values.middle
    deviations = values.values - values.for_each_row(below)
    deviations -= values.for_each_row(step)
    return np.abs(deviations, out=deviations)


@family.metric(bounds=(None, None), undefined=f"the mean is 0, or {FEW_ROWS}", interval=SKEWED_T)
def coefficient_of_variation(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """Coefficient of variation: the standard deviation / the mean."""
    return quotient(moments.deviation(ddof), moments.mean)


@family.metric(
    shapes=("numbers",),
    batched=False,
    grouped=True,
    undefined=f"{FEW_ROWS}, or it passes the range of float64",
    interval=ROOT_OF_MEAN,
)
def geometric_coefficient_of_variation(logs: Annotated[LogMoments, positive], *, ddof: Ddof = 1) -> Floats:
    """Geometric coefficient of variation: √(exp(s²) - 1), where s² is the variance of ln x. Every x must be above 0."""
    return np.sqrt(np.expm1(variance(logs.moments, ddof=ddof)))


@family.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", interval=SKEWED_T)
def signal_to_noise(moments: Annotated[Moments, x], *, ddof: Ddof = 1) -> Floats:
    """Signal-to-noise ratio: the mean / the standard deviation."""
    return quotient(moments.mean, moments.deviation(ddof))


@family.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", batched=False, apply=None)
def z_scores(
    values: Annotated[Distribution, x],
    moments: Annotated[Moments, x],
    *,
    ddof: Ddof = 0,
    with_mean: Annotated[bool, "Subtract the mean before dividing."] = True,
) -> Outcome:
    """Standard scores: (x - the mean) / the standard deviation, for each row, in `values`."""
    scores = moments.centred(values.values) if with_mean else values.values / moments.scale
    scores /= np.sqrt(moments.scaled_variance(ddof)) or np.nan
    return Outcome(values=scores)
