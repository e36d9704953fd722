"""Parquet files as one source. Their footers say how to cut them into pieces, and their folders add columns.

A Delta table is such files too, but its log says which they are, and what columns they have.
"""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress
from operator import add, or_
from typing import IO, Any, NamedTuple, Self, TypeAlias
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from scoreline.core.arrays import Bools
from scoreline.core.caching import cached_property
from scoreline.core.columns import Role
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.datasets.files import DeltaLog, Root, changed, find_delta_log, find_files, no_row_left, reaching, shown
from scoreline.datasets.running import Runner
from scoreline.readers import arrow_tables
from scoreline.readers.arrow import LISTS, TEXTS, is_vector
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import from_list
from scoreline.readers.parquet import READ_OPTIONS, ParquetColumns
from scoreline.readers.spelling import Notation, typed_values
from scoreline.readers.tables import Stored, Table
from scoreline.readers.where import Where

PIECES_A_TASK = 64
BUFFER_BYTES = 1 << 22
TAIL_BYTES = 1 << 14
FEWEST_PIECES = 4
PARSED_ROW_GROUPS = 40_000
DELTAS = frozenset({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})
READABLE = re.compile("(lists of )?(numbers|text|times)")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PANDAS_INDEX = "__index_level_"
"""pandas saves its index as a column in some files and not in others, depending on the rows that it was left with."""

Folders: TypeAlias = Mapping[str, Any]
"""What folders named as in `region=north` say of every row in a file."""


class Field(NamedTuple):
    """A field of the request, such as `y_true` or `group_by.region`, and the columns of the source that fill it."""

    name: str
    role: Role
    columns: tuple[str, ...]


def columns_of(fields: Sequence[Field], wheres: Sequence[Where]) -> list[str]:
    names = [name for field in fields for name in field.columns]
    return list(dict.fromkeys([*names, *(name for where in wheres for name in where.names)]))


class Footer(NamedTuple):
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
class Piece:
    """Neighbouring row groups of a file, which any thread or worker can read by itself, as often as it is asked."""

    root: Root
    path: str
    version: int
    groups: range
    rows: range
    """Their numbers in the whole source."""

    first_row: int
    """That of the file."""

    constants: Folders

    def tables(self, names: Sequence[str], most_rows: int) -> Iterator[tuple[Table, int]]:
        """The rows in order, as tables of these columns, each with its length."""
        size = 0
        with reaching(self.path), self.root.open(self.path) as stream:
            if _version(stream) != self.version:
                raise changed(shown(self.path))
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
            for records in file.reader.iter_batches(most_rows, self.groups, leaves, use_threads=False):
                records.validate(full=True)
                size += len(records)
                if len(records):
                    yield _WithConstants(columns.table(records), self.constants, len(records)), len(records)
        if size != len(self.rows):
            detail = f"{shown(self.path)} does not hold the rows that its footer counted. Repair or remove it."
            raise Invalid("invalid_file", detail, "source")

    def _can_stay_coded(self, file: ParquetFile, leaf: int) -> bool:
        """As codes, one long label in every row costs its length once. pyarrow cannot keep nested or delta text so."""
        if file.schema.column(leaf).physical_type != "BYTE_ARRAY" or len(file.reader.column_paths[leaf]) > 1:
            return False
        return all(DELTAS.isdisjoint(file.metadata.row_group(each).column(leaf).encodings) for each in self.groups)


@dataclass(frozen=True)
class _WithConstants(Table):
    table: Table
    constants: Folders
    size: int

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        own = iter(self.table.load([pick for pick in picks if pick.name not in self.constants]))
        codes = np.zeros(self.size, np.int8)
        return [
            pa.DictionaryArray.from_arrays(codes, [self.constants[name]]) if name in self.constants else next(own)
            for name, _, _ in picks
        ]


@dataclass(frozen=True)
class Source:
    root: Root
    runner: Runner
    files: Mapping[str, Folders]
    """By their paths, in order."""

    schema: pa.Schema
    """That of the first file."""

    warnings: Sequence[Notice] = ()
    wheres: Sequence[Where] = ()
    """Each row must still meet one of these, if there are any. They have the exact names of their columns."""

    @cached_property
    def stored(self) -> list[str]:
        return arrow_tables.columns_of(self.schema)[0]

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.stored, *next(iter(self.files.values()))]))

    def unreadable(self) -> set[str]:
        """The columns that hold neither numbers, text nor times, nor lists of them."""
        kinds = _kinds(arrow_tables.InMemory(self.schema.empty_table()), self.stored)
        return {name for name, kind in kinds.items() if kind and not READABLE.match(kind)}

    def narrowed(self, wheres: Sequence[Where]) -> Self:
        """Itself with the rows that meet one of `wheres`. Of several, or on columns that it lacks, more may stay."""
        headers = Headers(self.names)
        of_rows = []
        is_kept = np.zeros(len(self.files), np.bool_)
        for where in wheres:
            known = tuple(condition for condition in where.conditions if condition.column in headers)
            exact = replace(where.alone, conditions=known).among(headers)
            stored = tuple(condition for condition in exact.conditions if condition.column in self.stored)
            others = tuple(condition for condition in exact.conditions if condition not in stored)
            of_rows.append(replace(exact, conditions=stored))
            is_kept |= self._meeting(replace(exact, conditions=others))
        if not (files := dict(compress(self.files.items(), is_kept))):
            raise no_row_left()
        return replace(self, files=files, wheres=of_rows if all(each.conditions for each in of_rows) else ())

    def _meeting(self, where: Where) -> Bools:
        """Which files meet conditions on their folders."""
        columns = {}
        for name in where.names:
            for path, folders in self.files.items():
                if name not in folders:
                    raise _other_columns(f"{shown(path)} has no folder for {quote(name)}, which the first file has.")
            columns[name] = from_list(self._folder_column(name, Role.KEYS), Role.KEYS, f"where.{name[:40]}")
        return where.mask(columns)

    def _folder_column(self, name: str, role: Role | None) -> list[Any]:
        """Its value for each file, typed as the cells of a CSV column are. Without a role they stay text."""
        cells: list[Any] = [folders.get(name) for folders in self.files.values()]
        texts = sorted(set(filter(None, cells)))
        typed = role and typed_values(texts, Role.KEYS if role is Role.NUMBERS else role, Notation("."))
        # Writers have their own name for a null, so with no number beside it `country=NA` is Namibia.
        values = dict(zip(texts, typed if typed and set(typed) != {None} else texts, strict=True))
        return list(map(values.get, cells))

    def pieces(self, fields: Sequence[Field], most_values: int) -> tuple[list[Piece], float]:
        """In order, for these fields and `wheres`; and how many values a row of their columns holds."""
        names = columns_of(fields, self.wheres)
        paths = list(self.files)
        tasks = [paths[start : start + PIECES_A_TASK] for start in range(0, len(paths), PIECES_A_TASK)]
        footers = self.runner.reduce("files", tasks, partial(_footers, self.root, names, self.wheres), add)
        constants = self._constants(footers, fields)
        if not any(any(footer.row_groups) for footer in footers):
            raise Invalid("empty", "The files of source hold no rows.", "source")
        width = max(*(footer.width for footer in footers), len(names))
        pieces: list[Piece] = []
        start = 0
        for path, footer, given in zip(paths, footers, constants, strict=True):
            for groups, rows in _runs(footer, start, most_values / width):
                pieces.append(Piece(self.root, path, footer.version, groups, rows, start, given))
            start += sum(footer.row_groups)
        if not pieces:
            raise no_row_left()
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

    def _constants(self, footers: Sequence[Footer], fields: Sequence[Field]) -> list[Folders]:
        """For each file, its folders' columns. Its own column wins, and labels beside labels of text stay text."""
        self._check_columns(footers, columns_of(fields, self.wheres))
        roles: dict[str, Role | None] = {name: field.role for field in fields for name in field.columns}
        labels = [name for field in fields if field.role is Role.LABELS for name in field.columns]
        if any(footer.kinds.get(name) == "text" for footer in footers for name in labels):
            roles |= dict.fromkeys(labels)
        columns = {name: self._folder_column(name, role) for name, role in roles.items()}
        return [
            {name: column[number] for name, column in columns.items() if name not in footer.kinds}
            for number, footer in enumerate(footers)
        ]


@dataclass(frozen=True, kw_only=True)
class DeltaTable(Source):
    """Its `schema` has all its columns, and its `files` the values of their partitions, which have types already."""

    log: DeltaLog

    def narrowed(self, wheres: Sequence[Where]) -> Self:
        source = super().narrowed(wheres)
        return replace(source, files=self.log.files(_may_match(source.wheres, self.schema)))

    def _constants(self, footers: Sequence[Footer], fields: Sequence[Field]) -> list[Folders]:
        """A column that the table gained after a file was written is missing there."""
        names = columns_of(fields, self.wheres)
        return [
            {name: partition.get(name) for name in names if name not in footer.kinds}
            for partition, footer in zip(self.files.values(), footers, strict=True)
        ]


def open_source(name: str, runner: Runner) -> Source:
    if log := find_delta_log(name, runner.backend):
        return DeltaTable(log.root, runner, log.files(None), log.dataset.schema, log=log)
    root, start, paths, others = find_files(name, runner.backend)
    with reaching(paths[0]), root.open(paths[0]) as stream:
        schema = ParquetFile(stream, **READ_OPTIONS).schema_arrow
    message = f"Files that are not named as Parquet files are not read ({len(others):,} in all): "
    warnings = [Notice("other_files", message + ", ".join(map(shown, others[:3])) + ".")] if others else []
    return Source(root, runner, {path: _folders(path.removeprefix(start)) for path in paths}, schema, warnings)


def _other_columns(detail: str) -> Invalid:
    return Invalid("other_columns", f"{detail} Save all files alike, or name only some.", "source")


def _folders(path: str) -> Folders:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value in ("", HIVE_NULL) else unquote(value) for key, value in pairs}


def _runs(footer: Footer, start: int, most_rows: float) -> Iterator[tuple[range, range]]:
    """The numbers of neighbouring row groups that make a piece, and of their rows, counted from `start`."""
    # Every task parses the whole footer, so a file of very many row groups goes to only a few.
    most_pieces = max(FEWEST_PIECES, PARSED_ROW_GROUPS // max(len(footer.row_groups), 1))
    most_rows = max(most_rows, sum(footer.row_groups) // most_pieces)
    first = 0
    stop = start
    for number, rows in enumerate(footer.row_groups):
        stop += rows
        is_read = number in footer.matching
        if not is_read or stop - start >= most_rows or number + 1 not in footer.matching:
            if is_read and stop > start:
                yield range(first, number + 1), range(start, stop)
            first = number + 1
            start = stop


def _footers(root: Root, names: Sequence[str], wheres: Sequence[Where], paths: Sequence[str]) -> list[Footer]:
    footers = []
    for path in paths:
        with reaching(path), root.open(path) as stream:
            footers.append(_footer(stream, names, wheres))
    return footers


def _footer(stream: IO[bytes], names: Sequence[str], wheres: Sequence[Where]) -> Footer:
    file = ParquetFile(stream, **READ_OPTIONS)
    columns = ParquetColumns(file)
    leaves = columns.leaves(names)
    kinds = _kinds(columns.table(file.reader.read_row_groups([], column_indices=leaves, use_threads=False)), names)
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    sizes = [group.num_rows for group in groups]
    width = 0.0
    if any(sizes):
        largest = groups[sizes.index(max(sizes))]
        width = sum(largest.column(leaf).num_values for leaf in leaves) / largest.num_rows
    matching = frozenset(range(len(sizes)))
    if wheres:
        from pyarrow.dataset import ParquetFileFormat

        fragment = ParquetFileFormat().make_fragment(stream)
        subset = fragment.subset(_may_match(wheres, fragment.physical_schema))
        matching = frozenset(group.id for group in subset.row_groups)
    return Footer(file.schema_arrow.names, kinds, sizes, matching, width, _version(stream))


def _may_match(wheres: Sequence[Where], schema: pa.Schema) -> Any:
    """A pyarrow expression, or None for no condition."""
    return reduce(or_, (where.expression(schema) for where in wheres)) if wheres else None


def _version(stream: IO[bytes]) -> int:
    """Tells a file that is rewritten between two passes, by the offsets and statistics at its end."""
    stream.seek(0, 2)
    stream.seek(max(stream.tell() - TAIL_BYTES, 0))
    return zlib.crc32(stream.read(TAIL_BYTES))


def _kinds(blank: Table, names: Sequence[str]) -> dict[str, str | None]:
    picks = [Pick(name, Role.KEYS, name) for name in set(names).intersection(blank.names)]
    return {pick.name: _kind_of(array.type) for pick, array in zip(picks, blank.load(picks), strict=True)}


def _kind_of(kind: pa.DataType) -> str | None:
    """Types that differ only in how they are stored are one kind."""
    types = pa.types
    if isinstance(kind, pa.UuidType) or kind in TEXTS:
        return "text"
    if isinstance(kind, pa.BaseExtensionType):
        return _kind_of(kind.storage_type)
    if types.is_dictionary(kind):
        return _kind_of(kind.value_type)
    if is_vector(kind):
        return "lists of numbers"
    if isinstance(kind, LISTS):
        return (cells := _kind_of(kind.value_type)) and f"lists of {cells}"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return "numbers"
    return None if types.is_null(kind) else str(kind)[:40]
