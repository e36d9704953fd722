"""What CSV files and sheets share: cells with no type, under a header that may have a title above it."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.columns import Role, fold
from scoreline.core.errors import Invalid, quote_some
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.cells import MISSING_TEXTS, Cells, notation_of, without_unit
from scoreline.readers.headers import Pick
from scoreline.readers.spelling import BOOLEANS, MARKS, MISSING_NUMBERS, NUMBER, Notation, is_value
from scoreline.readers.tables import FileTable, Reading, Stored
from scoreline.readers.totals import MOST_COLUMNS, find_totals

HEAD_ROWS = 60
DATE_OR_NUMBER = re.compile(r"\s*[+-]?[0-9][0-9.,:/TZ +-]*")
DATE = re.compile(r"\s*[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}")
YEAR = re.compile(r"(19|20)[0-9]{2}")
Row = Sequence[str]


class Grid(FileTable):
    usual_mark = "."

    def __init__(self, reading: Reading) -> None:
        if (mark := reading.option("decimal")) not in (None, *MARKS):
            raise Invalid("invalid_option", "decimal is the table's decimal mark: '.' or ','.", "decimal")
        self.stated = Notation(mark, groups=True) if mark else None
        self.has_header = _yes_or_no(reading, "header", "whether the first row names columns")
        self._may_have_totals = _yes_or_no(reading, "totals", "whether a row may sum up others") is not False
        self._wanted = reading.wanted

    @abstractmethod
    def columns(self, picks: Mapping[int, Pick]) -> dict[int, pa.Array]:
        """Arrays of text, without the empty rows. Numbers that need no second look may come as floats."""

    @abstractmethod
    def sample_text(self) -> str:
        """The text of the first data rows and the last."""

    def gaps(self, array: pa.Array) -> frozenset[str]:
        return MISSING_TEXTS

    def find_header(self, rows: Sequence[Row]) -> "Header":
        """With no header there is no title either: a first row that is narrower than the rest has missing cells."""
        if self.has_header is not False:
            return _find_header(rows, self._wanted)
        lengths = {position: len(row) for position, row in enumerate(rows) if filled_width(row)}
        width = max(map(filled_width, rows), default=0)
        return Header(0, width > 1, len(set(lengths.values())) == 1, -min(lengths, default=0), width)

    def name_columns(self, header: Row, below: Sequence[Row]) -> None:
        if self.has_header is False:
            self.names = [f"column_{place + 1}" for place in range(max(map(filled_width, [header, *below])))]
        else:
            self.names = [name.strip() for name in header[: filled_width(header)]]
        TABLE_COLUMNS.check(len(self.names))
        if self.has_header is None and below and _reads_as_data(self.names, below, self._wanted):
            detail = (
                f"The first row ({quote_some(self.names)}) reads as data. If it is, send header=false: the columns are "
                "then column_1, column_2 and so on. If it names the columns, send header=true."
            )
            raise Invalid("ambiguous_header", detail, "header")

    def notation(self, picks: Mapping[int, Pick], texts: Mapping[int, pa.Array]) -> Notation:
        """A label such as "1,2" says nothing of the numbers, so labels count only where there are no numbers."""
        numbers = [array for place, array in texts.items() if picks[place].role is Role.NUMBERS]
        return self.stated or notation_of(numbers or list(texts.values()) * (self.usual_mark == ","), self.usual_mark)

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        stored = self.columns(picks)
        if not len(next(iter(stored.values()))):
            raise Invalid("empty", "The table has a header but no rows.")
        texts = {place: array for place, array in stored.items() if not pa.types.is_floating(array.type)}
        if len(texts) == len(stored):
            _refuse_repeated_header([self.names[place] for place in texts], list(texts.values()))
        units = {}
        for place, array in texts.items():
            texts[place], units[place] = without_unit(array) if picks[place].role is Role.NUMBERS else (array, "")
        notation = self.notation(picks, texts)
        for place, array in texts.items():
            stored[place] = Cells(array, notation, self.gaps(array), are_percentages=units[place] == "%")
        measured = [stored[place] for place, pick in picks.items() if pick.role is not Role.KEYS]
        if measured and self._may_have_totals:
            self.totals = {**self.totals, **find_totals(measured, self.sample_text(), lambda: self._captions(picks))}
        return stored

    def _captions(self, picks: Mapping[int, Pick]) -> list[Any]:
        caption = Pick("", Role.KEYS, "")
        places = [place for place in range(len(self.names)) if picks.get(place, caption).role is not Role.NUMBERS]
        wanted = dict.fromkeys(places[:MOST_COLUMNS], caption)
        return list(self.columns(wanted).values()) if wanted else []


def _yes_or_no(reading: Reading, option: str, meaning: str) -> bool | None:
    if (said := reading.option(option)) is not None and said.lower() not in BOOLEANS:
        raise Invalid("invalid_option", f"{option} is true or false: {meaning}.", option)
    return None if said is None else BOOLEANS[said.lower()]


def _refuse_repeated_header(names: Sequence[str], arrays: Sequence[pa.Array]) -> None:
    """Files joined end to end would otherwise gain a class named after the column."""
    if len(set(names)) > 1 and pc.index(getattr(arrays[0], "dictionary", arrays[0]), names[0]).as_py() >= 0:
        rows = pc.indices_nonzero(pc.equal(arrays[0], names[0]))
        for name, array in zip(names, arrays, strict=True):
            rows = rows.filter(pc.equal(pc.utf8_trim_whitespace(array.take(rows).cast(pa.string())), name))
        if len(rows):
            row = rows[0].as_py()
            raise Invalid("invalid_cell", f"Data row {row + 1:,} repeats the header. Remove it.", None, row)


def _reads_as_data(names: Row, below: Sequence[Row], wanted: Container[str]) -> bool:
    """Whether no name differs in kind from the cells below it, and some name is surely like them."""
    alike = 0
    numbered = []
    for place, name in enumerate(names):
        cells = [row[place].strip() for row in below if place < len(row) and row[place].strip()]
        if name in MISSING_NUMBERS or not cells:
            continue
        if _is_value(name) != (2 * sum(map(_is_value, cells)) > len(cells)):
            return False
        if not _is_value(name) and name not in cells and (fold(name) in wanted or len(set(cells)) * 4 < len(cells)):
            return False
        alike += 2 if _is_value(name) else name in cells
        numbered += [int(name)] if name.isdecimal() and len(name) < 6 and not any(map(str.isdecimal, cells[:2])) else []
    # Columns of scores are often named 0, 1, 2 after their classes, and pandas numbers those that have no names.
    are_numbered = len(numbered) > 1 and numbered == list(range(numbered[0], numbered[0] + len(numbered)))
    if are_numbered and (len(numbered) > 2 or len(names) > 2):
        return False
    years = [int(name) for name in names if YEAR.fullmatch(name)]
    if len(years) > 1 and {after - before for before, after in pairwise(years)} in ({1}, {-1}):
        alike -= 2 * len(years) * (not any(map(YEAR.fullmatch, chain(*below))))
    # Where files are joined end to end, the header comes again.
    is_repeated = list(names) in below and any(fold(name) in wanted and "_" in name for name in names)
    return alike >= min(2, len(names)) and not is_repeated


def _is_value(cell: str) -> bool:
    return is_value(cell) and cell.strip(" .,") != ""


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


def _find_header(rows: Sequence[Row], wanted: frozenset[str]) -> Header:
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
    full = [position for position, width in enumerate(widths) if width >= max(usual, 1)]
    first = next((position for position in full if not _is_title(rows, position)), full[0] if full else 0)
    if first and all(NUMBER.fullmatch(cell) for cell in rows[first][1:usual]) and widths[first - 1] == usual - 1 > 0:
        first -= 1  # R leaves its row names without a heading.
    width = widths[first] if widths else 0
    lengths = {len(row) for row in rows[first + 1 :] if filled_width(row)}
    return Header(0, width > 1, len(lengths) == 1 and min(lengths) >= width, -first, width)


def _is_title(rows: Sequence[Row], position: int) -> bool:
    """A title may be as wide as the table, with a date or a note beside it. A row of names then follows it soon."""
    cells = rows[position][: filled_width(rows[position])]
    # Some writers put an empty row after every other, and that sets none apart.
    are_filled = [filled_width(row) > 0 for row in rows[position + 1 : position + 4]]
    is_set_apart = cells[0].rstrip().endswith(":") or are_filled == [False, True, True]
    if not is_set_apart and all(cell.strip() and not DATE_OR_NUMBER.fullmatch(cell) for cell in cells):
        return False
    below = [row[: filled_width(row)] for row in rows[position + 1 :] if filled_width(row)]
    for names, data in islice(pairwise(below), 3):
        if len(names) >= len(cells) and all(name.strip() and not DATE_OR_NUMBER.fullmatch(name) for name in names):
            if any(DATE.match(cell) and not DATE.match(under) for cell, under in zip(cells, data, strict=False)):
                return True
            pairs = zip(names, data, strict=False)
            return any(_is_value(cell) and not _is_value(name) and name not in MISSING_NUMBERS for name, cell in pairs)
        if len(names) >= len(cells) and any(map(_is_value, names)):
            break
    return False


def filled_width(row: Sequence[str]) -> int:
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width
