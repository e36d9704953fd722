"""The terms in which work is estimated. They come from sizes and never from a clock, so a request's fate is fixed.

`python -m benchmarks.estimates` holds every figure to what is measured: time within 5x, and memory never below it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

NANOSECOND, MICROSECOND = 1e-9, 1e-6
BLOCK_VALUES = 1 << 15


class Cost(NamedTuple):
    seconds: float = 0
    """Of one core."""

    memory: float = 0
    """Bytes at the peak."""

    what: str = ""
    """Names the work in a refusal, as in "3 metrics on 5,000,000 rows"."""

    def within(self, most: "Cost") -> bool:
        return self.seconds <= most.seconds and self.memory <= most.memory


class Size(NamedTuple):
    """What one metric is given: all the rows, or those of an average group."""

    rows: float
    """Observations, which in ranking are queries."""

    values: float
    """Those of the largest column that it reads."""

    context: Any
    inputs: Mapping[str, Any]

    @property
    def classes(self) -> int:
        return len(self.context.labels or ())


class Effort(NamedTuple):
    """What one value of a metric takes."""

    seconds: float
    memory: float
    replicate: float
    """The seconds of each further value under other weights, when many are computed at once."""

    cells: float = 0
    """If it reads only a table of counts, that table's cells. Resampling can then draw them in place of rows."""

    calls: float = 1
    singles: float = 1
    """How many numbers it gives that each have an interval."""

    returned: float = 0
    """The values in its result, if they are many."""

    is_looped: bool = False
    """Whether it takes groups one at a time, though its declaration does not say so."""

    is_one_number: bool = False
    """Whether it gives a `value`, though it declares neither a direction nor an interval."""


Growth: TypeAlias = Callable[[Size, Mapping[str, Any]], Effort]
"""A metric's effort, given its options."""


@dataclass(frozen=True)
class Linear:
    """Nanoseconds and bytes for each value."""

    nanoseconds: float
    memory: float
    replicate: float
    by_column: bool = False
    """Whether it takes the columns of a matrix one at a time."""

    scratch: float = 0
    """Further bytes for each value of the block that it is working on."""

    def __call__(self, size: Size, options: Mapping[str, Any]) -> Effort:
        values, width = size.values, size.values / size.rows
        points = min(values, width * (options["max_points"] or values)) if "max_points" in options else 0
        return Effort(
            values * self.nanoseconds * NANOSECOND,
            values * self.memory + min(values, BLOCK_VALUES) * self.scratch,
            values * self.replicate * NANOSECOND,
            calls=width if self.by_column else 1,
            returned=3 * points,
        )


def amended(growth: Growth, **facts: Any) -> Growth:
    """The same, with other values for some fields of its `Effort`."""
    return lambda size, options: growth(size, options)._replace(**facts)


def in_turn(growth: Growth) -> Growth:
    return amended(growth, is_looped=True)


def as_table(growth: Growth) -> Growth:
    """For a metric that builds a table for each group in turn."""
    return amended(growth, is_looped=True, returned=50)


SCAN = Linear(2, 16, 4)
SUMS = Linear(9, 48, 3)
SORTING = Linear(36, 100, 12, by_column=True)
CURVE = Linear(45, 190, 20, by_column=True)
PAIRS = Linear(130, 250, 120, scratch=400)
"""Counting concordant pairs by merging."""
