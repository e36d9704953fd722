"""Rows that sum up others, found by their arithmetic. Scored as data, one would outweigh all the rest.

A row that matches a sum or a mean gets a rough chance that a row of data would match as well. How small that chance
must be depends on the row's caption: the words in its other cells.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.readers.arrow import to_numpy
from scoreline.readers.cells import Cells
from scoreline.readers.spelling import NUMBER
from scoreline.readers.tables import Stored

END_ROWS = 6
MOST_COLUMNS = 20
MOST_SUBTOTALS = 1000
LONGEST_SECTION = 5000
TOTALS = ["total", "totaal", "sum", "somme", "soma", "gesamt"]
UNSPACED_TOTALS = ["итого", "всего", "合計", "合计", "小計", "小计"]
MEANS = ["average", "mean", "moyenne", "mittelwert", "durchschnitt", "promedio"]
TOTAL = re.compile(rf"(?i)\b(sub|zwischen|gesamt)?({'|'.join(TOTALS)})(s|e|a|me|ma)?\b|{'|'.join(UNSPACED_TOTALS)}")
MEAN = re.compile(rf"(?i)\b({'|'.join(MEANS)})\b")
WITH_ODD_CAPTION = 1e-3
WITH_ANY_CAPTION = 2e-4


class Sums:
    """A column, summed once."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.finite = values if np.isfinite(values).all() else values[np.isfinite(values)]
        self.total = float(self.finite.sum())

    def others(self, row: int) -> tuple[Floats, float]:
        """What a total at either end would cover, and their sum: the rows above it, or for the first those below."""
        rest = list(filter(math.isfinite, (self.values[row:] if row else self.values[:1]).tolist()))
        return self.finite[: -len(rest)] if row else self.finite[1:], self.total - sum(rest)

    def _ends(self, first: int) -> list[float]:
        return [*self.finite[:first].tolist(), *self.finite[-END_ROWS:].tolist()]

    @cached_property
    def step(self) -> float:
        """The last decimal place that the column shows."""
        return min(map(_step, self._ends(10)))

    @cached_property
    def grain(self) -> float:
        """What all its numbers are multiples of, as prices may be of 50. They then meet by chance that more often."""
        return math.gcd(*map(int, self._ends(100))) if all(map(float.is_integer, self._ends(100))) else 0

    def chance(self, value: float, expected: float, block: Floats, *, is_mean: bool = False) -> float:
        """That data would be this near what `block` adds up to; infinite if it is not as near as its digits allow."""
        spread = 0.6 * math.sqrt(block.size)
        # The tolerance is never wider than this, which is far quicker to tell.
        widest = 0.051 if is_mean and not value.is_integer() else 0.5 + spread / 10
        if not value or block.size < 2 or not abs(value - expected) <= widest:
            return math.inf
        if is_mean:
            tolerance = min(_step(value), self.step * 10**6) / 2
        else:
            # A sheet adds up the full values, and saves each of them rounded.
            tolerance = self.step * (0.5 + spread * (self.step < 1))
        if abs(value - expected) > (tolerance := max(tolerance, abs(value) * 1e-12)):
            return math.inf
        low = float(block.min())
        high = float(block.max())
        # A sum also stands out, as one row of them all would by chance, and the more rarely the further it does.
        greatest = max(-low, high)
        rarity = (greatest / value) ** 2 / block.size if abs(value) > greatest and not is_mean else 3
        width = max(2 * tolerance, self.grain)
        return math.inf if is_mean and low == high else rarity * width / max(high - low, width)


@np.errstate(all="ignore")
def find_totals(stored: Sequence[Stored], sample: str, read_texts: Callable[[], Sequence[pa.Array]]) -> dict[int, str]:
    """The caption of each row that sums up others.

    `sample` is some text from both ends of the table. `read_texts` gives the columns that may hold captions, which
    takes a second pass over the file, and so is called only on suspicion.
    """
    size = len(stored[0])
    sample = sample.lower()
    has_word = any(map(sample.__contains__, TOTALS + UNSPACED_TOTALS + MEANS))
    names_total = has_word and TOTAL.search(sample) is not None
    numbers = (_numbers(each, names_total) for each in stored[:MOST_COLUMNS])
    if size < 3 or not (columns := [Sums(values) for values in numbers if values is not None]):
        return {}
    ends = [0, *range(max(size - END_ROWS, 2), size)]
    subtotals = dict(_running_subtotals(columns))
    least = min(*subtotals.values(), *(_chance_as_total(columns, row, or_mean=True) for row in ends))
    if size > LONGEST_SECTION // 10:
        # Beyond the sample, a subtotal shows by its size.
        first = columns[0]
        highest = int(np.argmax(first.values == first.finite[1:-END_ROWS].max(initial=-np.inf)))
        least = min(least, _chance_as_subtotal(columns, highest, -1))
    if not names_total and least >= (1 if has_word and MEAN.search(sample) else WITH_ODD_CAPTION):
        return {}
    texts = read_texts()
    found = set()
    for row in {*ends, *subtotals}:
        # A mean is a likely value, so it counts only in a row that has a word, or a gap where one could be.
        chance = _chance_as_total(columns, row, or_mean=bool(_caption(texts, row))) if row in ends else math.inf
        if min(chance, subtotals.get(row, math.inf)) < _greatest_chance(texts, row):
            found.add(row)
    # Total is also a brand, and some of its rows will match by chance. Most subtotals do.
    named = np.flatnonzero(sum(to_numpy(pc.match_substring_regex(each, TOTAL.pattern)) for each in texts)).tolist()
    matches = [
        row in found or min(_chance_as_subtotal(columns, row, step) for step in (-1, 1)) < math.inf
        for row in named[:MOST_SUBTOTALS]
    ]
    if 2 * sum(matches) > len(matches):
        found.update(named)
    return {row: max(_caption(texts, row).values(), key=len, default="") for row in sorted(found)}


def _caption(texts: Sequence[pa.Array], row: int) -> dict[int, str]:
    """The row's cells that are no numbers, by their columns."""
    cells = (array[row].as_py().strip() for array in texts)
    return {place: cell for place, cell in enumerate(cells) if not NUMBER.fullmatch(cell)}


def _greatest_chance(texts: Sequence[pa.Array], row: int) -> float:
    """At which the row is taken for a total: the more its caption stands out, the greater."""
    bounds = []
    for place, cell in _caption(texts, row).items():
        others = [text.strip() for other, text in enumerate(texts[place][:100].to_pylist()) if other != row]
        if TOTAL.search(cell) or MEAN.search(cell):
            bounds.append(WITH_ODD_CAPTION if others.count(cell) > 1 else 1)
        elif 5 * list(map(_shape, others)).count(_shape(cell)) < len(others):
            bounds.append(WITH_ODD_CAPTION)
        else:
            # Another row's category, or one more in a series such as dates or shop_17, is data.
            bounds.append(0 if cell and (cell in others or "0" in _shape(cell)) else WITH_ANY_CAPTION)
    return max(bounds, default=WITH_ANY_CAPTION)


def _shape(caption: str) -> str:
    """Each number as 0, and each word as a, or aa if it has several letters."""
    return re.sub(r"\d+", "0", re.sub("aa+", "aa", re.sub(r"[^\W\d]", "a", caption)))


def _running_subtotals(columns: Sequence[Sums]) -> Iterator[tuple[int, float]]:
    """Rows that equal the sum of those since the last such row, whatever they are called, each with its chance."""
    row = -1
    for _ in range(MOST_SUBTOTALS):
        section = columns[0].values[row + 1 : row + 1 + LONGEST_SECTION]
        (found,) = (np.abs(section.cumsum() / section - 2)[2:] < 1e-9).nonzero()
        if not len(found):
            return
        row += 3 + int(found[0])
        yield row, (chance := _chance_as_subtotal(columns, row, -1))
        if chance > 1:
            return


def _chance_as_total(columns: Sequence[Sums], row: int, *, or_mean: bool) -> float:
    """Of all the other rows. With `or_mean`, each column may hold either their mean or their sum."""
    chances = []
    for column in columns:
        value = column.values.item(row)
        if math.isfinite(value):
            block, total = column.others(row)
            if block.size > 1:
                as_mean = column.chance(value, total / block.size, block, is_mean=True) if or_mean else math.inf
                # With subtotals among the rows, a grand total is half their sum.
                chances.append(
                    min(column.chance(value, total, block), 4 * column.chance(value, total / 2, block), as_mean)
                )
    matches = [chance for chance in chances if chance < math.inf]
    # One column that is neither, such as a rate or a median, does not clear a row that the others convict.
    return min(_jointly(matches) * 30 ** (len(chances) - len(matches)), 0.99) if matches else math.inf


def _chance_as_subtotal(columns: Sequence[Sums], row: int, step: int) -> float:
    """Of the rows just above it, or with a `step` of 1 just below it."""
    runs = {column: column.values[row::step] for column in columns if math.isfinite(column.values[row])}
    if not runs or len(guide := next(iter(runs.values()))) < 3:
        return math.inf
    # The run that comes nearest in one column is tried in all. Only a value far above its neighbour sums a long one.
    reach = None if abs(guide[0]) > 100 * abs(guide[1]) > 0 else LONGEST_SECTION
    length = int(np.abs(np.nancumsum(guide[1:reach]) - guide[0]).argmin()) + 1
    chances = []
    for column, run in runs.items():
        block = Sums(run[1 : length + 1])
        chances.append(column.chance(run.item(0), block.total, block.finite))
    # Twenty stands for the lengths that were tried.
    return math.inf if math.inf in chances else 20 * _jointly(chances)


def _jointly(chances: Sequence[float]) -> float:
    """Predictions follow the truth, so a further column is weaker evidence than the first, and a copy is none."""
    least, *others = sorted(set(chances))
    return least * math.prod(math.sqrt(min(chance, 1)) for chance in others)


def _step(value: float) -> float:
    digits, _, exponent = repr(value).partition("e")
    return 10.0 ** -min(max(len(digits.partition(".")[2].rstrip("0")) - int(exponent or 0), 0), 12)


def _numbers(stored: Stored, is_suspect: bool) -> Floats | None:
    """None for a column that cannot hold a total: one of words, or of the same few labels throughout."""
    if not isinstance(stored, Cells):
        return to_numpy(stored)
    array = stored.array
    if len(getattr(array, "dictionary", array)) <= 2:
        return None
    stop = max(len(array) - END_ROWS, 1)
    ends = {array[0].as_py(), *array[stop:].to_pylist()}
    usual = array[1 : min(stop, 1000)].unique().to_pylist()
    if not any(map(NUMBER.fullmatch, ends if is_suspect else ends.difference(usual))):
        return None
    numbers, places = stored.floats()
    codes, texts = stored.take(pa.array(places)).distinct()
    numbers[places] = np.array(list(map(stored.notation.number, texts)))[codes]
    return numbers
