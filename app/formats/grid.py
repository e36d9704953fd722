"""Finding the header among the first rows of a CSV file or a sheet, below any title."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from app.formats.tables import fold

HEAD_ROWS = 60
NUMBER = re.compile(r"\s*[+-]?[0-9.,]++([eE][+-]?[0-9]+)?\s*")


class Header(NamedTuple):
    """A candidate for the header row. Of two candidates, the greater is the more likely."""

    matches: int
    """How many of the wanted names it holds."""
    has_columns: bool
    height: int
    """Minus its position among the rows."""
    width: int

    @property
    def position(self) -> int:
        return -self.height


def find_header(rows: Sequence[Sequence[str]], wanted: frozenset[str] | None) -> Header:
    """The first row that names the most wanted columns, or else the first that is as wide as the data."""
    widths = [filled_width(row) for row in rows]
    if wanted:
        named = [
            Header(len(wanted.intersection(map(fold, row))), width > 1, -position, width)
            for position, (row, width) in enumerate(zip(rows, widths, strict=True))
        ]
        if named and max(named).matches:
            return max(named)
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    first = next((position for position, width in enumerate(widths) if width >= max(usual, 1)), 0)
    if first and all(NUMBER.fullmatch(cell) for cell in rows[first][1:usual]) and widths[first - 1] == usual - 1 > 0:
        first -= 1  # R leaves its row names without a heading.
    width = widths[first] if widths else 0
    return Header(0, width > 1, -first, width)


def filled_width(row: Sequence[str]) -> int:
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width
