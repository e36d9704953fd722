"""Array types and the counting primitives that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = Ints | slice
Label: TypeAlias = int | str

Weights: TypeAlias = Floats | None
"""One weight a row, or a matrix with a row of weights for each replicate. None weighs every row 1."""

EXACT_INTEGERS = 2**53
"""Below this size, float64 tells every integer from its neighbours."""

DENSE_SPAN = 1 << 16


def factorise(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values of a flat array, ascending, and each value's position among them."""
    if values.dtype.kind == "b":
        values = values.view(np.int8)
    if values.dtype.kind in "iu" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low <= max(DENSE_SPAN, 8 * values.size) and high <= np.iinfo(np.intp).max:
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


def grouping_order(codes: Ints, size: int) -> Ints:
    """An order that puts equal codes together. On 16-bit keys a stable sort is a radix sort, and so takes one pass."""
    return np.argsort(codes.astype(np.min_scalar_type(size)), kind="stable")


def count_distinct(codes: Ints) -> tuple[Ints, Floats]:
    """The codes that occur, ascending, and how often. Many are quicker to sort than to give each row its place."""
    span = int(codes.max()) + 1
    if span <= len(codes):
        counts = np.bincount(codes)
        return np.flatnonzero(counts), counts[counts > 0].astype(np.float64)
    distinct, counts = np.unique(codes.astype(np.int32) if span < 2**31 else codes, return_counts=True)
    return distinct.astype(np.intp), counts.astype(np.float64)


def tally(codes: Ints, size: int, weights: Weights) -> Floats:
    """The weight that falls on each of `size` codes, for each replicate."""
    if weights is None or weights.ndim == 1:
        return np.bincount(codes, weights, size).astype(np.float64, copy=False)
    cells = codes + size * np.arange(len(weights))[:, None]
    return tally(cells.ravel(), size * len(weights), weights.ravel()).reshape(len(weights), size)


def weighted_sum(values: NDArray[Any], weights: Weights) -> Floats:
    """The sum over rows, for each replicate. A row of weight 0 adds nothing, even when its value is not finite."""
    if weights is None:
        return np.asarray(values.sum(axis=0, dtype=np.float64))
    total = np.asarray(weights @ values)
    if np.isfinite(total).all():
        return total
    finite = np.isfinite(values)
    return np.where(weights @ ~finite > 0, total, weights @ np.where(finite, values, 0))


def total_weight(size: int, weights: Weights) -> Floats:
    return np.asarray(float(size) if weights is None else weights.sum(axis=-1))


def mean_of_weighed(values: Floats, weights: Floats) -> Floats:
    """The mean over classes or outputs, the last axis. One of weight 0 is left out, even when it is undefined."""
    return np.asarray((np.where(weights > 0, values, 0) * weights).sum(axis=-1) / weights.sum(axis=-1))


def near_reciprocal(total: Floats) -> Floats:
    """A power of two near 1 / total. Scaling by it is exact, and keeps products of weights in range."""
    return np.asarray(np.ldexp(1.0, -np.maximum(np.frexp(total)[1], -1000)))


def whole(counts: Floats) -> NDArray[Any]:
    """Counts as integers when all of them are, so that a reply shows 3 and not 3.0."""
    return counts.astype(np.int64) if ((counts == np.floor(counts)) & (counts < EXACT_INTEGERS)).all() else counts
