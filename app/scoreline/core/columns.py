"""Columns as a reader hands them over: whole arrays, with no rule about their content applied yet."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import count
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Ints, cells_of, factorise, owners_of, rows_of, spans_of, starts_of
from scoreline.core.caching import cached_property

PIECE = re.compile(r".{1,256}(?![^\0-\u02ff])|.{1,256}", re.DOTALL)
"""Up to 256 characters, cut if possible before one that never joins its neighbour."""


def compose(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Unicode's composed form. It is found a piece at a time, since a run of accents takes quadratic time."""
    if len(text) <= 256 or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join([unicodedata.normalize(form, piece) for piece in PIECE.findall(text)])


def fold(name: str) -> str:
    """A column's name as it is compared with others."""
    return compose(name.strip()).casefold()


class Role(Enum):
    """What a field holds. Formats without types, such as CSV, need it to read a cell."""

    LABELS = "labels"
    """Classes. The label columns of one request share a type: if one is text, all are."""
    NUMBERS = "numbers"
    KEYS = "keys"
    """Ids, groups and timestamps. Each column has a type of its own."""


@dataclass(frozen=True, eq=False)
class Origin:
    """The table that a column came from, which tells what the column's name means."""

    names: Sequence[str]
    numbers: Callable[[Sequence[str]], "Column"]
    """Reads some of its columns, or at least their first rows, as a matrix of numbers."""

    is_implied: bool = False
    """Whether the request did not name the column, which was taken for having the name of a field."""


@dataclass(frozen=True, eq=False)
class OpenTable:
    """A table from which further columns can still be read."""

    names: Sequence[str]
    column: Callable[[str], "Column | None"]
    """Typed as keys. None if it has no such column of single values."""


@dataclass(frozen=True, eq=False)
class Column:
    values: NDArray[Any]
    """Booleans, integers, float64 or UTC datetime64: flat, or a matrix. For text, positions in `texts`."""

    texts: Sequence[str] | None = None
    """The distinct strings of a text column, in any order. Some may be unused."""

    missing: NDArray[np.bool_] | None = None
    """Which cells of `values` are null, NaN or empty; None when none is. Such a cell holds any valid value or NaN."""

    lengths: NDArray[np.int64] | None = None
    """Set only when nested rows differ in length. `values` is then all rows end to end."""

    headers: tuple[str, ...] = ()
    """The names of the table columns that it came from."""

    origin: Origin | None = None

    wall_clock: bool = False
    """Whether its times came without a zone, as dates do, and so are local to whichever zone the request names."""

    ordered: bool = False
    """Whether `texts` are in an order of their own, as the levels of an ordered category are."""

    is_category: bool = False
    """Whether its numbers came as the levels of a category, and so only name things."""

    def __len__(self) -> int:
        return len(self.values if self.lengths is None else self.lengths)

    @property
    def row_lengths(self) -> NDArray[np.int64] | None:
        """None for a flat column."""
        return np.full(len(self), self.values.shape[1]) if self.values.ndim == 2 else self.lengths

    @property
    def is_flat(self) -> bool:
        return self.values.ndim == 1 and self.lengths is None

    @property
    def varies(self) -> bool:
        return bool((self.values != self.values[0]).any())

    @cached_property
    def is_finite(self) -> bool:
        """Kept, so that one pass serves both the search for NaN and the rule against infinity."""
        if self.values.dtype.kind != "f":
            return True
        # The sum of squares is quickest. Only if it is not finite are the cells looked at.
        cells = self.values.ravel("K")
        return bool(np.vdot(cells, cells) < np.inf or np.isfinite(cells).all())

    @cached_property
    def distinct(self) -> tuple[NDArray[Any], Ints]:
        """The same as `factors` with no Python object for each value, so that a limit on their number comes first."""
        return factorise(self.values)

    @cached_property
    def factors(self) -> tuple[list[Any], Ints]:
        """The distinct values of a flat column, ascending, and each row's position among them."""
        distinct, codes = self.distinct
        if self.texts is None:
            return distinct.tolist(), codes
        used = [self.texts[position] for position in distinct.tolist()]
        if self.ordered:
            return used, codes
        order = sorted(range(len(used)), key=used.__getitem__)
        return [used[position] for position in order], np.argsort(order)[codes]

    def take(self, rows: NDArray[np.intp]) -> Self:
        cells = rows
        lengths = None
        if self.lengths is not None:
            lengths = self.lengths[rows]
            cells = cells_of(starts_of(self.lengths)[rows], lengths)
        missing = None if self.missing is None else self.missing[cells]
        if missing is not None and not missing.any():
            missing = None
        return replace(self, values=rows_of(self.values, cells), missing=missing, lengths=lengths)

    def rows_with(self, cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rows hold at least one of the marked cells."""
        if self.lengths is not None:
            return np.bincount(owners_of(self.lengths)[cells], minlength=len(self)) > 0
        return cells if cells.ndim == 1 else np.asarray(cells.any(axis=1))

    def first_row(self, cells: NDArray[np.bool_]) -> int:
        return int(self.rows_with(cells).argmax())


class Collapsed(Column):
    """A matrix that was gathered from the rows of a long table, so that it no longer lines up with that table."""


T = TypeVar("T")
BLOCK = 1 << 14
SHORT_FLOATS = (np.float32, np.float16)
DECIMAL_SCALES = np.tile(10.0 ** np.clip(5 - np.floor((np.arange(256) - 127) * np.log10(2)), 0, 22), 2)
"""By a float32's sign and exponent, the power of ten that brings six of its digits before the point."""


def marked(cells: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return cells if np.count_nonzero(cells) else None


def float_column(values: NDArray[Any]) -> Column:
    values = as_decimals(values) if values.dtype in SHORT_FLOATS else values.astype(np.float64, copy=False)
    column = Column(values)
    return column if column.is_finite else Column(values, missing=marked(np.isnan(values)))


def as_decimals(singles: NDArray[Any]) -> NDArray[np.float64]:
    """A float32 that stands for a decimal of six digits becomes that decimal, as it would by way of a CSV file.

    So 0.7 meets a threshold or an edge at 0.7. The order of the values does not change. A float16 has three.
    """
    flat = singles.ravel()
    doubles = np.empty(singles.size)
    table = DECIMAL_SCALES if singles.dtype == np.float32 else np.maximum(DECIMAL_SCALES / 1000, 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(flat), BLOCK):
            block = flat[start : start + BLOCK]
            scales = table.take(block.astype(np.float32, copy=False).view(np.uint32) >> 23)
            rounded = np.rint(block * scales) / scales
            doubles[start : start + BLOCK] = np.where(rounded.astype(block.dtype) == block, rounded, block)
    return doubles.reshape(singles.shape)


def text_column(codes: NDArray[Any], texts: Sequence[str], missing: NDArray[np.bool_] | None = None) -> Column:
    """Merge the texts that repeat, or that Unicode holds to be the same."""
    if not "".join(texts).isascii():
        texts = list(map(compose, texts))
    if len(set(texts)) < len(texts):
        positions, texts = encode(texts)
        codes = positions[codes]
    return Column(codes, texts, missing)


def encode(items: Sequence[T]) -> tuple[NDArray[np.int64], list[T]]:
    """The position of each item among the distinct ones, and those in order of appearance."""
    positions: dict[T, int] = defaultdict(count().__next__)
    return np.fromiter(map(positions.__getitem__, items), np.int64, len(items)), list(positions)


def in_rows(cells: Column, lengths: NDArray[np.int64]) -> Column:
    """Cut a flat column into rows: a matrix when they are of one length. A null row comes as one missing cell."""
    if not len(lengths):
        return cells
    rows = len(lengths)
    width = int(lengths.max())
    if rows * width != len(cells):
        if cells.missing is None or rows * width > 16 * len(cells):
            return replace(cells, lengths=lengths)
        short = lengths < width
        starts = starts_of(lengths)[short]
        if (lengths[short] != 1).any() or not cells.missing[starts].all():
            return replace(cells, lengths=lengths)
        repeats = np.ones(len(cells), np.int64)
        repeats[starts] = width
        cells = cells.take(owners_of(repeats))
    missing = None if cells.missing is None else cells.missing.reshape(rows, width)
    return replace(cells, values=cells.values.reshape(rows, width), missing=missing)


def concatenate(parts: Sequence[Column], role: Role) -> Column | None:
    """The rows of all the parts; None if joining them would change a value or hide a mixture of types."""
    if len(parts) == 1:
        return parts[0]
    lengths = [found for part in parts if (found := part.row_lengths) is not None]
    filled = [part for part in parts if part.values.size and (part.missing is None or not part.missing.all())]
    if 0 < len(lengths) < len(parts) or not _alike(filled, role):
        return None
    dtype = np.result_type(*{part.values.dtype for part in filled or parts})
    pieces = []
    texts = list[str]()
    kept = set(filled)
    for part in parts:
        values = part.values.ravel()
        if part not in kept:
            values = np.zeros(len(values), dtype)
        elif part.texts is not None:
            values = values + len(texts)
            texts.extend(part.texts)
        pieces.append(values)
    missing = None
    if any(part.missing is not None for part in parts):
        masks = [np.zeros(part.values.size, bool) if part.missing is None else part.missing.ravel() for part in parts]
        missing = np.concatenate(masks)
    values = np.concatenate(pieces)
    cells = text_column(values, texts, missing) if texts else Column(values, missing=missing)
    cells = replace(cells, wall_clock=parts[0].wall_clock, ordered=all(part.ordered for part in parts))
    return in_rows(cells, np.concatenate(lengths)) if lengths else cells


def as_text(column: Column) -> Column:
    """Whole numbers as their digits, to go with a column of the same thing in which some values are words."""
    if column.texts is not None or column.values.dtype.kind not in "iu":
        return column
    distinct, codes = factorise(column.values.ravel())
    return replace(column, values=codes.reshape(column.values.shape), texts=list(map(str, distinct.tolist())))


def end_to_end(parts: Sequence[Column], role: Role) -> Column | None:
    """The rows of one column from several files, which may hold it as whole numbers in one and as text in another."""
    return concatenate(parts, role) or concatenate(list(map(as_text, parts)), role)


def as_list(column: Column) -> list[Any]:
    """The column as JSON would hold it."""
    cells = column.values.astype(object) if column.texts is None else np.array(column.texts, object)[column.values]
    if column.missing is not None:
        cells[column.missing] = None
    items: list[Any] = cells.tolist()
    return items if column.lengths is None else [items[span] for span in spans_of(column.lengths)]


def differences(first: Column, second: Column) -> NDArray[np.bool_] | None:
    """Which rows of two columns of one length differ; None if their shapes or types do."""
    if first.texts is not None or second.texts is not None:
        first = as_text(first)
        second = as_text(second)
    if first.values.shape != second.values.shape or (both := concatenate([first, second], Role.KEYS)) is None:
        return None
    values = both.values.reshape(2, *first.values.shape)
    missing = np.zeros_like(values, np.bool_) if both.missing is None else both.missing.reshape(values.shape)
    return first.rows_with((missing[0] != missing[1]) | ((values[0] != values[1]) & ~missing[0]))


def are_equal(first: Column, second: Column) -> bool:
    return (rows := differences(first, second)) is not None and not rows.any()


def _alike(parts: Sequence[Column], role: Role) -> bool:
    kinds = {"text" if part.texts is not None else part.values.dtype.kind for part in parts}
    if len(kinds) <= 1:
        return True
    if role is Role.NUMBERS:
        return kinds <= set("iuf")
    integers = [part.values for part in parts if part.values.dtype.kind == "i"]
    return kinds <= set("bif") and all(-EXACT_INTEGERS < part.min() <= part.max() < EXACT_INTEGERS for part in integers)
