"""Builds Arrow tables, and writes them as JSON records, CSV, Arrow, Parquet or aligned text.

Arrays are built from buffers, because `pyarrow.array` imports pandas if it is installed.
"""

import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Ints
from scoreline.core.errors import Notice
from scoreline.core.limits import COLUMN_BYTES, TEXT_VALUES
from scoreline.schemas.overview import Lists, Warned, aligned, lists_of, warning_lines
from scoreline.writers.formats import Answer, Deferred, Format, records
from scoreline.writers.prometheus import EXPOSITION, gauges

if TYPE_CHECKING:
    import pyarrow as pa

Cells: TypeAlias = "NDArray[Any] | Sequence[Any] | pa.Array"


def numbers(values: NDArray[Any], present: Bools | None = None) -> "pa.Array":
    """Numbers, booleans or times. NaN and infinity become null, as they do in JSON."""
    import pyarrow as pa

    if values.dtype == "datetime64[D]":
        return numbers(values.astype(np.int32), present).view(pa.date32())
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] not in ("s", "ms", "us", "ns"):
        values = values.astype("datetime64[us]")
    if values.dtype.kind == "f":
        present = np.isfinite(values) if present is None else present & np.isfinite(values)
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    validity = None if present is None or present.all() else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def texts(values: Sequence[str | None]) -> "pa.Array":
    import pyarrow as pa

    encoded = [(value or "").encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [_bits([value is not None for value in values]), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def array(values: Cells) -> "pa.Array":
    """Any column. Values that share no numeric type become text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
        return numbers(values)
    if not isinstance(values, np.ndarray | Sequence):
        return values
    items = values.tolist() if isinstance(values, np.ndarray) else values
    # Long columns of objects hold few distinct ones. NaN, which is not itself, is as null as None.
    distinct = [item for item in dict.fromkeys(items) if item is not None and item == item]
    place_of = {item: place for place, item in enumerate(distinct)}
    places = np.fromiter(map(place_of.get, items, repeat(len(distinct))), np.intp, len(items))
    if dtype := _numeric_type(distinct):
        return numbers(np.array([*distinct, 0], dtype)[places], places < len(distinct))
    return taken(texts([*map(str, distinct), None]), places)


def integers(values: Cells) -> "pa.Array":
    """Whole numbers, though all may be None or NaN."""
    floats = np.asarray(values, np.float64)
    present = np.isfinite(floats)
    return numbers(np.where(present, floats, 0).astype(np.int64), present)


def table_of(*parts: Mapping[str, Cells]) -> "pa.Table":
    """Of columns with one name, the later gains an underscore."""
    import pyarrow as pa

    named = {}
    for name, column in (item for part in parts for item in part.items()):
        while name in named:
            name += "_"
        named[name] = array(column)
    return pa.Table.from_arrays(list(named.values()), list(named))


def taken(values: "pa.Array", places: Ints) -> "pa.Array":
    """A long text that is repeated in every row could pass what Arrow's 32-bit offsets hold."""
    import pyarrow as pa

    if pa.types.is_string(values.type):
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1)
        COLUMN_BYTES.check(int(np.diff(offsets) @ np.bincount(places, minlength=len(values))))
    return values.take(numbers(places))


def _numeric_type(known: Sequence[Any]) -> str | None:
    kinds = {np.dtype(kind).kind for kind in set(map(type, known))}
    if not kinds or not kinds <= set("biuf"):
        return None
    if kinds == {"b"}:
        return "bool"
    if "f" in kinds:
        is_exact = all(abs(item) < EXACT_INTEGERS for item in known if isinstance(item, int))
        return "float64" if is_exact else None
    low = min(known)
    high = max(known)
    return "int64" if -(2**63) <= low <= high < 2**63 else "uint64" if 0 <= low <= high < 2**64 else None


def _bits(flags: Bools | list[bool]) -> "pa.Buffer":
    import pyarrow as pa

    return pa.py_buffer(np.packbits(np.asarray(flags, np.bool_), bitorder="little"))


FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
"""What a spreadsheet might run. A negative number is only a number."""

OCCASIONAL = ("rows_needed", "n_fixed", "n_broken")


def table_formats(
    tabulate: Callable[[Answer], "pa.Table"],
    warnings_of: Callable[[Answer], Iterable[tuple[str, Notice]]],
    more_of: Callable[[Answer], Iterable["pa.Table"]] = lambda _: (),
    keys_of: Callable[[Answer], Collection[str]] = lambda _: (),
) -> dict[str, Format[Answer]]:
    """`warnings_of` gives each warning with the metric that it is about, or with no name for the whole request's.

    `more_of` gives the tables that text shows below the main one, and `keys_of` the columns of `group_by`.
    """

    def as_text(answer: Answer) -> bytes:
        tables = [tabulate(answer), *more_of(answer)]
        TEXT_VALUES.check(sum(table.num_rows * table.num_columns for table in tables), "format")
        return with_warnings("\n".join(aligned(_headed(lists_of(table))) for table in tables), warnings_of(answer))

    def of(media_type: str, write: Callable[["pa.Table"], bytes]) -> Format[Answer]:
        return Format(media_type, lambda answer: write(tabulate(answer)), is_negotiated=write is not _rows)

    return {
        "rows": of("application/json", _rows),
        "csv": of("text/csv", _csv),
        "arrow": of("application/vnd.apache.arrow.stream", _arrow),
        "parquet": of("application/vnd.apache.parquet", _parquet),
        "text": Format("text/plain", as_text),
        "prometheus": Format(EXPOSITION, lambda answer: gauges(tabulate(answer), keys_of(answer))),
    }


def subjects(common: Iterable[Notice], own: Iterable[tuple[str, Iterable[Notice]]]) -> Iterator[tuple[str, Notice]]:
    """Each warning with what it is about. Those of the whole request are about nothing in particular."""
    return ((subject, notice) for subject, notices in [("", common), *own] for notice in notices)


def with_warnings(text: str, warnings: Iterable[tuple[str, Warned]]) -> bytes:
    lines = "".join(f"{line}\n" for line in warning_lines(warnings))
    return (f"{text}\n{lines}" if lines else text).encode()


def _headed(columns: Lists) -> Lists:
    """To fit a terminal, the columns of `versus` lose that word where they stay distinct without it.

    A count that goes with some verdicts or tests is shown only where there is one.
    """
    columns = {name: cells for name, cells in columns.items() if not name.endswith(OCCASIONAL) or set(cells) - {None}}
    short = {name.removeprefix("versus_"): cells for name, cells in columns.items()}
    return short if len(short) == len(columns) else columns


def _rows(table: "pa.Table") -> bytes:
    return Deferred(len(table), lambda span: records(lists_of(table[span])), table.num_columns).encoded()


def _csv(table: "pa.Table") -> bytes:
    import pyarrow as pa
    from pyarrow import csv

    columns = [_defused(column) if pa.types.is_string(column.type) else column for column in table.columns]
    csv.write_csv(pa.Table.from_arrays(columns, list(map(_defuse, table.column_names))), sink := io.BytesIO())
    return sink.getvalue()


def _defused(column: "pa.ChunkedArray") -> "pa.Array":
    coded = column.combine_chunks().dictionary_encode()
    return texts(list(map(_defuse, coded.dictionary.to_pylist()))).take(coded.indices)


def _defuse(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def _arrow(table: "pa.Table") -> bytes:
    from pyarrow import ipc

    with ipc.new_stream(sink := io.BytesIO(), table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue()


def _parquet(table: "pa.Table") -> bytes:
    from pyarrow import parquet

    parquet.write_table(table, sink := io.BytesIO())
    return sink.getvalue()
