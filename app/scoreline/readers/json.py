"""JSON to Python objects, and its long arrays straight to columns, with no Python object for each value.

Python's NaN and Infinity are allowed, and repeated keys are refused.

Long arrays are found by a search for their brackets, and the rest is parsed with a placeholder for each. The search
only guesses: the rest must parse, with every placeholder in the place of a value, and so must each array. Together that
proves the guess right. Otherwise the body is parsed whole. Letting a parser find the arrays takes half as long again
as all of this, and a whole document in simdjson takes twelve times the bytes of its labels.
"""

import codecs
import json
import re
import secrets
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import simdjson

from scoreline.core.arrays import EXACT_INTEGERS, Ints
from scoreline.core.columns import Column, Role, as_list, concatenate, in_rows
from scoreline.core.errors import Invalid, Refusal, Unreadable, quote
from scoreline.core.limits import JSON_CONTAINERS, JSON_VALUES, TABLE_COLUMNS
from scoreline.core.threads import THREADS
from scoreline.readers.lists import from_list
from scoreline.readers.upload import Buffer

SMALL = 4096
LONG_ARRAY = 8192
PIECE = 1 << 18
"""A piece of this many bytes stays in the processor's cache."""
MOST_SHORT_ARRAYS = 1000
PLACEHOLDER = secrets.token_hex(16)
GAP = -(2**63)
"""Stands for null and NaN, which an array of numbers cannot hold for simdjson."""

NOT_SPACE = re.compile(rb"[^ \t\r\n]")
OPENS_RECORDS = re.compile(rb"[ \t\r\n]*+\[(?=[ \t\r\n]*+\{)")
LAST_BRACKET = re.compile(rb"\][ \t\r\n]*+\Z")
OPENS_TEXTS = re.compile(rb'[\[\s]*+"')
OPENS_BOOLEANS = re.compile(rb"[\[\s]*+[tf]")
AFTER_A_VALUE = rb'(?=\s*+(?:\}|,\s*+"(?:[^"\\]|\\.)*+"\s*+:))'
END_OF_VALUES = re.compile(rb"\]" + AFTER_A_VALUE)
END_OF_RECORDS = re.compile(rb"\}\s*+\]" + AFTER_A_VALUE)
BETWEEN_ITEMS = {
    b"[": re.compile(rb"\]\s*+,"),
    b"{": re.compile(rb"\}\s*+,(?=\s*+\{)"),
    b'"': re.compile(rb'[^\\]"\s*+,(?=\s*+")'),
}
COMMA = re.compile(rb",")
DIGIT_ITEM = re.compile(rb"(D|\[_D(?:_,_D)*+_\])_,_".replace(b"_", rb"[ \t\r\n]*+").replace(b"D", rb"\d(?:\.0)?"))
"""A digit or a row of digits, and the comma after it."""

_pool = ThreadPoolExecutor(THREADS, "json")


def loads(data: bytes, what: str = "The body") -> Any:
    if len(data) > PIECE:
        # Python objects take up to thirty times the bytes of their JSON.
        JSON_CONTAINERS.check(count_byte(data, b"[") + count_byte(data, b"{"))
        JSON_VALUES.check(count_byte(data, b","))
    try:
        try:
            value = msgspec.json.decode(data)
            if _kept_every_key(value, data):
                return value
            del value
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        return _loads_slowly(data, what)
    except RecursionError:
        detail = f"{what} passes the limit on nesting: its arrays and objects go hundreds of levels deep."
        raise Invalid("limit_exceeded", f"{detail} A column has one or two levels.") from None


def most_keys(data: bytes) -> int:
    """No fewer than the keys in the data: the colons that follow a quote or white space."""
    if len(data) < SMALL and (colons := data.count(b":")) == data.count(b'":'):
        return colons
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + PIECE + 1] for start in range(0, len(codes), PIECE))
    return sum(int(np.count_nonzero((block[1:] == ord(":")) & (block[:-1] <= ord('"')))) for block in blocks)


def count_byte(data: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[start : start + PIECE] == byte[0])) for start in range(0, len(codes), PIECE))


def _kept_every_key(value: Any, data: bytes) -> bool:
    """msgspec keeps the last of two equal keys without a word, so count them. A doubt is a no."""
    expected = most_keys(data)
    if type(value) is dict and len(value) == expected:
        return True
    level = [value]
    while level and (expected := expected - sum([len(item) for item in level if type(item) is dict])):
        level = [
            child
            for item in level
            for child in (item.values() if type(item) is dict else item if type(item) is list else ())
            if type(child) is dict or (type(child) is list and (len(child) < 50 or type(child[0]) is dict))
        ]
    return not expected


def _loads_slowly(data: bytes, what: str) -> Any:
    """The standard library takes what msgspec does not: NaN, Infinity, 1e999, a byte order mark and UTF-16."""
    try:
        value = json.loads(data.decode(json.detect_encoding(data)), object_pairs_hook=_object)
        if b"\\ud" in data or b"\\uD" in data:
            msgspec.json.encode(value)  # Half of a surrogate pair is no text.
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        detail = f"{what} is not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}."
        if error.msg == "Extra data":
            detail += " If it is JSON Lines, send it as application/x-ndjson."
        elif not error.doc[error.pos : error.pos + 100].strip() or error.msg.startswith("Unterminated"):
            detail += " It ends too soon: check that all of it was sent."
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


def first_byte(data: Buffer, start: int = 0) -> bytes:
    found = NOT_SPACE.search(data, start)
    return bytes(found[0]) if found else b""


@dataclass(frozen=True)
class Span:
    """An array in a body: `start` is at its opening bracket, and `stop` is past its closing one."""

    body: memoryview
    start: int
    stop: int

    @property
    def opening(self) -> bytes:
        """The first byte of its first item."""
        return first_byte(self.body, self.start + 1)

    def pieces(self, size: int) -> Iterator[bytes]:
        """Runs of items in brackets, cut at what seem to be the commas between them. If every run parses, they were."""
        between = BETWEEN_ITEMS.get(self.opening, COMMA)
        start = self.start + 1
        while cut := between.search(self.body, start + size, self.stop - 1):
            yield b"".join([b"[", self.body[start : cut.end() - 1], b"]"])
            start = cut.end()
        yield b"".join([b"[", self.body[start : self.stop]])

    def items(self) -> Any:
        try:
            return loads(self.body[self.start : self.stop].tobytes())
        except Unreadable:
            loads(self.body.tobytes())  # This names the fault by its place in the body.
            raise


def items_of(piece: bytes) -> list[Any]:
    items: list[Any] = loads(piece)
    if not items:
        raise Unreadable("invalid_json", "An array ends in a comma.")
    return items


def decode(body: Buffer, columns: Container[str]) -> Any:
    """The body's value. Long records stay a `Span`, and a long array in a field of `columns` may be a `Column`."""
    if len(body) < 2 * LONG_ARRAY:
        return loads(bytes(body))
    view = memoryview(body)[len(codecs.BOM_UTF8) if body[:3] == codecs.BOM_UTF8 else 0 :]
    if start := OPENS_RECORDS.match(view):
        if end := LAST_BRACKET.search(view, len(view) - SMALL):
            return Span(view, start.end() - 1, end.start() + 1)
    elif spans := {f"{PLACEHOLDER}{number}": span for number, span in enumerate(_long_arrays(view))}:
        with suppress(Unreadable):
            document = loads(_without(view, spans))
            for holder, field in _holders(document):
                for key, value in holder.items():
                    if type(value) is str and value in spans:
                        holder[key] = _value_of(spans.pop(value), is_column=(field or key) in columns)
                if not spans:
                    return document
    return loads(bytes(body))


def _find(body: memoryview, start: int, *marks: bytes) -> int:
    """The first of any of the marks, or else the body's end. A view has no `find`, and a pattern is far slower."""
    size = SMALL
    while block := body[start : start + size].tobytes():
        if places := [place for place in map(block.find, marks) if place >= 0]:
            return start + min(places)
        start += size
        size = PIECE
    return len(body)


def _long_arrays(body: memoryview) -> Iterator[Span]:
    position = short = 0
    while short < MOST_SHORT_ARRAYS and (start := _find(body, position, b"[")) < len(body):
        before = body[max(start - 100, 0) : start].tobytes().rstrip()
        opening = first_byte(body, start + 1)
        holds_records = opening == b"{"
        position = start + 1
        if before.endswith(b":") and (not holds_records or before[:-1].rstrip().endswith(b'"rows"')):
            # Nothing follows a value but a key or a brace, so a matrix is not searched row by row.
            nearest = _find(body, start, b'"', b"}") if opening == b"[" else _find(body, start, b"]")
            end = (END_OF_RECORDS if holds_records else END_OF_VALUES).search(body, max(start, nearest - SMALL))
            if end is None:
                return
            position = end.end()
        if position - start >= LONG_ARRAY:
            yield Span(body, start, position)
        elif (short := short + 1) % 100 == 0:
            # So many short arrays are the members of one object, such as lists by query. Columns may follow it.
            position = _find(body, position, b"}")


def _without(body: memoryview, spans: dict[str, Span]) -> bytes:
    parts: list[Buffer] = []
    start = 0
    for placeholder, span in spans.items():
        parts += [body[start : span.start], f'"{placeholder}"'.encode()]
        start = span.stop
    return b"".join([*parts, body[start:]])


def _holders(document: Any) -> Iterator[tuple[dict[str, Any], str | None]]:
    """The objects in which a long array is expected. Where their keys are no fields, each with its own field."""
    if type(document) is dict:
        yield document, None
        for key, value in document.items():
            if type(value) is dict:
                yield value, key
            elif key == "models" and type(value) is list:
                yield from ((item, None) for item in value if type(item) is dict)


def _value_of(span: Span, *, is_column: bool) -> Any:
    """Whatever is in doubt stays a list, which is judged once its field is known."""
    if span.opening == b"{":
        return span
    try:
        column = _column(span) if is_column else None
    except Refusal:
        column = None
    if column is None:
        return span.items()
    may_be_names = column.texts is not None and len(column.texts) == len(column) <= TABLE_COLUMNS.most
    return as_list(column) if may_be_names else column


def _column(span: Span) -> Column | None:
    if not OPENS_TEXTS.match(span.body, span.start):
        parts = [_digits(piece) or _booleans(piece) or _numbers(piece) for piece in span.pieces(PIECE)]
    elif span.stop - span.start > PIECE:
        # NumPy and pyarrow let go of the GIL.
        parts = list(_pool.map(_texts, span.pieces(4 * PIECE)))
    else:
        return None
    kinds = {part.values.dtype.kind for part in parts}
    # Booleans among numbers are labels or a fault, and a float this large may have been a label that it rounds.
    if "b" in kinds and len(kinds) > 1:
        return None
    if "f" in kinds and any((np.abs(part.values) >= EXACT_INTEGERS).any() for part in parts):
        return None
    return concatenate(parts, Role.KEYS)


def _digits(piece: bytes) -> Column | None:
    """Single digits, flat or in rows, laid out alike throughout, lie at known offsets: five times as fast to read."""
    items = piece[1:-1].strip(b" \t\r\n") if DIGIT_ITEM.match(piece[1:SMALL].lstrip()) else b""
    first = DIGIT_ITEM.match(items)
    if not first or (len(items) - first.end(1)) % first.end():
        return None
    period = first.end()
    codes = np.frombuffer(items + items[first.end(1) : period], np.uint8)
    places = [digit.start() for digit in re.finditer(rb"(?<!\.)\d", first[0])]
    digits = codes.reshape(-1, period).take(places, axis=1) - ord("0")
    changes = np.count_nonzero(codes[period:] != codes[:-period])
    if digits.max() > 9 or changes != np.count_nonzero(digits[1:] != digits[:-1]):
        return None
    values = digits.astype(np.float64 if b"." in first[1] else np.int8)
    return Column(values if items.startswith(b"[") else values.ravel())


def _booleans(piece: bytes) -> Column | None:
    """Once the parser has passed them, each word is known by the letter before its only "e": twice as fast to read."""
    if not OPENS_BOOLEANS.match(piece) or b'"' in piece:
        return None
    try:
        rows = len(simdjson.Parser().parse(piece))  # type: ignore[arg-type]
    except (ValueError, RuntimeError):
        return None
    codes = np.frombuffer(piece, np.uint8)
    letters = codes[np.flatnonzero(codes[1:] == ord("e"))]
    lengths = None if piece.find(b"[", 1) < 0 else _row_lengths(piece, rows)
    # A number has no "e", or has it after a digit.
    if len(letters) != (rows if lengths is None else lengths.sum()) or not len(letters) or letters.min() < ord("s"):
        return None
    return Column(letters == ord("u")) if lengths is None else in_rows(Column(letters == ord("u")), lengths)


def _numbers(piece: bytes) -> Column:
    """Numbers and gaps, flat or in rows, go through simdjson. Anything else goes through Python's objects."""
    filled = piece
    gaps = 0
    for word in (b"null", b"NaN"):
        if word[:1] in filled:
            between = filled.split(word)
            gaps += len(between) - 1
            filled = (b" %d " % GAP).join(between)
    kind: Any = "d" if any(mark in filled for mark in b".eE") else "i"
    with suppress(ValueError, TypeError, RuntimeError):
        array: Any = simdjson.Parser().parse(filled)
        values = np.frombuffer(array.as_buffer(of_type=kind), np.float64 if kind == "d" else np.int64)
        missing = values == GAP if gaps else None
        if missing is not None:
            values = np.where(missing, np.nan if kind == "d" else 0, values)
        if len(values) and (missing is None or np.count_nonzero(missing) == gaps):
            cells = Column(values, missing=missing)
            if piece.find(b"[", 1) < 0:
                return cells
            if (lengths := _row_lengths(piece, len(array))).sum() == len(values):
                return in_rows(cells, lengths)
    return from_list(items_of(piece), Role.NUMBERS, "")


def _row_lengths(piece: bytes, rows: int) -> Ints:
    """simdjson flattens a matrix. Empty unless every item is one flat array; an empty array counts as one cell."""
    codes = np.frombuffer(piece, np.uint8)[1:-1]
    marks = codes[np.flatnonzero((codes == ord(",")) | (codes == ord("[")) | (codes == ord("]")))]
    opens = np.flatnonzero(marks == ord("["))
    closes = np.flatnonzero(marks == ord("]"))
    return closes - opens if len(opens) == rows and (closes[:-1] < opens[1:]).all() else opens[:0]


def _texts(piece: bytes) -> Column:
    """Split at every comma, and decode each distinct token once: four times as fast as a string for each."""
    import pyarrow as pa

    from scoreline.readers.arrow import to_numpy

    sample = piece[: 2 * LONG_ARRAY].split(b",")
    if len(set(sample)) < 0.9 * len(sample):
        # Each token ends in its comma.
        letters = piece[1:-1] + b","
        offsets = np.append(0, np.flatnonzero(np.frombuffer(letters, np.uint8) == ord(",")) + 1).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
        tokens = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers).dictionary_encode()
        with suppress(Unreadable):
            items = loads(b"[%b]" % b"".join(tokens.dictionary.to_pylist())[:-1])
            # A comma within a string leaves fewer items.
            if len(items) == len(tokens.dictionary):
                return from_list(items, Role.KEYS, "").take(to_numpy(tokens.indices))
    return from_list(items_of(piece), Role.KEYS, "")
