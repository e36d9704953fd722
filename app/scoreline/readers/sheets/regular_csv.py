"""The rows of a large, regular CSV file, read by pyarrow on every core."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from scoreline.readers.arrow.arrays import to_numpy
from scoreline.readers.sheets.cells import MISSING_NUMBERS, Cells
from scoreline.readers.upload import Bytes

TEXT = pa.dictionary(pa.int32(), pa.string())


class RegularRows:
    """Each method takes columns by their places, and gives None if a row is not `width` wide."""

    def __init__(self, data: Bytes, start: int, separator: str, width: int, mark: str) -> None:
        self._rows = memoryview(data)[start : _end_of_rows(data, separator)]
        self._has_quotes = data.find(b'"', start) >= 0
        self._separator, self._width, self._mark = separator, width, mark

    def read(
        self, numbers: Collection[int], texts: Collection[int], letters: Collection[int]
    ) -> tuple[dict[int, NDArray[np.float64]], dict[int, Cells]] | None:
        """None too if a number is not plain. `letters` are the texts that are likely one character each."""
        types = {place: pa.string() if place in letters else TEXT for place in texts}
        if (arrays := self._arrays(types | dict.fromkeys(numbers, pa.float64()))) is None:
            return None
        floats = {place: to_numpy(arrays[place]) for place in numbers}
        # pyarrow takes more spellings of NaN and infinity than are missing values here.
        if any(np.count_nonzero(~np.isfinite(floats[place])) != arrays[place].null_count for place in numbers):
            return None
        return floats, {place: _cells(arrays[place]) for place in texts}

    def sift(self, numbers: Collection[int], texts: Collection[int]) -> dict[int, Cells] | None:
        """The cells, with 0 for every plain number, so that few are left in which to look for a bad one."""
        from pyarrow import compute

        if (arrays := self._arrays(dict.fromkeys(texts, TEXT) | dict.fromkeys(numbers, pa.string()))) is None:
            return None
        cells = {place: _cells(arrays[place]) for place in texts}
        for place in numbers:
            plain = compute.match_substring_regex(arrays[place], rf"^-?\d+([{self._mark}]\d+)?([eE]-?\d+)?$")
            is_odd = compute.invert(plain)
            odd = _cells(arrays[place].filter(is_odd))
            codes = np.full(len(plain), len(odd.texts))
            codes[to_numpy(is_odd)] = odd.codes
            cells[place] = Cells(codes, odd.texts + ["0"] * (len(odd.codes) < len(codes)))
        return cells

    def may_have_empty_rows(self, blanks: Sequence[NDArray[np.bool_] | None]) -> bool:
        """Whether a row is blank in each of some columns, and a line holds only separators, spaces and quotes."""
        if any(blank is None for blank in blanks) or not np.array(blanks).all(axis=0).any():
            return False
        empty = rb'(?:[%b"]|[^!-~\r\n])++(?![^\r\n])' % self._separator.encode()
        return bool(re.match(empty, self._rows)) or any(re.search(end + empty, self._rows) for end in (b"\n", b"\r"))

    def _arrays(self, types: dict[int, Any]) -> dict[int, Any] | None:
        if self._has_quotes and not _quotes_are_plain(np.frombuffer(self._rows, np.uint8), self._separator):
            return None
        named = {str(place): kind for place, kind in types.items()}
        conversion = pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=named,
            include_columns=list(named),
            null_values=[*MISSING_NUMBERS],
            decimal_point=self._mark,
        )
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(self._rows),
                pyarrow.csv.ReadOptions(column_names=[str(place) for place in range(self._width)]),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=self._has_quotes),
                conversion,
            )
        except pa.ArrowInvalid:
            return None
        return {place: table[str(place)].combine_chunks() for place in types}


def _cells(array: Any) -> Cells:
    if array.type != TEXT:
        offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1)
        # Labels such as 0 and 1 are their own codes, and hashing them would take a quarter of the time.
        if len(array) and offsets[-1] == len(array) and (offsets[1:] > offsets[:-1]).all():
            letters = np.frombuffer(array.buffers()[2], np.uint8, len(array))
            if (low := int(letters.min())) + 1 >= (high := int(letters.max())):
                return Cells(letters - np.uint8(low), [chr(letter).strip() for letter in range(low, high + 1)])
        array = array.dictionary_encode()
    return Cells(to_numpy(array.indices), list(map(str.strip, array.dictionary.to_pylist())))


def _end_of_rows(data: Bytes, separator: str) -> int:
    """Leave out the rows of bare separators that a spreadsheet puts at the end."""
    tail = data[-(1 << 16) :]
    filled = len(tail.rstrip(b" \r\n" + separator.encode()))
    line_end = tail.find(b"\n", filled)
    return len(data) if line_end < 0 or not filled else len(data) - len(tail) + line_end


def _quotes_are_plain(codes: NDArray[np.uint8], separator: str) -> bool:
    """Whether every quote is closed, and opens at the very start of a cell or doubles another."""
    quotes = np.flatnonzero(codes == ord('"'))
    opening = quotes[::2]
    allowed = np.frombuffer(f'{separator}\r\n"'.encode(), np.uint8)
    return len(quotes) % 2 == 0 and bool(np.isin(codes[opening[opening > 0] - 1], allowed, kind="table").all())
