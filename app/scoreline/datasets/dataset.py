"""A `Source` gives pieces of named columns, and a `Dataset` reads those as batches of a request's fields."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.columns import Column, Origin, Role, concatenate
from scoreline.core.engine.partitions import NeedsRows
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.running import Runner
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.payload import Account
from scoreline.readers.tables import Stored, Table, read_fields, take
from scoreline.readers.where import NoRowLeft, Where

PIECES_A_TASK = 64
HEAD_ROWS = 1 << 14
ORIGIN_ROWS = 1000
SAMPLED_RUNS = 8
NO_LIMIT = 1 << 62


class Field(NamedTuple):
    """A field of the request, such as `y_true` or `group_by.region`, and the columns of the source that fill it."""

    name: str
    role: Role
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Piece(ABC):
    """Neighbouring rows of a source, which any thread or worker can read by itself, as often as it is asked."""

    title: str
    """What a refusal calls the file or table that they lie in."""

    version: Hashable
    """It changes when that is rewritten."""

    rows: range
    """Their numbers in the whole source."""

    skipped: int
    """How many rows of that file or table come before them."""

    @abstractmethod
    def tables(self, names: Sequence[str], most_rows: int) -> Iterator[tuple[Table, int]]:
        """The rows in order, as tables of these columns, each with its length."""


class Source(ABC):
    names: Sequence[str]
    stored: Sequence[str]
    """Those of `names` that any piece can read, whatever it was made for."""

    warnings: Sequence[Notice] = ()
    where: Where | None = None
    """The conditions that are left for each row to meet, with the exact names of their columns."""

    @abstractmethod
    def narrowed(self, where: Where | None) -> Self:
        """Itself under these conditions, of which it applies what it can without reading."""

    @abstractmethod
    def readable(self, names: Sequence[str], *, lists: bool = False) -> list[str]:
        """Those of the columns that hold numbers, text or times, or if allowed lists of them."""

    @abstractmethod
    def pieces(self, fields: Sequence[Field], most_values: int, runner: Runner) -> tuple[list[Piece], float]:
        """In order, for these fields and `where`; and how many values a row of their columns holds."""


def changed(title: str = "A file") -> Invalid:
    return Invalid("source_changed", f"{title} changed while it was read. Try again once it is written.", "source")


def no_row_left() -> Invalid:
    return NoRowLeft("empty", "where leaves no row of source.", "where")


def columns_of(fields: Iterable[Field], where: Where | None) -> list[str]:
    names = [name for field in fields for name in field.columns]
    return list(dict.fromkeys([*names, *(where.names if where else ())]))


@dataclass(frozen=True, eq=False)
class Batch:
    columns: Mapping[Field, Column]
    """As they were read, before any rule or bucket."""

    places: Ints
    """The number of each row in the whole source."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + sum(column.values.nbytes for column in self.columns.values())

    def take(self, rows: Ints) -> Self:
        taken = {field: _without_unused_texts(column.take(rows)) for field, column in self.columns.items()}
        return type(self)(taken, self.places[rows])

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        columns = {}
        for field in batches[0].columns:
            parts = [batch.columns[field] for batch in batches]
            if (whole := concatenate(parts, field.role)) is None:
                odd = next((n for n, part in enumerate(parts) if not concatenate([parts[0], part], field.role)), -1)
                detail = f"{field.name} holds another type of value here than in the rows before. Save all files alike."
                raise Invalid("mixed_types", detail, field.name, int(batches[odd].places[0]))
            wall_clock = any(part.wall_clock for part in parts)
            columns[field] = replace(whole, headers=parts[0].headers, wall_clock=wall_clock)
        return cls(columns, np.concatenate([batch.places for batch in batches]))

    def fields(self) -> dict[str, Any]:
        """The columns as the fields of a request."""
        document: dict[str, Any] = {}
        for field, column in self.columns.items():
            if column.values.shape[1:] == (0,):
                # Lists that are all empty here are no empty column.
                column = replace(column, values=column.values.ravel(), lengths=np.zeros(len(column), np.int64))
            name, dot, key = field.name.partition(".")
            if dot:
                document.setdefault(name, {})[key] = column
            else:
                document[name] = column
        return document


def _without_unused_texts(column: Column) -> Column:
    if column.texts is None or column.ordered or len(column.texts) <= column.values.size:
        return column
    used, codes = factorise(column.values.ravel())
    return replace(column, values=codes.reshape(column.values.shape), texts=[column.texts[n] for n in used.tolist()])


@dataclass(frozen=True)
class _Kept(Table):
    table: Table
    rows: Ints

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        return [take(stored, self.rows) for stored in self.table.load(picks)]


@dataclass(frozen=True)
class Reader:
    """All that a task needs to turn pieces into batches."""

    fields: Sequence[Field]
    where: Where | None
    batch_rows: int

    def batches(self, pieces: Iterable[Piece]) -> Iterator[Batch]:
        """Small pieces are joined, so that they cost no more to score than large ones."""
        waiting = []
        size = 0
        for batch in self.read(pieces):
            waiting.append(batch)
            size += len(batch)
            if size > self.batch_rows // 2:
                yield Batch.join(waiting)
                waiting = []
                size = 0
        if waiting:
            yield Batch.join(waiting)

    def read(self, pieces: Iterable[Piece]) -> Iterator[Batch]:
        for piece in pieces:
            start = piece.rows.start
            for table, size in piece.tables(columns_of(self.fields, self.where), self.batch_rows):
                try:
                    batch = self._batch(table, np.arange(start, start + size))
                except Invalid as refusal:
                    refusal.index = start
                    raise
                if batch:
                    yield batch
                start += size

    def listed(self, pieces: Iterable[Piece]) -> list[Batch]:
        return list(self.batches(pieces))

    def first(self, pieces: Iterable[Piece], rows: int) -> list[Batch]:
        """Those that hold the first so many rows."""
        found = []
        for batch in replace(self, batch_rows=min(self.batch_rows, HEAD_ROWS)).read(pieces):
            found.append(batch.take(np.arange(min(rows, len(batch)))))
            rows -= len(batch)
            if rows <= 0:
                break
        return found

    def _batch(self, table: Table, places: Ints) -> Batch | None:
        if self.where:
            names = self.where.names
            is_met = self.where.mask(dict(zip(names, table.read(self.where.picks(Headers(names))), strict=True)))
            if not is_met.any():
                return None
            if not is_met.all():
                table = _Kept(table, np.flatnonzero(is_met))
                places = places[is_met]
        return Batch(dict(zip(self.fields, read_fields(table, self.fields, NO_LIMIT), strict=True)), places)


@dataclass(frozen=True)
class Dataset:
    source: Source
    runner: Runner
    reader: Reader
    pieces: Sequence[Piece]
    tasks: Sequence[Sequence[Piece]]
    """The same pieces, in portions of like size."""

    rows: int
    """Those that are read, of which `where` may keep fewer."""

    values: int

    @classmethod
    def open(cls, source: Source, fields: Sequence[Field], runner: Runner) -> Self:
        sizes = runner.backend.sizes
        pieces, width = source.pieces(fields, sizes.piece_values, runner)
        if not pieces:
            raise no_row_left()
        reader = Reader(fields, source.where, math.ceil(sizes.batch_values / width))
        tasks = list(_portions(pieces, sizes.piece_values / width))
        rows = sum(len(piece.rows) for piece in pieces)
        return cls(source, runner, reader, pieces, tasks, rows, math.ceil(rows * width))

    @property
    def fits(self) -> bool:
        """Whether gathering is a safe choice, where there is another."""
        return can_gather(self) and 16 * self.values <= self.runner.backend.sizes.held_bytes

    def example(self) -> Batch:
        """Some early rows. They have labels if any rows do, since only a label shows whether it is a set of tags."""
        reader = replace(self.reader, batch_rows=min(self.reader.batch_rows, HEAD_ROWS))
        first: list[Batch] = []
        for batch in reader.read(self.pieces):
            if all(_has_values(column) for field, column in batch.columns.items() if field.role is Role.LABELS):
                return batch
            first = first or [batch]
        return _all_of(first)

    def gather(self) -> Batch:
        return _all_of(self.runner.reduce("gathering", self.tasks, self.reader.listed, add))

    def origin(self, *, is_implied: bool) -> Origin:
        def numbers(names: Sequence[str]) -> Column:
            field = Field("source", Role.NUMBERS, tuple(names))
            return next(Reader([field], None, ORIGIN_ROWS).read(self.pieces)).columns[field]

        return Origin(self.source.stored, numbers, is_implied)

    def locate(self, refusal: Invalid, places: Ints | None = None, named: Collection[str] = ()) -> None:
        """Turns a row's number, in the source or among those at `places`, into its file or table and its number there.

        `named` are further fields that hold these rows.
        """
        field = refusal.field or ""
        is_ours = field in named or field.startswith("where.") or any(field == own.name for own in self.reader.fields)
        if refusal.index is not None and is_ours:
            row = refusal.index if places is None or refusal.index >= len(places) else int(places[refusal.index])
            piece = self.pieces[bisect_right(self.pieces, row, key=lambda piece: piece.rows.start) - 1]
            refusal.index = row - piece.rows.start + piece.skipped
            refusal.detail += f" It is in {piece.title}, at row {refusal.index} (from 0)."


def _portions(pieces: Sequence[Piece], most_rows: float) -> Iterator[Sequence[Piece]]:
    first = size = 0
    for stop, piece in enumerate(pieces, 1):
        size += len(piece.rows)
        if size >= most_rows or stop - first == PIECES_A_TASK or stop == len(pieces):
            yield pieces[first:stop]
            first = stop
            size = 0


def _has_values(column: Column) -> bool:
    return bool(column.values.size) and (column.missing is None or not column.missing.all())


def can_gather(*datasets: Dataset) -> bool:
    return sum(dataset.values for dataset in datasets) <= GATHERED_VALUES.most


@dataclass
class Gathered(Table):
    """A source as a table like any other, for a verb that needs all its rows at once."""

    names: Sequence[str]
    source: Source
    runner: Runner
    verb: str
    account: Account
    _loaded: tuple[set[Hashable], Ints] | None = None
    """The versions and the rows that the first columns came from, as later ones must."""

    def head(self, names: Sequence[str], rows: int) -> dict[str, Column]:
        return Sampled(self.names, self.source, self.runner, rows).head(names, rows)

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        if not (fields := _fields_of(picks)):
            return []
        dataset = Dataset.open(self.source, list(fields.values()), self.runner)
        if not can_gather(dataset):
            raise NeedsRows(f"The verb {self.verb}")
        try:
            batch = dataset.gather()
        except Invalid as refusal:
            dataset.locate(refusal)
            refusal.index = None
            raise
        versions: set[Hashable] = {(piece.title, piece.version) for piece in dataset.pieces}
        if self._loaded is None:
            self._loaded = versions, batch.places
            self.account.locate = partial(dataset.locate, places=batch.places, named={pick.field for pick in picks})
        elif versions != self._loaded[0] or not np.array_equal(batch.places, self._loaded[1]):
            raise changed()
        return [batch.columns[fields[pick.name, pick.role]] for pick in picks]


@dataclass
class Sampled(Table):
    """Up to so many `rows` of a source, in a few runs of neighbours that are spread over it. All loads get the same."""

    names: Sequence[str]
    source: Source
    runner: Runner
    rows: int
    runs: int = SAMPLED_RUNS

    def head(self, names: Sequence[str], rows: int) -> dict[str, Column]:
        first = replace(self, rows=rows, runs=1)
        readable = self.source.readable(names)
        return Table.head(first, readable, rows) if readable else {}

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        fields = _fields_of(picks)
        reader = Reader(list(fields.values()), self.source.where, HEAD_ROWS)
        # The smallest pieces are the same whichever columns are read.
        pieces, _ = self.source.pieces(reader.fields, 1, self.runner)
        chosen = pieces[:: len(pieces) // self.runs + 1]
        runs = [batch for piece in chosen for batch in reader.first([piece], max(self.rows // len(chosen), 1))]
        batch = _all_of(runs or reader.first(pieces, self.rows))
        return [batch.columns[fields[pick.name, pick.role]] for pick in picks]


def _fields_of(picks: Sequence[Pick]) -> dict[tuple[str, Role], Field]:
    """A column is read once, however many fields name it."""
    fields: dict[tuple[str, Role], Field] = {}
    for pick in picks:
        fields.setdefault((pick.name, pick.role), Field(pick.field, pick.role, (pick.name,)))
    return fields


def _all_of(batches: Sequence[Batch]) -> Batch:
    if not batches:
        raise no_row_left()
    return Batch.join(batches)
