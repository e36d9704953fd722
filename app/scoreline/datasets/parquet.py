"""Parquet files as one source. Their footers say how to cut them into pieces, and their folders add columns."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import add
from typing import IO, Any, Self, TypeAlias
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from scoreline.core.columns import Role
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.datasets.backend import Backend
from scoreline.datasets.dataset import PIECES_A_TASK, Field, Piece, Source, changed, columns_of, no_row_left
from scoreline.datasets.files import Root, find_files, reaching, shown
from scoreline.datasets.running import Runner
from scoreline.readers.arrow import LISTS, TEXTS, is_vector
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import from_list
from scoreline.readers.parquet import READ_OPTIONS, ParquetColumns
from scoreline.readers.spelling import Notation, typed_values
from scoreline.readers.tables import Stored, Table
from scoreline.readers.where import Where

BUFFER_BYTES = 1 << 22
TAIL_BYTES = 1 << 14
FEWEST_PIECES = 4
PARSED_ROW_GROUPS = 40_000
DELTAS = frozenset({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PANDAS_INDEX = "__index_level_"
"""pandas saves its index as a column in some files and not in others, depending on the rows that it was left with."""

Folders: TypeAlias = Mapping[str, str | None]
"""What folders named as in `region=north` say of every row in a file."""


@dataclass(frozen=True)
class Footer:
    columns: Sequence[str]
    """Those at the top, without the fields of structs."""

    kinds: Mapping[str, str | None]
    """What each column that was asked about holds, in words; None for one that has no type, having no values."""

    row_groups: Sequence[int]
    matching: frozenset[int]
    """The row groups whose statistics do not show that `where` keeps none of their rows."""

    width: float
    """The values in a row of the columns asked about."""

    version: int


@dataclass(frozen=True)
class RowGroups(Piece):
    root: Root
    path: str
    numbers: range
    constants: Mapping[str, object]
    """The columns that the folders give."""

    def tables(self, names: Sequence[str], most_rows: int) -> Iterator[tuple[Table, int]]:
        size = 0
        with reaching(self.path), self.root.open(self.path) as stream:
            if _version(stream) != self.version:
                raise changed(self.title)
            file = ParquetFile(stream, **READ_OPTIONS)
            columns = ParquetColumns(file)
            leaves = columns.leaves(name for name in names if name not in self.constants)
            coded = [leaf for leaf in leaves if leaf not in columns.categories and self._can_stay_coded(file, leaf)]
            file = ParquetFile(
                stream,
                metadata=file.metadata,
                read_dictionary=coded,
                buffer_size=BUFFER_BYTES // max(len(leaves) // 8, 1),
                pre_buffer=False,
                **READ_OPTIONS,
            )
            for records in file.reader.iter_batches(most_rows, self.numbers, leaves, use_threads=False):
                records.validate(full=True)
                size += len(records)
                if len(records):
                    yield _WithConstants(columns.table(records), self.constants, len(records)), len(records)
        if size != len(self.rows):
            detail = f"{self.title} does not hold the rows that its footer counted. Repair or remove it."
            raise Invalid("invalid_file", detail, "source")

    def _can_stay_coded(self, file: ParquetFile, leaf: int) -> bool:
        """As codes, one long label in every row costs its length once. pyarrow cannot keep nested or delta text so."""
        if file.schema.column(leaf).physical_type != "BYTE_ARRAY" or len(file.reader.column_paths[leaf]) > 1:
            return False
        return all(DELTAS.isdisjoint(file.metadata.row_group(each).column(leaf).encodings) for each in self.numbers)


@dataclass(frozen=True)
class _WithConstants(Table):
    table: Table
    constants: Mapping[str, object]
    size: int

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        own = iter(self.table.load([pick for pick in picks if pick.name not in self.constants]))
        codes = np.zeros(self.size, np.int8)
        return [
            pa.DictionaryArray.from_arrays(codes, [self.constants[name]]) if name in self.constants else next(own)
            for name, _, _ in picks
        ]


@dataclass(frozen=True)
class ParquetFiles(Source):
    root: Root
    files: Mapping[str, Folders]
    """By their paths, in order."""

    stored: Sequence[str]
    """The columns of the first file."""

    names: Sequence[str]
    warnings: Sequence[Notice] = ()
    where: Where | None = None

    @classmethod
    def named(cls, source: str, backend: Backend) -> Self:
        root, start, paths, others = find_files(source, backend)
        files = {path: _folders(path.removeprefix(start)) for path in paths}
        with reaching(paths[0]), root.open(paths[0]) as stream:
            stored = ParquetColumns(ParquetFile(stream, **READ_OPTIONS)).names
        message = f"Files that are not named as Parquet files are not read ({len(others):,} in all): "
        warnings = [Notice("other_files", message + ", ".join(map(shown, others[:3])) + ".")] if others else []
        return cls(root, files, stored, list(dict.fromkeys([*stored, *files[paths[0]]])), warnings)

    def narrowed(self, where: Where | None) -> Self:
        if where is None:
            return self
        conditions = where.among(Headers(self.names)).conditions
        of_rows = tuple(condition for condition in conditions if condition.column in self.stored)
        of_folders = tuple(condition for condition in conditions if condition.column not in self.stored)
        files = self._in_folders(replace(where, conditions=of_folders)) if of_folders else self.files
        return replace(self, files=files, where=replace(where, conditions=of_rows) if of_rows else None)

    def _in_folders(self, where: Where) -> dict[str, Folders]:
        columns = {}
        for name in where.names:
            for path, folders in self.files.items():
                if name not in folders:
                    raise _other_columns(f"{shown(path)} has no folder for {quote(name)}, which the first file has.")
            columns[name] = from_list(self._folder_column(name, Role.KEYS), Role.KEYS, f"where.{name[:40]}")
        if not (files := dict(compress(self.files.items(), where.mask(columns)))):
            raise no_row_left()
        return files

    def _folder_column(self, name: str, role: Role | None) -> list[Any]:
        """Its value for each file, typed as the cells of a CSV column are. Without a role they stay text."""
        cells = [folders.get(name) for folders in self.files.values()]
        texts = sorted(set(filter(None, cells)))
        typed = role and typed_values(texts, Role.KEYS if role is Role.NUMBERS else role, Notation("."))
        # Writers have their own name for a null, so with no number beside it `country=NA` is Namibia.
        values: dict[str | None, Any] = dict(
            zip(texts, typed if typed and set(typed) != {None} else texts, strict=True)
        )
        return list(map(values.get, cells))

    def readable(self, names: Sequence[str], *, lists: bool = False) -> list[str]:
        kinds = _footer(self.root, next(iter(self.files)), names, None).kinds
        return [name for name in names if is_readable(kinds.get(name), lists)]

    def pieces(self, fields: Sequence[Field], most_values: int, runner: Runner) -> tuple[list[Piece], float]:
        names = columns_of(fields, self.where)
        paths = list(self.files)
        tasks = [paths[start : start + PIECES_A_TASK] for start in range(0, len(paths), PIECES_A_TASK)]
        footers = runner.reduce("files", tasks, partial(_footers, self.root, names, self.where), add)
        self._check_columns(footers, names)
        if not any(any(footer.row_groups) for footer in footers):
            raise Invalid("empty", "The files of source hold no rows.", "source")
        width = max(*(footer.width for footer in footers), len(names))
        pieces: list[Piece] = []
        start = 0
        for path, footer, constants in zip(paths, footers, self._constants(footers, fields), strict=True):
            for numbers, own in _runs(footer, most_values / width):
                rows = range(start + own.start, start + own.stop)
                pieces.append(
                    RowGroups(shown(path), footer.version, rows, own.start, self.root, path, numbers, constants)
                )
            start += sum(footer.row_groups)
        return pieces, width

    def _check_columns(self, footers: Sequence[Footer], names: Sequence[str]) -> None:
        expected = None
        kinds: dict[str, tuple[str, str]] = {}
        for (path, folders), footer in zip(self.files.items(), footers, strict=True):
            columns = {name for name in (*footer.columns, *folders) if not name.startswith(PANDAS_INDEX)}
            columns.update(footer.kinds)
            expected = expected or columns
            if columns != expected:
                odd = {"lacks": expected - columns, "adds": columns - expected}
                how = " and ".join(f"{verb} {quote_some(sorted(odd[verb]))}" for verb in odd if odd[verb])
                raise _other_columns(f"{shown(path)} has other columns than {shown(next(iter(self.files)))}: it {how}.")
            for name in names if any(footer.row_groups) else ():
                if kind := footer.kinds.get(name, "a folder's value"):
                    first, file = kinds.setdefault(name, (kind, path))
                    if kind != first:
                        detail = f"{quote(name)} holds {kind} in {shown(path)} but {first} in {shown(file)}."
                        raise _other_columns(detail)

    def _constants(self, footers: Sequence[Footer], fields: Sequence[Field]) -> list[dict[str, object]]:
        """For each file, its folders' columns. Its own column wins, and labels beside labels of text stay text."""
        roles: dict[str, Role | None] = {name: field.role for field in fields for name in field.columns}
        labels = [name for field in fields if field.role is Role.LABELS for name in field.columns]
        if any(footer.kinds.get(name) == "text" for footer in footers for name in labels):
            roles |= dict.fromkeys(labels)
        columns = {name: self._folder_column(name, role) for name, role in roles.items()}
        return [
            {name: column[number] for name, column in columns.items() if name not in footer.kinds}
            for number, footer in enumerate(footers)
        ]


def _other_columns(detail: str) -> Invalid:
    return Invalid("other_columns", f"{detail} Save all files alike, or name only some.", "source")


def _folders(path: str) -> Folders:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value in ("", HIVE_NULL) else unquote(value) for key, value in pairs}


def _runs(footer: Footer, most_rows: float) -> Iterator[tuple[range, range]]:
    """The numbers of neighbouring row groups that make a piece, and of their rows in the file."""
    # Every task parses the whole footer, so a file of very many row groups goes to only a few.
    most_pieces = max(FEWEST_PIECES, PARSED_ROW_GROUPS // max(len(footer.row_groups), 1))
    most_rows = max(most_rows, sum(footer.row_groups) // most_pieces)
    first = start = stop = 0
    for number, rows in enumerate(footer.row_groups):
        stop += rows
        is_read = number in footer.matching
        if not is_read or stop - start >= most_rows or number + 1 not in footer.matching:
            if is_read and stop > start:
                yield range(first, number + 1), range(start, stop)
            first = number + 1
            start = stop


def _footers(root: Root, names: Sequence[str], where: Where | None, paths: Sequence[str]) -> list[Footer]:
    return [_footer(root, path, names, where) for path in paths]


def _footer(root: Root, path: str, names: Sequence[str], where: Where | None) -> Footer:
    with reaching(path), root.open(path) as stream:
        file = ParquetFile(stream, **READ_OPTIONS)
        columns = ParquetColumns(file)
        leaves = columns.leaves(names)
        blank = columns.table(file.reader.read_row_groups([], column_indices=leaves, use_threads=False))
        picks = [Pick(name, Role.KEYS, name) for name in set(names).intersection(blank.names)]
        kinds = {pick.name: kind_of(array.type) for pick, array in zip(picks, blank.load(picks), strict=True)}
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        sizes = [group.num_rows for group in groups]
        width = 0.0
        if any(sizes):
            largest = groups[sizes.index(max(sizes))]
            width = sum(largest.column(leaf).num_values for leaf in leaves) / largest.num_rows
        matching = frozenset(_may_match(stream, where) if where else range(len(sizes)))
        return Footer(file.schema_arrow.names, kinds, sizes, matching, width, _version(stream))


def _may_match(stream: IO[bytes], where: Where) -> list[int]:
    from pyarrow.dataset import ParquetFileFormat

    fragment = ParquetFileFormat().make_fragment(stream)
    return [group.id for group in fragment.subset(where.expression(fragment.physical_schema)).row_groups]


def _version(stream: IO[bytes]) -> int:
    """Tells a file that is rewritten between two passes, by the offsets and statistics at its end."""
    stream.seek(0, 2)
    stream.seek(max(stream.tell() - TAIL_BYTES, 0))
    return zlib.crc32(stream.read(TAIL_BYTES))


def is_readable(kind: str | None, lists: bool) -> bool:
    return (kind or "text").removeprefix("lists of " * lists).startswith(("numbers", "text", "times"))


def kind_of(kind: pa.DataType) -> str | None:
    """Types that differ only in how they are stored are one kind."""
    types = pa.types
    if isinstance(kind, pa.UuidType) or kind in TEXTS:
        return "text"
    if isinstance(kind, pa.BaseExtensionType):
        return kind_of(kind.storage_type)
    if types.is_dictionary(kind):
        return kind_of(kind.value_type)
    if is_vector(kind):
        return "lists of numbers"
    if isinstance(kind, LISTS):
        return (cells := kind_of(kind.value_type)) and f"lists of {cells}"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return "numbers"
    return None if types.is_null(kind) else str(kind)[:40]
