"""What every kind of table offers, and how a request's names find its columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from scoreline.core import work
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, TooLarge, quote, quote_some, suggest
from scoreline.readers.assembly import compose, concatenate

LISTED_NAMES = 30


class Pick(NamedTuple):
    """One column of a table, and the request's field that it is read for."""

    name: str
    role: Role
    field: str


class Table(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        """Read the columns together, since in an untyped table the label columns share one type."""
        ...


@dataclass(frozen=True)
class Reading:
    """What is known before a table is opened."""

    limit: int
    wanted: frozenset[str] | None = None
    """The folded names of the columns that may be picked; None for all. They also tell a header from a title."""
    options: dict[str, str] = field(default_factory=dict)
    """`sheet` and `decimal`. A reader removes the one that it uses, so that none is silently ignored."""


Opener = Callable[[Reading], Table]


def fold(name: str) -> str:
    return compose(name.strip()).casefold()


class Headers:
    """Finds a column by its exact name, or else by one that differs in letter case or surrounding spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[str]] = {}
        for name in names:
            self._alike.setdefault(fold(name), []).append(name)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._alike

    def find(self, name: str, field: str) -> str:
        alike = self._alike.get(fold(name), [])
        found = [other for other in alike if other == name] or alike
        if not found:
            nearest = suggest(name, [other for other in self.names[:1000] if len(other) <= 60])
            detail = f"There is no column {quote(name)} for {field}.{nearest} {self.listing(field)}"
            raise Invalid("unknown_column", detail, field)
        if len(found) > 1:
            detail = (
                f"The table has {len(found)} columns called {quote(name)} ({quote_some(found)}). Rename all but one."
            )
            raise Invalid("ambiguous_column", detail, field)
        return found[0]

    def listing(self, field: str) -> str:
        listed = quote_some(self.names, LISTED_NAMES).encode()[:1200].decode(errors="ignore") or "none"
        return f"The table's columns are {listed}. Name one with {field}=<column>."


def read_fields(table: Table, fields: Sequence[tuple[str, Role, Sequence[str]]], limit: int) -> list[Column]:
    """A column for each field, role and list of exact names. Several names make a matrix."""
    picks = {(name, role): Pick(name, role, field) for field, role, names in reversed(fields) for name in names}
    columns = dict(zip(picks, table.read(list(picks.values())), strict=True))
    check_size(sum(columns[name, role].values.size for _, role, names in fields for name in names) // 2, limit)
    return [
        replace(side_by_side([columns[name, role] for name in names], role, field), headers=tuple(map(compose, names)))
        for field, role, names in fields
    ]


def check_size(size: int, limit: int) -> None:
    """Call before data of this size is unpacked."""
    if size > limit:
        detail = f"The data unpacks to more than the limit of {limit:,} bytes. Send fewer rows or columns."
        raise TooLarge("body_too_large", detail)
    work.reserve(size, "the unpacked data")


def folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(fold, names))


def side_by_side(columns: Sequence[Column], role: Role, field: str) -> Column:
    if len(columns) == 1:
        return columns[0]
    cells = concatenate(columns, role) if all(column.is_flat for column in columns) else None
    if cells is None:
        detail = f"The columns that {field} names must hold single values of one type to make a matrix."
        raise Invalid("mixed_types", detail, field)
    shape = len(columns), len(columns[0])
    missing = None if cells.missing is None else cells.missing.reshape(shape).T
    return replace(cells, values=np.ascontiguousarray(cells.values.reshape(shape).T), missing=missing)
