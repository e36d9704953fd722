"""Reads Parquet files a batch at a time, whatever the size of their row groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from scoreline.core.arrays import Ints
from scoreline.core.errors import Invalid
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.footers import stamp_of
from scoreline.datasets.paths import Root, shown
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.parquet import READ_OPTIONS, ParquetColumns
from scoreline.readers.tables import Stored, Table, read_fields, take
from scoreline.readers.where import Where

BUFFER_BYTES = 1 << 22
NO_LIMIT = 1 << 62
DELTAS = frozenset({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})


def changed(what: str = "A file") -> Invalid:
    return Invalid("source_changed", f"{what} changed while it was read. Try again once it is written.", "source")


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

    table: Table
    constants: Mapping[str, Any]
    size: int
    kept: Ints | None = None

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        own = iter(self.table.load([pick for pick in picks if pick.name not in self.constants]))
        first = np.zeros(self.size, np.int8)
        stored = [
            pa.DictionaryArray.from_arrays(first, [self.constants[name]]) if name in self.constants else next(own)
            for name, _, _ in picks
        ]
        return stored if self.kept is None else [take(values, self.kept) for values in stored]


@dataclass(frozen=True)
class Reader:
    root: Root
    fields: Sequence[Field]
    batch_rows: int
    where: Where | None = None
    """Its columns have their exact names. It may leave a piece without a batch."""

    @property
    def names(self) -> list[str]:
        names = [name for field in self.fields for name in field.columns]
        return list(dict.fromkeys([*names, *(self.where.names if self.where else ())]))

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
            try:
                with self.root.reaching(span.path):
                    batch = self._batch(records, start)
            except Invalid as refusal:
                refusal.index = start
                raise
            if batch is not None:
                yield batch
            start += records.size
        if start != span.rows.stop:
            detail = f"{shown(span.path)} does not hold the rows that its footer counted. Repair or remove it."
            raise Invalid("invalid_file", detail, "source")

    def _batch(self, records: _Records, start: int) -> Batch | None:
        places = np.arange(start, start + records.size)
        if self.where:
            names = self.where.names
            met = self.where.mask(dict(zip(names, records.read(self.where.picks(Headers(names))), strict=True)))
            if not met.any():
                return None
            if not met.all():
                records, places = replace(records, kept=np.flatnonzero(met)), places[met]
        return Batch(dict(zip(self.fields, read_fields(records, self.fields, NO_LIMIT), strict=True)), places)

    def _records(self, span: Span) -> Iterator[_Records]:
        with self.root.reaching(span.path), self.root.open(span.path) as stream:
            if stamp_of(stream) != span.stamp:
                raise changed(shown(span.path))
            file = pyarrow.parquet.ParquetFile(stream, **READ_OPTIONS)
            columns = ParquetColumns(file)
            leaves = columns.leaves(name for name in self.names if name not in span.constants)
            plain = (leaf for leaf in leaves if leaf not in columns.categories)
            file = pyarrow.parquet.ParquetFile(
                stream,
                metadata=file.metadata,
                read_dictionary=[leaf for leaf in plain if _can_stay_coded(file, leaf, span.row_groups)],
                buffer_size=BUFFER_BYTES // max(len(leaves) // 8, 1),
                pre_buffer=False,
                **READ_OPTIONS,
            )
            for records in file.reader.iter_batches(self.batch_rows, span.row_groups, leaves, use_threads=False):
                records.validate(full=True)
                if records.num_rows:
                    yield _Records(columns.table(records), span.constants, records.num_rows)


def _can_stay_coded(file: Any, leaf: int, row_groups: range) -> bool:
    """As codes, one long label in every row costs its length once. pyarrow cannot do that in nested or delta text."""
    column = file.schema.column(leaf)
    if column.physical_type != "BYTE_ARRAY" or len(file.reader.column_paths[leaf]) > 1:
        return False
    return all(DELTAS.isdisjoint(file.metadata.row_group(group).column(leaf).encodings) for group in row_groups)
