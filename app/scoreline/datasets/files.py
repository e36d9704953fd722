"""Reads Parquet files a batch at a time, whatever the size of their row groups."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from scoreline.core import work
from scoreline.core.errors import Invalid, quote
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.paths import Root, shown
from scoreline.readers.arrow.arrays import LISTS, TEXTS
from scoreline.readers.tables import Pick, Stored, Table, read_fields

BUFFER_BYTES = 1 << 22
TAIL_BYTES = 1 << 14
NO_LIMIT = 1 << 62


@dataclass(frozen=True)
class Footer:
    kinds: Mapping[str, str | None]
    """What each column holds, in words; None for one that is saved without a type, having no values."""

    row_groups: Sequence[int]
    width: float
    """The values in a row of the columns asked about."""

    stamp: int


def read_footer(root: Root, path: str, names: Sequence[str] = ()) -> Footer:
    work.checkpoint()
    with root.reaching(path), root.open(path) as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        schema = file.schema_arrow
        for name in names:
            if len(schema.get_all_field_indices(name)) > 1:
                detail = f"{shown(path)} has several columns called {quote(name)}. Rename all but one."
                raise Invalid("ambiguous_column", detail, "source")
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        sizes, width = [group.num_rows for group in groups], 0.0
        if any(sizes):
            largest = groups[sizes.index(max(sizes))]
            width = sum(largest.column(leaf).num_values for leaf in _leaves(file, names)) / largest.num_rows
        return Footer({column.name: _kind(column.type) for column in schema}, sizes, width, _stamp(stream))


def _stamp(stream: Any) -> int:
    """Tells a file that is rewritten between two passes, by the offsets and statistics at its end."""
    stream.seek(0, 2)
    stream.seek(max(stream.tell() - TAIL_BYTES, 0))
    return zlib.crc32(stream.read(TAIL_BYTES))


def changed(what: str = "A file") -> Invalid:
    return Invalid("source_changed", f"{what} changed while it was read. Try again once it is written.", "source")


def _leaves(file: Any, names: Sequence[str]) -> list[int]:
    wanted = set(names)
    return [leaf for leaf, path in enumerate(file.reader.column_paths) if path[0] in wanted]


def _kind(kind: Any) -> str | None:
    """Types that differ only in how they are stored are one kind."""
    if isinstance(kind, pa.BaseExtensionType):
        return _kind(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _kind(kind.value_type)
    if isinstance(kind, LISTS):
        return (cells := _kind(kind.value_type)) and f"lists of {cells}"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    if any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return "numbers"
    return None if pa.types.is_null(kind) else "text" if kind in TEXTS else str(kind)[:40]


@dataclass(frozen=True)
class Span:
    """Neighbouring row groups of one file."""

    path: str
    stamp: int
    constants: Mapping[str, Any]
    """The columns that its folders give."""

    row_groups: range
    rows: range
    """Their numbers in the whole data set."""


@dataclass(frozen=True)
class Piece:
    """What one task reads."""

    spans: Sequence[Span]


@dataclass(frozen=True)
class _Records(Table):
    """Some rows of a file."""

    records: Any
    constants: Mapping[str, Any]
    size: int

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        first = np.zeros(self.size, np.int8)
        return [
            pa.DictionaryArray.from_arrays(first, [self.constants[name]])
            if name in self.constants
            else self.records[name]
            for name, _, _ in picks
        ]


@dataclass(frozen=True)
class Reader:
    root: Root
    fields: Sequence[Field]
    batch_rows: int

    def batches(self, piece: Piece) -> Iterator[Batch]:
        """Small files and row groups are joined, so that they cost no more to score than large ones."""
        waiting, size = list[Batch](), 0
        for span in piece.spans:
            for batch in self.read(span):
                waiting.append(batch)
                if (size := size + len(batch)) > self.batch_rows // 2:
                    yield Batch.join(waiting)
                    waiting, size = [], 0
        if waiting:
            yield Batch.join(waiting)

    def read(self, span: Span) -> Iterator[Batch]:
        start = span.rows.start
        for records in self._records(span):
            work.checkpoint()
            table = _Records(records, span.constants, records.num_rows)
            try:
                with self.root.reaching(span.path):
                    columns = read_fields(table, self.fields, NO_LIMIT)
            except Invalid as refusal:
                refusal.index = start
                raise
            yield Batch(dict(zip(self.fields, columns, strict=True)), np.arange(start, start + table.size))
            start += table.size
        if start != span.rows.stop:
            detail = f"{shown(span.path)} does not hold the rows that its footer counted. Repair or remove it."
            raise Invalid("invalid_file", detail, "source")

    def _records(self, span: Span) -> Iterator[Any]:
        names = [name for field in self.fields for name in field.columns if name not in span.constants]
        with self.root.reaching(span.path), self.root.open(span.path) as stream:
            if _stamp(stream) != span.stamp:
                raise changed(shown(span.path))
            file = pyarrow.parquet.ParquetFile(stream)
            leaves = _leaves(file, names)
            # Flat text stays as codes, so that one long label in every row costs its length once.
            flat = [leaf for leaf in leaves if not file.schema.column(leaf).max_repetition_level]
            file = pyarrow.parquet.ParquetFile(
                stream,
                metadata=file.metadata,
                read_dictionary=flat,
                buffer_size=BUFFER_BYTES // max(len(leaves) // 8, 1),
                pre_buffer=False,
                page_checksum_verification=True,
            )
            for records in file.reader.iter_batches(self.batch_rows, span.row_groups, leaves, use_threads=False):
                records.validate(full=True)
                if records.num_rows:
                    yield records
