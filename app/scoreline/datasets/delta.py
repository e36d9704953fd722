"""The current version of a Delta table. `deltalake` reads the log, and the files are read through the root."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from scoreline.core.columns import Role
from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.datasets.dataset import Field, Piece, Source, columns_of
from scoreline.datasets.files import Root, reaching, rooted, shown
from scoreline.datasets.parquet import is_readable, kind_of
from scoreline.datasets.running import Runner
from scoreline.readers import arrow_tables
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.tables import Table
from scoreline.readers.where import Where

LOG = "_delta_log"


@dataclass(frozen=True)
class DeltaFile(Piece):
    root: Root
    path: str
    schema: pa.Schema
    """The table's, which may have gained columns since the file was written."""

    partition: Any
    """A pyarrow expression, which gives the columns that the table is partitioned by."""

    def tables(self, names: Sequence[str], most_rows: int) -> Iterator[tuple[Table, int]]:
        from pyarrow.dataset import ParquetFileFormat

        tops = [top for top in self.schema.names if any(f"{name}.".startswith(f"{top}.") for name in names)]
        with reaching(self.path), self.root.open(self.path) as stream:
            file = ParquetFileFormat().make_fragment(stream, partition_expression=self.partition)
            for records in file.to_batches(self.schema, tops, batch_size=most_rows, use_threads=False):
                if len(records):
                    yield arrow_tables.InMemory(records), len(records)


@dataclass(frozen=True)
class DeltaTable(Source):
    root: Root
    folder: str
    dataset: Any
    """pyarrow's, which knows each file's partition and statistics."""

    names: Sequence[str]
    stored: Sequence[str]
    where: Where | None = None

    @classmethod
    def named(cls, source: str, backend: Backend) -> Self | None:
        """None unless the source is the folder of one."""
        root, start, parts = rooted(source, backend)
        folder = "/".join(filter(None, [start, *parts]))
        logs = []
        with suppress(Invalid):
            logs = root.matching(folder, LOG)
        if not logs:
            return None
        try:
            import deltalake
        except ImportError:
            raise Invalid("source_unavailable", "Delta needs: pip install 'scoreline[delta]'.", "source") from None
        # The library reads the log by itself, so any link in it that leaves the root is refused first.
        for entry in root.matching(logs[0].path, "*"):
            root.real_path(entry.path)
        with reaching(logs[0].path):
            try:
                dataset = deltalake.DeltaTable(f"{root.address.rstrip('/')}/{folder}").to_pyarrow_dataset()
            except deltalake.exceptions.DeltaError:
                detail = (
                    f"{shown(folder)} is a Delta Lake table with deletion vectors, column mapping or another feature "
                    "that is not read, or its log is damaged. Export it as plain Parquet."
                )
                raise Invalid("versioned_table", detail, "source") from None
        names, _ = arrow_tables.columns_of(dataset.schema)
        return cls(root, folder, dataset, names, names)

    def narrowed(self, where: Where | None) -> Self:
        return replace(self, where=where and where.among(Headers(self.names)))

    def readable(self, names: Sequence[str], *, lists: bool = False) -> list[str]:
        blank = arrow_tables.InMemory(self.dataset.schema.empty_table())
        arrays = blank.load([Pick(name, Role.KEYS, name) for name in names])
        return [name for name, array in zip(names, arrays, strict=True) if is_readable(kind_of(array.type), lists)]

    def pieces(self, fields: Sequence[Field], most_values: int, runner: Runner) -> tuple[list[Piece], float]:
        from pyarrow.parquet import read_metadata

        schema = self.dataset.schema
        pieces: list[Piece] = []
        start = 0
        files = self.dataset.get_fragments(self.where and self.where.expression(schema))
        for file in sorted(files, key=lambda file: file.path):
            if ".." in file.path.split("/") or "://" in file.path or file.path.startswith("/"):
                raise Invalid("outside_root", f"{shown(self.folder)} lists a file outside its folder.", "source")
            path = f"{self.folder}/{file.path}".lstrip("/")
            with reaching(path), self.root.open(path) as stream:
                rows = range(start, start + read_metadata(stream).num_rows)
            # A Delta table never rewrites a file, so its name is its version.
            pieces.append(DeltaFile(shown(path), path, rows, 0, self.root, path, schema, file.partition_expression))
            start = rows.stop
        return pieces, len(columns_of(fields, self.where))
