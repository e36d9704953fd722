"""Predictions in one table and the truth in another, as one table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.columns import Role
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.readers.assembly import differences, end_to_end
from scoreline.readers.headers import Headers, Pick, fold
from scoreline.readers.tables import Stored, Table, readable, take, typed
from scoreline.readers.where import Where, rows_kept


class Joined(Table):
    """The rows of `data`, and after them those of `truth` that have no partner there."""

    def __init__(self, data: Table, truth: Table, on: Sequence[str], is_truth: Callable[[Pick], bool]) -> None:
        """Where both tables have a column, `is_truth` says from which a field takes it."""
        self._tables, self._on, self._is_truth = (data, truth), on, is_truth
        self._headers = Headers(data.names), Headers(truth.names)
        self.names = [*data.names, *(name for name in truth.names if name not in self._headers[0])]
        self._rows: tuple[Ints | None, Ints | None] | None = None
        self.unpartnered = (0, 0)

    def side_of(self, pick: Pick) -> int:
        return int(pick.name in self._headers[1] and (pick.name not in self._headers[0] or self._is_truth(pick)))

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        keys = self._keys(picks) if self._rows is None else []
        sides = [self.side_of(pick) for pick in picks]
        if self._rows is None and not any(sides):
            detail = f"No column of truth is used. {self._headers[1].listing('y_true')}"
            raise Invalid("unknown_column", detail, "truth")
        # A key that both tables have is also needed from truth, for the rows that only truth has.
        spare = [pick for pick in picks if pick.role is Role.KEYS and all(pick.name in each for each in self._headers)]
        own = [[pick for pick, place in zip(picks, sides, strict=True) if place == side] for side in (0, 1)]
        wanted = [*keys, *own[0]], [*keys, *own[1], *spare]
        loaded = [self._load(side, wanted[side]) for side in (0, 1)]
        if self._rows is None:
            if not all(loaded):
                raise Invalid("unknown_column", "Every column that is used is one of truth, and none of data.", "data")
            self._rows = self._by_key(loaded, keys) if self._on else self._by_position(loaded, keys)
        found = [dict(zip(*pair, strict=True)) for pair in zip(wanted, loaded, strict=True)]
        return [self._joined(pick, side, found) for pick, side in zip(picks, sides, strict=True)]

    def _load(self, side: int, picks: Sequence[Pick]) -> list[Stored]:
        return self._tables[side].load([pick._replace(name=self._find(pick, side)) for pick in picks]) if picks else []

    def _joined(self, pick: Pick, side: int, found: Sequence[Mapping[Pick, Stored]]) -> Stored:
        assert self._rows is not None
        if (rows := self._rows[side]) is None:
            return found[side][pick]
        if side == 0 and pick in found[1] and (partners := self._rows[1]) is not None:
            parts = [readable(pick, found[0][pick]), readable(pick, take(found[1][pick], partners[rows < 0]))]
            if column := all(parts) and end_to_end(list(filter(None, parts)), pick.role):
                return column
        return take(found[side][pick], rows)

    def _find(self, pick: Pick, side: int) -> str:
        try:
            return self._headers[side].find(pick.name, pick.field)
        except Invalid as refusal:
            raise Invalid(refusal.code, f"In {('data', 'truth')[side]}: {refusal.detail}", refusal.field) from None

    def _keys(self, picks: Sequence[Pick]) -> list[Pick]:
        """Without `on`, the columns that both tables have, but for one that fields read from both."""
        sides = [{fold(pick.name) for pick in picks if self.side_of(pick) == side} for side in (0, 1)]
        shared = [
            name for name in self._tables[0].names if name in self._headers[1] and fold(name) not in sides[0] & sides[1]
        ]
        # A column that no field reads is the likeliest key, and a refusal proposes the first.
        shared.sort(key=lambda name: fold(name) in sides[0] | sides[1])
        return [Pick(name, Role.KEYS, "on") for name in self._on or shared]

    def _by_position(self, loaded: Sequence[Sequence[Stored]], shared: Sequence[Pick]) -> tuple[None, None]:
        sizes = [len(stored[0]) for stored in loaded]
        example = next((pick.name[:40] for pick in shared if pick.name), "id")
        way_out = f"Name the columns that pair their rows, as in on={example}."
        if sizes[0] != sizes[1]:
            raise Invalid("length_mismatch", f"data has {sizes[0]:,} rows but truth has {sizes[1]:,}. {way_out}", "on")
        for pick, here, there in zip(shared, *loaded, strict=False):
            first, second = readable(pick, here), readable(pick, there)
            if first and second and ((rows := differences(first, second)) is None or rows.any()):
                name = quote(pick.name) if pick.name else "The index"
                detail = f"{name} differs between data and truth, so their rows cannot pair by position. {way_out}"
                raise Invalid("unmatched_rows", detail, "on", None if rows is None else int(rows.argmax()))
        return None, None

    def _by_key(self, loaded: Sequence[Sequence[Stored]], keys: Sequence[Pick]) -> tuple[Ints | None, Ints]:
        if not (size := len(loaded[0][0])) or not len(loaded[1][0]):
            raise Invalid("empty", f"{'truth' if size else 'data'} has no rows.", "truth" if size else "data")
        codes = _codes(keys[0], loaded[0][0], loaded[1][0])
        for pick, here, there in zip(keys[1:], loaded[0][1:], loaded[1][1:], strict=False):
            more = _codes(pick, here, there)
            codes = np.where((codes < 0) | (more < 0), -1, factorise(codes * (more.max() + 1) + more)[1])
        here, there = codes[:size], codes[size:]
        # The last place stands for a missing key, which has no partner.
        places, rows = np.full(codes.max() + 2, -1, np.int32), np.arange(len(there), dtype=np.int32)
        places[there] = rows
        places[-1] = -1
        if np.count_nonzero(places >= 0) < np.count_nonzero(there >= 0):
            row = np.array([((places[there] != rows) & (there >= 0)).argmax()])
            key = quote_some(_shown(pick, take(stored, row)) for pick, stored in zip(keys, loaded[1], strict=False))
            detail = (
                f"truth has several rows with the key {key}. Keep one, or add the columns that tell them apart to on."
            )
            raise Invalid("repeated_key", detail, "truth", int(row[0]))
        partners, has_partner = places.take(here), np.zeros(len(there) + 1, np.bool_)
        has_partner[partners] = True
        alone = np.flatnonzero(~has_partner[:-1])
        if len(alone) == len(there):
            first = (quote(_shown(keys[0], take(stored[0], np.zeros(1, np.intp)))) for stored in loaded)
            detail = f"No row of data has a partner in truth. Their first keys are {' and '.join(first)}. Check on."
            raise Invalid("unmatched_rows", detail, "on")
        self.unpartnered = int(np.count_nonzero(partners < 0)), len(alone)
        if not len(alone):
            return None, partners
        return np.concatenate([np.arange(size), np.full(len(alone), -1)]), np.concatenate([partners, alone])


def _shown(pick: Pick, stored: Stored) -> Any:
    column = typed([pick], [stored])[0]
    return column.values[0].item() if column.texts is None else column.texts[column.values[0]]


def _codes(pick: Pick, here: Stored, there: Stored) -> Ints:
    """A number for each row of both tables, the same for equal keys, and -1 for a missing one."""
    from scoreline.readers.keys import comparable, equality_codes

    return equality_codes(comparable(pick, here, there))


class Filtered(Table):
    """The rows that meet any one of some `wheres`. They are chosen before they are typed, as if sent alone."""

    def __init__(self, table: Table, wheres: Sequence[Where]) -> None:
        self._table, self._wheres, self.names = table, wheres, table.names
        self.kept: Ints | None = None

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        headers = Headers(self.names)
        tested = [pick for where in self._wheres for pick in where.picks(headers)] if self.kept is None else []
        stored = self._table.load([*tested, *picks])
        if self.kept is None:
            columns = iter(typed(tested, stored[: len(tested)]))
            self.kept = rows_kept(self._wheres, [{name: next(columns) for name in each.names} for each in self._wheres])
        return [take(values, self.kept) for values in stored[len(tested) :]]
