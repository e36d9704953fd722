"""CSV and its kin. The standard library reads any file; pyarrow reads a large one if it is regular."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from scoreline.core import work
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, Unreadable
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.assembly import float_column
from scoreline.readers.sheets.cells import Cells, notation_of, read_cells
from scoreline.readers.sheets.grid import HEAD_ROWS, filled_width, find_header, refuse_totals
from scoreline.readers.sheets.notation import NUMBER, Notation, stated_notation
from scoreline.readers.tables import Pick, Reading, fold
from scoreline.readers.text import decode_text
from scoreline.readers.upload import Bytes

SEPARATORS = "\t;,| "
WORTH_PYARROW = 1 << 16
SAMPLE_ROWS = 200
NAMED_ROWS = 12
LONGEST_LINE = 1 << 24
HEAD = 1 << 20
TAIL = BLOCK = 1 << 14
LINE_END = re.compile(rb"\r\n?|\n")
END = "\0"
"""No text holds this. Put on a line after the last, it shows whether a quote was left open."""

csv.field_size_limit(LONGEST_LINE)


class Delimited:
    def __init__(self, data: Bytes, reading: Reading, charset: str = "") -> None:
        # Most files are plain ASCII, and copies of a large one would cost a fifth of the request.
        self._data = data if data.isascii() and b"\0" not in data else decode_text(data, charset).encode()
        self._stated = stated_notation(reading.options.pop("decimal", None))
        if not self._data or self._data.isspace():
            raise Invalid("empty", "The file is empty. Send a header and at least one row.")
        _check_line_ends(self._data)
        try:
            self._separator, position = self._find_layout(reading.wanted)
            reader = self._reader(self._separator)
            header = next(islice(reader, position, None))
            self._header_lines: int = reader.line_num
            sample = [row for row in islice(reader, NAMED_ROWS) if filled_width(row) and row != [END]]
        except csv.Error as error:
            raise _unreadable(error) from None
        if any(END in name for name in header):
            raise _open_quote(position + 1)
        self.names = [name.strip() for name in header[: filled_width(header)]]
        TABLE_COLUMNS.check(len(self.names))
        if self._has_row_names(sample):
            self.names.insert(0, "")
        self._physical_width = len(sample[0]) if sample else 0

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        columns = self._read_regular(picks) if picks and len(self._data) >= WORTH_PYARROW else None
        if columns is None:
            cells = self._cells(picks, None)
            columns = self._typed(cells, self._notation(cells))
        last_line = self._data[-TAIL:].rstrip(b" \r\n" + self._separator.encode()).splitlines()[-1:]
        refuse_totals(b"".join(last_line).decode(errors="ignore").replace('"', "").split(self._separator), columns)
        return columns

    def _reader(self, separator: str, skipped_lines: int = 0) -> Any:
        lines = chain(islice(self._lines(), skipped_lines, None), [END])
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(io.StringIO(block.decode(), newline="") for block in _blocks(self._data))

    def _find_layout(self, wanted: frozenset[str] | None) -> tuple[str, int]:
        """The separator and the header's position."""
        head = self._data[:HEAD]
        candidates = [separator for separator in SEPARATORS if separator == "\t" or separator.encode() in head]
        for separator in candidates:
            if wanted and len(wanted.intersection(map(fold, next(self._reader(separator))))) > 1:
                return separator, 0
        count = min(HEAD_ROWS, len(head.splitlines()) + 1)
        headers = {
            separator: find_header([row for row in islice(self._reader(separator), count) if row != [END]], wanted)
            for separator in candidates
        }
        # Titles and names hold spaces, so only the names asked for can show that spaces separate the columns.
        if " " in headers and headers[" "].matches <= max(headers[other].matches for other in headers if other != " "):
            del headers[" "]
        separator = max(headers, key=lambda separator: headers[separator])
        return separator, headers[separator].position

    def _has_row_names(self, sample: list[list[str]]) -> bool:
        """R's write.table gives row names no heading. Unquoted decimal commas add a cell too, and must not pass."""
        if not sample or any(filled_width(row) != len(self.names) + 1 for row in sample):
            return False
        firsts = [row[0] for row in sample]
        quoted = next(islice(self._lines(), self._header_lines, None)).startswith('"')
        counted = len(firsts) > 2 and firsts == [str(number + 1) for number in range(len(firsts))]
        is_name = quoted or counted or (self._separator != "," and not any(map(NUMBER.fullmatch, firsts)))
        return is_name and len(set(firsts)) == len(firsts)

    def _notation(self, cells: Sequence[tuple[Pick, Cells]]) -> Notation:
        return self._stated or notation_of(cells, "," if self._separator == ";" else ".")

    def _typed(self, cells: Sequence[tuple[Pick, Cells]], notation: Notation) -> list[Column]:
        return read_cells([(pick, self._without_bare_na(column)) for pick, column in cells], notation)

    def _without_bare_na(self, cells: Cells) -> Cells:
        """R puts quotes around every name and text, and none around the NA that marks a missing one."""
        if b'"' not in self._data or "NA" not in cells.texts or b'"NA"' in self._data:
            return cells
        texts = ["" if text == "NA" else text for text in cells.texts]
        samples = self.names[-1], next(filter(None, texts), "")
        return Cells(cells.codes, texts) if all(f'"{text}"'.encode() in self._data for text in samples) else cells

    def _cells(self, picks: Sequence[Pick], most_rows: int | None) -> list[tuple[Pick, Cells]]:
        places = self._places(picks)
        columns: list[list[str]] = [[] for _ in picks]
        rows, count = islice(self._rows(), most_rows), 0
        while batch := list(islice(rows, 1000)):
            work.checkpoint()
            count += len(batch)
            for column, place in zip(columns, places, strict=True):
                column += [row[place] for row in batch]
        if not count:
            raise Invalid("empty", "The table has a header but no rows.")
        return [(pick, Cells.of(column, pick.role)) for pick, column in zip(picks, columns, strict=True)]

    def _places(self, picks: Sequence[Pick]) -> list[int]:
        places = {name: place for place, name in enumerate(self.names)}
        return [places[pick.name] for pick in picks]

    def _rows(self) -> Iterator[list[str]]:
        reader, width, index = self._reader(self._separator, self._header_lines), len(self.names), 0
        try:
            for row in reader:
                if len(row) != width or not row[0].strip() or row[-1].endswith(END):
                    if row == [END]:
                        return
                    if row and row[-1].endswith(END):
                        raise _open_quote(self._header_lines + index + 1)
                    filled = filled_width(row)
                    # In a table of one column, pandas writes a missing value as a pair of quotes.
                    if not filled and not (width == 1 and row == [""]):
                        work.checkpoint()
                        continue
                    if len(row) < width or filled > width:
                        raise self._ragged(self._header_lines + reader.line_num, max(filled, len(row)), index)
                index += 1
                yield row
        except csv.Error as error:
            raise _unreadable(error) from None

    def _ragged(self, line: int, cells: int, index: int) -> Unreadable:
        width = len(self.names)
        cause = "The file may be cut short." if cells < width else "Put quotes around a cell that holds the separator."
        detail = f"Line {line:,} has {cells:,} cell{'s' * (cells != 1)}, but the header has {width:,}. {cause}"
        return Unreadable("ragged_row", detail, None, index)

    def _read_regular(self, picks: Sequence[Pick]) -> list[Column] | None:
        """None for any file that pyarrow would not read as `_rows` does."""
        from scoreline.readers.sheets.regular_csv import RegularRows

        sample = self._cells(picks, SAMPLE_ROWS)
        notation, placed = self._notation(sample), list(zip(picks, self._places(picks), strict=True))
        numbers = {place for pick, place in placed if pick.role is Role.NUMBERS}
        labels = {place for pick, place in placed if pick.role is not Role.NUMBERS}
        extra = set(range(len(self.names), self._physical_width))
        if (
            notation.mark is None
            or self._physical_width < len(self.names)
            or self._separator == " "
            or numbers & labels
        ):
            return None
        start = sum(len(line.encode()) for line in islice(self._lines(), self._header_lines))
        rows = RegularRows(self._data, start, self._separator, self._physical_width, notation.mark)
        letters = {
            place
            for (_, place), (_, cells) in zip(placed, sample, strict=True)
            if len(cells.texts) <= 2 and set(map(len, cells.texts)) == {1}
        }
        if (read := rows.read(numbers, labels | extra, letters)) is None:
            sifted = rows.sift(numbers, labels) if numbers else None
            if sifted and not rows.may_have_empty_rows([cells.blank() for cells in sifted.values()]):
                # Only to refuse a bad cell quickly. Ambiguous ones need the whole file, so none counts as such here.
                self._typed([(pick, sifted[place]) for pick, place in placed], Notation(notation.mark, groups=True))
            return None
        floats, texts = read
        columns = {place: float_column(values) for place, values in floats.items()}
        blanks = [column.missing for column in columns.values()] + [texts[place].blank() for place in labels]
        if any(any(texts[place].texts) for place in extra) or rows.may_have_empty_rows(blanks):
            return None
        cells = [(pick, texts[place]) for pick, place in placed if place in labels]
        typed = iter(self._typed(cells, notation if numbers else self._notation(cells)))
        return [columns[place] if place in numbers else next(typed) for _, place in placed]


def _blocks(data: Bytes) -> Iterator[Bytes]:
    start = 0
    while end := LINE_END.search(data, start + BLOCK):
        yield data[start : end.end()]
        start = end.end()
    yield data[start:]


def _check_line_ends(data: Bytes) -> None:
    for start in range(0, max(len(data) - LONGEST_LINE, 1), LONGEST_LINE):
        if all(data.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            detail = "The file has no line ends, so it has no rows. With curl, use --data-binary: -d strips line ends."
            raise Invalid("no_line_ends", detail)


def _open_quote(line: int) -> Unreadable:
    detail = f"A quote opened on line {line:,} or soon after is never closed. The file may be cut short."
    return Unreadable("invalid_csv", detail)


def _unreadable(error: csv.Error) -> Unreadable:
    return Unreadable("invalid_csv", f"The file is not valid CSV: {error}. Check for a quote that is never closed.")
