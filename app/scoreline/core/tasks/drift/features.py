"""A column on both sides: its kind, its bins, and how the reference spreads over them."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints, Weights, runs_of, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.summaries.distribution import between, quantiles
from scoreline.core.tasks.drift.sides import Side
from scoreline.core.tasks.drift.significance import Shares, Variation

Purpose: TypeAlias = Literal["distance", "report", "picture"]

FEWEST_BLOCKS = 8
COMMON_BINS = 20
MOST_BINS = {"report": 250, "picture": 12}
FEWEST_ROWS_IN_A_BIN = 5
DECILES = np.arange(1, 10) / 10
PICTURE_BINS = 30
PICTURE_RANGE = np.array([0.005, 0.995])
SAMPLED_VALUES = 64
BLOCK = 1 << 15
"""Values that are compared with every edge while they are in the processor's cache."""


def inflation(codes: NDArray[Any], bins: int, *, are_ordered: bool) -> float:
    """By batch means: the variance of a share between blocks of rows, over what independent rows would give it.

    It is the greatest over the common bins, or over the ranges up to each edge, which errs on the safe side.
    """
    blocks = max(math.isqrt(len(codes)) // 2, FEWEST_BLOCKS)
    if (length := len(codes) // blocks) < 2:
        return 1
    common = np.argsort(-tally(codes, bins, None))[:COMMON_BINS]
    cut = codes[: blocks * length].reshape(blocks, length)
    marks = [cut == code for code in common] + [cut <= code for code in range(bins - 2) if are_ordered]
    shares = np.array([each.mean(axis=1) for each in marks])
    mean = shares.mean(axis=1)
    ratios = length * shares.var(axis=1, ddof=1) / (mean * (1 - mean))
    return float(ratios.max(where=(mean > 0) & (mean < 1), initial=1))


class Steps:
    """A distribution function. NaN is left out."""

    def __init__(self, values: Floats, weights: Weights) -> None:
        present = len(values) - np.count_nonzero(np.isnan(values))
        if weights is None:
            self.values = np.sort(values)[:present]
            reached = np.arange(present + 1)
        else:
            order = values.argsort()[:present]
            self.values = values[order]
            reached = np.insert(weights.take(order, axis=-1).cumsum(axis=-1), 0, 0, axis=-1)
        self.reached = reached / reached[..., -1:]
        """The share of the weight before each value, and after the last, for each replicate."""

    @property
    def centre(self) -> float:
        return float(self.values[len(self.values) // 2])

    @cached_property
    def spread(self) -> Floats:
        """The area under the standard error that one row would give the distribution function."""
        inner = self.reached[..., 1:-1]
        return np.asarray(np.sqrt(inner * (1 - inner)) @ np.diff(self.values))

    @cached_property
    def integral(self) -> Floats:
        """Of the quantile function up to each of `reached`. Without its `centre`, a large offset would cost digits."""
        return np.append(0, np.cumsum((self.values - self.centre) * np.diff(self.reached)))


def gaps_between(current: Steps, reference: Steps) -> tuple[Floats, Floats]:
    """The widest gap, and the area. Only current values are visited, so a small group is quick beside any reference."""
    values = current.values
    before = current.reached[..., :-1]
    after = current.reached[..., 1:]
    below, up_to = (reference.reached[reference.values.searchsorted(values, side)] for side in ("left", "right"))
    widest = np.maximum(after - up_to, below - before).max(axis=-1)
    # The area is the same between the quantile functions. A value holds from `before` to `after`, and the
    # reference's quantiles pass it at `crossing`.
    crossing = np.clip(below, before, after)
    ends, middle = (np.interp(at, reference.reached, reference.integral) for at in (current.reached, crossing))
    areas = (values - reference.centre) * (2 * crossing - before - after) + ends[..., :-1] + ends[..., 1:] - 2 * middle
    return np.maximum(widest, 0), np.maximum(areas.sum(axis=-1), 0)


@dataclass(frozen=True, eq=False)
class Binning:
    codes: NDArray[Any]
    """The bin of each current row, so that a group only picks bytes. The last bin holds the missing cells."""

    reference_codes: Callable[[], NDArray[Any]]
    reference: Shares
    labels: list[str] | None = None
    """For categories, of the bins before the last."""

    edges: Floats | None = None
    """For numbers. A bin includes its lower edge, as in `buckets`."""

    inflation: float = 1
    """How many times more the shares vary because neighbours in time are alike."""

    @property
    def size(self) -> int:
        return len(self.reference.weight)


class WatchedColumn(ABC):
    is_ordered = False

    def __init__(self, name: str, current: Side, reference: Side) -> None:
        self.name = name
        self.current = current
        self.reference = reference
        self.columns = current.columns[name], reference.columns[name]
        self._bins: dict[Purpose, Binning] = {}

    @property
    def most_bins(self) -> int:
        return len(DECILES) + 4

    @abstractmethod
    def _encode(self, column: Column) -> NDArray[Any]:
        """A column in the form that its bins take."""

    @abstractmethod
    def _binned(self, purpose: Purpose) -> Binning: ...

    @cached_property
    def values(self) -> NDArray[Any]:
        return self._encode(self.columns[0])

    @cached_property
    def reference_values(self) -> NDArray[Any]:
        return self._encode(self.columns[1])

    def bins(self, purpose: Purpose) -> Binning:
        if purpose not in self._bins:
            self._bins[purpose] = self._allowing_for_time(self._binned(purpose))
        return self._bins[purpose]

    def _allowing_for_time(self, bins: Binning) -> Binning:
        """From the reference if that has times, since a change within the current rows would pass for correlation."""
        if "time" in self.reference.links:
            codes = bins.reference_codes()[self.reference.in_time]
        elif "time" in self.current.links:
            codes = bins.codes[self.current.in_time]
        else:
            return bins
        factor = inflation(codes, bins.size, are_ordered=self.is_ordered)
        return replace(bins, reference=bins.reference.inflated(factor), inflation=factor)

    @cached_property
    def variation(self) -> Variation | None:
        """How the report's bins vary from period to period, where that is more than their rows explain."""
        if self.current.periods is None:
            return None
        bins = self.bins("report")
        if self.reference.periods is not None and self.reference.periods.any():
            return Variation.among(self.reference.shares_by_period(bins.reference_codes(), bins.size), self.is_ordered)
        return Variation.of_steps(self.current.shares_by_period(bins.codes, bins.size), self.is_ordered)


class Category(WatchedColumn):
    """A value is its place among the labels, and a missing cell is the place after them."""

    @cached_property
    def _places(self) -> dict[str, int]:
        labels = sorted({label for column in self.columns for label in column.texts or ()})
        return {label: place for place, label in enumerate(labels)}

    @property
    def most_bins(self) -> int:
        return len(self._places) + 1

    def _encode(self, column: Column) -> Ints:
        last = len(self._places)
        places = np.array([*map(self._places.get, column.texts or ()), last], np.min_scalar_type(last))
        codes: Ints = places.take(column.values)
        if column.missing is not None:
            codes[column.missing] = last
        return codes

    def _binned(self, purpose: Purpose) -> Binning:
        """Past a limit, rare categories share two bins: those that the reference knows, and new ones.

        A row of the reference counts as new if no other has its category. That is Good's (1953) estimate of how often
        a fresh row would be new, so ids that never repeat are no drift, and stores that were all replaced are.
        """
        labels = list(self._places)
        reference = self.reference.shares(self.reference_values, self.most_bins)
        if len(labels) <= MOST_BINS.get(purpose, len(labels)):
            return Binning(self.values, lambda: self.reference_values, reference, labels)
        # Both sides together choose the common ones, or the choice would itself look like drift.
        current = self.current.shares(self.values, self.most_bins)
        # Single precision, so that rounding breaks no tie.
        seen = (current.size * current.weight + reference.size * reference.weight)[:-1].astype(np.float32)
        kept = np.flatnonzero(seen >= FEWEST_ROWS_IN_A_BIN)
        kept = np.sort(kept[np.argsort(-seen[kept], kind="stable")[: MOST_BINS[purpose]]])
        cases = self.reference.cases(self.reference_values, self.most_bins)
        codes = (len(kept) + np.stack([cases < 0.5, cases < 1.5])).astype(np.uint8)
        codes[:, kept] = np.arange(len(kept))
        codes[:, -1] = len(kept) + 2
        earlier = codes[1].take(self.reference_values)
        named = [*(labels[place] for place in kept), "(other)", "(new or single)"]
        return Binning(
            codes[0].take(self.values), lambda: earlier, self.reference.shares(earlier, len(kept) + 3), named
        )


class Number(WatchedColumn):
    """A missing cell is NaN."""

    is_ordered = True

    def _encode(self, column: Column) -> Floats:
        values = column.values
        if values.dtype.kind == "M":
            values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        values = values.astype(np.float64, copy=False)
        if self._differs_by_precision:
            values = np.where(np.abs(values) < np.finfo(np.float32).max, values.astype(np.float32), values)
        return values if column.missing is None else np.where(column.missing, np.nan, values)

    @cached_property
    def _differs_by_precision(self) -> bool:
        """Whether a value that repeats is held in single precision on one side, and so would fall beside its bin."""
        columns = [column.values for column in self.columns]
        if any(values.dtype.kind != "f" for values in columns):
            return False
        samples = [values[:: len(values) // SAMPLED_VALUES + 1].tolist() for values in columns]
        if len(set(samples[1])) == len(samples[1]) > SAMPLED_VALUES / 4 and self.reference.weights is None:
            return False
        # Whole numbers such as Unix times are exact, however close.
        current, reference = ({value for value in sample if value % 1 > 0} for sample in samples)
        own, other, both = (
            len(each) - len(set(array("f", each))) for each in (current, reference, current | reference)
        )
        return both > 0 and own == other == 0

    @cached_property
    def steps(self) -> Steps:
        """Of the reference."""
        return Steps(self.reference_values, self.reference.weights)

    def _binned(self, purpose: Purpose) -> Binning:
        values, weights = _present(self.reference_values, self.reference.weights)
        # Sorted, the reference gives its deciles and its counts with no further pass.
        values = np.sort(values) if weights is None else values
        if purpose == "picture":
            edges = self._even_edges()
        else:
            edges = self._decile_edges(values, weights, with_range=purpose == "report") if len(values) else values
        side = self.reference
        earlier = partial(_cut_at, edges, self.reference_values)
        if weights is None and side.unit is None:
            shares = Shares.counted(np.diff([0.0, *values.searchsorted(edges), len(values), len(side)]))
        else:
            shares = side.shares(earlier(), len(edges) + 2)
        return Binning(_cut_at(edges, self.values), earlier, shares, edges=edges)

    def _decile_edges(self, values: Floats, weights: Weights, *, with_range: bool) -> Floats:
        """A value that holds several deciles is a bin of its own, or a flag that is mostly 1 would be one bin.

        Beyond the range, a value such as -999 is a new category, and must not hide in a decile.
        """
        marks = np.concatenate([[0], DECILES, [1]])
        if weights is None:
            low, share = np.divmod((len(values) - 1) * marks, 1)
            places = low.astype(np.intp)
            found = between(values[places], values.take(places + 1, mode="clip"), share)
        else:
            found = quantiles(
                values, weights, marks, "linear" if self.reference.weight is None else "averaged_inverted_cdf"
            )
        least, deciles, greatest = np.split(found, [1, -1])
        edges = [deciles, np.nextafter(deciles[1:][deciles[1:] == deciles[:-1]], np.inf)]
        return np.unique(np.concatenate([*edges, least, np.nextafter(greatest, np.inf)] if with_range else edges))

    def _even_edges(self) -> Floats:
        """Across the bulk of both sides. Whole numbers get bins of a whole width, which would otherwise be jagged."""
        sides = _present(self.values, self.current.weights), _present(self.reference_values, self.reference.weights)
        ends = [quantiles(*side, PICTURE_RANGE, "averaged_inverted_cdf") for side in sides if len(side[0])]
        low = np.min(ends, initial=np.inf)
        high = np.max(ends, initial=-np.inf)
        if not low < high:
            return np.array([low - 0.5, low + 0.5] if ends else [0.0])
        if all((values % 1 == 0).all() for values, _ in sides):
            width = (high - low) // PICTURE_BINS + 1
            return np.unique(np.floor(low) - 0.5 + width * np.arange((high - low) // width + 2))
        return np.unique(np.linspace(low, np.nextafter(high, np.inf), PICTURE_BINS + 1))


def _present(values: Floats, weights: Weights) -> tuple[Floats, Weights]:
    present = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    return (values, weights) if present.all() else (values[present], None if weights is None else weights[present])


def _cut_at(edges: Floats, values: Floats) -> NDArray[np.uint8]:
    """A dozen comparisons take a fifth of the time of a binary search, whose branches cannot be predicted."""
    codes = np.empty(len(values), np.uint8)
    for run in runs_of(len(values), BLOCK):
        np.add.reduce((values[run] >= edges[:, None]).view(np.uint8), axis=0, out=codes[run])
        codes[run][np.isnan(values[run])] = len(edges) + 1
    return codes
