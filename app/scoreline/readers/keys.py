"""The key columns of two tables as numbers, so that a key is equal to itself whatever format held it."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, quote
from scoreline.readers.arrow import offsets_of, to_numpy, whole
from scoreline.readers.cells import Cells, many_numbers
from scoreline.readers.headers import Pick
from scoreline.readers.tables import Stored, typed
from scoreline.readers.times import Calendar

SAMPLE = 1000

Words = NDArray[np.uint64]
LONGEST_KEY = 48
BLOCK = 1 << 15
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def comparable(pick: Pick, here: Stored, there: Stored) -> pa.ChunkedArray:
    """One chunked array: the keys of `here`, and then those of `there`."""
    arrays = [_keys(pick, here), _keys(pick, there)]
    if len({array.type for array in arrays}) > 1:
        if any(pa.types.is_timestamp(array.type) for array in arrays):
            columns = typed([pick, pick], [here, there])
            arrays = [pa.array(Calendar.of().instants(column, pick.name), mask=column.missing) for column in columns]
        else:
            arrays = [array.cast(pa.large_string()) for array in arrays]
    return pa.chunked_array(arrays)


def _keys(pick: Pick, stored: Stored) -> pa.Array:
    if isinstance(stored, Cells) and (numbers := many_numbers(stored)) is not None:
        return _array(numbers, pick)
    # Ids such as user_17 stay in pyarrow, since a Python string for each would take most of the time.
    is_untyped = isinstance(stored, Cells)
    texts = stored.array if is_untyped else stored
    if not isinstance(texts, list | Column) and texts.type in (pa.string(), pa.large_string()):
        is_words = not is_untyped or pc.any(pc.match_substring_regex(texts[:SAMPLE], "[a-dg-zA-DG-Z].*[0-9]")).as_py()
        if is_words and pc.all(pc.string_is_ascii(texts)).as_py():
            texts = whole(texts)
            if is_untyped:
                texts = pc.ascii_trim_whitespace(texts)
                if pc.min(pc.binary_length(texts)).as_py() <= max(map(len, stored.gaps)):
                    texts = pc.if_else(pc.is_in(texts, pa.array(["", *stored.gaps])), None, texts)
            return texts
    return _array(typed([pick], [stored])[0], pick)


def _array(column: Column, pick: Pick) -> pa.Array:
    if not column.is_flat:
        raise Invalid("shape_mismatch", f"The column {quote(pick.name)} holds lists, so it cannot be a key.", "on")
    values = pa.array(column.values, mask=column.missing)
    if column.texts is not None:
        return pa.array(column.texts, pa.large_string()).take(values)
    if column.values.dtype.kind in "fb":
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    return values


def equality_codes(keys: pa.ChunkedArray) -> Ints:
    """For each key of a chunked array a small number, the same for equal keys and no others, and -1 for null."""
    if keys.null_count or (words := _words(keys)) is None:
        return _by_table(keys)
    if len(words) == 1 and int(words.max()) - int(low := words.min()) < 4 * len(keys):
        return np.asarray(np.subtract(words[0], low, out=words[0]).view(np.int64))
    codes = _first_with_same_hash(words)
    differ = np.empty(len(keys), np.bool_)
    # Keys that share a hash by chance are few, and are told apart by the table.
    for start in range(0, len(keys), BLOCK):
        block = slice(start, start + BLOCK)
        differ[block] = (words.take(codes[block], axis=1) != words[:, block]).any(axis=0)
    if differ.any():
        codes[differ] = len(keys) + _by_table(keys.filter(differ))
    return codes


def _by_table(keys: pa.ChunkedArray) -> Ints:
    return to_numpy(keys.dictionary_encode().combine_chunks().indices.fill_null(-1)).astype(np.int64)


def _words(keys: pa.ChunkedArray) -> Words | None:
    """A column of 64-bit words for each key, equal only for equal keys. None unless they are integers or short text."""
    if keys.type == pa.int64():
        return np.concatenate(list(map(to_numpy, keys.chunks))).view(np.uint64)[None]
    if keys.type not in (pa.string(), pa.large_string()):
        return None
    blocks = [chunk[start : start + BLOCK] for chunk in keys.chunks for start in range(0, len(chunk), BLOCK)]
    bounds = list(map(offsets_of, blocks))
    if (longest := max(int(np.diff(each).max()) for each in bounds)) >= LONGEST_KEY:
        return None
    count = longest // 8 + 1
    start = 0
    words = np.empty((count, len(keys)), np.uint64)
    for block, offsets in zip(blocks, bounds, strict=True):
        letters = b"".join([block.buffers()[2][offsets[0] : offsets[-1]], bytes(8 * count)])
        at_any_byte = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        places = np.subtract(offsets, offsets[0], dtype=np.int64)
        firsts = places[:-1]
        lengths = np.diff(places)
        for place, word in enumerate(words[:, start : (start := start + len(block))]):
            word[:] = at_any_byte[8 * place :][firsts] & LOW_BYTES.take(lengths - 8 * place, mode="clip")
        word |= lengths.view(np.uint64) << 56
    return words


def _first_with_same_hash(words: Words) -> Ints:
    """With its row in the low bits of each hash, the plain vectorised sort also tells the order."""
    size = words.shape[1]
    row_bits = np.uint64((1 << size.bit_length()) - 1)
    packed = np.zeros(size, np.uint64)
    for start in range(0, size, BLOCK):
        hashes = packed[start : start + BLOCK]
        for word in words[:, start : start + BLOCK]:
            hashes ^= (hashes >> 32) ^ word ^ (word >> 32)
            hashes *= MULTIPLIER
        hashes &= ~row_bits
        hashes |= np.arange(start, start + len(hashes), dtype=np.uint64)
    packed.sort()
    codes = np.empty(size, np.int64)
    start = 0
    while start < size:
        stop = int(packed.searchsorted(packed[min(start + BLOCK, size) - 1] | row_bits, "right"))
        rows = (packed[start:stop] & row_bits).view(np.int64)
        hashes = packed[start:stop] | row_bits
        is_first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
        codes[rows] = rows.compress(is_first).take(is_first.cumsum() - 1)
        start = stop
    return codes
