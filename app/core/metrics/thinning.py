"""Thins a curve to a subset of its points that keeps both ends and the shape."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from annotated_types import Ge

from app.core.arrays import Floats, Ints
from app.core.errors import Invalid
from app.core.metrics.outcome import Table

MaxPoints: TypeAlias = Annotated[int, Ge(0), "The most points in the curve of each class; 0 means all."]
MAX_POINTS = 500


def points_asked(options: Mapping[str, Any]) -> int | None:
    """The `max_points` of the curve that an entry's options ask for; None without a curve."""
    return options.get("max_points") if options.get("curve", True) else None


def is_thinned(options: Mapping[str, Any]) -> bool:
    return points_asked(options) != 0


def thin(curve: Table, axes: Sequence[str], max_points: int) -> Table:
    """`axes` names the columns that give the curve its shape."""
    if max_points == 1:
        raise Invalid(
            "invalid_option", "A curve keeps both ends, so max_points is at least 2, or 0 for all.", "max_points"
        )
    if not max_points or len(curve[axes[0]]) <= max_points:
        return curve
    kept = _evenly_spaced([np.asarray(curve[axis], dtype=np.float64) for axis in axes], max_points)
    return {name: np.asarray(column)[kept] for name, column in curve.items()}


def _evenly_spaced(axes: Sequence[Floats], count: int) -> Ints:
    """The points nearest to `count` even steps along the path, with each axis scaled to its range.

    Points are dropped only between two kept ones that are at most two steps apart. A ROC curve has length 2, so a
    dropped point lies within sqrt(2) / (count - 1) of the line that replaces it.
    """
    path = np.zeros(len(axes[0]))
    for axis in axes:
        extent = np.fmax.reduce(axis) - np.fmin.reduce(axis)
        if 0 < extent < np.inf:
            moves = np.diff(axis)
            np.abs(moves, out=moves)
            np.fmax(moves, 0, out=moves)
            moves /= extent
            path[1:] += moves
    np.cumsum(path, out=path)
    steps = np.linspace(0, path[-1], count)[1:-1]
    after = np.clip(path.searchsorted(steps), 1, len(path) - 1)
    nearest = after - (steps - path[after - 1] < path[after] - steps)
    return np.unique(np.concatenate([[0], nearest, [len(path) - 1]]).astype(np.intp))
