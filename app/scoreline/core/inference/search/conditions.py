"""The conditions that a column offers: a category, a range of its values, or a missing cell."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Floats, Index, Ints
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column

COARSE_BINS = 12
FINE_BINS = 200
FEW_VALUES = 24
"""With no more distinct values than this, each has a coarse bin of its own."""

MOST_CATEGORIES = 100
SAMPLED_ROWS = 4096
OPEN = -math.inf, math.inf
MICROSECONDS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1)


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    values: NDArray[Any]
    """Numbers, microseconds, or places in `labels`."""

    missing: Bools | None
    labels: list[Any] | None = None
    is_ordered: bool = True
    is_time: bool = False
    infinity: float = math.inf
    """The number that stands for infinite cells, since a condition's ends must be finite."""

    @classmethod
    def of(cls, name: str, column: Column) -> Self:
        values = column.values
        missing = column.missing
        if values.dtype.kind == "M":
            return cls(name, values.astype("datetime64[us]", copy=False).view(np.int64), missing, is_time=True)
        if values.dtype.kind == "b":
            return cls(name, values.view(np.int8), missing, [False, True], is_ordered=False)
        if column.texts is not None:
            return cls(name, values, missing, list(column.texts), column.ordered)
        if values.dtype.kind == "f" and np.isinf(values).any():
            greatest = np.abs(values[np.isfinite(values)]).max(initial=1)
            beyond = float(f"1e{min(math.floor(math.log10(greatest)) + 1, 308)}")
            return cls(name, values.clip(-beyond, beyond), missing, infinity=beyond)
        return cls(name, values, missing)

    def take(self, rows: Index) -> Self:
        return replace(self, values=self.values[rows], missing=None if self.missing is None else self.missing[rows])

    def shown(self, value: Any) -> Any:
        """A value as `where` takes it."""
        if self.labels is not None:
            return self.labels[int(value)]
        if self.is_time:
            return str(np.datetime_as_string(np.datetime64(int(value), "us"), unit="auto", timezone="UTC"))
        return int(value) if float(value).is_integer() and abs(value) < EXACT_INTEGERS else value.item()


@dataclass(frozen=True)
class SliceCondition:
    """The values from `low` up to but without `high`. With both ends open, it is the missing cells."""

    feature: Feature
    low: Any
    high: Any
    cost: float = field(compare=False)
    """The logarithm of the number of conditions that it was chosen among, simple ones counting as fewer."""

    @property
    def is_missing(self) -> bool:
        return (self.low, self.high) == OPEN

    def met(self) -> Bools:
        values = self.feature.values
        missing = self.feature.missing
        if self.is_missing:
            assert missing is not None
            return missing
        met: Bools = values < self.high if self.low == -math.inf else values >= self.low
        if math.isfinite(self.low) and math.isfinite(self.high):
            met &= values < self.high
        return met if missing is None else met & ~missing

    def joined(self, other: Self) -> Self | None:
        """The one condition that holds where either does, if there is one."""
        union = replace(self, low=min(self.low, other.low), high=max(self.high, other.high))
        do_touch = self.feature is other.feature and self.low <= other.high and other.low <= self.high
        return union if do_touch and self.feature.is_ordered and not union.is_missing else None

    def as_where(self) -> Any:
        if self.is_missing:
            return None
        inside = self.feature.values[self.met()]
        if inside.min() == inside.max() and abs(float(inside[0])) < self.feature.infinity:
            return self.feature.shown(inside[0])
        ends = {"gte": self.low, "lt": self.high}
        return {test: self.feature.shown(end) for test, end in ends.items() if math.isfinite(end)}


class Spans(NamedTuple):
    """For each condition of a grid: its first bin, the one after its last, and its cost."""

    starts: Ints
    stops: Ints
    costs: Floats


@dataclass(frozen=True, eq=False)
class BinnedFeature:
    """A feature cut into bins, of which the last holds the missing cells, and the conditions that they make."""

    feature: Feature
    marks: NDArray[Any]
    """The edges between the bins, or the categories that have one. All the other categories share the next."""

    cost: float = 0

    @classmethod
    def coarse(cls, feature: Feature, fewest_rows: int) -> Self:
        if not feature.is_ordered:
            present = feature.values if feature.missing is None else feature.values[~feature.missing]
            counts = np.bincount(present)
            commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            return cls(feature, np.sort(commonest[counts[commonest] >= fewest_rows]))
        return cls(feature, _edges(feature, COARSE_BINS), math.log(2))

    @classmethod
    def like(cls, condition: SliceCondition) -> Self:
        """With bins that are each about as wide as the condition."""
        if not condition.feature.is_ordered:
            return cls.coarse(condition.feature, 1)
        return cls(condition.feature, _edges(condition.feature, min(round(1 / condition.met().mean()) + 1, FINE_BINS)))

    @cached_property
    def finer(self) -> Self | None:
        edges = np.union1d(self.marks, _edges(self.feature, FINE_BINS)) if self.feature.is_ordered else self.marks
        return replace(self, marks=edges) if len(edges) > len(self.marks) else None

    @property
    def size(self) -> int:
        return len(self.marks) + 2

    def codes(self, rows: Index = slice(None)) -> NDArray[np.uint8]:
        feature = self.feature.take(rows)
        if not feature.is_ordered:
            bins = np.full(len(feature.labels or ()), len(self.marks), np.uint8)
            bins[self.marks] = np.arange(len(self.marks))
            codes = bins.take(feature.values, mode="clip")
        elif len(self.marks) > FEW_VALUES:
            codes = self.marks.searchsorted(feature.values, side="right").astype(np.uint8)
        else:
            # Comparing with each of a few edges is several times faster than searching among them.
            codes = np.zeros(len(feature.values), np.uint8)
            for edge in self.marks:
                codes += (feature.values >= edge).view(np.uint8)
        if feature.missing is not None:
            codes[feature.missing] = self.size - 1
        return codes

    @cached_property
    def spans(self) -> Spans:
        bins = len(self.marks) + 1
        if self.feature.is_ordered:
            starts, stops = (np.delete(side, bins - 1) for side in np.triu_indices(bins + 1, 1))
            kinds = ((starts > 0) & (stops < bins)).astype(np.intp)
        else:
            starts = np.arange(bins - 1)
            stops = np.arange(1, bins)
            kinds = np.zeros(bins - 1, np.intp)
        if self.feature.missing is not None:
            starts = np.append(starts, bins)
            stops = np.append(stops, bins + 1)
            kinds = np.append(kinds, 2)
        # Ranges with an open end, closed ones and the missing cells each get an equal share of the error rate.
        counts = np.bincount(kinds)
        return Spans(starts, stops, self.cost + np.log(counts[kinds] * np.count_nonzero(counts)))

    def totals(self, tallies: Floats, axis: int) -> Floats:
        """From a sum for each bin, along an axis, to one for each condition."""
        starts, stops, _ = self.spans
        reached = np.cumsum(tallies, axis)
        return reached.take(stops - 1, axis) - (reached - tallies).take(starts, axis)

    def condition(self, place: int) -> SliceCondition:
        start, stop, cost = (each[place] for each in self.spans)
        if start == self.size - 1:
            return SliceCondition(self.feature, *OPEN, cost)
        if not self.feature.is_ordered:
            return SliceCondition(self.feature, self.marks[start], self.marks[start] + 1, cost)
        edges = [-math.inf, *self.marks, math.inf]
        return SliceCondition(self.feature, edges[start], edges[stop], cost)


def _edges(feature: Feature, bins: int) -> NDArray[Any]:
    """Near the quantiles, with no more digits than it takes to keep them apart."""
    rows = len(feature.values)
    # At random, since tables often repeat a pattern.
    sample = (
        feature if rows <= SAMPLED_ROWS else feature.take(np.random.default_rng(0).integers(rows, size=SAMPLED_ROWS))
    )
    values = np.sort(sample.values if sample.missing is None else sample.values[~sample.missing])
    if len(distinct := np.unique(values)) <= max(bins, FEW_VALUES):
        # A flag that is either set or missing needs its one value as an edge.
        return distinct if len(distinct) == 1 and feature.missing is not None else distinct[1:]
    marks = np.unique(values[np.linspace(0, len(values) - 1, bins + 1).astype(np.intp)])
    if values[len(values) // bins] == values[0]:
        # The least value, often 0, fills a bin, and gets it to itself.
        marks = np.union1d(marks, distinct[1:2])
    gaps = np.diff(marks.astype(np.float64))
    inner = zip(marks[1:-1].tolist(), np.minimum(gaps[1:], gaps[:-1]), strict=True)
    edges = [_rounded(feature, edge, gap) for edge, gap in inner]
    if values[-1 - len(values) // bins] == values[-1]:
        edges.append(values[-1])
    return np.unique(np.array([edge for edge in edges if values[0] < edge <= values[-1]], values.dtype))


def _rounded(feature: Feature, edge: Any, gap: float) -> Any:
    if feature.is_time:
        step = next(step for step in MICROSECONDS if step <= max(gap, 1))
        return (edge + step // 2) // step * step
    return edge if feature.labels or not 0 < gap < math.inf else round(edge, -math.floor(math.log10(gap)))
