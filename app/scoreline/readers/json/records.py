"""Tables of JSON records: an array of objects, or one object a line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from scoreline.core import work
from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, Refusal, Unreadable
from scoreline.readers.json.body import CHUNK, Miscut, Span, items_of
from scoreline.readers.json.values import count_byte, loads, most_keys
from scoreline.readers.lists import from_list, from_parts
from scoreline.readers.tables import Pick, Reading, check_size, fold
from scoreline.readers.text import decode_text
from scoreline.readers.upload import Bytes

MOST_STRUCT_FIELDS = 2000


class Batch(NamedTuple):
    rows: int
    cells: dict[str, list[Any]]


class Records:
    """Takes records a batch at a time, and keeps the cells of the wanted columns only."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._batches: list[Batch] = []
        self._kept: dict[str, bool] = {}
        self._rows = self._width = 0

    @property
    def names(self) -> list[str]:
        return list(self._kept)

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        columns = []
        for name, role, field in picks:
            chunks = partial(self._chunks, name)
            columns.append(from_parts((from_list(items, role, field) for items in chunks()), chunks, role, field))
        return columns

    def add(self, records: list[Any]) -> None:
        if set(map(type, records)) - {dict}:
            row = self._rows + next(index for index, record in enumerate(records) if type(record) is not dict)
            detail = f'Row {row} is not an object. A table in JSON is a list of records such as {{"y_true": 1, ...}}.'
            raise Invalid("invalid_type", detail, "rows", row)
        keys = dict.fromkeys(chain.from_iterable(records))
        cells = {key: [record.get(key) for record in records] for key in self._admit(keys, len(records))}
        self._batches.append(Batch(len(records), cells))

    def add_alike(self, piece: bytes, in_lines: bool) -> bool:
        """Add records that have just the keys seen so far, with no dictionary for each and no unwanted value."""
        if not 0 < len(self._kept) <= MOST_STRUCT_FIELDS or len(piece) > 16 * CHUNK:
            return False
        try:
            decoder = _decoder(tuple(self._kept.items()), in_lines)
            records = decoder.decode_lines(piece) if in_lines else decoder.decode(b"[%b]" % piece)
            piece.decode()  # msgspec does not check the text that it skips.
        except (ValueError, RecursionError):
            return False
        if in_lines and count_byte(piece, b"\n") != len(records) - (not piece.endswith(b"\n")):
            return False
        if not records or most_keys(piece) != len(records) * len(self._kept):
            return False
        attributes = {key: f"field{place}" for place, key in enumerate(self._kept)}
        cells = {key: list(map(attrgetter(attributes[key]), records)) for key in self._admit(attributes, len(records))}
        self._batches.append(Batch(len(records), cells))
        return True

    def _admit(self, keys: Iterable[str], rows: int) -> list[str]:
        wanted = self._reading.wanted
        for key in keys:
            if key not in self._kept:
                self._kept[key] = wanted is None or fold(key) in wanted
                self._width += self._kept[key]
        self._rows += rows
        check_size(self._rows * self._width * 4, self._reading.limit)
        return [key for key in keys if self._kept[key]]

    def _chunks(self, name: str) -> Iterator[list[Any]]:
        return (batch.cells.get(name) or [None] * batch.rows for batch in self._batches)


def open_records(rows: Span | list[Any], reading: Reading) -> Records:
    table = Records(reading)
    if isinstance(rows, list):
        table.add(rows)
    else:
        try:
            for piece in rows.pieces(CHUNK):
                if not table.add_alike(piece, in_lines=False):
                    table.add(items_of(piece))
        except Miscut:
            return open_records(rows.whole(), reading)
    return _filled(table)


def open_lines(data: Bytes, reading: Reading) -> Records:
    if json.detect_encoding(data) != "utf-8":
        data = decode_text(data).encode()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    table, start = Records(reading), 0
    while start < len(data):
        work.checkpoint()
        stop = data.find(b"\n", start + CHUNK) + 1 or len(data)
        piece = bytes(data[start:stop])
        if not table.add_alike(piece, in_lines=True):
            table.add(_lines(piece, data, start))
        start = stop
    return _filled(table)


def _lines(piece: bytes, data: Bytes, start: int) -> list[Any]:
    lines = piece.split(b"\n")
    filled = [line for line in lines if line.strip()]
    with suppress(Refusal):
        records: list[Any] = loads(b"[%b]" % b",".join(filled))
        if len(records) == len(filled):
            return records
    for number, line in enumerate(lines, data.count(b"\n", 0, start) + 1):
        if b"}{" in line and len(filled) == 1:
            raise Unreadable("no_line_ends", "The records are all on one line. With curl, use --data-binary, not -d.")
        if line.strip():
            loads(line, f"Line {number:,}")
    raise Unreadable("invalid_json", "Each line must hold one JSON object in UTF-8.")


def _filled(table: Records) -> Records:
    if not table.names:
        raise Invalid("empty", "The table has no rows. Send at least one record.", "rows")
    return table


@lru_cache(maxsize=8)
def _decoder(keys: tuple[tuple[str, bool], ...], in_lines: bool) -> msgspec.json.Decoder[Any]:
    fields: list[Any] = [(f"field{place}", Any if kept else msgspec.Raw) for place, (_, kept) in enumerate(keys)]
    names = {f"field{place}": key for place, (key, _) in enumerate(keys)}
    record: Any = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record if in_lines else list[record])
