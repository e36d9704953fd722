"""A Parquet file.

The sizes in its footer are read here, from Thrift's compact protocol. pyarrow offers them too, but its accessor for a
column chunk aborts the process when the chunk's statistics are damaged.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from scoreline.readers.arrow import refusing_damage
from scoreline.readers.arrow_tables import InMemory, columns_of
from scoreline.readers.headers import Pick
from scoreline.readers.tables import FileTable, Reading, Stored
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
DELTA_LENGTH_BYTE_ARRAY = 6
DELTA_BYTE_ARRAY = 7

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
        self._instants = {path for leaf, path in stored if file.schema.column(leaf).physical_type == "INT96"}

    def leaves(self, names: Iterable[str]) -> list[int]:
        wanted = set(names)
        return [leaf for leaf, path in enumerate(self._paths) if wanted.intersection(accumulate(path, "{}.{}".format))]

    def table(self, records: pa.Table) -> InMemory:
        """`records` is a pyarrow table or batch of some leaves."""
        if self._instants:
            records = records.cast(pa.schema([self._zoned(field, ()) for field in records.schema]))
        return InMemory(records)

    def _zoned(self, field: pa.Field, above: tuple[str, ...]) -> Any:
        path = (*above, field.name)
        if pa.types.is_struct(field.type):
            return field.with_type(pa.struct([self._zoned(inner, path) for inner in field.type]))
        return field.with_type(pa.timestamp(field.type.unit, "UTC")) if path in self._instants else field


class Parquet(FileTable):
    def __init__(self, data: Buffer, reading: Reading) -> None:
        self._data = data
        self._buffer = pa.py_buffer(data)
        self._limit = reading.limit
        with refusing_damage("Parquet"):
            file = pyarrow.parquet.ParquetFile(self._buffer)
            self._metadata = file.metadata
            self._columns = ParquetColumns(file)
        self.names = self._columns.names

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        with refusing_damage("Parquet"):
            records = self._read(self._columns.leaves(pick.name for pick in picks.values()))
            records.validate(full=True)
            return self._columns.table(records).in_order(picks)

    def _read(self, leaves: list[int]) -> Any:
        columns = {leaf: self._metadata.schema.column(leaf) for leaf in leaves}
        widths = {leaf: WIDTHS.get(column.physical_type, max(column.length, 8)) for leaf, column in columns.items()}
        wanted = [chunk for chunk in chunks(self._data) if chunk.leaf in widths]
        check_size(sum(max(chunk.size, chunk.values * widths[chunk.leaf]) for chunk in wanted), self._limit)
        deltas = {chunk.leaf for chunk in wanted if {DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY} & chunk.encodings}
        # Text stays as codes where pyarrow can keep it so, and one long label in every row costs its length once.
        coded = [leaf for leaf in leaves if leaf not in deltas and leaf not in self._columns.categories]
        file = pyarrow.parquet.ParquetFile(self._buffer, metadata=self._metadata, read_dictionary=coded, **READ_OPTIONS)
        if self.most_rows < self._metadata.num_rows and not deltas:
            # A batch of coded text ends with its row group, so the first may be short.
            first = []
            for batch in file.reader.iter_batches(self.most_rows, range(file.num_row_groups), column_indices=leaves):
                first.append(batch)
                if sum(map(len, first)) >= self.most_rows:
                    break
            return pa.Table.from_batches(first)
        if not deltas:
            return file.reader.read_all(column_indices=leaves)
        # The footer sets no bound on the size of text that is stored as differences.
        batches = []
        size = 0
        for batch in file.reader.iter_batches(CAUTIOUS_ROWS, range(file.num_row_groups), column_indices=leaves):
            check_size(size := size + batch.nbytes, self._limit)
            batches.append(batch)
        return pa.Table.from_batches(batches)


class Chunk(NamedTuple):
    leaf: int
    values: int
    size: int
    encodings: frozenset[int]


def chunks(file: Buffer) -> Iterator[Chunk]:
    length = int.from_bytes(file[-8:-4], "little")
    try:
        for group in _Thrift(bytes(file[-8 - length : -8])).read(STRUCT)[ROW_GROUPS]:
            for leaf, chunk in enumerate(group[GROUP_CHUNKS]):
                about = chunk[CHUNK_METADATA]
                values = max(about[VALUES], group[GROUP_ROWS], 0)
                yield Chunk(leaf, values, max(about[UNCOMPRESSED_SIZE], 0), frozenset(about[ENCODINGS]))
    except (LookupError, TypeError, RecursionError):
        raise ValueError("its footer is malformed") from None


class _Thrift:
    def __init__(self, data: Buffer) -> None:
        self._data = data
        self._position = 0

    def read(self, kind: int) -> Any:
        """An integer, a list, or a struct as a dictionary by field number. Other values are skipped."""
        if kind in (SHORT, INTEGER, LONG):
            number = self._varint()
            return (number >> 1) ^ -(number & 1)
        if kind == STRUCT:
            fields = {}
            field = 0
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
