"""Tables that are made of others: predictions joined to the truth, and the rows that `where` keeps."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import product
from typing import Self

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.columns import Role, as_list, differences, end_to_end, fold
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.readers.headers import Headers, Pick, folded
from scoreline.readers.tables import Stored, Table, readable, take, typed
from scoreline.readers.where import Where, tested_by

DATA = 0
TRUTH = 1
SAMPLE = 1000
FEWEST_IDS = 10
"""A column that repeats no more values than this may be a category, and two balanced ones match by chance."""
MOST_ID_COLUMNS = 5
Loaded = Mapping[Pick, Stored]


class Joined(Table):
    """The rows of `data`, and after them those of `truth` that have no partner there."""

    def __init__(
        self, data: Table, truth: Table, on: Sequence[str] | Mapping[str, str], is_truth: Callable[[Pick], bool]
    ) -> None:
        """`on` may give each key's name in `truth`. Where both have a column, `is_truth` says whose a field takes."""
        self._tables = data, truth
        self._on = on if isinstance(on, Mapping) else {name: name for name in on}
        self._is_truth = is_truth
        self._headers = Headers(data.names), Headers(truth.names)
        self._rows: tuple[Ints | None, Ints | None] | None = None
        """For each table, which of its rows each row is. None where that is the same, and -1 where there is none."""
        self.names = [*data.names, *(name for name in truth.names if name not in self._headers[DATA])]
        self.unpartnered = (0, 0)
        if pair := data.paired(truth, self._on):
            self._tables = pair
            self._rows = None, None

    def narrow(self, wheres: Sequence[Where]) -> None:
        """Unless the two are paired already, a row that is left out of one would leave its partner alone."""
        if self._rows is not None:
            self._tables[DATA].narrow(wheres)

    def side_of(self, pick: Pick) -> int:
        return pick.name in self._headers[TRUTH] and (pick.name not in self._headers[DATA] or self._is_truth(pick))

    def shortened(self, rows: int) -> Self:
        table = copy(self)
        if self._rows is not None and self._rows[DATA] is None:
            partners = self._rows[TRUTH]
            truth = self._tables[TRUTH].shortened(rows) if partners is None else self._tables[TRUTH]
            table._tables = self._tables[DATA].shortened(rows), truth
            table._rows = None, None if partners is None else partners[:rows]
        return table

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        own = [[pick for pick in picks if self.side_of(pick) == side] for side in (DATA, TRUTH)]
        keys = self._keys(own) if self._rows is None else [[], []]
        # A key that both tables have is also needed from truth, for the rows that only truth has.
        spare = {}
        in_truth = {fold(here): there for here, there in self._on.items()}
        for pick in own[DATA] if self._rows is None or self._rows[DATA] is not None else ():
            if pick.role is Role.KEYS and (name := in_truth.get(fold(pick.name), pick.name)) in self._headers[TRUTH]:
                spare[pick] = pick._replace(name=name)
        found = [
            self._load(DATA, keys[DATA] + own[DATA]),
            self._load(TRUTH, [*keys[TRUTH], *own[TRUTH], *spare.values()]),
        ]
        if self._rows is None:
            if not found[DATA]:
                raise Invalid("unknown_column", "Every column that is used is one of truth, and none of data.", "data")
            columns = [{pick: found[side][pick] for pick in keys[side]} for side in (DATA, TRUTH)]
            sizes = [len(next(iter(each.values()))) for each in found]
            self._rows = (self._by_key if self._on else self._by_position)(sizes, *columns)
        rows, partners = self._rows
        self.totals = {**self._tables[DATA].totals, **_among(self._tables[TRUTH].totals, partners)}
        joined = []
        for pick in picks:
            side = self.side_of(pick)
            stored = found[side][pick]
            if rows is not None and partners is not None and pick in spare:
                parts = [readable(pick, stored), readable(pick, take(found[TRUTH][spare[pick]], partners[rows < 0]))]
                if column := all(parts) and end_to_end(list(filter(None, parts)), pick.role):
                    joined.append(column)
                    continue
            joined.append(stored if (places := self._rows[side]) is None else take(stored, places))
        return joined

    def _load(self, side: int, picks: Sequence[Pick]) -> Loaded:
        try:
            exact = [pick._replace(name=self._headers[side].find(pick.name, pick.field)) for pick in picks]
        except Invalid as refusal:
            hint = f" For a key with another name there, send on.{picks[0].name[:40]}=<column>." * side
            refusal.detail = f"In {('data', 'truth')[side]}: {refusal.detail}{hint}"
            raise
        return dict(zip(picks, self._tables[side].load(exact) if picks else (), strict=True))

    def _keys(self, own: Sequence[Sequence[Pick]]) -> list[list[Pick]]:
        """For each table, the columns of `on`, or else all that could show its rows to be in another order."""
        if not own[TRUTH]:
            raise Invalid(
                "unknown_column", f"No column of truth is used. {self._headers[TRUTH].listing(None)}", "truth"
            )
        if self._on:
            return [[Pick(name, Role.KEYS, "on") for name in names] for names in (self._on, self._on.values())]
        used = [folded(pick.name for pick in picks) for picks in own]
        from_both = used[DATA] & used[TRUTH]
        keys = []
        for side, table in enumerate(self._tables):
            names = [name for name, count in Counter(table.names).items() if count == 1 and fold(name) not in from_both]
            measured = folded(pick.name for pick in own[side] if pick.role is not Role.KEYS)
            # A column that no field reads is the likeliest key, and a refusal proposes the first.
            shared = sorted(
                filter(self._headers[1 - side].__contains__, names), key=(used[DATA] | used[TRUTH]).__contains__
            )
            others = [name for name in names if name not in self._headers[1 - side] and fold(name) not in measured]
            others.sort(key=lambda name: not fold(name).endswith("id"))
            keys.append([Pick(name, Role.KEYS, "on") for name in shared + others[: 6 * MOST_ID_COLUMNS]])
        return keys

    def _by_position(self, sizes: Sequence[int], here: Loaded, there: Loaded) -> tuple[None, None]:
        by_name = {fold(pick.name): stored for pick, stored in there.items()}
        shared = [pick for pick in here if fold(pick.name) in by_name]
        example = next((pick.name[:40] for pick in shared if pick.name), "id")
        way_out = f"Name the columns that pair their rows, as in on={example}."
        if sizes[DATA] != sizes[TRUTH]:
            detail = f"data has {sizes[DATA]:,} rows but truth has {sizes[TRUTH]:,}. {way_out}"
            raise Invalid("length_mismatch", detail, "on")
        for pick in shared:
            first = readable(pick, here[pick])
            second = readable(pick, by_name[fold(pick.name)])
            if first and second and ((rows := differences(first, second)) is None or rows.any()):
                name = quote(pick.name) if pick.name else "The index"
                detail = f"{name} differs between data and truth, so their rows cannot pair by position. {way_out}"
                raise Invalid("unmatched_rows", detail, "on", None if rows is None else int(rows.argmax()))
        # What both tables have under one name agrees, and an index is often made anew when a table is saved.
        ids = [_likely_ids(columns, other) for columns, other in zip((here, there), self._headers[::-1], strict=True)]
        for mine, theirs in product(*ids):
            if (row := _first_reordered(_codes(mine, here[mine], there[theirs]))) is not None:
                detail = (
                    f"{quote(mine.name)} in data and {quote(theirs.name)} in truth hold the same ids in another order, "
                    f"so rows cannot pair by position. Send on.{mine.name[:40]}={theirs.name[:40]}, or if they are no "
                    "ids, leave one of them out."
                )
                raise Invalid("unmatched_rows", detail, "on", row)
        return None, None

    def _by_key(self, sizes: Sequence[int], here: Loaded, there: Loaded) -> tuple[Ints | None, Ints]:
        size = sizes[DATA]
        if not all(sizes):
            raise Invalid("empty", f"{'truth' if size else 'data'} has no rows.", "truth" if size else "data")
        codes, *others = map(_codes, here, here.values(), there.values())
        for more in others:
            codes = np.where((codes < 0) | (more < 0), -1, factorise(codes * (more.max() + 1) + more)[1])
        truth_codes = codes[size:]
        rows = np.arange(len(truth_codes), dtype=np.int32)
        # The last place stands for a missing key, which has no partner.
        places = np.full(codes.max() + 2, -1, np.int32)
        places[truth_codes] = rows
        places[-1] = -1
        if np.count_nonzero(places >= 0) < np.count_nonzero(truth_codes >= 0):
            row = int(((places[truth_codes] != rows) & (truth_codes >= 0)).argmax())
            detail = f"truth has several rows with the key {_shown(there, row)}."
            raise Invalid(
                "repeated_key", f"{detail} Keep one, or add the columns that tell them apart to on.", "truth", row
            )
        partners = places.take(codes[:size])
        has_partner = np.zeros(len(rows) + 1, np.bool_)
        has_partner[partners] = True
        alone = np.flatnonzero(~has_partner[:-1])
        if len(alone) == len(rows):
            detail = (
                f"No row of data has a partner in truth. Their first keys are {_shown(here, 0)} and {_shown(there, 0)}."
            )
            raise Invalid("unmatched_rows", f"{detail} Check on.", "on")
        self.unpartnered = int(np.count_nonzero(partners < 0)), len(alone)
        if not len(alone):
            return None, partners
        return np.concatenate([np.arange(size), np.full(len(alone), -1)]), np.concatenate([partners, alone])


def _shown(keys: Loaded, row: int) -> str:
    cells = typed(list(keys), [take(stored, np.array([row])) for stored in keys.values()])
    return quote_some(as_list(cell)[0] for cell in cells)


def _codes(pick: Pick, here: Stored, there: Stored) -> Ints:
    """A number for each row of both tables, the same for equal keys, and -1 for a missing one."""
    from scoreline.readers.keys import comparable, equality_codes

    return equality_codes(comparable(pick, here, there))


def _likely_ids(columns: Loaded, others: Headers) -> list[Pick]:
    """Of the columns that the other table lacks, those whose first rows repeat least. Fractions are no ids."""
    counts = {}
    for pick, stored in columns.items():
        first = None if pick.name in others else readable(pick, stored, SAMPLE)
        if first and first.is_flat and not (first.values.dtype.kind == "f" and (first.values % 1 > 0).any()):
            counts[pick] = len(first.factors[0])
    return sorted(counts, key=counts.__getitem__, reverse=True)[:MOST_ID_COLUMNS]


def _first_reordered(codes: Ints) -> int | None:
    """Given the codes of two columns of one length. A few ids that only one has do not hide the order of the rest."""
    here, there = np.split(codes + 1, 2)
    counts = [np.bincount(side, minlength=codes.max() + 2) for side in (here, there)]
    in_both = (counts[DATA] == counts[TRUTH]) & (counts[DATA] > 0)
    rows = np.flatnonzero(in_both[here])
    if len(rows) < 0.9 * len(here) or np.count_nonzero(in_both) <= min(FEWEST_IDS, len(here) - 1):
        return None
    differ = here[rows] != there[in_both[there]]
    return int(rows[differ.argmax()]) if differ.any() else None


def _among(totals: Mapping[int, str], rows: Ints | None) -> Mapping[int, str]:
    """The totals among some rows of their table, by their places there."""
    if rows is None or not totals:
        return totals
    return {place: totals[int(rows[place])] for place in np.flatnonzero(np.isin(rows, list(totals))).tolist()}


class Filtered(Table):
    """The rows that meet any one of some `wheres`. They are chosen before they are typed, as if sent alone."""

    def __init__(self, table: Table, wheres: Sequence[Where]) -> None:
        self._table = table
        self._wheres = wheres
        self.names = table.names
        self.kept: Ints | None = None
        table.narrow(wheres)

    def shortened(self, rows: int) -> Self:
        table = copy(self)
        if self.kept is not None:
            table.kept = self.kept[:rows]
            table._table = self._table.shortened(int(table.kept[-1]) + 1)
        return table

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        tested = tested_by(self._wheres, Headers(self.names)) if self.kept is None else {}
        stored = self._table.load([*tested.values(), *picks])
        if self.kept is None:
            columns = typed(list(tested.values()), stored[: len(tested)])
            self.kept = self._wheres[0].rows_kept(dict(zip(tested, columns, strict=True)), self._wheres[1:])
        # A refusal names a total by its row in the table as it was sent.
        self.totals = {int(self.kept[place]): name for place, name in _among(self._table.totals, self.kept).items()}
        return [take(values, self.kept) for values in stored[len(tested) :]]
