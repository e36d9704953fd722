"""Reads the pieces of a source as batches of a request's fields, or all of them as one table."""

import math
from bisect import bisect_right
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, or_
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Ints, factorise
from scoreline.core.columns import Column, Origin, Role, concatenate, fold
from scoreline.core.errors import Invalid
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.backend import Sizes
from scoreline.datasets.files import changed, no_row_left, shown
from scoreline.datasets.parquet import PIECES_A_TASK, Field, Piece, Source, columns_of
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.payload import Account
from scoreline.readers.tables import Reading, Stored, Table, read_fields, take
from scoreline.readers.upload import NO_LIMIT
from scoreline.readers.where import Where

HEAD_ROWS = 1 << 14
ORIGIN_ROWS = 1000
SAMPLED_ROWS = 200_000
SAMPLED_RUNS = 8


class NeedsRows(Invalid):
    """No summary that merges will do. It reaches the caller only if the rows are too many to gather."""

    def __init__(self, who: str = "That") -> None:
        detail = (
            f"{who} cannot be merged across files and needs all rows at once, but this source passes the limit of "
            f"{GATHERED_VALUES.most:,} {GATHERED_VALUES.what}. {GATHERED_VALUES.way_out}"
        )
        super().__init__("limit_exceeded", detail, "source")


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
        if not batches:
            raise no_row_left()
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
    wheres: Sequence[Where]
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
            for table, size in piece.tables(columns_of(self.fields, self.wheres), self.batch_rows):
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
        if self.wheres:
            is_met = reduce(or_, (_mask(where, table) for where in self.wheres))
            if not is_met.any():
                return None
            if not is_met.all():
                table = _Kept(table, np.flatnonzero(is_met))
                places = places[is_met]
        return Batch(dict(zip(self.fields, read_fields(table, self.fields, NO_LIMIT), strict=True)), places)


def _mask(where: Where, table: Table) -> Bools:
    return where.mask(dict(zip(where.names, table.read(where.picks(Headers(where.names))), strict=True)))


@dataclass(frozen=True)
class Dataset:
    source: Source
    reader: Reader
    pieces: Sequence[Piece]
    tasks: Sequence[Sequence[Piece]]
    """The same pieces, in portions of like size."""

    rows: int
    """Those that are read, of which `where` may keep fewer."""

    values: int

    @classmethod
    def open(cls, source: Source, fields: Sequence[Field]) -> Self:
        sizes = source.runner.backend.sizes
        pieces, width = source.pieces(fields, sizes.piece_values)
        reader = Reader(fields, source.wheres, math.ceil(sizes.batch_values / width))
        tasks = list(_portions(pieces, sizes.piece_values / width))
        rows = sum(len(piece.rows) for piece in pieces)
        return cls(source, reader, pieces, tasks, rows, math.ceil(rows * width))

    @property
    def sizes(self) -> Sizes:
        return self.source.runner.backend.sizes

    @property
    def can_gather(self) -> bool:
        return self.values <= GATHERED_VALUES.most

    @property
    def fits(self) -> bool:
        """Whether gathering is a safe choice, where there is another."""
        return self.can_gather and 16 * self.values <= self.sizes.held_bytes

    def example(self) -> Batch:
        """Some early rows. They have labels if any rows do, since only a label shows whether it is a set of tags."""
        reader = replace(self.reader, batch_rows=min(self.reader.batch_rows, HEAD_ROWS))
        first: list[Batch] = []
        for batch in reader.read(self.pieces):
            if all(_has_values(column) for field, column in batch.columns.items() if field.role is Role.LABELS):
                return batch
            first = first or [batch]
        return Batch.join(first)

    def gather(self) -> Batch:
        return Batch.join(self.source.runner.reduce("gathering", self.tasks, self.reader.listed, add))

    def origin(self, *, is_implied: bool) -> Origin:
        def numbers(names: Sequence[str]) -> Column:
            field = Field("source", Role.NUMBERS, tuple(names))
            return next(Reader([field], (), ORIGIN_ROWS).read(self.pieces)).columns[field]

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
            refusal.index = row - piece.first_row
            refusal.detail += f" It is in {shown(piece.path)}, at row {refusal.index} (from 0)."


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


@dataclass
class Gathered(Table):
    """A source as a table like any other, for a request that needs all its rows at once."""

    source: Source
    too_many: NeedsRows
    account: Account
    _loaded: tuple[set[Hashable], Ints] | None = None
    """The versions and the rows that the first columns came from, as later ones must."""

    def open(self, reading: Reading) -> Self:
        """A column that fills no field may have any type."""
        hidden = {name for name in self.source.unreadable() if fold(name) not in reading.wanted}
        self.names = [name for name in self.source.names if name not in hidden]
        return self

    def narrow(self, wheres: Sequence[Where]) -> None:
        self.source = self.source.narrowed(wheres)

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        """A column is read once, however many fields name it."""
        if not picks:
            return []
        fields: dict[tuple[str, Role], Field] = {}
        for name, role, field in picks:
            fields.setdefault((name, role), Field(field, role, (name,)))
        batch = self._rows(list(fields.values()), {pick.field for pick in picks})
        return [batch.columns[fields[pick.name, pick.role]] for pick in picks]

    def _rows(self, fields: Sequence[Field], named: Collection[str]) -> Batch:
        dataset = Dataset.open(self.source, fields)
        if self.most_rows < NO_LIMIT:
            return Batch.join(dataset.reader.first(dataset.pieces, self.most_rows))
        if not dataset.can_gather:
            raise self.too_many
        try:
            batch = dataset.gather()
        except Invalid as refusal:
            dataset.locate(refusal)
            refusal.index = None
            raise
        versions: set[Hashable] = {(piece.path, piece.version) for piece in dataset.pieces}
        if self._loaded is None:
            self._loaded = versions, batch.places
            self.account.locate = partial(dataset.locate, places=batch.places, named=named)
        elif versions != self._loaded[0] or not np.array_equal(batch.places, self._loaded[1]):
            raise changed()
        return batch


class Sampled(Gathered):
    """Some rows of a source, in a few runs of neighbours that are spread over it. All loads get the same."""

    def _rows(self, fields: Sequence[Field], named: Collection[str]) -> Batch:
        if self.most_rows < NO_LIMIT:
            return super()._rows(fields, named)
        reader = Reader(fields, self.source.wheres, HEAD_ROWS)
        # The smallest pieces are the same whichever columns are read.
        pieces, _ = self.source.pieces(fields, 1)
        chosen = pieces[:: len(pieces) // SAMPLED_RUNS + 1]
        runs = [batch for piece in chosen for batch in reader.first([piece], SAMPLED_ROWS // len(chosen))]
        return Batch.join(runs or reader.first(pieces, SAMPLED_ROWS))
