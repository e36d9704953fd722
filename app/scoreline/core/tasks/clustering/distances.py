"""Distances between all pairs of points, a band of rows at a time, so that memory stays linear."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, near_reciprocal

DistanceName: TypeAlias = Literal[
    "euclidean", "l2", "sqeuclidean", "manhattan", "cityblock", "l1", "chebyshev", "cosine", "correlation",
    "canberra", "braycurtis", "hamming", "jaccard", "precomputed",
]  # fmt: skip
Bands: TypeAlias = Iterator[tuple[slice, Floats]]
"""Runs of rows, each with its distances to every point. The caller may overwrite them, and must not keep them."""

BY_PRODUCTS = ("euclidean", "l2", "sqeuclidean", "cosine", "correlation")
BAND_CELLS = 1 << 19
ROWS_A_CENTRE = 1024
CANCELLATION = 1e-4
"""A squared distance below this share of the squared lengths that it came from has lost too many digits."""

PARALLEL = 1e-30
"""Unit vectors whose cosine distance is below this differ only by rounding."""


def distances(points: Floats, metric: DistanceName) -> Bands:
    """With `precomputed`, the points are the distances."""
    if metric in ("cosine", "correlation"):
        yield from _cosine(points, centred=metric == "correlation")
    elif metric in BY_PRODUCTS:
        for rows, squares in _squared_euclidean(points):
            yield rows, squares if metric == "sqeuclidean" else np.sqrt(squares, out=squares)
    else:
        for rows in _runs(0, len(points), BAND_CELLS // len(points)):
            yield rows, points[rows].copy() if metric == "precomputed" else _directly(points[rows], points, metric)


def _runs(start: int, stop: int, length: int) -> Iterator[slice]:
    length = max(length, 1)
    for first in range(start, stop, length):
        yield slice(first, min(first + length, stop))


def _directly(some: Floats, points: Floats, metric: DistanceName) -> Floats:
    from scipy.spatial.distance import cdist

    name: Any = "cityblock" if metric in ("manhattan", "l1") else metric
    return np.asarray(cdist(some, points, name), dtype=np.float64)


def _squared_euclidean(points: Floats) -> Bands:
    """One matrix product gives |x|² - 2 x·y + |y|². That is fast, but cancels for points far from the origin.

    So the origin moves to the middle of each run of rows, and pairs that still cancel are measured directly.
    """
    size, width = points.shape
    height = min(size, max(BAND_CELLS // size, min(width, 256), 4))
    band = np.empty((height, size))
    right = np.ones((width + 2, size))
    for run in _runs(0, size, ROWS_A_CENTRE):
        middle = (run.stop - run.start) // 2
        np.subtract(points.T, np.partition(points[run], middle, axis=0)[middle, :, None], out=right[:width])
        lengths = np.einsum("ij,ij->j", right[:width], right[:width], out=right[width])
        for rows in _runs(run.start, run.stop, height):
            left = np.column_stack([-2 * right[:width, rows].T, right[-1, rows], lengths[rows]])
            squares = np.matmul(left, right, out=band[: len(left)])
            np.fill_diagonal(squares[:, rows], np.inf)
            _mend(squares, CANCELLATION * lengths[rows], points[rows], points)
            np.fill_diagonal(squares[:, rows], 0)
            yield rows, squares


def _mend(squares: Floats, floors: Floats, some: Floats, points: Floats) -> None:
    if not len(doubtful := np.flatnonzero(squares.min(axis=1) < floors)):
        return
    cells = np.flatnonzero(squares < floors[:, None])
    if len(cells) > len(doubtful) * len(points) // 8 + 1000:
        squares[doubtful] = _directly(some[doubtful], points, "sqeuclidean")
        return
    for run in _runs(0, len(cells), BAND_CELLS // 8 // points.shape[1]):
        rows, columns = np.divmod(cells[run], len(points))
        gaps = some.take(rows, axis=0) - points.take(columns, axis=0)
        squares[rows, columns] = np.einsum("ij,ij->i", gaps, gaps)


def _cosine(points: Floats, *, centred: bool) -> Bands:
    """Half the squared distance between unit vectors, which keeps the digits that 1 - cos loses at small angles."""
    if centred:
        points = points - points[:, :1]
        points -= points.mean(axis=1, keepdims=True)
    points = points * near_reciprocal(np.abs(points).max(axis=1, keepdims=True))
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    is_zero = lengths == 0
    for rows, band in _squared_euclidean(points / np.where(is_zero, 1, lengths)[:, None]):
        band *= 0.5
        band[band < PARALLEL] = 0
        band[is_zero[rows]] = band[:, is_zero] = np.nan if centred else 1
        yield rows, band
