"""What surrounds the data in a CSV file or a sheet: a title and a header above it, and totals below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, quote
from scoreline.readers.sheets.notation import NUMBER
from scoreline.readers.tables import fold

HEAD_ROWS = 60
TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean)\s*:?\s*", re.IGNORECASE)


class Header(NamedTuple):
    """A candidate for the header row. Of two candidates, the greater is the more likely."""

    matches: int
    """How many of the wanted names it holds."""
    has_columns: bool
    is_regular: bool
    """Whether the rows below it are all of one length."""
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
        found = [[(place, name) for place, name in enumerate(map(fold, row)) if name in wanted] for row in rows]
        # Columns are named after classes, so a row is data if one of its wanted names recurs down the column.
        counts = Counter(chain.from_iterable(found))
        named = [
            Header(len({name for _, name in cells}), widths[position] > 1, True, -position, widths[position])
            for position, cells in enumerate(found)
            if not position or all(counts[cell] == 1 for cell in cells)
        ]
        if named and max(named).matches:
            return max(named)
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    first = next((position for position, width in enumerate(widths) if width >= max(usual, 1)), 0)
    if first and all(NUMBER.fullmatch(cell) for cell in rows[first][1:usual]) and widths[first - 1] == usual - 1 > 0:
        first -= 1  # R leaves its row names without a heading.
    width = widths[first] if widths else 0
    lengths = {len(row) for row in rows[first + 1 :] if filled_width(row)}
    return Header(0, width > 1, len(lengths) == 1 and min(lengths) >= width, -first, width)


def refuse_totals(last_row: Sequence[str], columns: Sequence[Column]) -> None:
    """A last row that is called a total, and is one, would be scored as the largest row of all."""
    for word in filter(TOTAL.fullmatch, last_row):
        for column in columns:
            values = column.values if column.missing is None else column.values[~column.missing]
            if column.texts is None and len(values) > 2 and values[-1] and np.isfinite(values).all():
                total = values[:-1].sum(dtype=np.float64)
                if np.isclose(float(values[-1]), [total, total / (len(values) - 1)], rtol=1e-3, atol=0).any():
                    detail = f"The last row, {quote(word)}, sums up the rows above it. Remove it."
                    raise Invalid("totals_row", detail, None, len(column) - 1)


def filled_width(row: Sequence[str]) -> int:
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width
