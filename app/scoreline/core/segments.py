"""Flat arrays that hold one list after another, with `lengths` saying where each ends."""

from collections.abc import Iterator

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats, Ints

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
            work.checkpoint()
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
