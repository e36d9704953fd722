"""A Parquet file in a body."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet

from scoreline.core import work
from scoreline.core.columns import Column
from scoreline.readers.arrow.arrays import from_arrow, refusing_damage
from scoreline.readers.arrow.parquet_footer import chunks
from scoreline.readers.envelope.packing import expect_unpacking
from scoreline.readers.tables import Pick, Reading, check_size
from scoreline.readers.upload import Bytes

WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT96": 12, "BYTE_ARRAY": 4}
CAUTIOUS_ROWS = 256


class Parquet:
    def __init__(self, data: Bytes, reading: Reading) -> None:
        self._data, self._buffer, self._limit = data, pa.py_buffer(data), reading.limit
        with refusing_damage("Parquet"):
            file = pyarrow.parquet.ParquetFile(self._buffer)
            self._metadata = file.metadata
            self.names: list[str] = file.schema_arrow.names
            self._owners = [path[0] for path in file.reader.column_paths]

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        names = {pick.name for pick in picks}
        leaves = [leaf for leaf, owner in enumerate(self._owners) if owner in names]
        if not leaves:
            return []
        with refusing_damage("Parquet"):
            table = self._read_whole(leaves) if self._check_size(leaves) else self._read_warily(leaves)
            table.validate(full=True)
            return [from_arrow(table[pick.name], pick.role, pick.field) for pick in picks]

    def _check_size(self, leaves: list[int]) -> bool:
        """Judge by the footer, and tell whether it bounds the size: text stored as differences has no such bound."""
        columns = {leaf: self._metadata.schema.column(leaf) for leaf in leaves}
        widths = {leaf: WIDTHS.get(column.physical_type, max(column.length, 8)) for leaf, column in columns.items()}
        wanted = [chunk for chunk in chunks(self._data) if chunk.leaf in widths]
        size = sum(max(chunk.size, chunk.values * widths[chunk.leaf]) for chunk in wanted)
        check_size(size, self._limit)
        expect_unpacking(size)
        return not any(chunk.is_delta_text for chunk in wanted)

    def _read_whole(self, leaves: list[int]) -> pa.Table:
        # Text stays as codes, so that one long label in every row costs its length once.
        file = pyarrow.parquet.ParquetFile(self._buffer, metadata=self._metadata, read_dictionary=leaves)
        return file.reader.read_all(column_indices=leaves)

    def _read_warily(self, leaves: list[int]) -> pa.Table:
        file = pyarrow.parquet.ParquetFile(self._buffer, metadata=self._metadata)
        batches, size = [], 0
        for batch in file.reader.iter_batches(CAUTIOUS_ROWS, range(file.num_row_groups), column_indices=leaves):
            work.checkpoint()
            check_size(size := size + batch.nbytes, self._limit)
            batches.append(batch)
        return pa.Table.from_batches(batches)
