"""The one kind of table that every reader gives, and how a request's names find its columns."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column, Role, are_equal, compose, concatenate, marked
from scoreline.core.errors import Invalid, quote
from scoreline.readers.headers import Pick
from scoreline.readers.lists import from_list, with_gaps
from scoreline.readers.upload import NO_LIMIT, check_size
from scoreline.readers.where import Where

Stored: TypeAlias = Any
"""A column before a field gives it a type: a pyarrow array, which `Cells` wraps if it is untyped text.

JSON's values stay in a list, since one JSON column may mix types, and small requests must not wait for pyarrow.
The files of a source, and a key that is drawn from two tables, give a `Column`, which has its type already.
"""


class Table(ABC):
    names: Sequence[str]
    """With those of nested fields, as in `doc.topic`."""

    sheet: str | None = None
    sheets: list[str] | None = None

    most_rows = NO_LIMIT
    """`load` may leave out the rows after these."""

    totals: Mapping[int, str] = MappingProxyType({})
    """The caption of each row that `load` found to sum up others. They are refused unless `where` leaves them out."""

    @abstractmethod
    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        """Only these columns are decoded. Rows are joined and filtered in this form, and typed afterwards."""

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        return typed(picks, self.load(picks))

    def narrow(self, wheres: Sequence[Where]) -> None:  # noqa: B027
        """Says, before any load, that the rows which meet none of these may be left out."""

    def paired(self, truth: "Table", on: Mapping[str, str]) -> "tuple[Table, Table] | None":
        """Itself and `truth` with partners in the same rows, if what holds both can join them."""
        return None

    def shortened(self, rows: int) -> Self:
        """The same table, which need decode no more than its first rows."""
        table = copy(self)
        table.most_rows = rows
        return table

    def head(self, names: Sequence[str], rows: int) -> dict[str, Column]:
        """The first rows of those of the columns that can be read as keys."""
        counts = Counter(self.names)
        picks = [Pick(name, Role.KEYS, name) for name in names if counts[name] == 1]
        columns = {}
        for pick, stored in zip(picks, self.shortened(rows).load(picks), strict=True):
            if (column := readable(pick, stored, rows)) is not None:
                columns[pick.name] = column
        return columns


class FileTable(Table):
    """A table whose columns are found by their places. A name may repeat if its columns hold the same cells."""

    @abstractmethod
    def fetch(self, picks: Mapping[int, Pick]) -> Mapping[int, Stored]: ...

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        # A column that serves as numbers and also as labels or keys is fetched as the latter, which loses nothing.
        by_name = {pick.name: pick for pick in sorted(picks, key=lambda pick: pick.role is not Role.NUMBERS)}
        places = {place: by_name[name] for place, name in enumerate(self.names) if name in by_name}
        found: dict[str, Stored] = {}
        for place, stored in self.fetch(places).items() if places else ():
            pick = places[place]
            if pick.name in found and not are_equal(*(typed([pick], [each])[0] for each in (found[pick.name], stored))):
                detail = f"The table has {self.names.count(pick.name)} columns called {quote(pick.name)}, which differ."
                raise Invalid("ambiguous_column", f"{detail} Rename all but one.", pick.field)
            found[pick.name] = stored
        return [found[pick.name] for pick in picks]


def typed(picks: Sequence[Pick], stored: Sequence[Stored]) -> list[Column]:
    """The columns are typed together, since in an untyped table the label columns share one type."""
    pairs = list(zip(picks, stored, strict=True))
    if all(type(values) is list for values in stored):
        return [from_list(values, pick.role, pick.field) for pick, values in pairs]
    from scoreline.readers.arrow import from_arrow
    from scoreline.readers.cells import Cells, read_cells

    untyped = iter(read_cells([(pick, values) for pick, values in pairs if isinstance(values, Cells)]))
    columns = []
    for pick, values in pairs:
        if isinstance(values, Cells):
            values = next(untyped)
        elif not isinstance(values, Column):
            values = (from_list if type(values) is list else from_arrow)(values, pick.role, pick.field)
        columns.append(values)
    return columns


def take(stored: Stored, rows: Ints) -> Stored:
    """The row -1 is a missing value."""
    if type(stored) is list:
        return list(map([*stored, None].__getitem__, rows.tolist()))
    if isinstance(stored, Column):
        column = stored.take(rows)
        is_absent = rows < 0
        if (lengths := column.row_lengths) is not None:
            is_absent = is_absent.repeat(lengths).reshape(column.values.shape)
        return with_gaps(column, marked(is_absent))
    import pyarrow as pa

    return stored.take(pa.array(rows, mask=rows < 0 if rows.min(initial=0) < 0 else None))


@dataclass(frozen=True)
class Reading:
    """What is known before a table is opened."""

    limit: int
    wanted: frozenset[str] = frozenset()
    """The folded names of the columns that will be picked. They also tell a header from a title."""
    wants_all: bool = True
    """Whether any other column may be picked too."""
    options: Mapping[str, str] = field(default_factory=dict)
    named: frozenset[str] = frozenset()
    """Those of `wanted` that the request names. The others are read if they are there."""
    used: set[str] = field(default_factory=set)

    def option(self, name: str) -> str | None:
        """Asking marks the option as used, so that none is silently ignored."""
        self.used.add(name)
        return self.options.get(name)


Opener = Callable[[Reading], Table]


def read_fields(
    table: Table, fields: Sequence[tuple[str, Role, Sequence[str]]], limit: int, optional: Sequence[str] = ()
) -> list[Column]:
    """A column for each field, role and list of exact names. Several names make a matrix.

    After them come those of the `optional` columns, by name, that can serve as keys.
    """
    picks = [Pick(name, role, field) for field, role, names in fields for name in names]
    extra = [Pick(name, Role.KEYS, name) for name in optional]
    stored = table.load(picks + extra)
    for row, caption in table.totals.items():
        called = f", {quote(caption)}," if caption else ""
        detail = (
            f"Data row {row + 1:,}{called} sums up other rows: it is their total or their mean. Remove it, or leave"
        )
        raise Invalid("totals_row", f"{detail} it out with where. If it is data, send totals=false.", None, row)
    check_size(sum(map(len, stored)) // 2, limit)
    columns = iter(typed(picks, stored[: len(picks)]))
    read = [(side_by_side([next(columns) for _ in names], role, field), names) for field, role, names in fields]
    for pick, values in zip(extra, stored[len(picks) :], strict=True):
        if (column := readable(pick, values)) is not None and column.is_flat:
            read.append((column, [pick.name]))
    return [replace(column, headers=tuple(map(compose, names))) for column, names in read]


def readable(pick: Pick, stored: Stored, rows: int = NO_LIMIT) -> Column | None:
    """Its first `rows`. None for a column that cannot serve in the pick's role."""
    try:
        return typed([pick], [take(stored, np.arange(rows)) if rows < len(stored) else stored])[0]
    except Invalid:
        return None


def side_by_side(columns: Sequence[Column], role: Role, field: str) -> Column:
    if len(columns) == 1:
        return columns[0]
    is_matrix = all(column.is_flat and len(column) == len(columns[0]) for column in columns)
    if (cells := concatenate(columns, role) if is_matrix else None) is None:
        detail = f"The columns that {field} names must hold single values of one type to make a matrix."
        raise Invalid("mixed_types", detail, field)
    shape = len(columns), len(columns[0])
    missing = None if cells.missing is None else cells.missing.reshape(shape).T
    return replace(cells, values=np.ascontiguousarray(cells.values.reshape(shape).T), missing=missing)
