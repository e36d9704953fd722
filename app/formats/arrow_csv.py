"""The rows of a large, regular CSV file, read by pyarrow on every core."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from app.formats.arrow import to_numpy
from app.formats.cells import MISSING_NUMBERS, Cells

TEXT = pa.dictionary(pa.int32(), pa.string())


def read_csv(
    data: bytes, start: int, separator: str, width: int, numbers: set[int], texts: set[int], decimal: str
) -> tuple[dict[int, NDArray[np.float64]], dict[int, Cells]] | None:
    """The columns at the given places; None if a row is not `width` wide or a number is not plain."""
    stop = _end_of_rows(data, separator)
    has_quotes = data.find(b'"', start) >= 0
    if stop <= start or (has_quotes and not _quotes_are_plain(np.frombuffer(data, np.uint8)[start:stop], separator)):
        return None
    types = {str(place): pa.float64() if place in numbers else TEXT for place in numbers | texts}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data).slice(start, stop - start),
            pyarrow.csv.ReadOptions(column_names=[str(place) for place in range(width)]),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[*MISSING_NUMBERS], decimal_point=decimal
            ),
        )
    except pa.ArrowInvalid:
        return None
    floats, cells = {}, {}
    for place in numbers | texts:
        array = table[str(place)].combine_chunks()
        if place in texts:
            cells[place] = Cells(to_numpy(array.indices), list(map(str.strip, array.dictionary.to_pylist())))
            continue
        floats[place] = to_numpy(array)
        # pyarrow takes more spellings of NaN and infinity than are missing values here.
        if np.count_nonzero(np.isfinite(floats[place])) != len(array) - array.null_count:
            return None
    return floats, cells


def _end_of_rows(data: bytes, separator: str) -> int:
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
