"""The fields of drift, and its two sides: the current rows, and those that they are compared with."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Ints, Weights, factorise, grouping_order, spans_of, tally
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


class DriftFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [2.5, 3, 4.5, 5, 6, 8], "reference": [1, 2, 2.5, 3, 4, 4.5, 5, 6]}
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("current", "current_data", "actual", "columns", "features"), "x"),
        **dict.fromkeys(("reference_data", "expected", "y"), "reference"),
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


@dataclass(frozen=True)
class Shares:
    """The bins are the last axis, and the last of them holds the missing cells."""

    weight: Floats
    """The share of the weight in each bin."""

    squares: Floats
    """The share of the squared weights in each bin, which tells a bin of a few heavy rows from one of many."""

    size: Floats
    """How many independent rows of equal weight would say as much: Kish's effective size."""

    @classmethod
    def of(cls, codes: NDArray[Any], bins: int, weights: AnyWeights, clusters: Weights) -> Self:
        """`clusters` is the weight that chance moves together with each row: its own, or its unit's. None is 1."""
        counts = tally(codes, bins, weights)
        if clusters is None:
            return cls.counted(counts)
        total = counts.sum(axis=-1, keepdims=True)
        heaviest = clusters.max()
        squares = tally(codes, bins, clusters / heaviest if weights is None else weights * (clusters / heaviest))
        spread = squares.sum(axis=-1, keepdims=True)
        return cls(counts / total, squares / spread, total / spread * (total / heaviest))

    @classmethod
    def counted(cls, counts: Floats) -> Self:
        total = counts.sum(axis=-1, keepdims=True)
        shares = counts / total
        return cls(shares, shares, total)

    def inflated(self, factor: float) -> Self:
        """For rows whose shares vary that many times more than those of independent ones."""
        return self if factor == 1 else replace(self, size=self.size / factor)

    def over(self, sets: Floats) -> Self:
        """The shares of sets of bins, each a column of 0 and 1."""
        return type(self)(np.minimum(self.weight @ sets, 1), np.minimum(self.squares @ sets, 1), self.size)


@dataclass(frozen=True, eq=False)
class Weighing:
    weight: Floats | None
    weights: Weights
    """`weight` times `count`."""

    unit: Ints | None

    @cached_property
    def clusters(self) -> Weights:
        return cluster_weights(self.weight, self.weights, self.unit)

    def take(self, index: Index) -> Self:
        weight = None if self.weight is None else self.weight[index]
        weights = None if self.weights is None else self.weights[index]
        return type(self)(weight, weights, None if self.unit is None else factorise(self.unit[index])[1])

    def cases(self, codes: NDArray[Any], bins: int) -> Floats:
        """How many units, or else rows, with weight each bin holds."""
        if self.unit is not None:
            return tally(factorise(self.unit * bins + codes)[0] % bins, bins, None)
        if self.weight is None or self.weights is None:
            return tally(codes, bins, self.weights)
        return tally(codes, bins, np.where(self.weight > 0, self.weights / self.weight, 0))


@dataclass(frozen=True)
class Side:
    """One column of the current rows or of the reference."""

    column: Column
    weighing: Weighing
    in_time: Ints | None
    """The order of the rows by `time`."""

    periods: Ints | None
    """The period of each row, ascending with time, if the request groups by one."""

    @property
    def weights(self) -> Weights:
        return self.weighing.weights

    @property
    def is_blank(self) -> bool:
        return self.column.missing is not None and bool(self.column.missing.all())

    def shares(self, codes: NDArray[Any], bins: int) -> Shares:
        return Shares.of(codes, bins, self.weights, self.weighing.clusters)

    def shares_by_period(self, codes: NDArray[Any], bins: int) -> Shares:
        """With a leading axis of the latest periods that have weight."""
        assert self.periods is not None
        last = int(self.periods.max())
        # Earlier periods fall into a row of their own, which is left off.
        periods = self.periods if last < MOST_PERIODS else np.maximum(self.periods - (last - MOST_PERIODS), 0)
        count = min(last, MOST_PERIODS) + 1
        counts = tally(periods * bins + codes, count * bins, self.weights).reshape(count, bins)
        totals = sizes = counts.sum(axis=-1)
        if (clusters := self.weighing.clusters) is not None:
            sizes = totals / tally(periods, count, clusters * (1 if self.weights is None else self.weights)) * totals
        kept = np.flatnonzero(totals > 0)[int(last >= MOST_PERIODS) :]
        shares = counts[kept] / totals[kept, None]
        return Shares(shares, shares, sizes[kept, None])


COLUMNS = "columns"
"""The input that holds the columns of `x`. `x` then holds places in them, since a missing cell drops no row."""

MATCHED = "reference_by"
PERIODS = "periods"
"""These two hold the columns of `group_by` of each kind, which `x` gives places in too."""

MIXES = "mixes"
"""The names of the grouping columns that are among `COLUMNS`, to show a change in the mix of the groups."""

NOTICES = "notices"
MOST_PERIODS = 1000
DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
PERIOD_NAMES = frozenset({"date", "day", "week", "month", "quarter", "year", "period"})
INDEX_NAMES = frozenset({"", "__index_level_0__", "Unnamed: 0"})


def holds_dates(column: Column) -> bool:
    texts = [text for text in (column.texts or ())[:20] if text]
    return column.values.dtype.kind == "M" or (bool(texts) and all(map(DATE.match, texts)))


def apart(inputs: Inputs) -> Inputs:
    """The inputs of the current rows, with those of the others as `reference`."""
    columns = required(inputs.get("x") or None, "x")
    current = _placed(inputs, {name: _finite(each, f"x.{name}", each) for name, each in columns.items()}, "x")
    keys: Mapping[str, Column] = inputs.get("group_by", {})
    for name, column in key_fields(keys).items():
        check_length(name, column, "the data", len(current["x"]))
    if "reference_where" not in inputs:
        hint = "Send the rows to compare with, or select them from the table with reference_where."
        table = required(inputs.get("reference"), "reference", hint)
        reference = _sent(table, inputs)
        _add_lost_columns(current, reference, table)
        earlier_keys = keys_in(table.get("table"), keys)
    elif "reference" in inputs:
        detail = "reference and reference_where both say what to compare with. Send one of them."
        raise Invalid("conflict", detail, "reference_where")
    else:
        current, reference = _selected(current)
        earlier_keys = dict(keys)
    if keys or inputs.get(MATCHED):
        _sort_keys(current, reference, keys, earlier_keys)
    return {**current, "reference": reference}


def _selected(inputs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    chosen = inputs.pop("reference_where").values
    # Before the rows part, so that a refusal names a row by its place in the table.
    rows_to_keep(_row_columns(inputs), drop=inputs.get("missing") == "drop")
    if chosen.all() or not chosen.any():
        detail = f"reference_where selects {'every' if chosen.any() else 'no'} row, which leaves nothing to compare."
        raise Invalid("empty", detail, "reference_where")
    rest = np.flatnonzero(~chosen)
    current = taken(inputs, rest)
    if "group_by" in inputs:
        current["group_by"] = {name: column.take(rest) for name, column in inputs["group_by"].items()}
    return current, _complete(taken(inputs, np.flatnonzero(chosen)))


def _sent(table: Inputs, inputs: Inputs) -> dict[str, Any]:
    wanted = inputs["x"]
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
    sides = {
        name: checked(table[name], f"reference.{name}", *rules) for name, rules in SIDE_RULES.items() if name in table
    }
    try:
        return _complete(_placed({**sides, "missing": inputs.get("missing")}, columns, "reference"))
    except Invalid as refusal:
        raise Invalid(refusal.code, f"In the reference: {refusal.detail}", "reference", refusal.index) from None


def _add_lost_columns(current: dict[str, Any], reference: dict[str, Any], table: Inputs) -> None:
    """A column that only the reference has counts as missing in every current row."""
    origin = next((each.origin for each in current[COLUMNS].values() if each.origin and each.origin.is_implied), None)
    if origin is None or "table" not in table:
        return
    own = {fold(name) for name in (*origin.names, *INDEX_NAMES)}
    own |= {fold(header) for name in SIDE_RULES if name in table for header in table[name].headers}
    lost = {name: table["table"].column(name) for name in table["table"].names if fold(name) not in own}
    lost = {name: infinity_as_missing(column) for name, column in lost.items() if column and column.is_flat}
    if lost:
        size = len(current["x"])
        current[COLUMNS] |= dict.fromkeys(lost, Column(np.full(size, np.nan), missing=np.ones(size, np.bool_)))
        reference[COLUMNS] |= lost
        earlier = {fold(name) for name in (*table["table"].names, *INDEX_NAMES)}
        new = [name for name in origin.names if fold(name) not in earlier]
        message = f"The current rows lack the reference's {quote_some(lost)}, which counts as missing in all of them."
        current[NOTICES] = [Notice("lost_column", message + f" Only they have {quote_some(new)}." * bool(new))]


def _sort_keys(
    current: dict[str, Any], reference: dict[str, Any], keys: Mapping[str, Column], earlier: Mapping[str, Column]
) -> None:
    """Each grouping column is matched with the reference's, or is a period, or else only makes groups."""

    def is_period(name: str) -> bool:
        key = keys[name]
        if (isinstance(key, Buckets) and key.zone) or holds_dates(key) or name.lower() in PERIOD_NAMES:
            return True
        if name not in earlier:
            return False
        # Whatever their name, periods move on: few current rows have a value that the reference has.
        labels, places = _labels(key, current)
        known = set(_labels(earlier[name], reference)[0])
        return bool(np.array([label in known for label in labels])[places].mean() < 0.5)

    periods = [name for name in keys if name not in current.get(MATCHED, ()) and is_period(name)]
    matched = list(current.get(MATCHED, (name for name in earlier if name not in periods)))
    for name in matched:
        if name not in keys:
            raise Invalid("invalid_option", f"reference_by names {quote(name)}, so group_by must too.", MATCHED)
        if name not in earlier:
            raise Invalid("unknown_column", f"reference has no column {quote(name)}.", MATCHED)
    is_default = any(column.origin and column.origin.is_implied for column in current[COLUMNS].values())
    current[MIXES] = [name for name in matched if is_default and name not in current[COLUMNS]]
    for side, columns in ((current, keys), (reference, earlier)):
        side[MATCHED] = {name: columns[name] for name in matched}
        side[PERIODS] = {name: columns[name] for name in periods if name in columns}
        side[COLUMNS] = side[COLUMNS] | {name: as_category(columns[name]) for name in current[MIXES]}


def _labels(key: Column, side: Inputs) -> tuple[list[str], Ints]:
    values, places = key_values(_own(key, side))
    return list(map(str, values)), places


def as_category(column: Column) -> Column:
    if column.texts is not None:
        return column
    values, places = key_values(column)
    return Column(places, [str(value) for value in values], column.missing, is_category=True)


def sides_of(inputs: Inputs, field: str) -> dict[str, Side]:
    weight, count = (inputs[name].values if name in inputs else None for name in ("sample_weight", "count"))
    weights = count if weight is None else weight if count is None else weight * count
    if weights is not None and not 0 < weights.sum() < np.inf:
        raise Invalid("invalid_weights", f"The weights of {field} must have a finite sum above 0.", "sample_weight")
    periods = _groups(inputs, PERIODS).codes if inputs.get(PERIODS) else None
    unit = inputs["unit"].factors[1] if "unit" in inputs else None
    if periods is not None and unit is not None and (holds_dates(inputs["unit"]) or np.array_equal(unit, periods)):
        # How alike the rows of a period are is measured, which is better than to assume the worst.
        unit = None
    weighing = Weighing(weight, weights, unit)
    in_time = inputs["time"].values.argsort(kind="stable") if "time" in inputs else None
    return {name: Side(_own(column, inputs), weighing, in_time, periods) for name, column in inputs[COLUMNS].items()}


def _own(column: Column, side: Inputs) -> Column:
    places = side["x"].values
    return column if len(places) == len(column) else column.take(places)


def _groups(side: Inputs, kind: str) -> Groups:
    return Groups.crossing({name: _own(column, side) for name, column in side[kind].items()})


def _finite(value: object, name: str, current: Column) -> Column:
    """A column that nobody named, such as a ratio, must not stand between the others and their drift."""
    if not current.headers or (current.origin and not current.origin.is_implied):
        return checked(value, name, flat, finite)
    return infinity_as_missing(checked(value, name, flat))


def _placed(inputs: Inputs, columns: dict[str, Column], field: str) -> dict[str, Any]:
    first, size = next((f"{field}.{name}", len(column)) for name, column in columns.items())
    for name, column in columns.items():
        check_length(f"{field}.{name}", column, first, size)
    return {**inputs, "x": Column(np.arange(size)), COLUMNS: columns}


def _complete(inputs: dict[str, Any]) -> dict[str, Any]:
    kept = rows_to_keep(_row_columns(inputs), drop=inputs.get("missing") == "drop")
    return inputs if kept is None else taken(inputs, kept)


def _row_columns(inputs: Inputs) -> dict[str, Column]:
    return {name: value for name, value in inputs.items() if isinstance(value, Column)}


def taken(inputs: Inputs, rows: Ints) -> dict[str, Any]:
    return {**inputs, **{name: column.take(rows) for name, column in _row_columns(inputs).items()}}


@dataclass(frozen=True, eq=False)
class Strata:
    """The parts into which the matched columns split both sides, so that a country is compared with its own past."""

    inputs: Inputs
    codes: Ints
    """The stratum of each current row."""

    ranks: Ints
    """The place of each current row within its stratum."""

    members: list[tuple[Ints, Ints | None]]
    """The rows of each stratum on both sides. The reference may have none."""

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        codes, current = _members(inputs)
        reference = _members(inputs["reference"])[1]
        ranks = np.empty(len(codes), np.intp)
        for rows in current.values():
            ranks[rows] = np.arange(len(rows))
        return cls(inputs, codes, ranks, [(rows, reference.get(key)) for key, rows in current.items()])

    def sides(self, stratum: int) -> dict[str, tuple[Side, Side]] | None:
        """None if one has no weight."""
        current, reference = self.members[stratum]
        if reference is None:
            return None
        try:
            return paired(taken(self.inputs, current), taken(self.inputs["reference"], reference))
        except Invalid:
            return None


def paired(current: Inputs, reference: Inputs) -> dict[str, tuple[Side, Side]]:
    others = sides_of(reference, "the reference")
    return {name: (side, others[name]) for name, side in sides_of(current, "x").items()}


def _members(side: Inputs) -> tuple[Ints, dict[str, Ints]]:
    """By the spelling of their keys, since one file may hold as text what another holds as numbers."""
    groups = _groups(side, MATCHED)
    order = grouping_order(groups.codes, len(groups))
    spans = zip(groups.keys, spans_of(groups.lengths), strict=True)
    return groups.codes, {
        repr([each if each is None else str(each) for each in key.values()]): order[span] for key, span in spans
    }
