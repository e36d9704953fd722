"""The key columns of two tables in one type, so that a key is equal to itself whatever format held it."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, quote
from scoreline.readers.arrow.arrays import whole
from scoreline.readers.sheets.cells import Cells, many_numbers
from scoreline.readers.tables import Pick, Stored, typed
from scoreline.readers.times.instants import Calendar

SAMPLE = 1000


def comparable(pick: Pick, here: Stored, there: Stored) -> Any:
    """One chunked array: the keys of `here`, and then those of `there`."""
    arrays = [_keys(pick, here), _keys(pick, there)]
    if len({array.type for array in arrays}) > 1:
        if any(pa.types.is_timestamp(array.type) for array in arrays):
            columns = typed([pick, pick], [here, there])
            arrays = [pa.array(Calendar.of().instants(column, pick.name), mask=column.missing) for column in columns]
        else:
            arrays = [array.cast(pa.large_string()) for array in arrays]
    return pa.chunked_array(arrays)


def _keys(pick: Pick, stored: Stored) -> Any:
    if isinstance(stored, Cells) and (numbers := many_numbers(stored)) is not None:
        return _array(numbers, pick)
    # Ids such as user_17 stay in pyarrow, since a Python string for each would take most of the time.
    is_untyped = isinstance(stored, Cells)
    texts = stored.array if is_untyped else stored
    if type(texts) is not list and texts.type in (pa.string(), pa.large_string()):
        is_words = not is_untyped or pc.any(pc.match_substring_regex(texts[:SAMPLE], "[a-dg-zA-DG-Z].*[0-9]")).as_py()
        if is_words and pc.all(pc.string_is_ascii(texts)).as_py():
            texts = whole(texts)
            if is_untyped:
                texts = pc.ascii_trim_whitespace(texts)
                if pc.min(pc.binary_length(texts)).as_py() <= max(map(len, stored.gaps)):
                    texts = pc.if_else(pc.is_in(texts, pa.array(["", *stored.gaps])), None, texts)
            return texts
    return _array(typed([pick], [stored])[0], pick)


def _array(column: Column, pick: Pick) -> Any:
    if not column.is_flat:
        raise Invalid("shape_mismatch", f"The column {quote(pick.name)} holds lists, so it cannot be a key.", "on")
    values = pa.array(column.values, mask=column.missing)
    if column.texts is not None:
        return pa.array(column.texts, pa.large_string()).take(values)
    if column.values.dtype.kind in "fb":
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    return values
