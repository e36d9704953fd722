"""The files of a `source` as one table: its columns, its pieces, and the file that each row lies in."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import add
from typing import Any, Self

from scoreline.core.columns import Role
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.files import Footer, Piece, Reader, Span, read_footer
from scoreline.datasets.finding import find_files, hive_values
from scoreline.datasets.paths import Root, shown
from scoreline.datasets.running import Runner
from scoreline.readers.sheets.notation import Notation
from scoreline.readers.sheets.values import typed_values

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

    @classmethod
    def of(cls, root: Root, source: str) -> Self:
        paths, others = find_files(root, source)
        names = list({**read_footer(root, paths[0]).kinds, **hive_values(paths[0])})
        message = f"Files that are not named as Parquet files are not read ({len(others):,} in all): "
        notices = [Notice("other_files", message + ", ".join(map(shown, others[:3])) + ".")] if others else []
        return cls(root, paths, names, notices)


@dataclass(frozen=True)
class Dataset:
    reader: Reader
    pieces: Sequence[Piece]
    paths: Sequence[str]
    starts: Sequence[int]
    """The number of each file's first row, and then the number of rows."""

    values: int
    """How many the request's columns hold."""

    @classmethod
    def open(cls, listing: Listing, fields: Sequence[Field], runner: Runner) -> Self:
        root, paths = listing.root, listing.paths
        names = list(dict.fromkeys(name for field in fields for name in field.columns))
        tasks = [paths[start : start + FILES_A_TASK] for start in range(0, len(paths), FILES_A_TASK)]
        footers = runner.reduce("files", tasks, partial(_read_footers, root, names), add)
        folders = [hive_values(path) for path in paths]
        _check_columns(paths, footers, folders, names)

        starts = [0, *accumulate(sum(footer.row_groups) for footer in footers)]
        if not starts[-1]:
            raise Invalid("empty", "The files of source hold no rows.", "source")
        constants = _typed(folders, footers, fields)
        width = max(*(footer.width for footer in footers), len(names))
        piece_rows, batch_rows = (math.ceil(n / width) for n in (runner.sizes.piece_values, runner.sizes.batch_values))
        spans = (_spans(*file, piece_rows) for file in zip(paths, constants, footers, starts, strict=False))
        pieces = list(_pieces([span for each in spans for span in each], piece_rows))
        return cls(Reader(root, fields, batch_rows), pieces, paths, starts, math.ceil(starts[-1] * width))

    @property
    def rows(self) -> int:
        return self.starts[-1]

    def first_row(self) -> Batch:
        return next(Reader(self.reader.root, self.reader.fields, 1).read(self.pieces[0].spans[0]))

    def locate(self, refusal: Invalid) -> None:
        """Turns a row's number in the data set into its file and its number there."""
        named = {"source", *(field.name for field in self.reader.fields)}
        if refusal.index is not None and refusal.field in named:
            file = bisect_right(self.starts, refusal.index) - 1
            refusal.index -= self.starts[file]
            if refusal.field == "source":
                refusal.index = None
            else:
                refusal.detail += f" It is in {shown(self.paths[file])}, at row {refusal.index} (from 0)."


def _read_footers(root: Root, names: Sequence[str], paths: Sequence[str]) -> list[Footer]:
    return [read_footer(root, path, names) for path in paths]


def _check_columns(
    paths: Sequence[str], footers: Sequence[Footer], folders: Sequence[Mapping[str, Any]], names: Sequence[str]
) -> None:
    expected, kinds = None, dict[str, tuple[str, str]]()
    for path, footer, folder in zip(paths, footers, folders, strict=True):
        columns = {name for name in (*footer.kinds, *folder) if name in names or not name.startswith(PANDAS_INDEX)}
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
        texts = sorted({text for folder in folders if (text := folder.get(name)) is not None})
        typed = typed_values(texts, Role.KEYS if role is Role.NUMBERS else role, Notation("."))
        # Writers have their own name for a null, so with no number beside it `country=NA` is Namibia.
        if not typed or set(typed) == {None} or (has_text_labels and name in labels):
            typed = texts
        values: dict[str | None, Any] = dict(zip(texts, typed, strict=True))
        for own, folder, footer in zip(constants, folders, footers, strict=True):
            if name not in footer.kinds:
                own[name] = values.get(folder[name])
    return constants


def _spans(path: str, constants: Mapping[str, Any], footer: Footer, start: int, most: int) -> Iterator[Span]:
    # Every task parses the whole footer, so a file of very many row groups goes to only a few.
    most = max(most, sum(footer.row_groups) // max(FEWEST_SPANS, PARSED_ROW_GROUPS // max(len(footer.row_groups), 1)))
    first, size = 0, 0
    for number, rows in enumerate(footer.row_groups, 1):
        size += rows
        if size >= most or (size and number == len(footer.row_groups)):
            yield Span(path, footer.stamp, constants, range(first, number), range(start, start + size))
            first, start, size = number, start + size, 0


def _pieces(spans: Sequence[Span], most: int) -> Iterator[Piece]:
    first = 0
    for number, span in enumerate(spans, 1):
        size = span.rows.stop - spans[first].rows.start
        if size >= most or number - first == FILES_A_TASK or number == len(spans):
            yield Piece(spans[first:number])
            first = number
