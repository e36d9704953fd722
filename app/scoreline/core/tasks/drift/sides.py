"""The fields of drift, and its two sides: the current rows, and those that they are compared with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Ints, Weights, factorise, grouping_order, spans_of, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.fields import (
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
    key_columns,
    not_negative,
    numbers,
    repeats,
)
from scoreline.core.engine.groups import Buckets, Groups
from scoreline.core.engine.observations import cluster_weights
from scoreline.core.engine.prepared import rows_to_keep
from scoreline.core.engine.rows import Inputs, check_length, required
from scoreline.core.errors import Invalid, quote, quote_some


class DriftFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [2.5, 3, 4.5, 5, 6, 8], "reference": [1, 2, 2.5, 3, 4, 4.5, 5, 6]}
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("current", "current_data", "actual", "columns", "features"), "x"),
        **dict.fromkeys(("reference_data", "expected", "y"), "reference"),
    }

    x: Annotated[
        OtherColumns,
        "The current values: an array, or names of columns. By default, all columns that the two sides share.",
    ] = None
    reference: Annotated[
        dict[str, Any] | None,
        FurtherTable("x", "sample_weight", "count", "unit", "time", "reference_by"),
        TABLE,
        "What to compare with: an array, or a table with the columns of `x`, as records or a part.",
    ] = None
    reference_where: Annotated[
        AddedRows, "Takes the reference from the table itself, as `where` selects rows. Those are then not current."
    ] = None
    reference_by: Annotated[
        KeyColumns,
        "Columns of `group_by`, such as a country, by which each group is compared with its own reference rows.",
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
    def of(cls, codes: NDArray[Any], bins: int, weights: AnyWeights, lumps: Floats | None) -> Self:
        """`lumps` is the weight that chance moves together with each row: its own, or its unit's. None is 1."""
        counts = tally(codes, bins, weights)
        if lumps is None:
            return cls.counted(counts)
        total, heaviest = counts.sum(axis=-1, keepdims=True), lumps.max()
        squares = tally(codes, bins, lumps / heaviest if weights is None else weights * (lumps / heaviest))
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


COLUMNS = "columns"
"""The input that holds the columns of `x`. `x` then holds places in them, since a missing cell drops no row."""

RULES = {
    "sample_weight": (flat, numbers, not_negative),
    "count": (flat, numbers, not_negative, repeats),
    "unit": (flat, finite),
    "time": (flat, finite),
}


@dataclass(frozen=True, eq=False)
class Weighing:
    weight: Floats | None
    weights: Weights
    """`weight` times `count`."""

    unit: Ints | None

    @cached_property
    def lumps(self) -> Floats | None:
        return cluster_weights(self.weight, self.weights, self.unit)

    def take(self, index: Index) -> Self:
        weight, weights = (None if each is None else each[index] for each in (self.weight, self.weights))
        return type(self)(weight, weights, None if self.unit is None else factorise(self.unit[index])[1])


@dataclass(frozen=True)
class Side:
    """One column of the current rows or of the reference."""

    column: Column
    weighing: Weighing
    in_time: Ints | None
    """The order of the rows by `time`."""

    @property
    def weights(self) -> Weights:
        return self.weighing.weights

    @property
    def is_blank(self) -> bool:
        return self.column.missing is not None and bool(self.column.missing.all())

    def shares(self, codes: NDArray[Any], bins: int) -> Shares:
        return Shares.of(codes, bins, self.weights, self.weighing.lumps)


def apart(inputs: Inputs) -> Inputs:
    """The inputs of the current rows, with those of the others as `reference`."""
    columns = required(inputs.get("x") or None, "x")
    current = _placed(inputs, {name: _finite(each, f"x.{name}", each) for name, each in columns.items()}, "x")
    if "reference_where" not in inputs:
        hint = "Send the rows to compare with, or select them from the table with reference_where."
        return {**current, "reference": _sent(required(inputs.get("reference"), "reference", hint), inputs)}
    if "reference" in inputs:
        detail = "reference and reference_where both say what to compare with. Send one of them."
        raise Invalid("conflict", detail, "reference_where")
    chosen = current.pop("reference_where").values
    # Before the rows part, so that a refusal names a row by its place in the table.
    keys = {f"group_by.{name}": column for name, column in inputs.get("group_by", {}).items()}
    rows_to_keep(_row_columns(current) | keys, drop=inputs.get("missing") == "drop", may_miss=keys)
    if chosen.all() or not chosen.any():
        detail = f"reference_where selects {'every' if chosen.any() else 'no'} row, which leaves nothing to compare."
        raise Invalid("empty", detail, "reference_where")
    reference, rest = _complete(taken(current, np.flatnonzero(chosen))), np.flatnonzero(~chosen)
    if "group_by" in inputs:
        current["group_by"] = {name: column.take(rest) for name, column in inputs["group_by"].items()}
    return {**taken(current, rest), "reference": reference}


def sides_of(inputs: Inputs, field: str) -> dict[str, Side]:
    weight, count = (inputs[name].values if name in inputs else None for name in ("sample_weight", "count"))
    weights = count if weight is None else weight if count is None else weight * count
    if weights is not None and not 0 < weights.sum() < np.inf:
        raise Invalid("invalid_weights", f"The weights of {field} must have a finite sum above 0.", "sample_weight")
    weighing = Weighing(weight, weights, inputs["unit"].factors[1] if "unit" in inputs else None)
    places, in_time = inputs["x"].values, inputs["time"].values.argsort(kind="stable") if "time" in inputs else None
    return {
        name: Side(column if len(places) == len(column) else column.take(places), weighing, in_time)
        for name, column in inputs[COLUMNS].items()
    }


def _finite(value: Any, name: str, current: Column) -> Column:
    """A column that nobody named, such as a ratio, must not stand between the others and their drift."""
    is_named = current.origin is not None or not current.headers
    return checked(value, name, flat, finite) if is_named else infinity_as_missing(checked(value, name, flat))


def _placed(inputs: Inputs, columns: Mapping[str, Column], field: str) -> dict[str, Any]:
    first, size = next((f"{field}.{name}", len(column)) for name, column in columns.items())
    for name, column in columns.items():
        check_length(f"{field}.{name}", column, first, size)
    placed = {**inputs, "x": Column(np.arange(size)), COLUMNS: columns}
    for name, column in inputs.get("reference_by", {}).items():
        check_length(f"reference_by.{name}", column, first, size)
    return placed


def _sent(table: Inputs, inputs: Inputs) -> Inputs:
    wanted, held = inputs["x"], table.get("x", {})
    if len(wanted) == len(held) == 1 and "x" in (*wanted, *held):
        held = dict(zip(wanted, held.values(), strict=True))
    if absent := [name for name in wanted if name not in held]:
        detail = f"reference has no column {quote_some(absent)}. Send it as a table that has every column of x."
        raise Invalid("unknown_column", detail, "reference")
    columns = {
        name: _finite(held[name], "reference" if name == "x" else f"reference column {quote(name)}", current)
        for name, current in wanted.items()
    }
    sides: dict[str, Any] = {
        name: checked(table[name], f"reference.{name}", *rules) for name, rules in RULES.items() if name in table
    }
    if keys := inputs.get("reference_by"):
        if absent := [name for name in keys if name not in table.get("reference_by", {})]:
            raise Invalid("unknown_column", f"reference has no column {quote_some(absent)}.", "reference_by")
        sides["reference_by"] = key_columns(table["reference_by"], "reference_by")
    try:
        return _complete(_placed({**sides, "missing": inputs.get("missing")}, columns, "reference"))
    except Invalid as refusal:
        raise Invalid(refusal.code, f"In the reference: {refusal.detail}", "reference", refusal.index) from None


def _complete(inputs: Inputs) -> Inputs:
    kept = rows_to_keep(_row_columns(inputs), drop=inputs.get("missing") == "drop")
    return inputs if kept is None else taken(inputs, kept)


def _row_columns(inputs: Inputs) -> dict[str, Column]:
    return {name: value for name, value in inputs.items() if isinstance(value, Column)}


def taken(inputs: Inputs, rows: Ints) -> dict[str, Any]:
    return {**inputs, **{name: column.take(rows) for name, column in _row_columns(inputs).items()}}


Built = TypeVar("Built")


@dataclass(frozen=True, eq=False)
class Strata:
    inputs: Inputs
    codes: Ints
    """The stratum of each current row."""

    ranks: Ints
    """The place of each current row within its stratum."""

    members: list[tuple[Ints, Ints | None]]
    """The rows of each stratum on both sides. The reference may have none."""

    _built: dict[int, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        for name in inputs["reference_by"]:
            if (column := inputs.get("group_by", {}).get(name)) is None or isinstance(column, Buckets):
                detail = f"reference_by names {quote(name)}, so group_by must hold it too, and buckets must not cut it."
                raise Invalid("invalid_option", detail, "reference_by")
        (codes, current), (_, reference) = _members(inputs), _members(inputs["reference"])
        ranks = np.empty(len(codes), np.intp)
        for rows in current.values():
            ranks[rows] = np.arange(len(rows))
        return cls(inputs, codes, ranks, [(rows, reference.get(key)) for key, rows in current.items()])

    def holding(self, rows: Ints) -> int | None:
        """The stratum of these rows, if they all have one."""
        codes = self.codes[rows]
        return int(codes[0]) if len(codes) and (codes == codes[0]).all() else None

    def memo(self, stratum: int, build: Callable[[Inputs, Inputs], Built]) -> Built | None:
        """What `build` makes of a stratum's two sides; None if one has no weight."""
        if stratum not in self._built:
            current, reference = self.members[stratum]
            try:
                self._built[stratum] = (
                    None
                    if reference is None
                    else build(taken(self.inputs, current), taken(self.inputs["reference"], reference))
                )
            except Invalid:
                self._built[stratum] = None
        built: Built | None = self._built[stratum]
        return built


def _members(inputs: Inputs) -> tuple[Ints, dict[tuple[Any, ...], Ints]]:
    groups = Groups.crossing({name: each.take(inputs["x"].values) for name, each in inputs["reference_by"].items()})
    order = grouping_order(groups.codes, len(groups))
    spans = zip(groups.keys, spans_of(groups.lengths), strict=True)
    return groups.codes, {tuple(key.values()): order[span] for key, span in spans}
