"""A long JSON array to a column, with no Python object for each value where its layout allows.

Each shortcut gives None for whatever it cannot prove to be valid JSON of its own kind.
"""

import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Ints
from scoreline.core.columns import Column, Role
from scoreline.core.threads import THREADS
from scoreline.readers.assembly import in_rows, marked
from scoreline.readers.json.body import Miscut, Span, items_of
from scoreline.readers.lists import from_list, from_parts

PIECE = 1 << 21
WORTH_PYARROW = 1 << 18
WORTH_THREADS = 1 << 20
MOST_SAMPLED_TEXTS = 2000
WHITE_SPACE = b" \t\r\n"
DEEPEST_INDENT = 40

_SPACE, _DIGIT = rb"[ \t\r\n]*+", rb"\d(?:\.0)?"
DIGIT_ITEM = re.compile(rb"(%(d)s|\[%(s)s%(d)s(?:%(s)s,%(s)s%(d)s)*+%(s)s\])%(s)s,%(s)s" % {b"s": _SPACE, b"d": _DIGIT})
FIRST_INTEGER = re.compile(rb"\d{1,8}(, ?)\d")
DIGIT_MASKS = np.array([0x0F0F0F0F0F0F0F0F >> 8 * unused << 8 * unused for unused in range(8, -1, -1)], np.uint64)
FIRST_BOOLEAN = re.compile(rb"(?:true|false)(, ?)[tf]")
BOOLEAN_ROW = re.compile(rb"\[%s[tf]" % _SPACE)

_pool = ThreadPoolExecutor(THREADS, "json")


def from_span(span: Span, role: Role, field: str) -> Column:
    try:
        return from_parts(_parts(span, role, field), span.chunks, role, field)
    except Miscut:
        return from_list(span.whole(), role, field)


def _parts(span: Span, role: Role, field: str) -> Iterator[Column]:
    """Pieces are decoded side by side, since NumPy and pyarrow let go of the GIL. A few at a time bound the memory."""
    size = span.stop - span.start
    decode = partial(_decode, role=role, field=field, is_long=size >= WORTH_PYARROW)
    # Of equal size, and as many for each thread.
    rounds = math.ceil(size / (PIECE * THREADS))
    pieces = span.pieces(size // (rounds * THREADS) if size > WORTH_THREADS else PIECE)
    while batch := list(islice(pieces, 2 * THREADS)):
        for piece, column in zip(batch, (_pool.map if len(batch) > 1 else map)(decode, batch), strict=True):
            if column is None:
                yield from (
                    from_list(items, role, field) for items in Span(b"[%b]" % piece, 0, len(piece) + 2).chunks()
                )
            else:
                yield column


def _decode(piece: bytes, role: Role, field: str, is_long: bool) -> Column | None:
    piece = piece.strip(WHITE_SPACE)
    column = _digits(piece) or _short_integers(piece) or _booleans(piece) or _boolean_rows(piece)
    if column is not None or not is_long or not piece or piece.endswith(b","):
        return column
    return _texts(piece, role, field) if piece.startswith(b'"') else _matrix(piece, role) or _numbers(piece, role)


def _digits(piece: bytes) -> Column | None:
    """Single digits, flat or in rows, laid out alike throughout: each is then at a known offset."""
    first = DIGIT_ITEM.match(piece)
    if not first or (len(piece) - first.end(1)) % first.end():
        return None
    period = first.end()
    codes = np.frombuffer(piece + piece[first.end(1) : period], np.uint8)
    places = np.flatnonzero((codes[:period] - ord("0") < 10) & (np.roll(codes[:period], 1) != ord(".")))
    digits = codes.reshape(-1, period).take(places, axis=1) - ord("0")
    changes = np.count_nonzero(codes[period:] != codes[:-period])
    if digits.max() > 9 or changes != np.count_nonzero(digits[1:] != digits[:-1]):
        return None
    values = digits.astype(np.float64 if b"." in first[1] else np.int8)
    return Column(values if piece.startswith(b"[") else values.ravel())


def _short_integers(piece: bytes) -> Column | None:
    """Up to eight digits each, as classes and ids have: the 64 bits that end at a comma hold a whole number."""
    if not (first := FIRST_INTEGER.match(piece)) or b"." in piece or b"n" in piece:
        return None
    gap, padded = len(first[1]), b"%b%b%b," % (bytes(8), first[1], piece)
    codes = np.frombuffer(padded, np.uint8)
    commas = _positions(codes, ",")
    lengths = np.diff(commas) - gap
    if lengths.min() < 1 or lengths.max() > 8 or (gap == 2 and (codes[1:].take(commas[:-1]) != ord(" ")).any()):
        return None
    leading_zeros = (codes[gap:].take(commas[:-1]) == ord("0")) & (lengths > 1)
    if np.count_nonzero(codes - ord("0") < 10) != lengths.sum() or leading_zeros.any():
        return None
    values = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))[commas[1:] - 8]
    values &= DIGIT_MASKS.take(lengths)
    # Each step joins neighbouring groups of digits: ones into pairs, pairs into fours, fours into the number.
    for digits, mask in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        values *= 1 + (10**digits << 8 * digits)
        values >>= 8 * digits
        values &= mask
    return Column(values.view(np.int64))


def _booleans(piece: bytes) -> Column | None:
    """Each word ends in its only "e", and with the comma before it fits the 64 bits that end there."""
    if not (first := FIRST_BOOLEAN.match(piece)):
        return None
    padded = bytes(7) + first[1] + piece
    windows = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    windows = windows[_positions(np.frombuffer(padded, np.uint8), "e") - 7]
    words = first[1] + b"true", first[1] + b"false"
    true, false = (windows >> 8 * (8 - len(word)) == int.from_bytes(word, "little") for word in words)
    covered = np.count_nonzero(true) * len(words[0]) + np.count_nonzero(false) * len(words[1])
    return Column(true) if covered == len(padded) - 7 else None


def _boolean_rows(piece: bytes) -> Column | None:
    """With each word cut down to one digit, booleans are laid out as digits are."""
    if not BOOLEAN_ROW.match(piece):
        return None
    digits = piece.translate(bytes.maketrans(b"tf", b"10"), b"rueals")
    column = _digits(digits)
    trues, falses = piece.count(b"true"), piece.count(b"false")
    if column is None or column.values.size != trues + falses or len(piece) - len(digits) != 3 * trues + 4 * falses:
        return None
    return None if b"." in piece else Column(column.values.astype(np.bool_))


def _texts(piece: bytes, role: Role, field: str) -> Column | None:
    """Split at every comma, and decode each distinct token once. A comma within a string leaves fewer items."""
    sample = piece[: 1 << 16].split(b",")
    if len(set(sample)) > MOST_SAMPLED_TEXTS:
        return None
    from scoreline.readers.arrow.arrays import to_numpy

    commas = _positions(np.frombuffer(piece, np.uint8), ",")
    tokens = _tokens(piece, np.append(0, commas + 1), np.append(commas, len(piece))).dictionary_encode()
    distinct = tokens.dictionary.view("binary").to_pylist()
    try:
        items = items_of(b",".join(distinct))
    except Miscut:
        return None
    if len(items) != len(distinct):
        return None
    return from_list(items, role, field).take(to_numpy(tokens.indices)[::2])


def _matrix(piece: bytes, role: Role) -> Column | None:
    """Rows of numbers, with a comma and at most a space between them."""
    if not (piece.startswith(b"[") and piece.endswith(b"]")) or b"\n" in piece:
        return None
    codes = np.frombuffer(piece, np.uint8)
    opens, closes = _positions(codes, "["), _positions(codes, "]")
    if len(opens) != len(closes):
        return None
    gaps = opens[1:] - closes[:-1]
    if not ((codes[closes[:-1] + 1] == ord(",")) & ((gaps == 2) | (gaps == 3) & (codes[opens[1:] - 1] == 32))).all():
        return None
    cells = _numbers(piece.replace(b"[", b" ").replace(b"]", b" "), role)
    commas = _positions(codes, ",")
    return cells and in_rows(cells, np.diff(np.searchsorted(commas, closes), prepend=-1))


def _numbers(piece: bytes, role: Role) -> Column | None:
    """Numbers, nulls and NaN. pyarrow rounds correctly, but also takes what JSON does not: +1, .5, 5., 05 and inf."""
    import pyarrow as pa

    codes = np.frombuffer(piece, np.uint8)
    commas = _positions(codes, ",")
    starts, lasts = np.append(0, commas + 1), np.append(commas, len(piece)) - 1
    first, last = _skip_space(codes, starts, 1), _skip_space(codes, lasts, -1)
    if (lengths := lasts - starts + 1).min() < 1:
        return None
    if (missing := marked(first >= ord("N"))) is not None:
        words = codes.take(starts[missing, np.newaxis] + np.arange(4), mode="clip").view("S4").ravel()
        is_nan = (lengths[missing] == 3) & (words.astype("S3") == b"NaN")
        if not (is_nan | (lengths[missing] == 4) & (words == b"null")).all():
            return None
    leading = starts + (first == ord("-"))
    first, second = codes.take(leading, mode="clip"), codes.take(leading + 1, mode="clip")
    is_odd = (first == ord("0")) & (second >= ord("0")) & (second | 32 != ord("e")) & (leading < lasts)
    is_odd |= (first - ord("0") > 9) | (last - ord("0") > 9)
    if (is_odd if missing is None else is_odd & ~missing).any() or _has_point_before_exponent(piece):
        return None
    is_float = any(mark in piece for mark in (b".", b"e", b"E", b"N"))
    try:
        numbers = _tokens(piece, starts, lasts + 1, missing).cast(pa.float64() if is_float else pa.int64())
    except pa.ArrowInvalid:
        return None
    values = np.frombuffer(numbers.buffers()[1], np.float64 if is_float else np.int64, len(numbers))[::2].copy()
    if missing is not None:
        values[missing] = np.nan if is_float else 0
    if is_float and (np.abs(values) >= (np.inf if role is Role.NUMBERS else EXACT_INTEGERS)).any():
        return None
    return Column(values, missing=missing)


def _has_point_before_exponent(piece: bytes) -> bool:
    """Exponents are mostly rare, and a search for one byte is far faster than a search for two."""
    for letter in b"e", b"E":
        place = 0
        for _ in range(100):
            if (place := piece.find(letter, place + 1)) < 0 or piece[place - 1] == ord("."):
                break
        if place >= 0 and b"." + letter in piece:
            return True
    return False


def _skip_space(codes: NDArray[np.uint8], places: Ints, step: int) -> NDArray[np.uint8]:
    """Moves the places past white space, as deep as indents go, and gives the bytes at which they stop."""
    for _ in range(DEEPEST_INDENT):
        found = codes.take(places, mode="clip")
        if found.min() > ord(" "):
            return found
        spaces = (found == ord(" ")) | (found == ord("\n")) | (found == ord("\r")) | (found == ord("\t"))
        places += spaces if step > 0 else -1 * spaces
    return codes.take(places, mode="clip")


def _tokens(piece: bytes, starts: Ints, ends: Ints, missing: Bools | None = None) -> Any:
    """The piece's own bytes as an array of strings. Every second one is null, and covers what lies between tokens."""
    import pyarrow as pa

    offsets, is_valid = np.empty(2 * len(starts), np.int32), np.zeros(2 * len(starts), np.bool_)
    offsets[::2], offsets[1::2], is_valid[::2] = starts, ends, True if missing is None else ~missing
    buffers = [np.packbits(is_valid, bitorder="little"), offsets, piece]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, list(map(pa.py_buffer, buffers)))


def _positions(codes: NDArray[np.uint8], character: str) -> NDArray[np.intp]:
    """NumPy searches slowly where marks are few, so those that lie far apart are found eight bytes at a time."""
    marks = codes == ord(character)
    bits = np.packbits(marks, bitorder="little")
    if np.count_nonzero(bits) < np.count_nonzero(marks):
        return np.flatnonzero(marks)
    places = np.flatnonzero(bits != 0)
    within = np.bitwise_count(bits.take(places) - 1)
    places <<= 3
    places += within
    return places
