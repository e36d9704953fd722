"""Rows that sum up the others, found by their arithmetic. Scored as data, one would outweigh all the rest."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.errors import Invalid, quote
from scoreline.readers.arrow.arrays import to_numpy
from scoreline.readers.sheets.cells import Cells, number_in
from scoreline.readers.sheets.notation import NUMBER, AmbiguousNumber

END_ROWS = 6
LONGEST_SECTION = 5000
TELLING_WORD = re.compile(r"\s*((grand |sub-?)?totals?|sum|average|mean)\s*:?\s*", re.IGNORECASE)
COINCIDENCE = 1e-3
"""A row is refused when data would match the arithmetic by a smaller chance than this."""


def refuse_totals(stored: Sequence[Any], head: Sequence[Sequence[str]], tail: Sequence[Sequence[str]]) -> None:
    """`head` and `tail` are the table's first and last rows, whose other cells tell what a row is called."""
    columns = [values for each in stored[:20] if (values := _numbers(each)) is not None]
    size = len(columns[0]) if columns else 0
    last = [(size - back, slice(size - back), tail[-back]) for back in range(min(len(tail), size - 2, END_ROWS), 0, -1)]
    first = [(0, slice(1, None), head[0])] if head and size > 2 else []
    # The rows are summed once, and each candidate adds only the few at the ends.
    middle = [_Block.of(values[1 : max(size - END_ROWS, 1)]) for values in columns]
    for row, others, cells in last + first:
        ends = np.r_[0, max(size - END_ROWS, 1) : size]
        ends = ends[(ends != row) & (ends < (others.stop or size))]
        blocks = [block + _Block.of(values[ends]) for block, values in zip(middle, columns, strict=True)]
        words = [cell.strip() for cell in cells if not NUMBER.fullmatch(cell)]
        # A mean is a likely value, so it counts only in a row that has a word or a gap where a name could be.
        chance = min(_chances(columns, row, blocks, with_mean=bool(words)))
        if chance < (1 if any(map(TELLING_WORD.fullmatch, words)) else COINCIDENCE):
            called = f", {quote(word)}," if (word := next(filter(None, words), "")) else ""
            detail = f"Data row {row + 1:,}{called} sums up the other rows: it is their total or their mean."
            raise Invalid("totals_row", f"{detail} Remove it, or if it is data, move it among them.", None, row)


class _Block:
    def __init__(self, count: int, total: float, low: float, high: float) -> None:
        self.count, self.total, self.low, self.high = count, total, low, high

    @classmethod
    def of(cls, values: Floats) -> "_Block":
        with np.errstate(all="ignore"):
            if not math.isfinite(total := float(values.sum())):
                total = float((values := values[np.isfinite(values)]).sum())
        return cls(len(values), total, float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))

    def __add__(self, other: "_Block") -> "_Block":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Block(self.count + other.count, self.total + other.total, low, high)


def _chances(columns: Sequence[Floats], row: int, blocks: Sequence[_Block], *, with_mean: bool) -> Iterator[float]:
    """For each way to sum up, the chance that a row of data matches it as well, in all columns."""
    yield 1
    filled = [(values, block) for values, block in zip(columns, blocks, strict=True) if math.isfinite(values[row])]
    filled = [(values, block) for values, block in filled if block.count > 1]
    whole = [
        min(
            _chance(values, row, block.total, block),
            # With subtotals among the rows, a grand total is half their sum.
            4 * _chance(values, row, block.total / 2, block),
            10 * _chance(values, row, block.total / block.count, block, is_mean=True) if with_mean else math.inf,
        )
        for values, block in filled
    ]
    # One column that is neither, such as a rate or a median, does not clear a row that the others convict.
    if matches := [chance for chance in whole if chance < math.inf]:
        yield min(_jointly(matches) * 30 ** (len(whole) - len(matches)), 0.99)
    if filled and row > 2 and with_mean:
        sections = [values[max(row - LONGEST_SECTION, 0) : row][::-1] for values, _ in filled]
        sums = [np.nancumsum(section) for section in sections]
        length = int(np.argmin(np.nan_to_num(np.abs(sums[0] - filled[0][0][row]), nan=np.inf))) + 1
        parts = [_Block.of(section[:length]) for section in sections]
        if length > 2 and min(part.count for part in parts) > 2:
            pairs = zip(filled, parts, strict=True)
            yield 100 * _jointly([_chance(values, row, part.total, part) for (values, _), part in pairs])


def _jointly(chances: Sequence[float]) -> float:
    """Predictions follow the truth, so a further column is weaker evidence than the first, and a copy is none."""
    least, *others = sorted(set(chances))
    return least * math.prod(math.sqrt(chance if chance == math.inf else min(chance, 1)) for chance in others)


def _chance(values: Floats, row: int, expected: float, block: _Block, *, is_mean: bool = False) -> float:
    """Infinite if the cell is not the expected value, as far as the digits shown can tell."""
    value = float(values[row])
    step = 10.0 ** -_decimals(value)
    finest = min(10.0 ** -_decimals(near) for near in values[max(row - 8, 0) : row + 8].tolist() if math.isfinite(near))
    # A sheet adds up the full values, and saves each of them rounded.
    rounding = 0 if finest == 1 or is_mean else finest * math.sqrt(block.count) * 0.6
    tolerance = max(min(step, finest * 10**6 if is_mean else finest) / 2 + rounding, abs(value) * 1e-12)
    if not value or not abs(value - expected) <= tolerance or (is_mean and block.low == block.high):
        return math.inf
    # A sum of many rows also stands out, as one row in all would by chance, and the more rarely the further it does.
    greatest = max(abs(block.low), abs(block.high))
    rarity = (greatest / value) ** 2 / block.count if abs(value) > greatest else 10
    return 2 * tolerance / max(block.high - block.low, 2 * tolerance) * (1 if is_mean else rarity)


def _decimals(value: float) -> int:
    return next((digits for digits in range(12) if round(value, digits) == value), 12)


def _numbers(stored: Any) -> Floats | None:
    """None for a column that cannot hold a total: one of words, or of the same few labels throughout."""
    if not isinstance(stored, Cells):
        return to_numpy(stored.combine_chunks())
    ends = {*stored.array[:1].to_pylist(), *stored.array[-END_ROWS:].to_pylist()}
    usual = set(stored.array[1 : min(max(len(stored) - END_ROWS, 1), 1000)].to_pylist())
    if not any(NUMBER.fullmatch(cell) for cell in ends - usual):
        return None
    numbers, others, places = stored.floats()
    codes, texts = others.distinct()
    numbers[places] = np.array([_number(text, stored) for text in texts], np.float64)[codes]
    return numbers


def _number(text: str, cells: Cells) -> float:
    try:
        return number_in(text, cells.notation)
    except (AmbiguousNumber, ValueError):
        return math.nan
