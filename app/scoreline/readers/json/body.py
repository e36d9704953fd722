"""A JSON body, with its long arrays left as bytes until their role is known.

Long arrays are found by searching for brackets, without parsing, and each is replaced by a placeholder. The search only
guesses: what is left must parse, with every placeholder in the place of a value, and so must each array. Together that
proves the guess right. Otherwise the body is decoded whole.
"""

import codecs
import re
import secrets
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from scoreline.core.errors import Refusal
from scoreline.readers.json.values import check_objects, loads
from scoreline.readers.upload import Bytes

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
