"""Where the values lie: means, quantiles and extremes."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Interval, Len

from scoreline.core.arrays import AnyWeights, Floats, for_each_row, reduce_rows, total_weight
from scoreline.core.engine.declaration import Family, Options
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context, Rows
from scoreline.core.engine.summaries.arithmetic import LARGEST_LOG, box_cox, normalised, total, weight_of
from scoreline.core.engine.summaries.base import Linearisation, Sample, Summary, Term, along
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.means import Extremes, Moments
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import RATIO, ROOT_OF_MEAN, SHARE_OF_ROWS, SKEWED_T, OrderStatistics
from scoreline.core.tasks.statistics import judges
from scoreline.core.tasks.statistics.rows import StatisticsRows, Values, by_column, x

family = Family("statistics", columns=("x",), directed=True, apply=by_column)

QUARTILES = [0.25, 0.5, 0.75]
PROPORTION = replace(SHARE_OF_ROWS, bounds=(0, 1))


def not_negative(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric, harmonic or power mean", or_equal=True)
    return rows.x


def _method_of_mean(values: Values, options: Options) -> Method | None:
    if values.has_gold:
        return judges.OF_SHARES if values.are_binary else judges.OF_AMOUNTS
    return PROPORTION if values.are_binary else None


@family.metric(
    columns=("x", "gold", "gold_probability"),
    apply=judges.corrected,
    interval=replace(SKEWED_T, instead=_method_of_mean),
)
def mean(moments: Annotated[Moments, x]) -> Floats:
    """Arithmetic mean: Σ x / n. With `gold`, it is corrected for the errors of the judge who gave `x`, by PPI++."""
    return moments.mean


@family.metric(interval=OrderStatistics(quantile_of=lambda rows: rows.sent_x))
def median(values: Annotated[Distribution, x]) -> Floats:
    """Median: the middle value, or the mean of the two middle ones."""
    return values.median


@family.metric(batched=False, grouped=True)
def mode(values: Annotated[Distribution, x]) -> Floats:
    """Mode: the most frequent value, and the least one if several are as frequent."""
    return values.mode


@family.metric()
def minimum(extremes: Annotated[Extremes, x]) -> Floats:
    """Minimum: the least value among the rows that have weight."""
    return extremes.least


@family.metric()
def maximum(extremes: Annotated[Extremes, x]) -> Floats:
    """Maximum: the greatest value among the rows that have weight."""
    return extremes.greatest


@family.metric(apply=None, interval=OrderStatistics(quantile_of=x))
def quantiles(
    values: Annotated[Distribution, x],
    *,
    q: Annotated[
        list[Annotated[float, Interval(ge=0, le=1)]], Len(1, 10_001), "The quantiles to give, each from 0 to 1."
    ] = QUARTILES,
) -> Outcome:
    """Quantiles: the values below which the shares `q` of the rows lie, in `values`, and a single one in `value` too.

    They are interpolated linearly, as NumPy does by default. With `sample_weight` they are `averaged_inverted_cdf`.
    """
    found = values.quantiles(np.array(q, dtype=np.float64))
    return Outcome(found[..., 0] if len(q) == 1 else None, values=found)


@family.metric(bounds=(0, None), batched=False, grouped=True, interval=RATIO)
def geometric_mean(sample: Sample[Context]) -> Floats:
    """Geometric mean: exp(the mean of ln x). No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=0.0)


@family.metric(bounds=(0, None), batched=False, grouped=True, interval=SKEWED_T)
def harmonic_mean(sample: Sample[Context]) -> Floats:
    """Harmonic mean: 1 / the mean of 1 / x. No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=-1.0)


@family.metric(bounds=(0, None), interval=ROOT_OF_MEAN)
def root_mean_square(moments: Annotated[Moments, x]) -> Floats:
    """Root mean square: √(Σ x² / n)."""
    return np.hypot(moments.mean, moments.deviation(0))


@family.metric(bounds=(0, None), batched=False, grouped=True, example={"power": 3}, interval=SKEWED_T)
def power_mean(
    sample: Sample[Context],
    *,
    power: Annotated[float, "The exponent: -1 gives the harmonic mean, 0 the geometric and 1 the arithmetic."],
) -> Floats:
    """Power mean: (the mean of x^`power`)^(1 / `power`). No value may be negative."""
    return sample.summary(PowerMean, term=Term(not_negative), power=power).mean


NEAR_GEOMETRIC = 0.1
"""Below this power, the powers of all ratios lie so near 1 that their distance from 1 is what must be kept."""


@dataclass(frozen=True)
class PowerMean(Summary):
    power: float
    weight: Floats
    mean: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term, power: float) -> Self:
        return cls.of(term.of(rows), weights, power)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights, power: float) -> Self:
        return cls(power, total_weight(len(values), weights), _power_mean(power, *normalised(weights, values)))

    def merge(self, other: Self) -> Self:
        return self.of(np.array([self.mean, other.mean]), np.array([self.weight, other.weight]), self.power)

    def linearised(self, axes: int, term: Term, power: float) -> Linearisation:
        def influence(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            away = box_cox(np.log(term.of(rows) / for_each_row(self.mean, weights)), power)
            return along([away], slopes * (self.mean / self.weight)[..., None], weights)

        point = self.mean[..., None]
        return Linearisation(point, point, lambda at: replace(self, mean=at[..., 0]), influence)


def _power_mean(power: float, weights: AnyWeights, values: Floats) -> Floats:
    if not len(values):
        return np.zeros(())
    # With this reference no ratio's power is above 1.
    reference = reduce_rows(np.maximum if power >= 0 else np.minimum, values, weights)
    weight = weight_of(values, weights)
    references = for_each_row(reference, weights)
    if abs(power) >= NEAR_GEOMETRIC:
        ratios = values / references if power > 0 else references / values
        ratios **= abs(power)
        return np.where(reference == 0, 0, reference * (total(ratios, weights) / weight) ** (1 / power))
    logs = values / references
    if not np.isfinite(np.log(logs, out=logs)).all():
        logs = np.where(np.isfinite(logs), logs, np.log(values) - np.log(references))
    mean = total(box_cox(logs, power), weights) / weight
    exponent = np.log1p(power * mean) / power if power else mean
    means = np.where(np.abs(exponent) < LARGEST_LOG, reference * np.exp(exponent), np.exp(np.log(reference) + exponent))
    return np.where(reference == 0, 0, means)
