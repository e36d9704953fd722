"""A long JSON array to a column, with no Python object for each value where its layout allows.

Each shortcut gives None for whatever it cannot prove to be valid JSON of its own kind.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Column, Role
from scoreline.readers.assembly import in_rows, marked
from scoreline.readers.json.body import Miscut, Span, items_of, skip_space
from scoreline.readers.json.values import BLOCK, count_byte
from scoreline.readers.lists import from_list, from_parts

if TYPE_CHECKING:
    import polars as pl

NUMBERS_PIECE = 1 << 23
TEXTS_PIECE = 1 << 22
WORTH_POLARS = 1 << 18
MOST_SAMPLED_TEXTS = 2000
WHITE_SPACE = b" \t\r\n"

_SPACE, _DIGIT = rb"[ \t\r\n]*+", rb"\d(?:\.0)?"
DIGIT_ITEM = re.compile(rb"(%(d)s|\[%(s)s%(d)s(?:%(s)s,%(s)s%(d)s)*+%(s)s\])%(s)s,%(s)s" % {b"s": _SPACE, b"d": _DIGIT})
FIRST_INTEGER = re.compile(rb"\d{1,8}(, ?)\d")
DIGIT_MASKS = np.array([0x0F0F0F0F0F0F0F0F >> 8 * unused << 8 * unused for unused in range(8, -1, -1)], np.uint64)
FIRST_BOOLEAN = re.compile(rb"(?:true|false)(, ?)[tf]")
BOOLEAN_ROW = re.compile(rb"\[%s[tf]" % _SPACE)


def from_span(span: Span, role: Role, field: str) -> Column:
    try:
        return from_parts(_parts(span, role, field), span.chunks, role, field)
    except Miscut:
        return from_list(span.whole(), role, field)


def _parts(span: Span, role: Role, field: str) -> Iterator[Column]:
    is_text = span.holds_text
    for piece in span.pieces(TEXTS_PIECE if is_text else NUMBERS_PIECE):
        piece = piece.strip(WHITE_SPACE)
        column = _digits(piece) or _short_integers(piece) or _booleans(piece) or _boolean_rows(piece)
        if column is None and len(piece) >= WORTH_POLARS and not piece.endswith(b","):
            column = _texts(piece, role, field) if is_text else _matrix(piece, role) or _numbers(piece, role)
        if column is None:
            yield from (from_list(items, role, field) for items in Span(b"[%b]" % piece, 0, len(piece) + 2).chunks())
        else:
            yield column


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
    import polars as pl

    categories = pl.Categories.random()
    tokens = None if b"\x01" in piece else _split(piece, pl.Categorical(categories), "\x01")
    if tokens is None or tokens.has_nulls():
        return None
    distinct = categories.to_series().to_list()
    try:
        items = items_of(",".join(distinct).encode())
    except Miscut:
        return None
    if len(items) != len(distinct):
        return None
    return from_list(items, role, field).take(tokens.to_physical().to_numpy())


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
    cells = _numbers(piece.replace(b"[", b" "), role, in_brackets=True)
    if cells is None:
        return None
    return in_rows(cells, np.diff(np.searchsorted(_positions(codes, ","), closes), prepend=-1))


def _numbers(piece: bytes, role: Role, in_brackets: bool = False) -> Column | None:
    """Numbers, nulls and NaN. Polars rounds correctly, uses every core and does not hold the GIL."""
    import polars as pl

    if piece[:1] not in b" -0123456789nN" or (not in_brackets and b"]" in piece):
        return None
    # Polars skips the spaces before a number, but not line ends.
    piece = piece.replace(b"\n", b" ").replace(b"\r", b" ")
    nulls = None
    if b"n" in piece:
        comma = piece.find(b",") + 1
        nulls = [*{lead + "null" for lead in ("", " ", "  ", piece[comma : skip_space(piece, comma)].decode())}]
    is_float = any(mark in piece for mark in (b".", b"e", b"E", b"N"))
    numbers = _split(piece, pl.Float64() if is_float else pl.Int64(), "]", nulls)
    codes = np.frombuffer(piece, np.uint8)
    if numbers is None or not _spelled_as_json(codes, b"+" in piece):
        return None
    values = (numbers if is_float else numbers.fill_null(0)).to_numpy(writable=True)
    missing = marked(~np.isfinite(values) if is_float else numbers.is_null().to_numpy())
    if missing is not None and np.count_nonzero(missing) != _count_missing(piece):
        return None
    if is_float and role is not Role.NUMBERS and (np.abs(values) >= EXACT_INTEGERS).any():
        return None
    return Column(values, missing=missing)


def _split(piece: bytes, dtype: "pl.DataType", ending: str, nulls: list[str] | None = None) -> "pl.Series | None":
    """Read the piece as CSV whose lines end in commas. A value also ends at `ending`."""
    import polars as pl

    try:
        frame = pl.read_csv(
            piece,
            has_header=False,
            schema={"value": dtype},
            eol_char=",",
            separator=ending,
            quote_char=None,
            null_values=nulls,
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        return None
    return frame.to_series()


def _positions(codes: NDArray[np.uint8], character: str) -> NDArray[np.intp]:
    starts = range(0, len(codes), BLOCK)
    return np.concatenate([np.flatnonzero(codes[start : start + BLOCK] == ord(character)) + start for start in starts])


def _count_missing(piece: bytes) -> int:
    """Count null and NaN as JSON and Python spell them. Polars also takes an empty value, nan, -NaN and inf."""
    return count_byte(piece, b"u") + (piece.count(b"NaN") - piece.count(b"-NaN") if b"N" in piece else 0)


def _spelled_as_json(codes: NDArray[np.uint8], has_plus: bool) -> bool:
    """Whether numbers that Polars has parsed are free of what it takes and JSON does not: +1, .5, 5. and 05."""
    edge = np.frombuffer(b"  ", np.uint8)
    for start in range(0, len(codes), BLOCK):
        block: NDArray[Any] = codes[max(start - 2, 0) : start + BLOCK + 1]
        if start == 0 or start + BLOCK >= len(codes):
            block = np.concatenate([edge[: 2 * (start == 0)], block, edge[: int(start + BLOCK >= len(codes))]])
        before, middle, digit = block[1:-2], block[2:-1], block - ord("0") < 10
        if ((middle == ord(".")) > (digit[1:-2] & digit[3:])).any():
            return False
        zeros = np.flatnonzero((middle == ord("0")) & (before < ord(".")) & digit[3:])
        if (block[zeros] | 0x20 != ord("e")).any():
            return False
        if has_plus and ((middle == ord("+")) & (before | 0x20 != ord("e"))).any():
            return False
    return True
