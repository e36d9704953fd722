"""A Parquet file.

The sizes in its footer are read here, from Thrift's compact protocol. pyarrow offers them too, but its accessor for a
column chunk aborts the process when the chunk's statistics are damaged. It has parsed the footer by then, so the
lengths in it are sound.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from scoreline.readers.arrow import refusing_damage
from scoreline.readers.arrow_tables import InMemory, columns_of
from scoreline.readers.headers import Pick
from scoreline.readers.tables import Reading, Stored, Table
from scoreline.readers.upload import Buffer, check_size

WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT96": 12, "BYTE_ARRAY": 4}
CAUTIOUS_ROWS = 256
READ_OPTIONS = {"page_checksum_verification": True, "coerce_int96_timestamp_unit": "us"}
"""In nanoseconds, the 9999-12-31 that marks an open end would wrap around."""

# Field numbers and values from parquet.thrift.
ROW_GROUPS = 4
GROUP_CHUNKS = 1
GROUP_ROWS = 3
CHUNK_METADATA = 3
ENCODINGS = 2
VALUES = 5
UNCOMPRESSED_SIZE = 6
DELTA_ENCODINGS = {6, 7}

TRUE, FALSE, BYTE, SHORT, INTEGER, LONG, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)


class ParquetColumns:
    """How the names of a file's columns lead to its leaves, and its leaves back to a table."""

    def __init__(self, file: pyarrow.parquet.ParquetFile) -> None:
        self.names, _ = columns_of(file.schema_arrow)
        self._paths = [tuple(path) for path in file.reader.column_paths]
        categories = {field.name for field in file.schema_arrow if pa.types.is_dictionary(field.type)}
        self.categories = {leaf for leaf, path in enumerate(self._paths) if path[0] in categories}
        """These leaves come as codes anyway, and asking for that would lose whether their levels are ordered."""
        # Spark and Hive write instants as INT96, which has no place for a zone. pyarrow notes its own types.
        stored = [] if b"ARROW:schema" in (file.metadata.metadata or ()) else enumerate(self._paths)
        self._instants = {".".join(path) for leaf, path in stored if file.schema.column(leaf).physical_type == "INT96"}

    def leaves(self, names: Iterable[str]) -> list[int]:
        wanted = set(names)
        return [leaf for leaf, path in enumerate(self._paths) if wanted.intersection(accumulate(path, "{}.{}".format))]

    def table(self, records: pa.Table) -> InMemory:
        """`records` is a pyarrow table or batch of some leaves."""
        return InMemory(records, self._instants)


class Parquet(Table):
    def __init__(self, data: Buffer, reading: Reading) -> None:
        self._data = data
        self._buffer = pa.py_buffer(data)
        self._limit = reading.limit
        with refusing_damage("Parquet"):
            file = pyarrow.parquet.ParquetFile(self._buffer)
            self._metadata = file.metadata
            self._columns = ParquetColumns(file)
        self.names = self._columns.names

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        with refusing_damage("Parquet"):
            records = self._read(self._columns.leaves(pick.name for pick in picks))
            records.validate(full=True)
            return self._columns.table(records).load(picks)

    def _read(self, leaves: list[int]) -> pa.Table:
        size = 0
        deltas = set()
        for leaf, about, rows in _chunks(self._data, set(leaves)):
            column = self._metadata.schema.column(leaf)
            width = WIDTHS.get(column.physical_type, max(column.length, 8))
            size += max(about[UNCOMPRESSED_SIZE], about[VALUES] * width, rows * width, 0)
            if DELTA_ENCODINGS.intersection(about[ENCODINGS]):
                deltas.add(leaf)
        check_size(size, self._limit)
        # Text stays as codes where pyarrow can keep it so, and one long label in every row costs its length once.
        coded = set(leaves) - deltas - self._columns.categories
        file = pyarrow.parquet.ParquetFile(self._buffer, metadata=self._metadata, read_dictionary=coded, **READ_OPTIONS)
        if not deltas and self.most_rows >= self._metadata.num_rows:
            return file.reader.read_all(column_indices=leaves)
        # The footer sets no bound on the size of text that is stored as differences.
        batches = []
        size = rows = 0
        for batch in file.reader.iter_batches(
            CAUTIOUS_ROWS if deltas else self.most_rows, range(file.num_row_groups), leaves
        ):
            check_size(size := size + batch.nbytes, self._limit)
            batches.append(batch)
            if (rows := rows + len(batch)) >= self.most_rows:
                break
        return pa.Table.from_batches(batches)


def _chunks(file: Buffer, leaves: set[int]) -> Iterator[tuple[int, Any, int]]:
    """The leaf, the metadata and the number of rows of each chunk of these leaves."""
    length = int.from_bytes(file[-8:-4], "little")
    for group in _thrift(io.BytesIO(file[-8 - length : -8]), STRUCT)[ROW_GROUPS]:
        for leaf in leaves:
            yield leaf, group[GROUP_CHUNKS][leaf][CHUNK_METADATA], group[GROUP_ROWS]


def _thrift(stream: io.BytesIO, kind: int) -> Any:
    """An integer, a list, a struct as a dictionary by field number, or the bytes of any other value."""
    if kind in (SHORT, INTEGER, LONG):
        number = _varint(stream)
        return (number >> 1) ^ -(number & 1)
    if kind == STRUCT:
        fields = {}
        field = 0
        while header := stream.read(1)[0]:
            step, kind = divmod(header, 16)
            field = field + step if step else _thrift(stream, SHORT)
            fields[field] = None if kind in (TRUE, FALSE) else _thrift(stream, kind)
        return fields
    if kind in (LIST, SET):
        count, kind = divmod(stream.read(1)[0], 16)
        return [_thrift(stream, kind) for _ in range(count if count < 15 else _varint(stream))]
    return stream.read(_varint(stream) if kind == BINARY else 8 if kind == DOUBLE else 1)


def _varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_varint(stream) << 7)
