"""Numbers the keys of a join by sorting their hashes. With a million keys, a hash table misses the cache at each."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoreline.core.arrays import Ints
from scoreline.readers.arrow.arrays import offsets_of, to_numpy

Words = NDArray[np.uint64]
LONGEST_KEY = 48
BLOCK = 1 << 15
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def equality_codes(keys: Any) -> Ints:
    """For each key of a chunked array a small number, the same for equal keys and no others, and -1 for null."""
    if keys.null_count or (words := _words(keys)) is None:
        return _by_table(keys)
    if len(words) == 1 and int(words.max()) - int(low := words.min()) < 4 * len(keys):
        return np.asarray(np.subtract(words[0], low, out=words[0]).view(np.int64))
    codes, differ = _first_with_same_hash(words), np.empty(len(keys), np.bool_)
    # Keys that share a hash by chance are few, and are told apart by the table.
    for start in range(0, len(keys), BLOCK):
        block = slice(start, start + BLOCK)
        differ[block] = (words.take(codes[block], axis=1) != words[:, block]).any(axis=0)
    if differ.any():
        codes[differ] = len(keys) + _by_table(keys.filter(differ))
    return codes


def _by_table(keys: Any) -> Ints:
    return to_numpy(keys.dictionary_encode().combine_chunks().indices.fill_null(-1)).astype(np.int64)


def _words(keys: Any) -> Words | None:
    """A column of 64-bit words for each key, equal only for equal keys. None unless they are integers or short text."""
    if keys.type == pa.int64():
        return np.concatenate(list(map(to_numpy, keys.chunks))).view(np.uint64)[None]
    if keys.type not in (pa.string(), pa.large_string()):
        return None
    blocks = [chunk[start : start + BLOCK] for chunk in keys.chunks for start in range(0, len(chunk), BLOCK)]
    bounds = list(map(offsets_of, blocks))
    if (longest := max(int(np.diff(each).max()) for each in bounds)) >= LONGEST_KEY:
        return None
    count, start = longest // 8 + 1, 0
    words = np.empty((count, len(keys)), np.uint64)
    for block, offsets in zip(blocks, bounds, strict=True):
        letters = b"".join([block.buffers()[2][offsets[0] : offsets[-1]], bytes(8 * count)])
        at_any_byte = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        places = np.subtract(offsets, offsets[0], dtype=np.int64)
        firsts, lengths = places[:-1], np.diff(places)
        for place, word in enumerate(words[:, start : (start := start + len(block))]):
            word[:] = at_any_byte[8 * place :][firsts] & LOW_BYTES.take(lengths - 8 * place, mode="clip")
        word |= lengths.view(np.uint64) << 56
    return words


def _first_with_same_hash(words: Words) -> Ints:
    """With its row in the low bits of each hash, the plain vectorised sort also tells the order."""
    size = words.shape[1]
    row_bits, packed = np.uint64((1 << size.bit_length()) - 1), np.zeros(size, np.uint64)
    for start in range(0, size, BLOCK):
        hashes = packed[start : start + BLOCK]
        for word in words[:, start : start + BLOCK]:
            hashes ^= (hashes >> 32) ^ word ^ (word >> 32)
            hashes *= MULTIPLIER
        hashes &= ~row_bits
        hashes |= np.arange(start, start + len(hashes), dtype=np.uint64)
    packed.sort()
    codes, start = np.empty(size, np.int64), 0
    while start < size:
        stop = int(packed.searchsorted(packed[min(start + BLOCK, size) - 1] | row_bits, "right"))
        rows, hashes = (packed[start:stop] & row_bits).view(np.int64), packed[start:stop] | row_bits
        is_first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
        codes[rows], start = rows.compress(is_first).take(is_first.cumsum() - 1), stop
    return codes
