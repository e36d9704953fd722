"""Writes a table as JSON records, CSV, Arrow, Parquet or aligned text."""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from scoreline.core.errors import Notice
from scoreline.core.limits import TEXT_VALUES
from scoreline.writers.arrow import texts
from scoreline.writers.encoding import Deferred, records
from scoreline.writers.formats import Answer, Format
from scoreline.writers.text import aligned, warning_lines

if TYPE_CHECKING:
    import pyarrow as pa

FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
"""What a spreadsheet might run. A negative number is only a number."""

VALUE_BYTES = 20


def table_formats(
    table_of: Callable[[Answer], "pa.Table"],
    warnings_of: Callable[[Answer], Iterable[tuple[str, Notice]]],
    more_of: Callable[[Answer], Iterable["pa.Table"]] = lambda _: (),
) -> dict[str, Format[Answer]]:
    """`warnings_of` gives each warning with the metric that it is about, or with no name for the whole request's.

    `more_of` gives the tables that text shows below the main one.
    """

    def as_text(answer: Answer) -> bytes:
        tables = [table_of(answer), *more_of(answer)]
        TEXT_VALUES.check(sum(table.num_rows * table.num_columns for table in tables), "format")
        return with_warnings("\n".join(aligned(_headed(_lists(table))) for table in tables), warnings_of(answer))

    def of(media_type: str, write: Callable[["pa.Table"], bytes]) -> Format[Answer]:
        return Format(media_type, lambda answer: write(table_of(answer)), is_negotiated=write is not _rows)

    return {
        "rows": of("application/json", _rows),
        "csv": of("text/csv", _csv),
        "arrow": of("application/vnd.apache.arrow.stream", _arrow),
        "parquet": of("application/vnd.apache.parquet", _parquet),
        "text": Format("text/plain", as_text),
    }


def with_warnings(text: str, warnings: Iterable[tuple[str, Notice]]) -> bytes:
    lines = "".join(f"{line}\n" for line in warning_lines(warnings))
    return (f"{text}\n{lines}" if lines else text).encode()


def _headed(columns: Mapping[str, Any]) -> dict[str, Any]:
    """To fit a terminal, the columns of `versus` lose that word where they stay distinct without it."""
    short = {name.removeprefix("versus_"): cells for name, cells in columns.items()}
    return short if len(short) == len(columns) else dict(columns)


def _rows(table: "pa.Table") -> bytes:
    return Deferred(len(table), lambda span: records(_lists(table[span])), table.num_columns).encoded()


def _lists(table: "pa.Table") -> dict[str, list[Any]]:
    """Python's times end at microseconds, so finer ones become text."""
    columns = zip(table.column_names, table.columns, strict=True)
    return {
        name: (column.cast("string") if getattr(column.type, "unit", "") == "ns" else column).to_pylist()
        for name, column in columns
    }


def _csv(table: "pa.Table") -> bytes:
    import pyarrow as pa
    from pyarrow import csv

    columns = [_defused(column) if pa.types.is_string(column.type) else column for column in table.columns]
    return _written(csv.write_csv, pa.Table.from_arrays(columns, list(map(_defuse, table.column_names))))


def _defused(column: "pa.ChunkedArray") -> "pa.Array":
    coded = column.combine_chunks().dictionary_encode()
    return texts(list(map(_defuse, coded.dictionary.to_pylist()))).take(coded.indices)


def _defuse(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def _arrow(table: "pa.Table") -> bytes:
    from pyarrow import ipc

    def write(table: "pa.Table", sink: Any) -> None:
        with ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)

    return _written(write, table)


def _parquet(table: "pa.Table") -> bytes:
    from pyarrow import parquet

    return _written(parquet.write_table, table)


def _written(write: Callable[["pa.Table", Any], None], table: "pa.Table") -> bytes:
    write(table, sink := io.BytesIO())
    return sink.getvalue()
