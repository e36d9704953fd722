"""Tables in Arrow's own layout: one that is in memory already, and a stream or a file in a body."""

import json
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.ipc

from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.arrow import is_vector, refusing_damage, whole
from scoreline.readers.headers import Pick
from scoreline.readers.tables import FileTable, Reading, Stored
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
MESSAGE_HEADER = 2
DICTIONARY_DATA = 1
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
        if pa.types.is_struct(field.type) and len(field.type) and not is_vector(field.type) and not _extends(field):
            yield from _leaves(field.type, f"{prefix}{field.name}.", (*path, place))
        else:
            yield prefix + field.name, (*path, place)


def _extends(field: pa.Field) -> bool:
    return b"ARROW:extension:name" in (field.metadata or ())


class InMemory(FileTable):
    """A pyarrow table or record batch."""

    def __init__(self, table: pa.Table) -> None:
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

    def _column(self, path: Path) -> pa.Array:
        array = self._table.column(path[0]).slice(0, self.most_rows)
        field = self._table.schema.field(path[0])
        for place in path[1:]:
            array = array.flatten()[place]
            field = field.type.field(place)
        array = as_written(array, field.metadata or {})
        # DuckDB does not mark an enum as ordered. Only it has unsigned codes and no note of another library's.
        if (
            pa.types.is_dictionary(kind := array.type)
            and kind.index_type in (pa.uint8(), pa.uint16())
            and not field.metadata
        ):
            array = whole(array)
            array = pa.DictionaryArray.from_arrays(array.indices, array.dictionary, ordered=True, safe=False)
        # pyarrow cannot take rows of the types that Polars and DuckDB use for text.
        return next((array.cast(plain) for view, plain in VIEWS.items() if view == array.type), array)


class Arrow(FileTable):
    def __init__(self, data: Buffer, reading: Reading) -> None:
        self._buffer = pa.py_buffer(data)
        self._is_file = data[:6] == b"ARROW1"
        with refusing_damage("Arrow"):
            self.names, self._paths = columns_of(self._open(None).schema)
            # Without its end marker, a stream cut between two batches would pass for a whole one.
            if not self._is_file and data[-8:] != b"\xff\xff\xff\xff\0\0\0\0":
                raise EOFError("the stream has no end marker: close the writer before sending it")
            try:
                size = sum(map(_unpacked_size, self._messages()))
            except struct.error:
                raise ValueError("its metadata points outside itself") from None
        check_size(size, reading.limit)

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        with refusing_damage("Arrow"):
            table = self._open(sorted({self._paths[place][0] for place in picks})).read_all()
            table = table.slice(0, self.most_rows)
            table.validate(full=True)
            return InMemory(table).in_order(picks)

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
        (length,) = struct.unpack("<i", view[-10:-6])
        footer = _Flatbuffer.root(view[-10 - length : -10])
        for field in FOOTER_BLOCKS:
            for offset, _, _ in footer.structs(field, "<qqq"):
                yield pyarrow.ipc.read_message(self._buffer.slice(min(max(offset, 0), self._buffer.size)))


def _unpacked_size(message: pa.Message) -> int:
    """What a message will unpack to. pyarrow can tell this only by unpacking it."""
    batch = _Flatbuffer.root(memoryview(message.metadata)).table(MESSAGE_HEADER)
    if batch and message.type == "dictionary":
        batch = batch.table(DICTIONARY_DATA)
    if batch is None or message.type not in ("record batch", "dictionary"):
        return 0
    sizes = [
        struct.unpack_from("<q", message.body, offset)[0] if batch.table(BATCH_COMPRESSION) else length
        for offset, length in batch.structs(BATCH_BUFFERS, "<qq")
        if length and message.body
    ]
    # Booleans and nulls take less than a byte each until they are converted.
    cells = sum(max(length, 0) for length, _ in batch.structs(BATCH_NODES, "<qq"))
    return max(sum(max(size, 0) for size in sizes), cells)


class _Flatbuffer:
    def __init__(self, view: memoryview, position: int) -> None:
        self._view = view
        self._position = position

    @classmethod
    def root(cls, view: memoryview) -> "_Flatbuffer":
        return cls(view, struct.unpack_from("<I", view)[0])

    def table(self, field: int) -> "_Flatbuffer | None":
        position = self._follow(field)
        return None if position is None else _Flatbuffer(self._view, position)

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        position = self._follow(field)
        size = 0 if position is None else self._number("<I", position) * struct.calcsize(layout)
        return struct.iter_unpack(layout, self._view[(position or 0) + 4 :][:size])

    def _follow(self, field: int) -> int | None:
        slots = self._position - self._number("<i", self._position)
        slot = 4 + 2 * field
        offset = self._number("<H", slots + slot) if slot < self._number("<H", slots) else 0
        return self._position + offset + self._number("<I", self._position + offset) if offset else None

    def _number(self, layout: str, position: int) -> int:
        return int(struct.unpack_from(layout, self._view, position)[0])


def as_written(array: pa.Array, metadata: Mapping[bytes, bytes]) -> pa.Array:
    """Where pandas is not loaded, the type is known only by the `metadata` of its field."""
    is_coded = pa.types.is_dictionary(array.type)
    kind = array.type.value_type if is_coded else array.type
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    options = metadata.get(b"ARROW:extension:metadata")
    if isinstance(kind, pa.ExtensionType):
        name = kind.extension_name
        options = kind.__arrow_ext_serialize__()
    if name not in ("pandas.period", "pandas.interval"):
        return array
    array = whole(array)
    stored = array.dictionary if is_coded else array
    stored = getattr(stored, "storage", stored)
    texts = (_periods if name == "pandas.period" else _intervals)(stored, json.loads(options or "{}"))
    return pa.DictionaryArray.from_arrays(array.indices, texts, ordered=array.type.ordered) if is_coded else texts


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
