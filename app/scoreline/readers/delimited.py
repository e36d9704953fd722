"""CSV and its kin. The first lines give the layout, and pyarrow reads the rows."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scoreline.core.caching import cached_property
from scoreline.core.columns import Role, fold
from scoreline.core.errors import Invalid, Unreadable
from scoreline.readers.arrow import coded, from_texts, to_numpy, whole
from scoreline.readers.cells import MISSING_TEXTS
from scoreline.readers.envelope import decode_text
from scoreline.readers.grid import HEAD_ROWS, Grid, filled_width
from scoreline.readers.headers import Pick
from scoreline.readers.spelling import MISSING_NUMBERS, NUMBER, POINT, Notation, infer_notation
from scoreline.readers.tables import Reading
from scoreline.readers.upload import NO_LIMIT

SEPARATORS = "\t;,| "
SAMPLE_ROWS = 12
LONGEST_LINE = 1 << 24
HEAD = BLOCK_BYTES = 1 << 20
BLOCK = 1 << 14
SCANNED_BYTES = 1 << 17
WORTH_THREADS = 1 << 13
"""pyarrow's reader hands even one line to a thread, and waiting for that takes longer than reading a short file."""
BATCH_ROWS = 1000
TEXT = pa.string()
FLOAT = pa.float64()
CODED = pa.dictionary(pa.int32(), TEXT)
Types = dict[int, pa.DataType]
SWAPPED_MARKS = str.maketrans(".,", ",.")
BARE_RETURN = re.compile(rb"\r(?!\n)")
END = "\0"
"""No text holds this. Put on a line after the last, it shows whether a quote was left open."""

csv.field_size_limit(LONGEST_LINE)


class Delimited(Grid):
    def __init__(self, data: bytes, reading: Reading, charset: str = "") -> None:
        super().__init__(reading)
        # Most files are plain ASCII, and copies of a large one would cost a fifth of the request.
        data = data if charset else data.removeprefix(BOM_UTF8)
        is_plain = data.isascii() and b"\0" not in data and not charset.lower().startswith("iso-2022")
        self._data = data if is_plain else decode_text(data, charset).encode()
        if not self._data or self._data.isspace():
            raise Invalid("empty", "The file is empty. Send a header and at least one row.")
        for start in range(0, max(len(self._data) - LONGEST_LINE, 1), LONGEST_LINE):
            if all(self._data.find(end, start, start + LONGEST_LINE) < 0 for end in b"\n\r"):
                detail = (
                    "The file has no line ends, so it has no rows. With curl, use --data-binary: -d strips line ends."
                )
                raise Invalid("no_line_ends", detail)
        try:
            self._separator, position = self._find_layout()
            reader = self._reader(self._separator)
            for _ in range(position):
                next(reader)
            title_lines = reader.line_num
            header = next(reader)
            self._header_lines: int = title_lines if self.has_header is False else reader.line_num
            sample = [row for row in islice(reader, SAMPLE_ROWS) if filled_width(row) and row != [END]]
        except csv.Error as error:
            raise _unreadable(error) from None
        if any(END in name for name in header):
            raise _open_quote(position + 1)
        self._start = len("".join(islice(self._lines(), self._header_lines)).encode())
        """Where the data rows begin."""
        self.name_columns(header, sample)
        self._sample = [header, *sample] if self.has_header is False else sample
        if self._has_row_names(self._sample):
            self.names = ["", *self.names]
        self.usual_mark = "," if self._separator == ";" else "."
        self._proven: Notation | None = None

    def sample_text(self) -> str:
        stop = self._start + BLOCK
        ends = self._data[self._start : stop] + self._data[max(stop, len(self._data) - BLOCK) :]
        return ends.decode(errors="ignore")

    def gaps(self, array: pa.Array) -> frozenset[str]:
        """R puts quotes around every name and text, and none around the NA that marks a missing one."""
        if self._data.find(b'"', 0, self._start or BLOCK) < 0:
            return MISSING_TEXTS
        text = next((cell for cell in array[:1000].to_pylist() if cell not in ("", "NA")), "")
        is_quoted = not NUMBER.fullmatch(text) and self._data.find(f'"{text}"'.encode(), 0, HEAD) >= 0
        return MISSING_TEXTS | {"NA"} if is_quoted and not self._quotes_na else MISSING_TEXTS

    @cached_property
    def _quotes_na(self) -> bool:
        return b'"NA"' in self._data

    def notation(self, picks: Mapping[int, Pick], texts: Mapping[int, pa.Array]) -> Notation:
        return self._proven or super().notation(picks, texts)

    def columns(self, picks: Mapping[int, Pick]) -> dict[int, pa.Array]:
        is_long = len(self._data) > WORTH_THREADS and self.most_rows == NO_LIMIT
        if is_long and self._separator != " " and _quotes_are_plain(self._data, self._start, self._separator):
            with suppress(pa.ArrowInvalid):
                if columns := self._without_empty_rows(self._parse(self._read, picks)):
                    return columns
        return self._parse(self._read_by_row, picks)

    def _parse(
        self, read: Callable[[Types, str], dict[int, pa.Array]], picks: Mapping[int, Pick]
    ) -> dict[int, pa.Array]:
        """Numbers are cast as they are read, by the decimal mark of the first rows. If one fails, all stay text."""
        self._proven = None
        numbers = [place for place, pick in picks.items() if pick.role is Role.NUMBERS]
        sample = [row[place].strip() for row in self._sample for place in numbers if place < len(row)]
        has_no_doubt = self.usual_mark == "." and "," not in "".join(sample)
        notation = self.stated or (POINT if has_no_doubt else infer_notation(sample, self.usual_mark))
        texts = {place: CODED if pick.role is Role.LABELS else TEXT for place, pick in picks.items()}
        if numbers and notation.mark:
            with suppress(pa.ArrowInvalid):
                columns = read(texts | dict.fromkeys(numbers, FLOAT), notation.mark)
                # pyarrow takes more spellings of NaN and infinity than are missing values here.
                if all(
                    np.count_nonzero(~np.isfinite(to_numpy(columns[place]))) == columns[place].null_count
                    for place in numbers
                ):
                    self._proven = notation
                    return columns
        return read(texts, ".")

    def _read(self, types: Types, mark: str) -> dict[int, pa.Array]:
        """With any columns that the first row has beyond the header."""
        rows = memoryview(self._data)[self._start :]
        width = max(map(len, [self.names, *self._sample[:1]]))
        types = types | dict.fromkeys(range(len(self.names), width), TEXT)
        # Single letters, such as 0 and 1, are quicker to code afterwards.
        late = {place for place in types if types[place] is CODED and self._starts_with_letters(place)}
        named = {str(place): TEXT if place in late else kind for place, kind in types.items()}
        # Each block costs an array for each column, so a wide table needs long blocks.
        block_size = max(BLOCK_BYTES, 2000 * width)
        table = pyarrow.csv.read_csv(
            pa.py_buffer(rows or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), block_size=block_size, use_threads=len(rows) > block_size
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=b'"' in self._data),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=named,
                include_columns=list(named),
                null_values=[*MISSING_NUMBERS, " "],
                decimal_point=mark,
            ),
        )
        columns = {place: whole(table[str(place)]) for place in types}
        return columns | {place: coded(columns[place]) for place in late}

    def _starts_with_letters(self, place: int) -> bool:
        return all(len(cell) <= 1 for row in self._sample for cell in row[place : place + 1])

    def _without_empty_rows(self, columns: dict[int, pa.Array]) -> dict[int, pa.Array] | None:
        """None if a cell lies beyond the header, or the rows with no cell at all cannot be told from the others."""
        if not all(_blank(columns.pop(place)).all() for place in list(columns) if place >= len(self.names)):
            return None
        blank = np.True_
        for array in sorted(columns.values(), key=lambda array: array.type == TEXT):
            if not (blank := blank & _blank(array)).any():
                return columns
        if len(self.names) == 1:
            return None
        lines = _count_empty_lines(memoryview(self._data)[self._start :], self._separator)
        if lines == np.count_nonzero(blank):
            return {place: array.filter(~blank) for place, array in columns.items()}
        return None if lines or BARE_RETURN.search(self._data) or not self._data.isascii() else columns

    def _read_by_row(self, types: Types, mark: str) -> dict[int, pa.Array]:
        """For a short file or an irregular one. A refusal names the line."""
        rows = islice(self._rows(), self.most_rows)
        pieces = {place: list[Any]() for place in types}
        while batch := list(islice(rows, BATCH_ROWS)):
            for place, kind in types.items():
                pieces[place].append(_array([row[place] for row in batch], kind, mark))
        return {place: whole(pa.chunked_array(pieces[place], kind)) for place, kind in types.items()}

    def _reader(self, separator: str, skipped_lines: int = 0) -> Any:
        lines = chain(islice(self._lines(), skipped_lines, None), [END])
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8", newline="")

    def _find_layout(self) -> tuple[str, int]:
        """The separator and the header's position."""
        head = self._data[:HEAD]
        candidates = [separator for separator in SEPARATORS if separator == "\t" or separator.encode() in head]
        for separator in candidates:
            if len(self._wanted.intersection(map(fold, next(self._reader(separator))))) > 1:
                return separator, 0
        count = min(HEAD_ROWS, len(head.splitlines()) + 1)
        headers = {
            separator: self.find_header([row for row in islice(self._reader(separator), count) if row != [END]])
            for separator in candidates
        }
        # Titles and names hold spaces, so only the names asked for, or columns of numbers, show that spaces separate.
        if spaced := headers.pop(" ", None):
            matches = max(header.matches for header in headers.values())
            if spaced.matches > matches or (not matches and self._has_numbers_between_spaces()):
                return " ", spaced.position if spaced.matches else 0
        separator = max(headers, key=headers.__getitem__)
        return separator, headers[separator].position

    def _has_numbers_between_spaces(self) -> bool:
        header, *rows = (row[: filled_width(row)] for row in islice(self._reader(" "), SAMPLE_ROWS))
        rows = [row for row in rows if row not in ([], [END])]
        is_regular = {len(row) - len(header) for row in rows} in ({0}, {1}) and len(header) > 1
        if not is_regular or any(separator in "".join(header) for separator in SEPARATORS.strip(" ")):
            return False
        return any(
            all(NUMBER.fullmatch(cell) or cell in MISSING_NUMBERS for cell in cells)
            for cells in zip(*rows, strict=True)
        )

    def _has_row_names(self, sample: list[list[str]]) -> bool:
        """R's write.table gives row names no heading. Unquoted decimal commas add a cell too, and must not pass."""
        if not sample or any(filled_width(row) != len(self.names) + 1 for row in sample):
            return False
        firsts = [row[0] for row in sample]
        quoted = next(islice(self._lines(), self._header_lines, None)).startswith('"')
        counted = len(firsts) > 2 and firsts == [str(number + 1) for number in range(len(firsts))]
        is_name = quoted or counted or (self._separator != "," and not any(map(NUMBER.fullmatch, firsts)))
        return is_name and len(set(firsts)) == len(firsts)

    def _rows(self) -> Iterator[list[str]]:
        reader = self._reader(self._separator, self._header_lines)
        width = len(self.names)
        index = 0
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
                        continue
                    if len(row) < width or filled > width:
                        raise _ragged(self._header_lines + reader.line_num, len(row), width, index)
                index += 1
                yield row[:width]
        except csv.Error as error:
            raise _unreadable(error) from None


def _array(cells: list[str], kind: pa.DataType, mark: str) -> pa.Array:
    if kind is not FLOAT:
        return from_texts(cells).dictionary_encode() if kind is CODED else from_texts(cells)
    cells = cells if mark == "." else [cell.translate(SWAPPED_MARKS) for cell in cells]
    return from_texts(cells, MISSING_NUMBERS).cast(FLOAT)


def _blank(cells: pa.Array) -> Any:
    if pa.types.is_dictionary(cells.type):
        texts = np.array([not text.strip() for text in cells.dictionary.to_pylist()], np.bool_)
        return texts[to_numpy(cells.indices)] if texts.any() else np.zeros(len(cells), np.bool_)
    if cells.type != TEXT:
        return to_numpy(cells.is_null()) if cells.null_count else np.zeros(len(cells), np.bool_)
    return to_numpy(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)))


def _count_empty_lines(rows: memoryview, separator: str) -> int:
    """Those of only separators, quotes and spaces. A line's first two bytes rule out nearly all the others."""
    empty = re.compile(rb'[%b" \t]++(?![^\r\n])' % separator.encode())
    codes = np.frombuffer(rows, np.uint8)

    def among(starts: list[int]) -> int:
        return sum(empty.match(rows, start) is not None for start in starts)

    count = among([0, len(codes) - 1] if bytes(rows[-2:-1]) == b"\n" else [0])
    for start in range(0, len(codes), SCANNED_BYTES):
        block = codes[start : start + SCANNED_BYTES + 2]
        is_idle = (block <= ord('"')) | (block == ord(separator))
        count += among((np.flatnonzero((block[:-2] == ord("\n")) & is_idle[1:-1] & is_idle[2:]) + start + 1).tolist())
    return count


def _quotes_are_plain(data: bytes, start: int, separator: str) -> bool:
    """Whether every quote is closed, and opens at the very start of a cell or doubles another."""
    if data.find(b'"', start) < 0:
        return True
    codes = np.frombuffer(data, np.uint8, offset=start)
    quotes = np.flatnonzero(codes == ord('"'))
    opening = quotes[::2]
    allowed = np.frombuffer(f'{separator}\r\n"'.encode(), np.uint8)
    return len(quotes) % 2 == 0 and bool(np.isin(codes[opening[opening > 0] - 1], allowed, kind="table").all())


def _ragged(line: int, cells: int, width: int, index: int) -> Unreadable:
    cause = "The file may be cut short." if cells < width else "Put quotes around a cell that holds the separator."
    detail = f"Line {line:,} has {cells:,} cell{'s' * (cells != 1)}, but the header has {width:,}. {cause}"
    return Unreadable("ragged_row", detail, None, index)


def _open_quote(line: int) -> Unreadable:
    detail = f"A quote opened on line {line:,} or soon after is never closed. The file may be cut short."
    return Unreadable("invalid_csv", detail)


def _unreadable(error: csv.Error) -> Unreadable:
    return Unreadable("invalid_csv", f"The file is not valid CSV: {error}. Check for a quote that is never closed.")
