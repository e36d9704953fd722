"""Thins a curve to a subset of its points that keeps both ends and the shape."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Annotated, Any, TypeAlias

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, Ints
from scoreline.core.engine.outcome import Table
from scoreline.core.errors import Invalid

MaxPoints: TypeAlias = Annotated[int, Ge(0), "The most points in the curve of each class; 0 means all."]
MAX_POINTS = 500


def points_asked(options: Mapping[str, Any]) -> int | None:
    """The `max_points` of the curve that a metric's options ask for; None without a curve."""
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
    path = reduce(operator.iadd, map(_travelled, axes))
    steps = np.linspace(0, path[-1], count)[1:-1]
    after = np.clip(path.searchsorted(steps), 1, len(path) - 1)
    nearest = after - (steps - path[after - 1] < path[after] - steps)
    return np.unique(np.concatenate([[0], nearest, [len(path) - 1]]).astype(np.intp))


def _travelled(axis: Floats) -> Floats:
    """How far the axis has moved by each point, up and down alike, as a share of its range."""
    if (axis[1:] >= axis[:-1] if axis[-1] >= axis[0] else axis[1:] <= axis[:-1]).all():
        distance, extent = axis - axis[0], axis[-1] - axis[0]
    else:
        distance, extent = np.zeros(len(axis)), np.fmax.reduce(axis) - np.fmin.reduce(axis)
        moves = np.subtract(axis[1:], axis[:-1], out=distance[1:])
        np.abs(moves, out=moves)
        moves[np.isnan(moves)] = 0
        np.cumsum(moves, out=moves)
    return np.divide(distance, extent, out=distance) if 0 < abs(extent) < np.inf else np.zeros(len(axis))
