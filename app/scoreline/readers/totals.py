"""Rows that sum up the others, found by their arithmetic. Scored as data, one would outweigh all the rest."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.errors import Invalid, quote
from scoreline.readers.arrow import to_numpy
from scoreline.readers.cells import Cells, number_in
from scoreline.readers.spelling import NUMBER, AmbiguousNumber

END_ROWS = 6
MOST_COLUMNS = 20
LONGEST_SECTION = 5000
TELLING_WORD = re.compile(r"((grand |sub-?)?totals?|sum|average|mean)\s*:?", re.IGNORECASE)
COINCIDENCE = 1e-3
"""A row is refused when data would match the arithmetic by a smaller chance than this."""


class Block(NamedTuple):
    """The numbers of one column in some rows."""

    size: int
    total: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        with np.errstate(all="ignore"):
            if not math.isfinite(total := float(values.sum())):
                total = float((values := values[np.isfinite(values)]).sum())
        return cls(len(values), total, float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))

    def plus(self, values: Sequence[float]) -> "Block":
        more = list(filter(math.isfinite, values))
        return Block(self.size + len(more), self.total + sum(more), min([self.low, *more]), max([self.high, *more]))


class Sums:
    """A column, summed once between its first row and its last few."""

    def __init__(self, values: Floats) -> None:
        self.values, self._stop = values, max(len(values) - END_ROWS, 1)
        self._middle, self._ends = Block.of(values[1 : self._stop]), [values[0].item(), *values[self._stop :].tolist()]

    def cell(self, row: int) -> float:
        return float(self._ends[row and row - self._stop + 1])

    def others(self, row: int) -> Block:
        """The rows that a total would cover: those above it, or for the first row those below."""
        return self._middle.plus(self._ends[: row - self._stop + 1] if row else self._ends[1:])

    @cached_property
    def step(self) -> float:
        """The last decimal place that the column shows."""
        return min(map(_step, filter(math.isfinite, [*self._ends, *self.values[1:10].tolist()])))

    @cached_property
    def grain(self) -> float:
        """What all its numbers are multiples of, as prices may be of 50. They then meet by chance that more often."""
        numbers = list(filter(math.isfinite, [*self._ends, *self.values[1:100].tolist()]))
        return math.gcd(*map(int, numbers)) if all(number.is_integer() for number in numbers) else 0

    def chance(self, value: float, expected: float, block: Block, *, is_mean: bool = False) -> float:
        """That data would be this near the expected value; infinite if it is not as near as its digits allow."""
        spread = 0.6 * math.sqrt(block.size)
        if not value or not abs(value - expected) <= 0.5 + spread / 10 or (is_mean and block.low == block.high):
            return math.inf
        # A sheet adds up the full values, and saves each of them rounded.
        tolerance = (
            min(_step(value), self.step * 10**6) / 2 if is_mean else self.step * (0.5 + spread * (self.step < 1))
        )
        if abs(value - expected) > (tolerance := max(tolerance, abs(value) * 1e-12)):
            return math.inf
        # A sum also stands out, as one row of them all would by chance, and the more rarely the further it does.
        greatest = max(abs(block.low), abs(block.high))
        rarity = (greatest / value) ** 2 / block.size if abs(value) > greatest and not is_mean else 3
        width = max(2 * tolerance, self.grain)
        return rarity * width / max(block.high - block.low, width)


def refuse_totals(stored: Sequence[Any], head: Sequence[Sequence[str]], tail: Sequence[Sequence[str]]) -> None:
    """`head` and `tail` are the table's first and last rows, whose other cells tell what a row is called."""
    size = len(stored[0]) if stored else 0
    columns = [Sums(values) for each in stored[:MOST_COLUMNS] if size > 2 and (values := _numbers(each)) is not None]
    last = [(size - back, tail[-back]) for back in range(min(len(tail), size - 2, END_ROWS), 0, -1)]
    for row, cells in [*last, (0, head[0])] if columns and head else ():
        words = [cell.strip() for cell in cells if not NUMBER.fullmatch(cell)]
        chance = min(_chances(columns, row, is_named=bool(words)), default=1)
        if chance < (1 if any(map(TELLING_WORD.fullmatch, words)) else COINCIDENCE):
            called = f", {quote(word)}," if (word := next(filter(None, words), "")) else ""
            detail = f"Data row {row + 1:,}{called} sums up the other rows: it is their total or their mean."
            raise Invalid("totals_row", f"{detail} Remove it, or if it is data, move it among them.", None, row)


def _chances(columns: Sequence[Sums], row: int, *, is_named: bool) -> Iterator[float]:
    """For each way to sum up, the chance that a row of data would match it as well.

    A mean or a subtotal is a likely value, so it counts only in a row that has a word, or a gap where one could be.
    """
    filled = [(each, each.cell(row), each.others(row)) for each in columns]
    filled = [(each, value, block) for each, value, block in filled if math.isfinite(value) and block.size > 1]
    whole = [
        min(
            each.chance(value, block.total, block),
            # With subtotals among the rows, a grand total is half their sum.
            4 * each.chance(value, block.total / 2, block),
            each.chance(value, block.total / block.size, block, is_mean=True) if is_named else math.inf,
        )
        for each, value, block in filled
    ]
    # One column that is neither, such as a rate or a median, does not clear a row that the others convict.
    if matches := [chance for chance in whole if chance < math.inf]:
        yield min(_jointly(matches) * 30 ** (len(whole) - len(matches)), 0.99)
    if filled and row > 2 and is_named and any(abs(value) > abs(each.values[row - 1]) for each, value, _ in filled):
        sections = [each.values[max(row - LONGEST_SECTION, 0) : row][::-1] for each, *_ in filled]
        with np.errstate(all="ignore"):
            length = int(np.abs(np.nancumsum(sections[0]) - filled[0][1]).argmin()) + 1
        parts = [Block.of(section[:length]) for section in sections]
        if min(part.size for part in parts) > 2:
            pairs = zip(filled, parts, strict=True)
            yield 20 * _jointly([each.chance(value, part.total, part) for (each, value, _), part in pairs])


def _jointly(chances: Sequence[float]) -> float:
    """Predictions follow the truth, so a further column is weaker evidence than the first, and a copy is none."""
    least, *others = sorted(set(chances))
    return least * math.prod(math.sqrt(chance if chance == math.inf else min(chance, 1)) for chance in others)


def _step(value: float) -> float:
    digits, _, exponent = repr(value).partition("e")
    return 10.0 ** -min(max(len(digits.partition(".")[2].rstrip("0")) - int(exponent or 0), 0), 12)


def _numbers(stored: Any) -> Floats | None:
    """None for a column that cannot hold a total: one of words, or of the same few labels throughout."""
    if not isinstance(stored, Cells):
        return to_numpy(stored)
    array, size = stored.array, len(stored)
    if len(getattr(array, "dictionary", array)) <= 2:
        return None
    ends = {array[0].as_py(), *array[max(size - END_ROWS, 0) :].to_pylist()}
    usual = array[1 : min(max(size - END_ROWS, 1), 1000)].unique().to_pylist()
    if not any(NUMBER.fullmatch(cell) for cell in ends.difference(usual)):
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
