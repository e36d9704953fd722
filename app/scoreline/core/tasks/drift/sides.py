"""The fields of drift, and its two sides: the current rows, and those that they are compared with."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints, Weights, factorise, grouping_order, or_ones, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, fold
from scoreline.core.engine.fields import (
    SIDE_RULES,
    TABLE,
    AddedRows,
    Fields,
    FurtherTable,
    KeyColumns,
    OtherColumns,
    checked,
    finite,
    flat,
    infinity_as_missing,
)
from scoreline.core.engine.groups import Buckets, Groups, key_values, keys_in
from scoreline.core.engine.observations import cluster_weights
from scoreline.core.engine.prepared import key_fields, rows_to_keep
from scoreline.core.engine.rows import Inputs, check_length, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.tasks.drift.significance import Shares

MOST_PERIODS = 1000
HELD = {"M": "times", "b": "booleans"}
DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
PERIOD_NAMES = frozenset({"date", "day", "week", "month", "quarter", "year", "period"})
INDEX_NAMES = frozenset({"", "__index_level_0__", "Unnamed: 0"})

Columns: TypeAlias = dict[str, Column]


class DriftFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [2.5, 3, 4.5, 5, 6, 8], "reference": [1, 2, 2.5, 3, 4, 4.5, 5, 6]}
    spellings: ClassVar[dict[str, str]] = {
        "current": "x",
        "current_data": "x",
        "actual": "x",
        "columns": "x",
        "features": "x",
        "reference_data": "reference",
        "expected": "reference",
        "y": "reference",
    }

    x: Annotated[
        OtherColumns,
        "The current values: an array, or names of columns. By default, every column that the reference has.",
    ] = None
    reference: Annotated[
        dict[str, Any] | None,
        FurtherTable("x", "sample_weight", "count", "unit", "time", stays_open=True),
        TABLE,
        "What to compare with: an array, or a table with the columns of `x`, as records or a part.",
    ] = None
    reference_where: Annotated[
        AddedRows, "Takes the reference from the table itself, as `where` selects rows. Those are then not current."
    ] = None
    reference_by: Annotated[
        KeyColumns,
        "Columns of `group_by` by which each group is compared with its own reference rows. "
        "By default, those that the reference has and that are no period.",
    ] = None


@dataclass(frozen=True, eq=False)
class Side:
    columns: Columns
    """Those that are watched."""

    links: Columns
    """Those of `sample_weight`, `count`, `unit` and `time` that it has."""

    keys: Columns
    """Those of `group_by` that it has."""

    matched: Sequence[str] = ()
    """The keys by which a group is compared with its own part of the reference."""

    period_keys: Sequence[str] = ()
    mixes: Sequence[str] = ()
    """The last `columns`, which are keys too. Within a group, each describes all the rows of its period."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, rows: Ints) -> Self:
        columns, links, keys = (
            {name: column.take(rows) for name, column in each.items()} for each in (self.columns, self.links, self.keys)
        )
        return replace(self, columns=columns, links=links, keys=keys)

    def rows_that_count(self, field: str, *, drop: bool) -> Ints | None:
        """It checks their lengths too. A missing cell costs a row its place only in `links`."""
        named = {field if name == "x" else f"{field}.{name}": column for name, column in self.columns.items()}
        named |= key_fields(self.keys)
        return rows_to_keep(named | self.links, drop=drop, may_miss=named)

    @property
    def weight(self) -> Floats | None:
        return self.links["sample_weight"].values if "sample_weight" in self.links else None

    @cached_property
    def weights(self) -> Weights:
        """`weight` times `count`."""
        return self.links["count"].values * or_ones(self.weight, len(self)) if "count" in self.links else self.weight

    @property
    def has_weight(self) -> bool:
        return 0 < (len(self) if self.weights is None else self.weights.sum()) < np.inf

    @cached_property
    def unit(self) -> Ints | None:
        """A period is none: how alike its rows are is measured, which is better than to assume the worst."""
        if "unit" not in self.links:
            return None
        unit = self.links["unit"]
        codes = unit.factors[1]
        is_period = self.periods is not None and (_holds_dates(unit) or np.array_equal(codes, self.periods))
        return None if is_period else codes

    @cached_property
    def clusters(self) -> Weights:
        return cluster_weights(self.weight, self.weights, self.unit)

    @cached_property
    def in_time(self) -> Ints:
        """The order of the rows by `time`."""
        return self.links["time"].values.argsort(kind="stable")

    @cached_property
    def periods(self) -> Ints | None:
        """The period of each row, ascending with time, if the request groups by one."""
        keys = {name: self.keys[name] for name in self.period_keys if name in self.keys}
        return Groups.crossing(keys).codes if keys else None

    @cached_property
    def strata(self) -> Groups:
        return Groups.crossing({name: self.keys[name] for name in self.matched})

    @cached_property
    def members(self) -> dict[str, Ints]:
        """Each stratum's rows, by the spelling of its keys, which may be text in one file and numbers in another."""
        strata = self.strata
        names = (repr([each if each is None else str(each) for each in key.values()]) for key in strata.keys)
        rows = np.split(grouping_order(strata.codes, len(strata)), strata.lengths.cumsum()[:-1])
        return dict(zip(names, rows, strict=True))

    def cases(self, codes: NDArray[Any], bins: int) -> Floats:
        """How many units, or else rows, with weight each bin holds."""
        if self.unit is not None:
            return tally(factorise(self.unit * bins + codes)[0] % bins, bins, None)
        if self.weights is None or self.weight is None:
            return tally(codes, bins, self.weights)
        return tally(codes, bins, np.nan_to_num(self.weights / self.weight))

    def shares(self, codes: NDArray[Any], bins: int) -> Shares:
        return Shares.of(codes, bins, self.weights, self.clusters)

    def shares_by_period(self, codes: NDArray[Any], bins: int) -> Shares:
        """With a leading axis of the latest periods that have weight."""
        assert self.periods is not None
        # Earlier periods fall into a first row, which is left off.
        periods = np.maximum(self.periods + 1 - max(self.periods.max() + 1 - MOST_PERIODS, 0), 0)
        count = periods.max() + 1
        counts = tally(periods * bins + codes, count * bins, self.weights).reshape(count, bins)
        shares = Shares.counted(counts)
        if self.clusters is not None:
            squares = tally(periods, count, self.clusters * or_ones(self.weights, len(self)))
            shares = shares.inflated(squares[:, None] / shares.size)
        return shares[1 + np.flatnonzero(counts[1:].any(axis=-1))]


def apart(inputs: Inputs) -> Inputs:
    """The inputs of the current rows, with both `sides`. `x` holds only places, since a missing cell drops no row."""
    columns = {name: _finite(each, f"x.{name}", each) for name, each in required(inputs.get("x") or None, "x").items()}
    current = Side(columns, links_in(inputs), inputs.get("group_by", {}))
    drop = inputs.get("missing") == "drop"
    # Before the rows part, so that a refusal names a row by its place in the table.
    current.rows_that_count("x", drop=drop)
    warnings = []
    if "reference_where" not in inputs:
        hint = "Send the rows to compare with, or select them from the table with reference_where."
        table = required(inputs.get("reference"), "reference", hint)
        reference = _sent(table, inputs["x"], current.keys)
        warnings = _add_lost_columns(current, reference, table)
    elif "reference" in inputs:
        detail = "reference and reference_where both say what to compare with. Send one of them."
        raise Invalid("conflict", detail, "reference_where")
    else:
        current, reference = _selected(current, inputs["reference_where"])
    matched, periods = _sorted_keys(current.keys, reference.keys, inputs.get("reference_by"))
    is_default = any(column.origin and column.origin.is_implied for column in columns.values())
    mixes = [name for name in matched if is_default and name not in current.columns]
    current, reference = (
        Side(
            side.columns | {name: as_category(side.keys[name]) for name in mixes},
            side.links,
            side.keys,
            matched,
            periods,
            mixes,
        )
        for side in (current, _complete(reference, drop=drop))
    )
    sides = current, reference, (*warnings, *_give_one_type(current, reference))
    rest = {name: value for name, value in inputs.items() if name != "reference_where"}
    return {**rest, **current.links, "x": Column(np.arange(len(current))), "group_by": current.keys, "sides": sides}


def _give_one_type(current: Side, reference: Side) -> Iterator[Notice]:
    """A side with every cell missing has no type, and a category of numbers may be written as numbers or as text."""
    for name in current.columns:
        columns = current.columns[name], reference.columns[name]
        held = [
            "text" if column.texts is not None else HELD.get(column.values.dtype.kind, "numbers")
            for column in columns
            if column.missing is None or not column.missing.all()
        ]
        is_category = any(column.is_category for column in columns)
        if not is_category and set(held) in ({"numbers"}, {"times"}, {"numbers", "booleans"}):
            continue
        if is_category or len(set(held)) < 2:
            current.columns[name], reference.columns[name] = map(as_category, columns)
            continue
        message = f"{quote(name)} holds {held[0]} in the current rows but {held[1]} in the reference"
        yield Notice("changed_type", f"{message}, so no value of it is one that the reference has.")
        # Each side's cells are one category, which is called by their type.
        for side, column, kind in zip((current, reference), columns, held, strict=True):
            side.columns[name] = Column(np.zeros(len(column), np.intp), [f"({kind})"], column.missing)


def links_in(inputs: Inputs) -> Columns:
    return {name: inputs[name] for name in SIDE_RULES if name in inputs}


def _selected(whole: Side, chosen: Column) -> tuple[Side, Side]:
    check_length("reference_where", chosen, "x", len(whole))
    if not chosen.varies:
        detail = f"reference_where selects {'every' if chosen.values[0] else 'no'} row, so there is nothing to compare."
        raise Invalid("empty", detail, "reference_where")
    return whole.take(np.flatnonzero(~chosen.values)), whole.take(np.flatnonzero(chosen.values))


def _sent(table: Inputs, wanted: Columns, keys: Columns) -> Side:
    held = table.get("x", {})
    if len(wanted) == len(held) == 1 and "x" in (*wanted, *held):
        held = dict(zip(wanted, held.values(), strict=True))
    if absent := [name for name in wanted if name not in held]:
        detail = f"reference has no column {quote_some(absent)}. Send it as a table that has every column of x."
        raise Invalid("unknown_column", detail, "reference")
    columns = {
        name: _finite(held[name], "reference" if name == "x" else f"reference column {quote(name)}", current)
        for name, current in wanted.items()
    }
    links = {name: checked(each, f"reference.{name}", *SIDE_RULES[name]) for name, each in links_in(table).items()}
    return Side(columns, links, keys_in(table.get("table"), keys))


def _complete(reference: Side, *, drop: bool) -> Side:
    """Without the rows that do not count."""
    try:
        kept = reference.rows_that_count("reference", drop=drop)
    except Invalid as refusal:
        raise Invalid(refusal.code, f"In the reference: {refusal.detail}", "reference", refusal.index) from None
    reference = reference if kept is None else reference.take(kept)
    if not reference.has_weight:
        raise Invalid(
            "invalid_weights", "The weights of the reference must have a finite sum above 0.", "sample_weight"
        )
    return reference


def _add_lost_columns(current: Side, reference: Side, table: Inputs) -> list[Notice]:
    """A column that only the reference has counts as missing in every current row."""
    origin = next((each.origin for each in current.columns.values() if each.origin and each.origin.is_implied), None)
    if origin is None or "table" not in table:
        return []
    names = table["table"].names
    links = (header for column in links_in(table).values() for header in column.headers)
    lost = {
        name: infinity_as_missing(column)
        for name in _not_among(names, *origin.names, *links)
        if (column := table["table"].column(name)) and column.is_flat
    }
    if not lost:
        return []
    blank = Column(np.full(len(current), np.nan), missing=np.ones(len(current), np.bool_))
    current.columns.update(dict.fromkeys(lost, blank))
    reference.columns.update(lost)
    new = _not_among(origin.names, *names)
    message = f"The current rows lack the reference's {quote_some(lost)}, which counts as missing in all of them."
    return [Notice("lost_column", message + f" Only they have {quote_some(new)}." * bool(new))]


def _not_among(names: Sequence[str], *others: str) -> list[str]:
    known = set(map(fold, INDEX_NAMES.union(others)))
    return [name for name in names if fold(name) not in known]


def _sorted_keys(keys: Columns, earlier: Columns, asked: Columns | None) -> tuple[list[str], list[str]]:
    """The grouping columns that are matched with the reference's, and the periods. The others only make groups."""
    for name in asked or ():
        if name not in keys:
            raise Invalid("invalid_option", f"reference_by names {quote(name)}, so group_by must too.", "reference_by")
        if name not in earlier:
            raise Invalid("unknown_column", f"reference has no column {quote(name)}.", "reference_by")
    periods = [name for name in keys if name not in (asked or ()) and _is_period(name, keys[name], earlier.get(name))]
    return [name for name in (earlier if asked is None else asked) if name not in periods], periods


def _is_period(name: str, key: Column, earlier: Column | None) -> bool:
    if (isinstance(key, Buckets) and key.zone) or _holds_dates(key) or name.lower() in PERIOD_NAMES:
        return True
    if earlier is None:
        return False
    # Whatever their name, periods move on: few current rows have a value that the reference has.
    values, places = key_values(key)
    known = set(map(str, key_values(earlier)[0]))
    return bool(np.array([str(value) in known for value in values])[places].mean() < 0.5)


def _holds_dates(column: Column) -> bool:
    texts = [text for text in (column.texts or ())[:20] if text]
    return column.values.dtype.kind == "M" or (bool(texts) and all(map(DATE.match, texts)))


def as_category(column: Column) -> Column:
    """As text. A missing cell may hold the place after the last text."""
    if column.texts is not None:
        return column
    if column.values.dtype == np.bool_:
        return Column(column.values.view(np.uint8), ["false", "true"], column.missing, is_category=True)
    values, places = key_values(column)
    return Column(places, [str(value) for value in values if value is not None], column.missing, is_category=True)


def _finite(value: object, name: str, current: Column) -> Column:
    """A column that nobody named, such as a ratio, must not stand between the others and their drift."""
    if not current.headers or (current.origin and not current.origin.is_implied):
        return checked(value, name, flat, finite)
    return infinity_as_missing(checked(value, name, flat))
