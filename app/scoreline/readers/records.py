"""Tables of JSON records: an array of objects, or one object a line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from scoreline.core.columns import fold
from scoreline.core.errors import Invalid, Refusal, Unreadable
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.headers import Pick, folded
from scoreline.readers.json import Span, count_byte, items_of, loads, most_keys
from scoreline.readers.lists import is_vector
from scoreline.readers.tables import Reading, Stored, Table
from scoreline.readers.upload import NO_LIMIT, check_size

BATCH_BYTES = 1 << 17
MOST_STRUCT_FIELDS = 2000
DEEPEST = 20


class JsonLines(NamedTuple):
    data: bytes

    def pieces(self, size: int) -> Iterator[bytes]:
        start = 0
        while start < len(self.data):
            stop = self.data.find(b"\n", start + size) + 1 or len(self.data)
            yield self.data[start:stop]
            start = stop

    def items_of(self, piece: bytes, start: int) -> list[Any]:
        filled = [line for line in piece.split(b"\n") if line.strip()]
        with suppress(Refusal):
            records: list[Any] = loads(b"[%b]" % b",".join(filled))
            if len(records) == len(filled):
                return records
        if len(filled) == 1 and b"}{" in piece:
            raise Unreadable("no_line_ends", "The records are all on one line. With curl, use --data-binary, not -d.")
        for number, line in enumerate(piece.split(b"\n"), self.data.count(b"\n", 0, start) + 1):
            if line.strip():
                loads(line, f"Line {number:,}")
        raise Unreadable("invalid_json", "Each line must hold one JSON object in UTF-8.")


class Records(Table):
    """Takes records a batch at a time, and keeps the cells of the wanted columns only."""

    def __init__(self, records: list[Any] | Span | JsonLines, reading: Reading, most_rows: int = NO_LIMIT) -> None:
        self._records = records
        self._reading = reading
        self.most_rows = most_rows
        # A column is kept if it is wanted, or lies on the way to a nested one that is.
        paths = (name.split(".") for name in reading.wanted)
        self._wanted = {".".join(path[:depth]) for path in paths for depth in range(1, len(path) + 1)}
        try:
            self._read()
        except Unreadable:
            if not isinstance(records, Span):
                raise
            self._records = records.items()
            self._read()
        if not self._kept:
            raise Invalid("empty", "The table has no rows. Send at least one record.", "rows")
        for key, cells in list(self._cells.items()):
            self._unfold(key, cells, DEEPEST)
        self.names = list(self._kept)

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        table = self
        if any(pick.name not in self._cells for pick in picks):
            reading = replace(self._reading, wanted=folded(pick.name for pick in picks))
            table = Records(self._records, reading, self.most_rows)
        # The first rows may lack a key that later ones have.
        return [table._cells.get(pick.name) or [None] * table._rows for pick in picks]

    def _read(self) -> None:
        self._cells: dict[str, list[Any]] = {}
        self._kept: dict[str, bool] = {}
        self._rows = 0
        if isinstance(records := self._records, list):
            self._add(records[: self.most_rows])
            return
        start = 0
        for piece in records.pieces(BATCH_BYTES):
            if self._rows >= self.most_rows:
                break
            if not self._add_alike(piece, in_lines=isinstance(records, JsonLines)):
                self._add(records.items_of(piece, start) if isinstance(records, JsonLines) else items_of(piece))
            start += len(piece)

    def _add(self, records: list[Any]) -> None:
        if set(map(type, records)) - {dict}:
            row = self._rows + next(index for index, record in enumerate(records) if type(record) is not dict)
            detail = f"Row {row} is not an object. A table in JSON is a list of records, each with its cells by name."
            raise Invalid("invalid_type", detail, "rows", row)
        keys = dict.fromkeys(chain.from_iterable(records))
        self._extend(keys, len(records), lambda key: [record.get(key) for record in records])

    def _add_alike(self, piece: bytes, *, in_lines: bool) -> bool:
        """Add records that have just the keys seen so far, with no dictionary for each and no unwanted value."""
        if not 0 < len(self._kept) <= MOST_STRUCT_FIELDS or len(piece) > 16 * BATCH_BYTES:
            return False
        try:
            decoder = _decoder(tuple(self._kept.items()), in_lines)
            records = decoder.decode_lines(piece) if in_lines else decoder.decode(piece)
            piece.decode()  # msgspec does not check the text that it skips.
        except (ValueError, RecursionError):
            return False
        if in_lines and count_byte(piece, b"\n") != len(records) - (not piece.endswith(b"\n")):
            return False
        if not records or most_keys(piece) != len(records) * len(self._kept):
            return False
        attributes = {key: f"field{place}" for place, key in enumerate(self._kept)}
        self._extend(attributes, len(records), lambda key: map(attrgetter(attributes[key]), records))
        return True

    def _extend(self, keys: Iterable[str], rows: int, cells_of: Callable[[str], Iterable[Any]]) -> None:
        new = [key for key in keys if key not in self._kept and self._admit(key)]
        check_size((self._rows + rows) * (len(self._cells) + len(new)) * 4, self._reading.limit)
        self._cells |= {key: [None] * self._rows for key in new}
        for key, cells in self._cells.items():
            cells += cells_of(key)
        self._rows += rows

    def _admit(self, key: str) -> bool:
        self._kept[key] = self._reading.wants_all or fold(key) in self._wanted
        return self._kept[key]

    def _unfold(self, name: str, cells: list[Any], depth: int) -> None:
        """Give each field of a column of objects a column of its own, unless the objects themselves are wanted."""
        first = next((cell for cell in cells if cell is not None), None)
        if type(first) is not dict or is_vector(first) or not depth or fold(name) in self._reading.wanted:
            return
        objects = [cell if type(cell) is dict else {} for cell in cells]
        del self._kept[name], self._cells[name]
        for key in dict.fromkeys(chain.from_iterable(objects)):
            TABLE_COLUMNS.check(len(self._kept))
            if (inner := f"{name}.{key}") not in self._kept and self._admit(inner):
                check_size(self._rows * (len(self._cells) + 1) * 4, self._reading.limit)
                self._cells[inner] = [cell.get(key) for cell in objects]
                self._unfold(inner, self._cells[inner], depth - 1)


@lru_cache(maxsize=8)
def _decoder(keys: tuple[tuple[str, bool], ...], in_lines: bool) -> msgspec.json.Decoder[Any]:
    fields: list[Any] = [(f"field{place}", Any if kept else msgspec.Raw) for place, (_, kept) in enumerate(keys)]
    names = {f"field{place}": key for place, (key, _) in enumerate(keys)}
    record: Any = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record if in_lines else list[record])
