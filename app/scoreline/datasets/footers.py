"""What a Parquet file says of itself, before any row is read."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from scoreline.core.columns import Role
from scoreline.datasets.paths import Root
from scoreline.readers.arrow import LISTS, TEXTS, is_vector
from scoreline.readers.headers import Pick
from scoreline.readers.parquet import READ_OPTIONS, ParquetColumns
from scoreline.readers.where import Where

TAIL_BYTES = 1 << 14


@dataclass(frozen=True)
class Footer:
    columns: Sequence[str]
    """Those at the top, without the fields of structs."""

    kinds: Mapping[str, str | None]
    """What each column that was asked about holds, in words; None for one that has no type, having no values."""

    row_groups: Sequence[int]
    skipped: frozenset[int]
    """The row groups whose statistics show that `where` keeps none of their rows."""

    width: float
    """The values in a row of the columns asked about."""

    stamp: int


def names_in_file(root: Root, path: str) -> list[str]:
    with root.reaching(path), root.open(path) as stream:
        return ParquetColumns(pyarrow.parquet.ParquetFile(stream, **READ_OPTIONS)).names


def read_footer(root: Root, path: str, names: Sequence[str], where: Where | None) -> Footer:
    with root.reaching(path), root.open(path) as stream:
        file = pyarrow.parquet.ParquetFile(stream, **READ_OPTIONS)
        columns = ParquetColumns(file)
        leaves = columns.leaves(names)
        blank = columns.table(file.reader.read_row_groups([], column_indices=leaves, use_threads=False))
        held = set(names).intersection(blank.names)
        picks = [Pick(name, Role.KEYS, name) for name in names if name in held]
        kinds = {pick.name: _kind(array.type) for pick, array in zip(picks, blank.load(picks), strict=True)}
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        sizes, width = [group.num_rows for group in groups], 0.0
        if any(sizes):
            largest = groups[sizes.index(max(sizes))]
            width = sum(largest.column(leaf).num_values for leaf in leaves) / largest.num_rows
        skipped = frozenset(range(len(sizes))).difference(_may_match(stream, where)) if where else frozenset[int]()
        return Footer(file.schema_arrow.names, kinds, sizes, skipped, width, stamp_of(stream))


def _may_match(stream: Any, where: Where) -> list[int]:
    import pyarrow.dataset

    fragment = pyarrow.dataset.ParquetFileFormat().make_fragment(stream)
    return [group.id for group in fragment.subset(where.expression(fragment.physical_schema)).row_groups]


def stamp_of(stream: Any) -> int:
    """Tells a file that is rewritten between two passes, by the offsets and statistics at its end."""
    stream.seek(0, 2)
    stream.seek(max(stream.tell() - TAIL_BYTES, 0))
    return zlib.crc32(stream.read(TAIL_BYTES))


def _kind(kind: Any) -> str | None:
    """Types that differ only in how they are stored are one kind."""
    if isinstance(kind, pa.UuidType):
        return "text"
    if isinstance(kind, pa.BaseExtensionType):
        return _kind(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _kind(kind.value_type)
    if is_vector(kind):
        return "lists of numbers"
    if isinstance(kind, LISTS):
        return (cells := _kind(kind.value_type)) and f"lists of {cells}"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    if any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return "numbers"
    return None if pa.types.is_null(kind) else "text" if kind in TEXTS else str(kind)[:40]
