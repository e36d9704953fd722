"""Warnings about a result that is a column over groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Ints, grouping_order, kinds
from scoreline.core.errors import Notice
from scoreline.core.segments import spans_of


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
    groups, causes = np.flatnonzero(where), causes[where]
    examples, codes = kinds(causes)
    groups = groups[grouping_order(codes, len(examples))]
    spans = spans_of(np.bincount(codes))
    return tuple(GroupNotice(code, message(causes[at]), groups[span]) for at, span in zip(examples, spans, strict=True))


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
