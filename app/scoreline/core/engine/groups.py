"""Splits rows into groups by the values of some columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Floats, Ints, factorise, grouping_order, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, OpenTable
from scoreline.core.errors import Notice, quote, quote_some
from scoreline.core.limits import GROUPS, Limit
from scoreline.core.names import alike_but_for_case

BATCH_ROWS = (1 << 16) - 2
BATCH_CELLS = 1 << 19
FEWEST_IN_A_BATCH = 16


@dataclass(frozen=True, eq=False)
class Buckets(Column):
    """A grouping column cut into periods or ranges. `texts` names them, and their order is not that of the names."""

    zone: str | None = None
    """For periods, the time zone whose clock cut them. Their names are then ISO 8601 times."""

    recut: "Callable[[Column], Buckets] | None" = None
    """Cuts another table's column in the same way."""

    @classmethod
    def between(cls, edges: Sequence[float], column: Column) -> Self:
        """A range includes its lower edge. Those below the first edge and above the last are open-ended."""
        marks = [repr(float(edge) + 0.0).removesuffix(".0") for edge in edges]
        names = [f"(-inf, {marks[0]})", *(f"[{low}, {high})" for low, high in pairwise([*marks, "inf"]))]
        return cls(np.searchsorted(edges, column.values, side="right"), names, column.missing)

    @cached_property
    def factors(self) -> tuple[list[Any], Ints]:
        assert self.texts is not None
        distinct, codes = self.distinct
        return [self.texts[position] for position in distinct.tolist()], codes


@dataclass(frozen=True, eq=False)
class Key:
    """One grouping column."""

    values: list[Any]
    """Its distinct values as a reply shows them: ascending, with a missing one last."""

    places: Ints
    """For each group, the place of its own in `values`."""

    column: Column
    rows: Ints
    """For each row of `column`, the same."""

    def typed(self) -> Column:
        """`values` with the type that they were sent in."""
        examples = np.empty(len(self.values), np.intp)
        examples[self.rows] = np.arange(len(self.rows))
        return self.column.take(examples)


@dataclass(frozen=True, eq=False)
class Groups:
    """They ascend by their keys."""

    columns: Mapping[str, Key]
    codes: Ints
    """The group of each row."""

    n_dropped: Ints | None = None
    """How many rows each group lost to missing values; None unless dropping was asked for."""

    @classmethod
    def crossing(cls, columns: Mapping[str, Column]) -> Self:
        keys: dict[str, Key] = {}
        codes: Ints | None = None
        for name, column in columns.items():
            values, rows = key_values(column, GROUPS, "group_by")
            pairs, codes = (np.arange(len(values)), rows) if codes is None else factorise(codes * len(values) + rows)
            GROUPS.check(len(pairs), "group_by")
            outer, places = np.divmod(pairs, len(values))
            keys = {other: replace(key, places=key.places[outer]) for other, key in keys.items()}
            keys[name] = Key(values, places, column, rows)
        assert codes is not None
        return cls(keys, codes)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).places)

    @cached_property
    def keys(self) -> list[dict[str, Any]]:
        return self.keys_of(slice(None))

    def keys_of(self, groups: Ints | slice) -> list[dict[str, Any]]:
        cells = (map(key.values.__getitem__, key.places[groups].tolist()) for key in self.columns.values())
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self))

    def warnings(self) -> Iterator[Notice]:
        for name, key in self.columns.items():
            if key.column.texts is not None and (alike := alike_but_for_case(key.values)):
                message = f"Groups of {quote(name)} that differ only by letter case, spaces or a full stop stay apart"
                yield Notice("similar_groups", f"{message}: {quote_some(alike, 10)}.")

    def without(self, kept: Ints, lost: Floats) -> Self:
        """`lost` is how many dropped rows each row stands for. A group with neither kept nor lost rows goes."""
        codes = self.codes[kept]
        n_dropped = tally(self.codes, len(self), lost).astype(np.intp)
        stays = n_dropped > 0
        stays[codes] = True
        keys = {name: replace(key, places=key.places[stays]) for name, key in self.columns.items()}
        return type(self)(keys, codes if stays.all() else (stays.cumsum() - 1)[codes], n_dropped[stays])

    def batches(self, apart: Bools, width: int) -> Iterator[tuple[Ints, Ints]]:
        """Groups of like size, each time with their rows, one group after another and in the order sent.

        Padding a batch to its longest group costs little, and its arrays stay in the processor's cache. Groups that
        `apart` marks share no batch with others, and a group without rows is in none.
        """
        by_size = grouping_order(np.minimum(self.lengths, BATCH_ROWS) + apart * (BATCH_ROWS + 1), 2 * BATCH_ROWS + 2)
        ranks = np.empty(len(self), np.min_scalar_type(len(self) - 1))
        ranks[by_size] = np.arange(len(self))
        order = grouping_order(ranks.take(self.codes), len(self))
        lengths = self.lengths[by_size]
        most = max(BATCH_CELLS // width, FEWEST_IN_A_BATCH)
        border = len(self) - int(apart.sum())
        first = row = 0
        while first < len(self):
            next_ones = lengths[first : min(first + most, border if first < border else len(self))]
            if not next_ones[0]:
                first += int(np.count_nonzero(next_ones == 0))
                continue
            count = max(int(np.count_nonzero(next_ones * np.arange(1, len(next_ones) + 1) <= BATCH_ROWS)), 1)
            rows = int(next_ones[:count].sum())
            yield by_size[first : first + count], order[row : row + rows]
            first = first + count
            row = row + rows


def key_values(column: Column, limit: Limit | None = None, field: str | None = None) -> tuple[list[Any], Ints]:
    """The distinct values as a reply shows them, which `limit` counts first, and each row's place among them."""
    if column.missing is not None:
        present = np.flatnonzero(~column.missing)
        values, found = key_values(column.take(present), limit, field)
        places = np.full(len(column), len(values))
        places[present] = found
        return [*values, None], places
    if limit:
        limit.check(len(column.distinct[0]), field)
    values, places = column.factors
    if column.values.dtype == np.bool_:
        values = [bool(value) for value in values]
    elif column.values.dtype.kind == "M":
        values = [str(text) for text in np.datetime_as_string(column.distinct[0], unit="auto", timezone="UTC")]
    elif column.values.dtype.kind == "f":
        values = [int(value) if value.is_integer() and abs(value) < EXACT_INTEGERS else value for value in values]
    return values, places


def keys_in(table: OpenTable | None, keys: Mapping[str, Column]) -> dict[str, Column]:
    """The grouping columns that another table has too, cut as these are."""
    found = {}
    for name, key in keys.items():
        if column := table and table.column(next(iter(key.headers), name)):
            found[name] = key.recut(column) if isinstance(key, Buckets) and key.recut else column
    return found
