"""Flat arrays that hold one list after another, with `lengths` saying where each ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.caching import cached_property

if TYPE_CHECKING:
    from scoreline.core.arrays import Bools, Floats, Ints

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

    def among(self, rows: Ints) -> Segments:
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
        step = max(BLOCK_CELLS // width, 1)
        for start in range(0, len(alike), step):
            yield alike[start : start + step], width


def descending(values: Floats, lengths: Ints) -> Ints:
    """The order that sorts each list of finite values, highest first."""
    if len(values) <= FEW_CELLS:
        return np.lexsort((-values, owners_of(lengths)))
    starts, order = starts_of(lengths), np.empty(len(values), np.intp)
    for lists, width in by_length(lengths):
        firsts = starts[lists, None]
        span = slice(firsts[0, 0], firsts[-1, 0] + width)
        if span.stop - span.start == len(lists) * width and (lengths[lists] == width).all():
            order[span] = (values[span].reshape(-1, width).argsort()[:, ::-1] + firsts).ravel()
        else:
            cells, real = firsts + np.arange(width), np.arange(width) < lengths[lists, None]
            padded = np.where(real, -values.take(cells, mode="clip"), np.inf)
            order[cells[real]] = (padded.argsort() + firsts)[real]
    return order
