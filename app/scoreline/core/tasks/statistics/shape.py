"""The shape of a distribution: its skew, its tails and its histogram. Also the area under a given curve."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Interval, Len

from scoreline.core.arrays import Floats, Weights, tally, whole
from scoreline.core.engine.declaration import Family, OnlyWith, Options
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context, Rows, required
from scoreline.core.engine.summaries.arithmetic import quotient, total
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.distribution import Distribution, between
from scoreline.core.engine.summaries.means import Extremes, HigherMoments, Moments
from scoreline.core.errors import Invalid
from scoreline.core.tasks.statistics.rows import StatisticsRows, by_column, x
from scoreline.core.tasks.statistics.spread import FEW_ROWS, WITHOUT_DDOF, Ddof

family = Family("statistics", columns=("x",), apply=by_column)

MOST_BINS = 10_000
Bias: TypeAlias = Annotated[bool, "False corrects for the size of the sample, which needs rows and not weights."]


@family.metric(weighted=OnlyWith("bias", True), undefined="x is constant, or bias is false with fewer than 3 rows")
def skewness(moments: Annotated[HigherMoments, x], *, bias: Bias = True) -> Floats:
    """Skewness: g = m3 / m2^1.5, where mk is the mean of (x - mean)^k. Without `bias`, g √(n (n - 1)) / (n - 2)."""
    plain = quotient(moments.third, moments.second**1.5)
    n = moments.weight
    return plain if bias else np.where(n > 2, plain * np.sqrt(n * (n - 1)) / (n - 2), np.nan)


@family.metric(weighted=OnlyWith("bias", True), undefined="x is constant, or bias is false with fewer than 4 rows")
def kurtosis(moments: Annotated[HigherMoments, x], *, bias: Bias = True) -> Floats:
    """Excess kurtosis: g = m4 / m2² - 3, where mk is the mean of (x - mean)^k.

    Without `bias`, ((n + 1) g + 6) (n - 1) / ((n - 2) (n - 3)).
    """
    plain = quotient(moments.fourth, moments.second**2) - 3
    n = moments.weight
    return plain if bias else np.where(n > 3, ((n + 1) * plain + 6) * (n - 1) / ((n - 2) * (n - 3)), np.nan)


@family.metric(weighted=WITHOUT_DDOF, batched=False, grouped=True, undefined=f"x is constant, or {FEW_ROWS}")
def pearson_skewness(
    values: Annotated[Distribution, x],
    moments: Annotated[Moments, x],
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


@family.metric(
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
    weight = sample.summary(Histogram, term=Term(x), edges=tuple(edges.tolist())).weight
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
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term, edges: tuple[float, ...]) -> Self:
        values = term.of(rows)
        bounds = np.array(edges)
        if weights is None:
            return cls(np.histogram(values, bounds)[0].astype(np.float64))
        # NumPy would take differences of a running sum, in which a light bin after a heavy one is lost.
        bounds[-1] = np.nextafter(bounds[-1], np.inf)
        return cls(tally(bounds.searchsorted(values, side="right"), len(bounds) + 1, weights)[1:-1])

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight)


of_curves = Family("statistics", columns=("x", "y"), weighted=False, batched=False)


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


@of_curves.metric(shapes=())
def auc(areas: Annotated[Distribution, trapezoids]) -> Floats:
    """Area under the curve through the points (x, y), by the trapezoid rule. x must never fall, or never rise."""
    if (len(areas.values) if areas.weights is None else areas.weights.sum()) < 2:
        raise Invalid("too_few_rows", "An area needs at least two points.", "x")
    return total(areas.values, None)
