"""What a formula gives: a value, a table or a thinned curve, and warnings that may hold for only some groups."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, TypeAlias

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, Label, grouping_order, kinds, spans_of
from scoreline.core.errors import Invalid, Notice

Table: TypeAlias = dict[str, NDArray[Any] | list[Any]]
"""Named columns of equal length."""

CHARACTERS_A_VALUE = 20


@dataclass
class Outcome:
    """A formula that gives one number may return it bare. Undefined is NaN."""

    value: Floats | float | None = None
    values: NDArray[Any] | None = None
    matrix: NDArray[Any] | None = None
    curve: Table | None = None
    table: Table | None = None
    averages: Table | None = None
    labels: list[Label] | None = None
    """What the rows of `matrix` stand for, when that is not the request's classes."""

    column_labels: list[Label] | None = None
    details: dict[str, Any] | None = None
    """How the value came about, by field of the reply, such as a choice that the data decided."""

    warnings: tuple[Notice, ...] = ()

    @property
    def size(self) -> int:
        """How many values it adds to a reply."""
        size = 1
        for part in self.values, self.matrix, self.curve, self.table, self.averages:
            if part is not None:
                size += sum(map(_values_in, part.values())) if isinstance(part, dict) else part.size
        return size


def _values_in(column: NDArray[Any] | list[Any]) -> int:
    """A label is written out for each point of its curve, so a long one counts as many values."""
    if isinstance(column, list) and column and isinstance(column[0], str):
        return max(len(column), sum(map(len, column)) // CHARACTERS_A_VALUE)
    return len(column)


def stack(name: str, keys: Sequence[Any], tables: Sequence[Table]) -> Table:
    """Tables one below the other, with a first column `name` that says which each row came from."""
    lengths = [len(next(iter(table.values()))) for table in tables]
    column: list[Any] = np.repeat(np.array(keys, dtype=object), lengths).tolist()
    return {name: column, **{heading: np.concatenate([table[heading] for table in tables]) for heading in tables[0]}}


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
        distance = axis - axis[0]
        extent = axis[-1] - axis[0]
    else:
        distance = np.zeros(len(axis))
        extent = np.fmax.reduce(axis) - np.fmin.reduce(axis)
        moves = np.subtract(axis[1:], axis[:-1], out=distance[1:])
        np.abs(moves, out=moves)
        moves[np.isnan(moves)] = 0
        np.cumsum(moves, out=moves)
    return np.divide(distance, extent, out=distance) if 0 < abs(extent) < np.inf else np.zeros(len(axis))


@dataclass(frozen=True, eq=False)
class GroupNotice(Notice):
    """A warning that holds for only some groups. A plain `Notice` holds for all."""

    groups: Ints


def notices(where: Bools | np.bool_, code: str, message: str) -> tuple[Notice, ...]:
    """A warning for each place that `where` marks: for the one result, or for some groups."""
    if not where.any():
        return ()
    return (GroupNotice(code, message, np.flatnonzero(where)) if where.ndim else Notice(code, message),)


def notices_by_cause(
    where: Bools | np.bool_, code: str, causes: NDArray[Any], message: Callable[[Any], str]
) -> tuple[Notice, ...]:
    """The same, with a message for each distinct cause. A group's cause is a number or a row."""
    if not where.any():
        return ()
    if not where.ndim:
        return (Notice(code, message(causes)),)
    groups = np.flatnonzero(where)
    causes = causes[where]
    examples, codes = kinds(causes)
    groups = groups[grouping_order(codes, len(examples))]
    spans = spans_of(np.bincount(codes))
    return tuple(GroupNotice(code, message(causes[at]), groups[span]) for at, span in zip(examples, spans, strict=True))


def undefined_in(places: Bools, message: Callable[[Bools], str]) -> tuple[Notice, ...]:
    """Warns of the classes or outputs, on the last axis, that have no value."""
    return notices_by_cause(places.any(axis=-1), "undefined", places, message)


def has_code(warnings: Sequence[Notice], code: str, shape: tuple[int, ...]) -> Bools:
    found = np.zeros(shape, np.bool_)
    for notice in warnings:
        if notice.code == code:
            found[notice.groups if isinstance(notice, GroupNotice) else ...] = True
    return found


def by_group(warnings: Sequence[Notice], size: int) -> tuple[list[list[Notice]], Ints]:
    """The distinct lists of warnings that groups have, and the number of each group's list."""
    if not warnings:
        return [[]], np.zeros(size, np.intp)
    numbers: dict[Notice, int] = {}
    own = [numbers.setdefault(Notice(notice.code, notice.message), len(numbers)) for notice in warnings]
    members = [notice.groups if isinstance(notice, GroupNotice) else np.arange(size) for notice in warnings]
    groups = np.concatenate(members)
    order = grouping_order(groups, size)
    counts = np.bincount(groups, minlength=size)
    table = np.full((size, counts.max()), len(numbers))
    table[np.arange(counts.max()) < counts[:, None]] = np.repeat(own, [len(each) for each in members])[order]
    examples, codes = kinds(*table.T)
    distinct = list(numbers)
    return [[distinct[number] for number in row if number < len(distinct)] for row in table[examples].tolist()], codes
