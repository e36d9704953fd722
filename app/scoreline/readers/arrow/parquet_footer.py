"""The sizes in a Parquet footer, which is in Thrift's compact protocol.

pyarrow offers them too, but its accessor for a column chunk aborts the process when the chunk's statistics are damaged.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from scoreline.readers.upload import Bytes

# Field numbers and values from parquet.thrift.
ROW_GROUPS, GROUP_CHUNKS, GROUP_ROWS, CHUNK_METADATA = 4, 1, 3, 3
ENCODINGS, VALUES, UNCOMPRESSED_SIZE = 2, 5, 6
DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY = 6, 7

TRUE, FALSE, BYTE, SHORT, INTEGER, LONG, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)


class Chunk(NamedTuple):
    leaf: int
    values: int
    size: int
    encodings: frozenset[int]


def chunks(file: Bytes) -> Iterator[Chunk]:
    length = int.from_bytes(file[-8:-4], "little")
    try:
        for group in _Thrift(file[-8 - length : -8]).read(STRUCT)[ROW_GROUPS]:
            for leaf, chunk in enumerate(group[GROUP_CHUNKS]):
                about = chunk[CHUNK_METADATA]
                values = max(about[VALUES], group[GROUP_ROWS], 0)
                yield Chunk(leaf, values, max(about[UNCOMPRESSED_SIZE], 0), frozenset(about[ENCODINGS]))
    except (LookupError, TypeError, RecursionError):
        raise ValueError("its footer is malformed") from None


class _Thrift:
    def __init__(self, data: Bytes) -> None:
        self._data, self._position = data, 0

    def read(self, kind: int) -> Any:
        """An integer, a list, or a struct as a dictionary by field number. Other values are skipped."""
        if kind in (SHORT, INTEGER, LONG):
            number = self._varint()
            return (number >> 1) ^ -(number & 1)
        if kind == STRUCT:
            fields, field = {}, 0
            while header := self._byte():
                field = field + (header >> 4) if header >> 4 else self.read(SHORT)
                fields[field] = None if header & 15 in (TRUE, FALSE) else self.read(header & 15)
            return fields
        if kind in (LIST, SET):
            header = self._byte()
            count = header >> 4 if header >> 4 < 15 else self._varint()
            return [self.read(header & 15) for _ in range(count)]
        skipped = self._varint() if kind == BINARY else {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}[kind]
        self._position += skipped
        if self._position > len(self._data):
            raise IndexError
        return None

    def _byte(self) -> int:
        self._position += 1
        return self._data[self._position - 1]

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise IndexError
