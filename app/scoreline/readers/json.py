"""JSON."""

import codecs
import json
import math
import re
import secrets
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from operator import getitem
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Ints
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, Refusal, Unreadable, quote
from scoreline.core.limits import JSON_CONTAINERS, JSON_VALUES
from scoreline.core.threads import THREADS
from scoreline.readers.assembly import in_rows, marked
from scoreline.readers.lists import from_list, from_parts
from scoreline.readers.upload import Bytes

SMALL = 4096
BLOCK = 1 << 18
ENDS_TOO_SOON = "It ends too soon: check that all of it was sent."

_decoder = msgspec.json.Decoder()

LONG_ARRAY = 8192
CHUNK = 1 << 17
MOST_SHORT_ARRAYS = 1000
PLACEHOLDER = secrets.token_hex(16)

SPACE = re.compile(rb"[ \t\r\n]*")
_AFTER_A_VALUE = rb'\s*+(?:\}|,\s*+"[^"]{0,200}+"\s*+:)'
END_OF_VALUES = re.compile(rb"\](?=%s)" % _AFTER_A_VALUE)
END_OF_RECORDS = re.compile(rb"\}\s*+\](?=%s)" % _AFTER_A_VALUE)
BETWEEN_ITEMS = {
    b"[": re.compile(rb"\]\s*+,"),
    b"{": re.compile(rb"\}\s*+,(?=\s*+\{)"),
    b'"': re.compile(rb'[^\\]"\s*+,(?=\s*+")'),
}
BETWEEN_MEMBERS = re.compile(rb'[\]}]\s*+,(?=\s*+")')
COMMA = re.compile(rb",")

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


def loads(data: Bytes, what: str = "The body") -> Any:
    check_objects(data, what)
    try:
        try:
            value = _decoder.decode(data)
            if _kept_every_key(value, data):
                return value
            del value
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            # The standard library would hold the GIL for seconds to find the same.
            if len(data) > BLOCK and "truncated" in str(error):
                raise Unreadable("invalid_json", f"{what} is not valid JSON. {ENDS_TOO_SOON}") from None
        return _loads_slowly(data, what)
    except RecursionError:
        detail = f"{what} passes the limit on nesting: its arrays and objects go hundreds of levels deep."
        raise Invalid("limit_exceeded", f"{detail} A column has one or two levels.") from None


def most_keys(data: Bytes) -> int:
    """No fewer than the keys in the data: the colons that follow a quote or white space."""
    if len(data) < SMALL and (colons := data.count(b":")) == data.count(b'":'):
        return colons
    if b":" not in data:
        return 0
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + BLOCK + 1] for start in range(0, len(codes), BLOCK))
    return sum(int(np.count_nonzero((block[1:] == ord(":")) & (block[:-1] <= ord('"')))) for block in blocks)


def count_byte(data: Bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[start : start + BLOCK] == byte[0])) for start in range(0, len(codes), BLOCK))


def _kept_every_key(value: Any, data: Bytes) -> bool:
    """msgspec keeps the last of two equal keys without a word, so count them. A doubt is a no."""
    expected = most_keys(data)
    level = [value]
    while expected and level:
        expected -= sum([len(item) for item in level if type(item) is dict])
        if expected:
            level = [
                child
                for item in level
                for child in (item.values() if type(item) is dict else item if type(item) is list else ())
                if type(child) is dict or (type(child) is list and child and _may_hold_objects(child))
            ]
    return not expected


def _may_hold_objects(items: list[Any]) -> bool:
    return len(items) < 50 or type(items[0]) is dict


def _loads_slowly(data: Bytes, what: str) -> Any:
    """The standard library takes what msgspec does not: NaN, Infinity, 1e999, a byte order mark and UTF-16."""
    try:
        text = data.decode(json.detect_encoding(data))
        value = json.loads(text, object_pairs_hook=_object)
        if "\\ud" in text or "\\uD" in text:
            msgspec.json.encode(value)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        detail = f"{what} is not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}."
        if error.msg == "Extra data":
            detail += " If it is JSON Lines, send it as application/x-ndjson."
        elif not error.doc[error.pos : error.pos + 100].strip() or error.msg.startswith("Unterminated"):
            detail += f" {ENDS_TOO_SOON}"
        raise Unreadable("invalid_json", detail) from None
    except UnicodeError:
        raise Unreadable("invalid_json", f"{what} is not valid JSON: its text is not valid UTF-8.") from None
    except ValueError:
        raise Unreadable("invalid_json", f"{what} holds an integer with thousands of digits.") from None
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0].encode(errors="replace").decode()
        raise Invalid("duplicate_key", f"The key {quote(key)} occurs twice in one object. Send it once.", key)
    return value


def check_objects(data: Bytes, what: str = "The body") -> None:
    """Python objects take up to thirty times the bytes of their JSON."""
    if len(data) <= BLOCK:
        return
    containers, values = count_byte(data, b"[") + count_byte(data, b"{"), count_byte(data, b",")
    if containers > JSON_CONTAINERS.most or values > JSON_VALUES.most:
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unreadable("invalid_json", f"{what} is not valid JSON: {error}.") from None
        JSON_CONTAINERS.check(containers)
        JSON_VALUES.check(values)


@dataclass(frozen=True)
class Span:
    """An array in a body: `start` is at its opening bracket, and `stop` is past its closing one."""

    body: Bytes
    start: int
    stop: int
    path: tuple[str | int, ...] = ()

    @property
    def holds_text(self) -> bool:
        return first_byte(self.body, self.start + 1) == b'"'

    def pieces(self, size: int) -> Iterator[bytes]:
        """Runs of items, cut at what seem to be the commas between them. If every run parses, they were."""
        view, start, stop = memoryview(self.body), self.start + 1, self.stop - 1
        between = BETWEEN_ITEMS.get(first_byte(self.body, start), COMMA)
        while cut := between.search(self.body, min(start + size, stop), stop):
            yield bytes(view[start : cut.end() - 1])
            start = min(skip_space(self.body, cut.end()), stop)
        yield bytes(view[start:stop])

    def chunks(self) -> Iterator[list[Any]]:
        return map(items_of, self.pieces(CHUNK))

    def items(self) -> Any:
        try:
            return items_of(bytes(self.body[self.start + 1 : self.stop - 1]))
        except Miscut:
            return self.whole()

    def whole(self) -> Any:
        """The last resort after a `Miscut`. A syntax error is then reported at its place in the body."""
        return reduce(getitem, self.path, loads(self.body))


class Miscut(Exception):
    """A piece of a span is not a run of items."""


def items_of(piece: bytes) -> list[Any]:
    with suppress(Refusal):
        items: list[Any] = loads(b"[%b]" % piece)
        if items:
            return items
    raise Miscut


def first_byte(data: Bytes, start: int = 0) -> bytes:
    start = skip_space(data, start)
    return bytes(data[start : start + 1])


def skip_space(data: Bytes, start: int = 0) -> int:
    space = SPACE.match(data, start)
    return space.end() if space else start


def decode(body: Bytes, columns: Container[str]) -> Any:
    """The body's value. A long array is a `Span` if it is the whole body, or lies in a field named in `columns`."""
    if len(body) < 2 * LONG_ARRAY:
        return loads(body)
    start = skip_space(body, len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0)
    if body.startswith(b"[", start) and first_byte(body, start + 1) == b"{":
        stop = body.rfind(b"]") + 1
        return Span(body, start, stop) if stop and skip_space(body, stop) == len(body) else loads(body)
    spans, parts = {}, []
    for number, (opening, stop) in enumerate(_long_arrays(body)):
        spans[f"{PLACEHOLDER}{number}"] = opening, stop
        parts += [body[start:opening], f'"{PLACEHOLDER}{number}"'.encode()]
        start = stop
    if not spans:
        return _loads_in_pieces(body)
    with suppress(Refusal):
        document = _loads_in_pieces(b"".join([*parts, body[start:]]))
        for holder, path in _holders(document):
            for key, value in holder.items():
                if type(value) is str and value in spans:
                    opening, stop = spans.pop(value)
                    is_column = path[0] in columns if len(path) == 1 else key in columns
                    holder[key] = Span(body, opening, stop, (*path, key)) if is_column else loads(body[opening:stop])
            if not spans:
                return document
    return loads(body)


def _loads_in_pieces(data: Bytes) -> Any:
    """Decode objects such as qrels and run a few members at a time, so that other threads get the GIL.

    Each cut is guessed to lie between two members of a field's object. Then every piece parses once it is given the
    braces that it lacks, and the members at its start belong to the last field of the piece before.
    """
    check_objects(data)
    document: dict[str, Any] = {}
    start, opening = 0, b""
    with suppress(Refusal):
        while len(data) > 4 * CHUNK:
            cut = BETWEEN_MEMBERS.search(data, start + CHUNK)
            stop = cut.end() - 1 if cut else len(data)
            piece = loads(b"".join([opening, data[start:stop], b"}}" if cut else b""]))
            if type(piece) is not dict or not _merge(document, piece):
                break
            if not cut:
                return document
            start, opening = stop + 1, b'{"%b":{' % PLACEHOLDER.encode()
    return loads(data)


def _merge(document: dict[str, Any], piece: dict[str, Any]) -> bool:
    """False when a key repeats."""
    continued = [(next(reversed(document.values())), piece.pop(PLACEHOLDER))] if document else []
    for target, members in (*continued, (document, piece)):
        expected = len(target) + len(members)
        target.update(members)
        if len(target) < expected:
            return False
    return True


def _holders(document: Any) -> Iterator[tuple[dict[str, Any], tuple[str | int, ...]]]:
    """The objects in which a long array is expected, each with its path."""
    if type(document) is not dict:
        return
    yield document, ()
    for key, value in document.items():
        if type(value) is dict:
            yield value, (key,)
        elif key == "models" and type(value) is list:
            yield from ((item, (key, index)) for index, item in enumerate(value) if type(item) is dict)


def _long_arrays(body: Bytes) -> Iterator[tuple[int, int]]:
    position = short = 0
    while short < MOST_SHORT_ARRAYS and (start := body.find(b"[", position)) >= 0:
        before = body[max(start - 100, 0) : start].rstrip()
        holds_objects = first_byte(body, start + 1) == b"{"
        position = start + 1
        if before.endswith(b":") and (not holds_objects or before[:-1].rstrip().endswith(b'"rows"')):
            position = _end_of_records(body, start) if holds_objects else _end_of_values(body, start)
        if position - start >= LONG_ARRAY:
            yield start, position
        elif (short := short + 1) % 100 == 0:
            # So many short arrays are the members of one object, such as qrels. Columns may follow it.
            position = body.find(b"}", position)
        if position < 0:
            return


def _end_of_values(body: Bytes, start: int) -> int:
    quote = body.find(b'"', start)
    bracket = body.rfind(b"]", start, len(body) if quote < 0 else quote)
    if bracket >= 0 and (brace := body.find(b"}", start, bracket)) >= 0:
        bracket = body.rfind(b"]", start, brace)
    end = END_OF_VALUES.search(body, max(start, bracket if bracket >= 0 else body.find(b"]", start)))
    return end.end() if end else -1


def _end_of_records(body: Bytes, start: int) -> int:
    end = END_OF_RECORDS.search(body, max(start, body.find(b"]", start) - 100))
    return end.end() if end else -1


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
    from scoreline.readers.arrow import to_numpy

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
