"""Array types, and the primitives that every layer shares: sorting, counting and summing under weights.

Lists of different lengths lie one after another in a flat array, with `lengths` saying where each ends.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.caching import cached_property

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = Ints | slice
Label: TypeAlias = int | str

Weights: TypeAlias = Floats | None
"""One weight a row, or a matrix with a row of weights for each replicate. None weighs every row 1."""


BLOCK_CELLS = 1 << 16
FEW_CELLS = 1 << 10


def starts_of(lengths: Ints) -> Ints:
    return np.asarray(lengths.cumsum() - lengths)


def owners_of(lengths: Ints) -> Ints:
    """The list that each cell belongs to."""
    return np.arange(len(lengths)).repeat(lengths)


def cells_of(starts: Ints, lengths: Ints) -> Ints:
    """The positions of all cells of the lists that begin at `starts`."""
    shifts = (starts - starts_of(lengths)).repeat(lengths)
    return shifts + np.arange(len(shifts))


def spans_of(lengths: Ints) -> Iterator[slice]:
    ends = lengths.cumsum().tolist()
    return map(slice, [0, *ends], ends)


def runs_of(stop: int, length: int, start: int = 0) -> Iterator[slice]:
    """Slices of that length, or of 1 if it is 0. The last may be shorter."""
    length = max(length, 1)
    for first in range(start, stop, length):
        yield slice(first, min(first + length, stop))


@dataclass(frozen=True, eq=False)
class Segments:
    """Where each group lies, among rows that stand one group after another. No group is empty."""

    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.lengths)

    @cached_property
    def owners(self) -> Ints:
        return owners_of(self.lengths)

    @cached_property
    def _filled(self) -> Bools:
        places = np.arange(self.lengths.max(), dtype=np.int32)
        return np.asarray(places < self.lengths.astype(np.int32)[:, None])

    def repeat(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each row, the value of its group."""
        return values.repeat(self.lengths, axis=0)

    def among(self, rows: Ints) -> "Segments":
        """The groups of some of the rows, which ascend."""
        return Segments(np.diff(rows.searchsorted(self.starts), append=len(rows)))

    def padded(self, values: NDArray[Any], fill: float) -> NDArray[Any]:
        """A new matrix with a row for each group. It is compact only if the groups are of like length."""
        matrix = np.full((*self._filled.shape, *values.shape[1:]), fill, values.dtype)
        matrix[self._filled] = values
        return matrix

    def unpadded(self, matrix: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(matrix[self._filled])

    def sorted(self, values: NDArray[Any], greatest: float) -> NDArray[Any]:
        """Each group's values in ascending order. None is above `greatest`."""
        matrix = self.padded(values, greatest)
        matrix.sort()
        return self.unpadded(matrix)

    def order(self, values: Floats) -> Ints:
        """What sorts each group's finite values, ascending."""
        order = self.padded(values, np.inf).argsort()
        order += self.starts[:, None]
        return self.unpadded(order)


def count_leading(ordered: Floats, starts: Ints, lengths: Ints, beats: np.ufunc, marks: Floats) -> Ints:
    """How many values of its own sorted list beat each mark: all the binary searches at once."""
    counts = np.zeros(len(marks), np.intp)
    for bit in reversed(range(int(lengths.max(initial=0)).bit_length())):
        tried = np.minimum(counts + (1 << bit), lengths)
        counts += (tried - counts) * beats(ordered[starts + tried - 1], marks)
    return counts


def by_length(lengths: Ints) -> Iterator[tuple[Ints, int]]:
    """The lists that are not empty, in groups with their greatest length. Padding a group at most doubles it."""
    sizes = np.frexp(lengths)[1]
    for size in np.unique(sizes[lengths > 0]):
        alike = np.flatnonzero(sizes == size)
        width = int(lengths[alike].max())
        for run in runs_of(len(alike), BLOCK_CELLS // width):
            yield alike[run], width


def descending(values: Floats, lengths: Ints) -> Ints:
    """The order that sorts each list of finite values, highest first."""
    if len(values) <= FEW_CELLS:
        return np.lexsort((-values, owners_of(lengths)))
    starts = starts_of(lengths)
    order = np.empty(len(values), np.intp)
    for lists, width in by_length(lengths):
        firsts = starts[lists, None]
        span = slice(firsts[0, 0], firsts[-1, 0] + width)
        if span.stop - span.start == len(lists) * width and (lengths[lists] == width).all():
            order[span] = (values[span].reshape(-1, width).argsort()[:, ::-1] + firsts).ravel()
        else:
            cells = firsts + np.arange(width)
            real = np.arange(width) < lengths[lists, None]
            padded = np.where(real, -values.take(cells, mode="clip"), np.inf)
            order[cells[real]] = (padded.argsort() + firsts)[real]
    return order


@dataclass(frozen=True, eq=False)
class GroupWeights:
    """Acts as a matrix with a row of weights for each group, 0 outside the group, but holds one weight a row."""

    groups: Segments
    each: Floats | None = None
    """None weighs every row 1."""

    ndim: ClassVar[int] = 2
    __array_ufunc__: ClassVar[None] = None

    def __len__(self) -> int:
        return len(self.groups)

    def __matmul__(self, values: NDArray[Any]) -> Floats:
        terms = values if self.each is None else (values.T * self.each).T
        return np.asarray(np.add.reduceat(terms, self.groups.starts, axis=0, dtype=np.float64))

    def __mul__(self, factors: NDArray[Any]) -> "GroupWeights":
        return GroupWeights(self.groups, factors * (1.0 if self.each is None else self.each))

    def sum(self, axis: int = -1) -> Floats:
        if self.each is None:
            return self.groups.lengths.astype(np.float64)
        return np.add.reduceat(self.each, self.groups.starts)


AnyWeights: TypeAlias = Weights | GroupWeights

EXACT_INTEGERS = 2**53
"""Below this size, float64 tells every integer from its neighbours."""

ROUNDING = 1e-12
"""Figures that differ by less than this share of their size are equal, but for the rounding of their last bits."""

DENSE_SPAN = 1 << 16


def factorise(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values of a flat array, ascending, and each value's position among them."""
    if values.dtype.kind == "b":
        values = values.view(np.int8)
    if values.dtype.kind == "M" and not np.isnat(values).any():
        # Only plain numbers have a vectorised sort.
        distinct, places = factorise(values.view(np.int64))
        return distinct.view(values.dtype), places
    if values.dtype.kind in "iu" and values.size:
        low = int(values.min())
        high = int(values.max())
        if high - low <= max(DENSE_SPAN, 8 * values.size) and high <= sys.maxsize:
            offsets = values.astype(np.intp, copy=False)
            offsets = offsets - low if low else offsets
            if high - low <= 1:
                return np.arange(high - low + 1) + low, offsets
            present = np.zeros(high - low + 1, np.bool_)
            present[offsets] = True
            distinct = np.flatnonzero(present) + low
            if len(distinct) == len(present):
                return distinct, offsets
            places = np.empty(len(present), np.min_scalar_type(len(distinct)))
            places[distinct - low] = np.arange(len(distinct))
            return distinct, places.take(offsets).astype(np.intp)
    return np.unique(values, return_inverse=True)


def kinds(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """Sorts rows that are equal in every column into kinds, ascending. Gives one row of each, and each row's kind."""
    codes = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if column.ndim == 2:
            cells = np.ascontiguousarray(column)
            column = cells.view(f"V{cells.shape[1] * cells.itemsize}")[:, 0]
        distinct, places = factorise(column)
        found, codes = factorise(codes * len(distinct) + places)
    examples = np.empty(len(found), np.intp)
    examples[codes] = np.arange(len(codes))
    return examples, codes


def grouping_order(codes: NDArray[Any], size: int) -> Ints:
    """A stable order that puts equal codes together. On 8-bit keys that is a radix sort, which takes one pass."""
    if size <= 1 << 8:
        return np.argsort(codes.astype(np.uint8, copy=False), kind="stable")
    # Beside its code, a row's own number makes each key distinct, so the plain, vectorised sort is stable.
    bits = len(codes).bit_length()
    keys = codes.astype(np.intp) << bits
    keys |= np.arange(len(codes))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def run_starts(ascending: NDArray[Any]) -> Bools:
    """Where a run of equal values starts, along the last axis."""
    starts = np.ones(ascending.shape, np.bool_)
    np.not_equal(ascending[..., 1:], ascending[..., :-1], out=starts[..., 1:])
    return starts


def rows_of(values: NDArray[Any], index: Index) -> NDArray[Any]:
    """`take` is faster than indexing with an array, and lets other threads run."""
    return values[index] if isinstance(index, slice) else values.take(index, axis=0)


def in_groups(weights: Weights, groups: Segments | None) -> AnyWeights:
    return weights if groups is None else GroupWeights(groups, weights)


def groups_in(weights: AnyWeights) -> Segments | None:
    return weights.groups if isinstance(weights, GroupWeights) else None


def row_weights(weights: AnyWeights) -> Weights:
    return weights.each if isinstance(weights, GroupWeights) else weights


def for_each_row(figures: NDArray[Any], weights: AnyWeights) -> NDArray[Any]:
    """What was found for each group, or for all rows, in a shape that broadcasts against the rows."""
    return weights.groups.repeat(figures) if isinstance(weights, GroupWeights) else figures


def reduce_rows(combine: np.ufunc, values: NDArray[Any], weights: AnyWeights) -> NDArray[Any]:
    """A reduction of each group's rows, or of all, whatever their weight."""
    if isinstance(weights, GroupWeights):
        return np.asarray(combine.reduceat(values, weights.groups.starts, axis=0))
    return np.asarray(combine.reduce(values, axis=0))


def count_distinct(codes: Ints) -> tuple[Ints, Floats]:
    """The codes that occur, ascending, and how often. Many are quicker to sort than to give each row its place."""
    span = int(codes.max()) + 1
    if span <= len(codes):
        counts = np.bincount(codes)
        return np.flatnonzero(counts), counts[counts > 0].astype(np.float64)
    distinct, counts = np.unique(codes.astype(np.int32) if span < 2**31 else codes, return_counts=True)
    return distinct.astype(np.intp), counts.astype(np.float64)


def tally(codes: Ints, size: int, weights: AnyWeights) -> Floats:
    """The weight that falls on each of `size` codes, for each replicate or group."""
    if isinstance(weights, GroupWeights):
        cells = weights.groups.repeat(size * np.arange(len(weights)))
        cells += codes
        return tally(cells, size * len(weights), weights.each).reshape(len(weights), size)
    if weights is None or weights.ndim == 1:
        return np.bincount(codes, weights, size).astype(np.float64, copy=False)
    count = math.prod(weights.shape[:-1])
    cells = codes + size * np.arange(count)[:, None]
    return tally(cells.ravel(), size * count, weights.ravel()).reshape(*weights.shape[:-1], size)


def weighted_sum(values: NDArray[Any], weights: AnyWeights) -> Floats:
    """The sum over rows, for each replicate. A row of weight 0 adds nothing, even when its value is not finite."""
    if weights is None and values.dtype == np.bool_ and values.ndim == 2 and len(values) > 100 * values.shape[1]:
        # NumPy sums down a narrow matrix ten times as slowly.
        return np.array([np.count_nonzero(column) for column in values.T.copy()], np.float64)
    if weights is None:
        return np.asarray(values.sum(axis=0, dtype=np.float64))
    total = np.asarray(weights @ values)
    if np.isfinite(total).all():
        return total
    finite = np.isfinite(values)
    return np.where(weights @ ~finite > 0, total, weights @ np.where(finite, values, 0))


def or_ones(weights: Weights, size: int) -> Floats:
    return np.ones(size) if weights is None else weights


def total_weight(size: int, weights: AnyWeights) -> Floats:
    return np.asarray(float(size) if weights is None else weights.sum(axis=-1))


def mean_of_weighed(values: Floats, weights: Floats) -> Floats:
    """The mean over classes or outputs, the last axis. One of weight 0 is left out, even when it is undefined."""
    return np.asarray((np.where(weights > 0, values, 0) * weights).sum(axis=-1) / weights.sum(axis=-1))


def near_reciprocal(total: Floats) -> Floats:
    """A power of two near 1 / total, so that scaling by it is exact."""
    return np.asarray(np.ldexp(1.0, -np.maximum(np.frexp(total)[1], -1000)))


def whole(counts: Floats) -> NDArray[Any]:
    """Counts as integers when all of them are, so that a reply shows 3 and not 3.0."""
    return counts.astype(np.int64) if ((counts == np.floor(counts)) & (counts < EXACT_INTEGERS)).all() else counts
