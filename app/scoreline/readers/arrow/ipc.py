"""An Arrow stream or file in a body."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.ipc

from scoreline.readers.arrow.arrays import refusing_damage
from scoreline.readers.arrow.table import InMemory, columns_of
from scoreline.readers.tables import File, Pick, Reading, Stored, check_size
from scoreline.readers.upload import Bytes

# Field numbers from Arrow's File.fbs and Message.fbs.
FOOTER_BLOCKS, MESSAGE_HEADER, DICTIONARY_DATA = (2, 3), 2, 1
BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION = 1, 2, 3


class Arrow(File):
    def __init__(self, data: Bytes, reading: Reading) -> None:
        self._buffer, self._is_file = pa.py_buffer(data), data.startswith(b"ARROW1")
        with refusing_damage("Arrow"):
            self.names, self._paths = columns_of(self._open(None).schema)
            # Without its end marker, a stream cut between two batches would pass for a whole one.
            if not self._is_file and not data.endswith(b"\xff\xff\xff\xff\0\0\0\0"):
                raise EOFError("the stream has no end marker: close the writer before sending it")
            try:
                size = sum(map(_unpacked_size, self._messages()))
            except struct.error:
                raise ValueError("its metadata points outside itself") from None
        check_size(size, reading.limit)

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        with refusing_damage("Arrow"):
            table = self._open(sorted({self._paths[place][0] for place in picks})).read_all()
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


def _unpacked_size(message: Any) -> int:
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
        self._view, self._position = view, position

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
