"""Tables in Arrow's own layout: one that is in memory already, and a stream or a file in a body."""

import json
import struct
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.ipc

from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.arrow import is_vector, refusing_damage, whole
from scoreline.readers.headers import Pick
from scoreline.readers.tables import FileTable, Reading, Stored, Table
from scoreline.readers.upload import Buffer, check_size

VIEWS = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.list_(pa.string_view()): pa.list_(pa.large_string()),
    pa.large_list(pa.string_view()): pa.large_list(pa.large_string()),
}
Path = tuple[int, ...]
"""A column's place in the schema, and then in each struct on the way down to it."""

# Field numbers from Arrow's File.fbs and Message.fbs.
FOOTER_BLOCKS = (2, 3)
BATCH_PATHS = {"record batch": [2], "dictionary": [2, 1]}
BATCH_NODES = 1
BATCH_BUFFERS = 2
BATCH_COMPRESSION = 3

DAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "m", "H": "m", "min": "m", "T": "m", "s": "s", "S": "s"}
UNITS |= {"ms": "ms", "us": "us", "ns": "ns"}
BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def columns_of(schema: pa.Schema) -> tuple[list[str], list[Path]]:
    """A struct gives a column for each of its fields, unless a column at the top has that very name."""
    top = set(schema.names)
    found = [(name, path) for name, path in _leaves(schema, "", ()) if len(path) == 1 or name not in top]
    TABLE_COLUMNS.check(len(found))
    return [name for name, _ in found], [path for _, path in found]


def _leaves(fields: Any, prefix: str, path: Path) -> Iterator[tuple[str, Path]]:
    for place, field in enumerate(fields):
        is_extension = b"ARROW:extension:name" in (field.metadata or ())
        if pa.types.is_struct(field.type) and len(field.type) and not is_vector(field.type) and not is_extension:
            yield from _leaves(field.type, f"{prefix}{field.name}.", (*path, place))
        else:
            yield prefix + field.name, (*path, place)


class InMemory(FileTable):
    """A pyarrow table or record batch. The columns in `instants` hold times in UTC, though their type has no zone."""

    def __init__(self, table: pa.Table, instants: Container[str] = ()) -> None:
        self._table = table
        self._instants = instants
        self.names, self._paths = columns_of(table.schema)

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        return {place: self._column(pick.name, *self._paths[place]) for place, pick in picks.items()}

    def _column(self, name: str, top: int, *inner: int) -> pa.Array:
        array = self._table.column(top).slice(0, self.most_rows)
        field = self._table.field(top)
        for place in inner:
            array = array.flatten()[place]
            field = field.type.field(place)
        if name in self._instants:
            return array.cast(pa.timestamp(array.type.unit, "UTC"))
        if not pa.types.is_dictionary(array.type):
            return _plain(array, field)
        array = whole(array)
        # DuckDB does not mark an enum as ordered. Only it has unsigned codes and no note of another library's.
        is_enum = array.type.index_type in (pa.uint8(), pa.uint16()) and not field.metadata
        levels = _plain(array.dictionary, field)
        return pa.DictionaryArray.from_arrays(array.indices, levels, ordered=array.type.ordered or is_enum, safe=False)


class Arrow(Table):
    def __init__(self, data: Buffer, reading: Reading) -> None:
        self._buffer = pa.py_buffer(data)
        self._is_file = data[:6] == b"ARROW1"
        with refusing_damage("Arrow"):
            self.names, self._paths = columns_of(self._open(None).schema)
            # Without its end marker, a stream cut between two batches would pass for a whole one.
            if not self._is_file and data[-8:] != b"\xff\xff\xff\xff\0\0\0\0":
                raise EOFError("the stream has no end marker: close the writer before sending it")
            check_size(sum(map(_unpacked_size, self._messages())), reading.limit)

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        picked = {pick.name for pick in picks}
        places = {path[0] for name, path in zip(self.names, self._paths, strict=True) if name in picked}
        with refusing_damage("Arrow"):
            table = self._open(sorted(places)).read_all().slice(0, self.most_rows)
            table.validate(full=True)
            return InMemory(table).load(picks)

    def _open(self, places: list[int] | None) -> Any:
        opener = pyarrow.ipc.open_file if self._is_file else pyarrow.ipc.open_stream
        return opener(self._buffer, options=pyarrow.ipc.IpcReadOptions(included_fields=places))

    def _messages(self) -> Iterator[Any]:
        if not self._is_file:
            source = pa.BufferReader(self._buffer)
            yield from pyarrow.ipc.MessageReader.open_stream(source)
            if source.tell() < self._buffer.size:
                raise ValueError("more data follows the end of the stream")
            return
        view = memoryview(self._buffer)
        footer = view[-10 - _integer(view[-10:], 0) : -10]
        for field in FOOTER_BLOCKS:
            for offset, _, _ in _structs(footer, [field], "<qqq"):
                yield pyarrow.ipc.read_message(self._buffer.slice(min(max(offset, 0), self._buffer.size)))


def _unpacked_size(message: pa.Message) -> int:
    """What a message will unpack to. pyarrow can tell this only by unpacking it."""
    if (batch := BATCH_PATHS.get(message.type)) is None:
        return 0
    view = memoryview(message.metadata)
    is_packed = _follow(view, [*batch, BATCH_COMPRESSION])
    sizes = [
        _integer(message.body, offset, "<q") if is_packed else length
        for offset, length in _structs(view, [*batch, BATCH_BUFFERS], "<qq")
        if length and message.body
    ]
    # Booleans and nulls take less than a byte each until they are converted.
    cells = sum(max(length, 0) for length, _ in _structs(view, [*batch, BATCH_NODES], "<qq"))
    return max(sum(max(size, 0) for size in sizes), cells)


def _follow(view: memoryview, path: Sequence[int]) -> int:
    """Where some field numbers lead from the root of a flatbuffer; 0 if a field is absent."""
    position = _integer(view, 0)
    for field in path:
        slots = position - _integer(view, position)
        slot = 4 + 2 * field
        if slot >= _integer(view, slots, "<H") or not (offset := _integer(view, slots + slot, "<H")):
            return 0
        position += offset + _integer(view, position + offset, "<I")
    return position


def _structs(view: memoryview, path: Sequence[int], layout: str) -> Iterator[tuple[int, ...]]:
    position = _follow(view, path)
    size = _integer(view, position, "<I") * struct.calcsize(layout) if position else 0
    return struct.iter_unpack(layout, view[position + 4 :][:size])


def _integer(view: memoryview, position: int, layout: str = "<i") -> int:
    return int(struct.unpack_from(layout, view, position)[0])


def _plain(array: pa.Array, field: pa.Field) -> pa.Array:
    """pandas' periods and intervals as the text that it shows, and text in a type that pyarrow can take rows of."""
    # Where pandas is not loaded, its types are known only by the field's metadata.
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    options = (field.metadata or {}).get(b"ARROW:extension:metadata")
    if isinstance(kind := array.type, pa.ExtensionType):
        name = kind.extension_name
        options = kind.__arrow_ext_serialize__()
    if spell := {"pandas.period": _periods, "pandas.interval": _intervals}.get(name):
        array = whole(array)
        return spell(getattr(array, "storage", array), json.loads(options or "{}"))
    return next((array.cast(plain) for view, plain in VIEWS.items() if view == kind), array)


def _intervals(stored: pa.Array, options: dict[str, str]) -> pa.Array:
    brackets = BRACKETS.get(options.get("closed", ""), "(]")
    return pa.array(
        [ends and f"{brackets[0]}{ends['left']}, {ends['right']}{brackets[1]}" for ends in stored.to_pylist()]
    )


def _periods(stored: pa.Array, options: dict[str, str]) -> pa.Array:
    """A period is stored as its number since 1970."""
    coded = stored.dictionary_encode()
    numbers = coded.dictionary.to_numpy()
    unit, _, anchor = options.get("freq", "").lstrip("0123456789").partition("-")
    if unit == "Q":
        texts = [f"{1970 + number // 4}Q{number % 4 + 1}" for number in numbers.tolist()]
    elif unit == "W" and anchor in DAYS:
        # Week 1 is the first to end on or after 4 January 1970, a Sunday.
        ends = (7 * numbers - 4 + (DAYS.index(anchor) + 1) % 7).astype("datetime64[D]")
        texts = [f"{end - 6}/{end}" for end in ends]
    elif unit in UNITS:
        times = (numbers * (60 if unit in "hH" else 1)).astype(f"datetime64[{UNITS[unit]}]")
        texts = [text.replace("T", " ") for text in np.datetime_as_string(times).tolist()]
    else:
        raise Invalid("invalid_type", f"Periods of the frequency {quote(unit)} are not read. Save them as text.")
    return pa.array(texts, pa.string()).take(coded.indices)
