"""What a formula gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Label
from scoreline.core.errors import Notice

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
