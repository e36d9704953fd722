"""Statistics: where the values lie, how widely they spread, and the shape of their distribution."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Interval, Len

from scoreline.core.arrays import (
    AnyWeights,
    Floats,
    Weights,
    for_each_row,
    reduce_rows,
    tally,
    total_weight,
    whole,
)
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Family, OnlyWith, Options
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context, Inputs, Rows, required
from scoreline.core.engine.summaries.arithmetic import (
    LARGEST_LOG,
    blockwise,
    box_cox,
    log_ratio,
    normalised,
    quotient,
    total,
    weight_of,
)
from scoreline.core.engine.summaries.base import Linearisation, Sample, Summary, Term, along
from scoreline.core.engine.summaries.distribution import Distribution, between
from scoreline.core.engine.summaries.means import Extremes, HigherMoments, Magnitude, Moments
from scoreline.core.engine.task import (
    AMOUNTS,
    LINKS,
    WEIGHT,
    Contents,
    Given,
    Layout,
    Listing,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import RATIO, ROOT_OF_MEAN, SHARE_OF_ROWS, SKEWED_T, OrderStatistics
from scoreline.core.names import SCORE, vocabulary
from scoreline.core.tasks.statistics.rows import (
    ATTEMPTS,
    OF_AMOUNTS,
    OF_SHARES,
    Clusters,
    StatisticsFields,
    StatisticsRows,
    Values,
    by_column,
    corrected,
    x,
)

LOCATION = Family("statistics", columns=("x",), directed=True, apply=by_column)

MomentsOfX: TypeAlias = Annotated[Moments, x]
DistributionOfX: TypeAlias = Annotated[Distribution, x]

QUARTILES = [0.25, 0.5, 0.75]
PROPORTION = replace(SHARE_OF_ROWS, bounds=(0, 1))


def not_negative(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric, harmonic or power mean", or_equal=True)
    return rows.x


def _method_of_mean(values: Values, options: Options) -> Method | None:
    if values.has_gold:
        return OF_SHARES if values.are_binary else OF_AMOUNTS
    return PROPORTION if values.are_binary else None


@LOCATION.metric(
    columns=("x", "gold", "gold_probability"),
    apply=corrected,
    interval=replace(SKEWED_T, instead=_method_of_mean),
)
def mean(moments: MomentsOfX) -> Floats:
    """Arithmetic mean: Σ x / n. With `gold`, it is corrected for the errors of the judge who gave `x`, by PPI++."""
    return moments.mean


@LOCATION.metric(interval=OrderStatistics(quantile_of=lambda rows: rows.sent_x))
def median(values: DistributionOfX) -> Floats:
    """Median: the middle value, or the mean of the two middle ones."""
    return values.median


@LOCATION.metric(batched=False, grouped=True)
def mode(values: DistributionOfX) -> Floats:
    """Mode: the most frequent value, and the least one if several are as frequent."""
    return values.mode


@LOCATION.metric()
def minimum(extremes: Annotated[Extremes, x]) -> Floats:
    """Minimum: the least value among the rows that have weight."""
    return extremes.least


@LOCATION.metric()
def maximum(extremes: Annotated[Extremes, x]) -> Floats:
    """Maximum: the greatest value among the rows that have weight."""
    return extremes.greatest


@LOCATION.metric(apply=None, interval=OrderStatistics(quantile_of=x))
def quantiles(
    values: DistributionOfX,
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


@LOCATION.metric(bounds=(0, None), batched=False, grouped=True, interval=RATIO)
def geometric_mean(sample: Sample[Context]) -> Floats:
    """Geometric mean: exp(the mean of ln x). No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=0.0)


@LOCATION.metric(bounds=(0, None), batched=False, grouped=True, interval=SKEWED_T)
def harmonic_mean(sample: Sample[Context]) -> Floats:
    """Harmonic mean: 1 / the mean of 1 / x. No value may be negative, and a 0 makes it 0."""
    return power_mean(sample, power=-1.0)


@LOCATION.metric(bounds=(0, None), interval=ROOT_OF_MEAN)
def root_mean_square(moments: MomentsOfX) -> Floats:
    """Root mean square: √(Σ x² / n)."""
    return np.hypot(moments.mean, moments.deviation(0))


@LOCATION.metric(bounds=(0, None), batched=False, grouped=True, example={"power": 3}, interval=SKEWED_T)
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


Ddof: TypeAlias = Annotated[
    int, Interval(ge=0, le=2**53), "The variance divides by n - ddof. Above 0 it needs a number of rows, not weights."
]
FEW_ROWS = "there are no more rows than ddof"
WITHOUT_DDOF = OnlyWith("ddof", 0)

SPREAD = Family(
    "statistics", columns=("x",), bounds=(0, None), undefined=FEW_ROWS, weighted=WITHOUT_DDOF, apply=by_column
)


def positive(rows: StatisticsRows) -> Floats:
    rows.require_above("x", rows.x, 0, "A geometric coefficient of variation")
    return rows.x


@SPREAD.metric(undefined=f"{FEW_ROWS}, or it passes the range of float64", interval=SKEWED_T)
def variance(moments: MomentsOfX, *, ddof: Ddof = 1) -> Floats:
    """Variance: Σ (x - mean)² / (n - `ddof`)."""
    return moments.scaled_variance(ddof) * moments.scale * moments.scale


@SPREAD.metric(interval=ROOT_OF_MEAN)
def standard_deviation(moments: MomentsOfX, *, ddof: Ddof = 1) -> Floats:
    """Standard deviation: √(Σ (x - mean)² / (n - `ddof`))."""
    return moments.deviation(ddof)


@SPREAD.metric(
    columns=("x", "unit", "time"), weighted=False, merging=True, undefined="there are no more rows or units than ddof"
)
def standard_error(sample: Sample[Values], *, ddof: Ddof = 1) -> Floats:
    """Standard error of the mean: the standard deviation / √n.

    With `unit` it is the clustered error, √(G / (G - `ddof`) Σ (a unit's sum of x - mean)²) / n for G units. With
    `time` the clusters are blocks of neighbours, and with both it is the greater of the two.
    """
    if not sample.context.links:
        moments = sample.summary(Moments, term=Term(x))
        return moments.deviation(ddof) / np.sqrt(moments.weight)
    clusters = [sample.summary(Clusters, link=link) for link in sample.context.links]
    errors = [np.where(each.count > ddof, each.error / np.sqrt(1 - ddof / each.count), np.nan) for each in clusters]
    return np.asarray(np.max(errors, axis=0))


@SPREAD.metric(weighted=True, undefined=None, batched=False, grouped=True, interval=SKEWED_T)
def mean_absolute_deviation(
    values: DistributionOfX,
    moments: MomentsOfX,
    *,
    center: Annotated[Literal["mean", "median"], "What the deviations are measured from."] = "mean",
) -> Floats:
    """Mean absolute deviation: the mean of |x - `center`|."""
    if center == "median":
        return Magnitude.of(_from_median(values), values.weights).mean
    deviations = moments.centred(values.values, values.weights)
    return Magnitude.of(np.abs(deviations, out=deviations), values.weights).mean * moments.scale


@SPREAD.metric(weighted=True, undefined=None, batched=False, grouped=True)
def median_absolute_deviation(values: DistributionOfX) -> Floats:
    """Median absolute deviation: the median of |x - the median|, not scaled to estimate a standard deviation."""
    return values.of(_from_median(values)).median


def _from_median(values: Distribution) -> Floats:
    below, step = values.middle
    deviations = values.values - values.for_each_row(below)
    deviations -= values.for_each_row(step)
    return np.abs(deviations, out=deviations)


@SPREAD.metric(bounds=(None, None), undefined=f"the mean is 0, or {FEW_ROWS}", interval=SKEWED_T)
def coefficient_of_variation(moments: MomentsOfX, *, ddof: Ddof = 1) -> Floats:
    """Coefficient of variation: the standard deviation / the mean."""
    return quotient(moments.deviation(ddof), moments.mean)


@SPREAD.metric(
    shapes=("numbers",),
    batched=False,
    grouped=True,
    undefined=f"{FEW_ROWS}, or it passes the range of float64",
    interval=ROOT_OF_MEAN,
)
def geometric_coefficient_of_variation(logs: Annotated[LogMoments, positive], *, ddof: Ddof = 1) -> Floats:
    """Geometric coefficient of variation: √(exp(s²) - 1), where s² is the variance of ln x. Every x must be above 0."""
    return np.sqrt(np.expm1(variance(logs.moments, ddof=ddof)))


@SPREAD.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", interval=SKEWED_T)
def signal_to_noise(moments: MomentsOfX, *, ddof: Ddof = 1) -> Floats:
    """Signal-to-noise ratio: the mean / the standard deviation."""
    return quotient(moments.mean, moments.deviation(ddof))


@SPREAD.metric(bounds=(None, None), undefined=f"x is constant, or {FEW_ROWS}", batched=False, apply=None)
def z_scores(
    values: DistributionOfX,
    moments: MomentsOfX,
    *,
    ddof: Ddof = 0,
    with_mean: Annotated[bool, "Subtract the mean before dividing."] = True,
) -> Outcome:
    """Standard scores: (x - the mean) / the standard deviation, for each row, in `values`."""
    scores = moments.centred(values.values) if with_mean else values.values / moments.scale
    scores /= np.sqrt(moments.scaled_variance(ddof)) or np.nan
    return Outcome(values=scores)


MOST_BINS = 10_000
SHAPE = Family("statistics", columns=("x",), apply=by_column)
Bias: TypeAlias = Annotated[bool, "False corrects for the size of the sample, which needs rows and not weights."]


@SHAPE.metric(weighted=OnlyWith("bias", True), undefined="x is constant, or bias is false with fewer than 3 rows")
def skewness(moments: Annotated[HigherMoments, x], *, bias: Bias = True) -> Floats:
    """Skewness: g = m3 / m2^1.5, where mk is the mean of (x - mean)^k. Without `bias`, g √(n (n - 1)) / (n - 2)."""
    plain = quotient(moments.third, moments.second**1.5)
    n = moments.weight
    return plain if bias else np.where(n > 2, plain * np.sqrt(n * (n - 1)) / (n - 2), np.nan)


@SHAPE.metric(weighted=OnlyWith("bias", True), undefined="x is constant, or bias is false with fewer than 4 rows")
def kurtosis(moments: Annotated[HigherMoments, x], *, bias: Bias = True) -> Floats:
    """Excess kurtosis: g = m4 / m2² - 3, where mk is the mean of (x - mean)^k.

    Without `bias`, ((n + 1) g + 6) (n - 1) / ((n - 2) (n - 3)).
    """
    plain = quotient(moments.fourth, moments.second**2) - 3
    n = moments.weight
    return plain if bias else np.where(n > 3, ((n + 1) * plain + 6) * (n - 1) / ((n - 2) * (n - 3)), np.nan)


@SHAPE.metric(weighted=WITHOUT_DDOF, batched=False, grouped=True, undefined=f"x is constant, or {FEW_ROWS}")
def pearson_skewness(
    values: DistributionOfX,
    moments: MomentsOfX,
    *,
    kind: Annotated[Literal["median", "mode"], "What the mean is compared with."] = "median",
    ddof: Ddof = 1,
) -> Floats:
    """Pearson's skewness: 3 (mean - median) / the standard deviation, or (mean - mode) / the standard deviation."""
    (below, step), factor = (values.middle, 3) if kind == "median" else ((values.mode, np.zeros(())), 1)
    gap = (moments.centre - below / moments.scale) + (moments.offset - step / moments.scale)
    return quotient(factor * gap, np.sqrt(moments.scaled_variance(ddof)))


def _same_edges(overall: Outcome) -> Options:
    assert overall.table is not None
    return {"bins": [*overall.table["low"], overall.table["high"][-1]], "range": None}


@SHAPE.metric(
    totals=("count",), apply=None, batched=False, handed_down=_same_edges, undefined="no value falls in any bin"
)
def histogram(
    sample: Sample[Context],
    *,
    bins: Annotated[
        Annotated[int, Interval(ge=1, le=MOST_BINS)] | Annotated[list[float], Len(2, MOST_BINS + 1)],
        "The number of bins of equal width, or their edges in ascending order.",
    ] = 10,
    range: Annotated[
        Annotated[list[float], Len(2, 2)] | None, "Where bins of equal width start and end. By default, the extremes."
    ] = None,
) -> Outcome:
    """Histogram: a table of low, high, count (or weight) and density for each bin.

    As in NumPy, a bin includes its low edge, the last bin includes both, and values outside the bins are not counted.
    Every group has the bins of all the rows.
    """
    if isinstance(bins, list) and range:
        raise Invalid("conflicting_options", "bins gives the edges, so leave range out.", "range")
    edges = _ascending(bins, "bins") if isinstance(bins, list) else _equal_bins(sample, bins, range)
    weight = sample.summary(Histogram, edges=tuple(edges.tolist())).weight
    density = weight / weight.sum() / np.diff(edges)
    return Outcome(table={"low": edges[:-1], "high": edges[1:], "count": whole(weight), "density": density})


def _ascending(given: list[float], name: str) -> Floats:
    edges = np.array(given, dtype=np.float64)
    if (edges[1:] <= edges[:-1]).any():
        raise Invalid("invalid_option", f"Each value of {name} must be above the one before it.", name)
    return edges


def _equal_bins(sample: Sample[Context], bins: int, span: list[float] | None) -> Floats:
    """Where the floats between the ends are too few for so many bins, there are fewer."""
    if span:
        low, high = _ascending(span, "range")
    else:
        extremes = sample.summary(Extremes, term=Term(x))
        low = extremes.least
        high = extremes.greatest
    if low == high:
        margin = max(0.5, abs(float(np.spacing(low))))
        low = low - margin
        high = high + margin
    if np.isinf(high - low):
        return between(low, high, np.linspace(0, 1, bins + 1))
    return np.unique(np.linspace(low, high, bins + 1))


@dataclass(frozen=True)
class Histogram(Summary):
    weight: Floats

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights, edges: tuple[float, ...]) -> Self:
        bounds = np.array(edges)
        if weights is None:
            return cls(np.histogram(rows.x, bounds)[0].astype(np.float64))
        # NumPy would take differences of a running sum, in which a light bin after a heavy one is lost.
        bounds[-1] = np.nextafter(bounds[-1], np.inf)
        return cls(tally(bounds.searchsorted(rows.x, side="right"), len(bounds) + 1, weights)[1:-1])

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight)


CURVES = Family("statistics", columns=("x", "y"), weighted=False, batched=False)


def trapezoids(rows: StatisticsRows) -> Floats:
    """The area between each point and the one before it."""
    heights = required(rows.y, "y", "It holds the height of the curve at each x.")
    widths = np.diff(rows.x)
    rising = widths > 0
    falling = widths < 0
    if rising.any() and falling.any():
        turn = int(max(rising.argmax(), falling.argmax())) + 1
        raise Invalid("out_of_domain", "x changes direction. Sort the points by x, up or down.", "x", turn)
    areas = np.zeros(len(heights))
    np.add(heights[1:], heights[:-1], out=areas[1:])
    areas[1:] *= widths
    areas *= -0.5 if falling.any() else 0.5
    return areas


@CURVES.metric(shapes=())
def auc(areas: Annotated[Distribution, trapezoids]) -> Floats:
    """Area under the curve through the points (x, y), by the trapezoid rule. x must never fall, or never rise."""
    if (len(areas.values) if areas.weights is None else areas.weights.sum()) < 2:
        raise Invalid("too_few_rows", "An area needs at least two points.", "x")
    return total(areas.values, None)


QUESTIONS = {
    "x": Question("Values", AMOUNTS, is_required=True, takes_several=True),
    "gold": Question("Trusted scores", (*AMOUNTS, "boolean"), "On a random part of the rows, to correct a judge."),
    **LINKS,
    **WEIGHT,
}

TERMS = {
    "mean": PlainName("Mean", "The average.", "The mean is {value}"),
    "median": PlainName("Median", "The middle value.", "Half of the values lie below {value}"),
    "standard_deviation": PlainName("Standard deviation", "The usual distance from the mean."),
    "minimum": PlainName("Minimum", "The least value."),
    "maximum": PlainName("Maximum", "The greatest value."),
    "skewness": PlainName("Skewness", "Above 0 when the longer tail is that of high values."),
    "kurtosis": PlainName("Kurtosis", "Higher when extreme values are more common."),
}
CONTENTS = Contents(["mean", "median", "minimum", "maximum"], plots=[Shown("histogram", {"bins": 30})])
OF_COLUMNS = Contents(listings=[Listing("Scores", [*map(Shown, CONTENTS.headline)], has_intervals=True)])


def _contents(rows: StatisticsRows) -> Contents:
    if rows.context.has_gold:
        return Contents(["mean"])
    return OF_COLUMNS if rows.context.labels else CONTENTS


def default_names(context: Values) -> list[str]:
    """The standard deviation refuses weights unless `ddof` is 0, so under them another spread stands in."""
    deviation = "mean_absolute_deviation" if context.weighted else "standard_deviation"
    if context.has_gold:
        return ["mean"]
    names = ["mean", deviation, "minimum", "median", "maximum"]
    return names if context.labels else [*names, "quantiles", "skewness", "kurtosis"]


def _deciding_rows(inputs: Inputs) -> list[int]:
    """One row that is neither 0 nor 1 shows that a mean is no proportion."""
    x: Column | None = inputs.get("x")
    return [] if x is None else [x.first_row((x.values != 0) & (x.values != 1))]


LAYOUT = Layout(Given("x", "numbers", SCORE | vocabulary("x value values correct accuracy reward rating")), points=0.5)
"""Any table has columns to describe, so this fits where nothing else does."""

JUDGED = Layout(
    Given("x", "numbers", vocabulary("judge grader llm auto autorater"), needs_name=True),
    keys=(Given("gold", "few_numbers", vocabulary("gold human trusted expert"), vocabulary("label score rating")),),
    points=9,
)
RAG_SCORES = vocabulary("faithfulness relevancy relevance groundedness correctness coherence fluency context")
OF_RAG = Layout(Given("x", "numbers", RAG_SCORES, needs_name=True, is_several=True), points=3)

TASK = Task(
    "statistics",
    StatisticsFields,
    StatisticsRows,
    [LOCATION, SPREAD, SHAPE, ATTEMPTS, CURVES],
    default_names,
    layouts=[LAYOUT, JUDGED, OF_RAG],
    outline=Outline(QUESTIONS, TERMS, _contents),
    losses=("mean",),
    deciding_rows=_deciding_rows,
)
