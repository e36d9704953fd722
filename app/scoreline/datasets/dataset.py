"""The files of a `source` as one table: its columns, its pieces, and the file that each row lies in."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, compress
from operator import add
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column, Origin, Role
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.files import Piece, Reader, Span
from scoreline.datasets.finding import find_files, hive_values
from scoreline.datasets.footers import Footer, names_in_file, read_footer
from scoreline.datasets.paths import Root, shown
from scoreline.datasets.running import Runner
from scoreline.readers.headers import Headers
from scoreline.readers.lists import from_list
from scoreline.readers.spelling import Notation, typed_values
from scoreline.readers.where import Where

ORIGIN_ROWS = 1000
FILES_A_TASK = 64
FEWEST_SPANS, PARSED_ROW_GROUPS = 4, 40_000
PANDAS_INDEX = "__index_level_"
"""pandas saves its index as a column in some files and not in others, depending on the rows that it was left with."""


@dataclass(frozen=True)
class Listing:
    root: Root
    paths: Sequence[str]
    names: Sequence[str]
    """The columns of the first file, and of its folders."""

    warnings: Sequence[Notice]
    where: Where | None = None
    """The conditions that are left for the rows. Those on the folders' columns have chosen `paths`."""

    @classmethod
    def of(cls, root: Root, source: str, where: Where | None = None) -> Self:
        paths, others = find_files(root, source)
        own = names_in_file(root, paths[0])
        names = list(dict.fromkeys([*own, *hive_values(paths[0])]))
        if where and where.conditions:
            exact = {name: pick.name for name, pick in zip(where.names, where.picks(Headers(names)), strict=True)}
            conditions = [condition._replace(column=exact[condition.column]) for condition in where.conditions]
            of_rows = tuple(condition for condition in conditions if condition.column in own)
            of_folders = tuple(condition for condition in conditions if condition.column not in own)
            paths = _in_folders(paths, replace(where, conditions=of_folders)) if of_folders else paths
            where = replace(where, conditions=of_rows)
        message = f"Files that are not named as Parquet files are not read ({len(others):,} in all): "
        notices = [Notice("other_files", message + ", ".join(map(shown, others[:3])) + ".")] if others else []
        return cls(root, paths, names, notices, where if where and where.conditions else None)

    def of_kinds(self, names: Sequence[str], *, lists: bool = False) -> list[str]:
        """Those of the columns that hold numbers, text or times, or if allowed lists of them."""
        kinds = read_footer(self.root, self.paths[0], names, None).kinds
        cells = ((name, (kinds.get(name) or "text").removeprefix("lists of " * lists)) for name in names)
        return [name for name, kind in cells if kind.startswith(("numbers", "text", "times"))]


def _in_folders(paths: Sequence[str], where: Where) -> list[str]:
    folders, columns = [hive_values(path) for path in paths], {}
    for name in where.names:
        for path in (path for path, folder in zip(paths, folders, strict=True) if name not in folder):
            raise _other_columns(f"{shown(path)} has no folder for {quote(name)}, which {shown(paths[0])} has.")
        values = _folder_values(folders, name, Role.KEYS)
        columns[name] = from_list([values.get(folder[name]) for folder in folders], Role.KEYS, f"where.{name[:40]}")
    if not (kept := list(compress(paths, where.mask(columns)))):
        raise _no_row_left()
    return kept


def _no_row_left() -> Invalid:
    return Invalid("empty", "where leaves no row of the files of source.", "where")


@dataclass(frozen=True)
class Dataset:
    reader: Reader
    pieces: Sequence[Piece]
    paths: Sequence[str]
    starts: Sequence[int]
    """The number of each file's first row, and then the number of rows."""

    values: int
    """How many the request's columns hold, in the row groups that `where` does not rule out."""

    names: Sequence[str]

    @classmethod
    def open(cls, listing: Listing, fields: Sequence[Field], runner: Runner) -> Self:
        root, paths = listing.root, listing.paths
        reader = Reader(root, fields, 1, listing.where)
        names = reader.names
        tasks = [paths[start : start + FILES_A_TASK] for start in range(0, len(paths), FILES_A_TASK)]
        footers = runner.reduce("files", tasks, partial(_read_footers, root, names, listing.where), add)
        folders = [hive_values(path) for path in paths]
        _check_columns(paths, footers, folders, names)

        starts = [0, *accumulate(sum(footer.row_groups) for footer in footers)]
        if not starts[-1]:
            raise Invalid("empty", "The files of source hold no rows.", "source")
        constants = _typed(folders, footers, fields)
        width = max(*(footer.width for footer in footers), len(names))
        piece_rows, batch_rows = (math.ceil(n / width) for n in (runner.sizes.piece_values, runner.sizes.batch_values))
        spans = (_spans(*file, piece_rows) for file in zip(paths, constants, footers, starts, strict=False))
        kept = [span for each in spans for span in each]
        if not kept:
            raise _no_row_left()
        values = math.ceil(sum(len(span.rows) for span in kept) * width)
        pieces = list(_pieces(kept, piece_rows))
        return cls(replace(reader, batch_rows=batch_rows), pieces, paths, starts, values, listing.names)

    @property
    def rows(self) -> int:
        """Those that are read, of which `where` may keep fewer."""
        return sum(len(span.rows) for piece in self.pieces for span in piece.spans)

    def first_row(self) -> Batch:
        return self.first_rows(1)

    def first_rows(self, rows: int) -> Batch:
        reader = (
            self.reader if self.reader.where else replace(self.reader, batch_rows=min(rows, self.reader.batch_rows))
        )
        found = []
        for batch in (batch for piece in self.pieces for span in piece.spans for batch in reader.read(span)):
            found.append(batch.take(np.arange(min(rows, len(batch)))))
            if (rows := rows - len(batch)) <= 0:
                break
        if not found:
            raise _no_row_left()
        return Batch.join(found)

    def gather(self, runner: Runner) -> Batch:
        return Batch.join(runner.reduce("gathering", self.pieces, partial(_read, self.reader), add))

    def origin(self, *, is_implied: bool) -> Origin:
        span = self.pieces[0].spans[0]

        def numbers(names: Sequence[str]) -> Column:
            field = Field("source", Role.NUMBERS, tuple(names))
            return next(Reader(self.reader.root, [field], ORIGIN_ROWS).read(span)).columns[field]

        folders = hive_values(span.path)
        return Origin([name for name in self.names if name not in folders], numbers, is_implied)

    def locate(self, refusal: Invalid, places: Ints | None = None) -> None:
        """Turns a row's number, in the data set or among those at `places`, into its file and its number there."""
        named = {"source", *(field.name for field in self.reader.fields)}
        if refusal.index is not None and (refusal.field in named or (refusal.field or "").startswith("where.")):
            if places is not None and refusal.index < len(places):
                refusal.index = int(places[refusal.index])
            file = bisect_right(self.starts, refusal.index) - 1
            refusal.index -= self.starts[file]
            if refusal.field == "source":
                refusal.index = None
            else:
                refusal.detail += f" It is in {shown(self.paths[file])}, at row {refusal.index} (from 0)."


def can_gather(*datasets: Dataset) -> bool:
    return sum(each.values for each in datasets) <= GATHERED_VALUES.most


def _read(reader: Reader, piece: Piece) -> list[Batch]:
    return list(reader.batches(piece))


def _read_footers(root: Root, names: Sequence[str], where: Where | None, paths: Sequence[str]) -> list[Footer]:
    return [read_footer(root, path, names, where) for path in paths]


def _check_columns(
    paths: Sequence[str], footers: Sequence[Footer], folders: Sequence[Mapping[str, Any]], names: Sequence[str]
) -> None:
    expected, kinds = None, dict[str, tuple[str, str]]()
    for path, footer, folder in zip(paths, footers, folders, strict=True):
        columns = {*footer.kinds, *(name for name in (*footer.columns, *folder) if not name.startswith(PANDAS_INDEX))}
        if columns != (expected := expected or columns):
            sides = ("lacks", expected - columns), ("adds", columns - expected)
            how = " and ".join(f"{verb} {quote_some(sorted(odd))}" for verb, odd in sides if odd)
            raise _other_columns(f"{shown(path)} has other columns than {shown(paths[0])}: it {how}.")
        for name in names if any(footer.row_groups) else ():
            if kind := footer.kinds.get(name, "a folder's value"):
                first, where = kinds.setdefault(name, (kind, path))
                if kind != first:
                    raise _other_columns(f"{quote(name)} holds {kind} in {shown(path)} but {first} in {shown(where)}.")


def _other_columns(detail: str) -> Invalid:
    return Invalid("other_columns", f"{detail} Save all files alike, or name only some.", "source")


def _typed(
    folders: Sequence[Mapping[str, str | None]], footers: Sequence[Footer], fields: Sequence[Field]
) -> list[dict[str, Any]]:
    """The folders' values, typed together as the cells of a CSV column are. A file's own column wins."""
    constants: list[dict[str, Any]] = [{} for _ in folders]
    labels = [name for field in fields if field.role is Role.LABELS for name in field.columns]
    has_text_labels = any(footer.kinds.get(name) == "text" for footer in footers for name in labels)
    for name, role in {name: field.role for field in fields for name in field.columns}.items():
        values = _folder_values(folders, name, None if has_text_labels and name in labels else role)
        for own, folder, footer in zip(constants, folders, footers, strict=True):
            if name not in footer.kinds:
                own[name] = values.get(folder[name])
    return constants


def _folder_values(folders: Sequence[Mapping[str, str | None]], name: str, role: Role | None) -> dict[str | None, Any]:
    """Without a role they stay text."""
    texts = sorted({text for folder in folders if (text := folder.get(name)) is not None})
    typed = role and typed_values(texts, Role.KEYS if role is Role.NUMBERS else role, Notation("."))
    # Writers have their own name for a null, so with no number beside it `country=NA` is Namibia.
    return dict(zip(texts, typed if typed and set(typed) != {None} else texts, strict=True))


def _spans(path: str, constants: Mapping[str, Any], footer: Footer, start: int, most: int) -> Iterator[Span]:
    # Every task parses the whole footer, so a file of very many row groups goes to only a few.
    most = max(most, sum(footer.row_groups) // max(FEWEST_SPANS, PARSED_ROW_GROUPS // max(len(footer.row_groups), 1)))
    first, size = 0, 0
    for number, rows in enumerate(footer.row_groups, 1):
        size += rows
        if number - 1 in footer.skipped:
            first, start, size = number, start + size, 0
        elif size >= most or (size and (number == len(footer.row_groups) or number in footer.skipped)):
            yield Span(path, footer.stamp, constants, range(first, number), range(start, start + size))
            first, start, size = number, start + size, 0


def _pieces(spans: Sequence[Span], most: int) -> Iterator[Piece]:
    first = size = 0
    for number, span in enumerate(spans, 1):
        size += len(span.rows)
        if size >= most or number - first == FILES_A_TASK or number == len(spans):
            yield Piece(spans[first:number])
            first, size = number, 0
