"""A column as a decoder hands it over: whole arrays, with no rule about their content applied yet."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Ints, cells_of, factorise, owners_of, rows_of, starts_of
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
        return self.values.dtype.kind != "f" or bool(np.isfinite(self.values).all())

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
