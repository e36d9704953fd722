"""The names of an Arrow schema's columns, nested ones included, and a table that is already in Arrow's memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.arrow.arrays import is_vector
from scoreline.readers.arrow.pandas_types import as_written
from scoreline.readers.tables import File, Pick, Stored

VIEWS = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.list_(pa.string_view()): pa.list_(pa.large_string()),
    pa.large_list(pa.string_view()): pa.large_list(pa.large_string()),
}
Path = tuple[int, ...]
"""A column's place in the schema, and then in each struct on the way down to it."""


def columns_of(schema: Any) -> tuple[list[str], list[Path]]:
    """A struct gives a column for each of its fields, unless a column at the top has that very name."""
    top = set(schema.names)
    found = [(name, path) for name, path in _leaves(schema, "", ()) if len(path) == 1 or name not in top]
    TABLE_COLUMNS.check(len(found))
    return [name for name, _ in found], [path for _, path in found]


def _leaves(fields: Any, prefix: str, path: Path) -> Iterator[tuple[str, Path]]:
    for place, field in enumerate(fields):
        if pa.types.is_struct(field.type) and len(field.type) and not is_vector(field.type) and not _extends(field):
            yield from _leaves(field.type, f"{prefix}{field.name}.", (*path, place))
        else:
            yield prefix + field.name, (*path, place)


def _extends(field: Any) -> bool:
    return b"ARROW:extension:name" in (field.metadata or ())


class InMemory(File):
    """A pyarrow table or record batch."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self.names, self._paths = columns_of(table.schema)

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        return {place: self._column(self._paths[place]) for place in picks}

    def in_order(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        """For picks by their places in a wider table, of which this one holds the picked columns."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return {place: self._column(self._paths[places[pick.name].pop(0)]) for place, pick in picks.items()}

    def _column(self, path: Path) -> Any:
        array, field = self._table.column(path[0]), self._table.schema.field(path[0])
        for place in path[1:]:
            array, field = array.flatten()[place], field.type.field(place)
        array = as_written(array, field.metadata or {})
        # pyarrow cannot take rows of the types that Polars and DuckDB use for text.
        return next((array.cast(plain) for view, plain in VIEWS.items() if view == array.type), array)
