"""Tells the current rows of a request from those that they are compared with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints, Weights
from scoreline.core.columns import Column
from scoreline.core.engine.alignment import check_length, rows_to_keep
from scoreline.core.engine.lumps import lumps_of
from scoreline.core.engine.rows import Inputs, required
from scoreline.core.engine.rules import checked, finite, flat, not_negative, numbers, repeats
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.tasks.drift.shares import Shares

COLUMNS = "columns"
"""The input that holds the columns of `x`. `x` then holds places in them, since a missing cell drops no row."""

RULES = {
    "sample_weight": (flat, numbers, not_negative),
    "count": (flat, numbers, not_negative, repeats),
    "unit": (flat, finite),
}


@dataclass(frozen=True)
class Side:
    """One column of the current rows or of the reference, with what weighs its rows."""

    column: Column
    weights: Weights = None
    lumps: Floats | None = None
    weighted: bool = False
    """If not, any weights are whole numbers of repeated rows."""

    @property
    def is_blank(self) -> bool:
        return self.column.missing is not None and bool(self.column.missing.all())

    def shares(self, codes: NDArray[Any], bins: int) -> Shares:
        return Shares.of(codes, bins, self.weights, self.lumps)


def apart(inputs: Inputs) -> Inputs:
    """The inputs of the current rows, with those of the others as `reference`."""
    current = _placed(inputs, required(inputs.get("x") or None, "x"), "x")
    if "reference_where" not in inputs:
        hint = "Send the rows to compare with, or select them from the table with reference_where."
        return {**current, "reference": _sent(required(inputs.get("reference"), "reference", hint), inputs)}
    if "reference" in inputs:
        detail = "reference and reference_where both say what to compare with. Send one of them."
        raise Invalid("conflict", detail, "reference_where")
    # Before the rows part, so that a refusal names a row by its place in the table.
    keys = {f"group_by.{name}": column for name, column in inputs.get("group_by", {}).items()}
    rows_to_keep(_row_columns(current) | keys, drop=inputs.get("missing") == "drop", may_miss=keys)
    chosen = current.pop("reference_where").values
    if chosen.all() or not chosen.any():
        detail = f"reference_where selects {'every' if chosen.any() else 'no'} row, which leaves nothing to compare."
        raise Invalid("empty", detail, "reference_where")
    reference, rest = _complete(_taken(current, np.flatnonzero(chosen))), np.flatnonzero(~chosen)
    if "group_by" in inputs:
        current["group_by"] = {name: column.take(rest) for name, column in inputs["group_by"].items()}
    return {**_taken(current, rest), "reference": reference}


def sides_of(inputs: Inputs, field: str) -> dict[str, Side]:
    weight, count = (inputs[name].values if name in inputs else None for name in ("sample_weight", "count"))
    weights = count if weight is None else weight if count is None else weight * count
    if weights is not None and not 0 < weights.sum() < np.inf:
        raise Invalid("invalid_weights", f"The weights of {field} must have a finite sum above 0.", "sample_weight")
    lumps = lumps_of(weight, weights, inputs["unit"].factors[1] if "unit" in inputs else None)
    places = inputs["x"].values
    return {
        name: Side(column if len(places) == len(column) else column.take(places), weights, lumps, weight is not None)
        for name, column in inputs[COLUMNS].items()
    }


def _placed(inputs: Inputs, columns: Mapping[str, Column], field: str) -> dict[str, Any]:
    first, size = next((f"{field}.{name}", len(column)) for name, column in columns.items())
    for name, column in columns.items():
        check_length(f"{field}.{name}", column, first, size)
    return {**inputs, "x": Column(np.arange(size)), COLUMNS: columns}


def _sent(table: Inputs, inputs: Inputs) -> Inputs:
    wanted, held = inputs["x"], table.get("x", {})
    if len(wanted) == len(held) == 1 and "x" in (*wanted, *held):
        held = dict(zip(wanted, held.values(), strict=True))
    if absent := [name for name in wanted if name not in held]:
        detail = f"reference has no column {quote_some(absent)}. Send it as a table that has every column of x."
        raise Invalid("unknown_column", detail, "reference")
    columns = {
        name: checked(held[name], "reference" if name == "x" else f"reference column {quote(name)}", flat, finite)
        for name in wanted
    }
    sides = {name: checked(table[name], f"reference.{name}", *rules) for name, rules in RULES.items() if name in table}
    try:
        return _complete(_placed({**sides, "missing": inputs.get("missing")}, columns, "reference"))
    except Invalid as refusal:
        raise Invalid(refusal.code, f"In the reference: {refusal.detail}", "reference", refusal.index) from None


def _complete(inputs: Inputs) -> Inputs:
    kept = rows_to_keep(_row_columns(inputs), drop=inputs.get("missing") == "drop")
    return inputs if kept is None else _taken(inputs, kept)


def _row_columns(inputs: Inputs) -> dict[str, Column]:
    return {name: value for name, value in inputs.items() if isinstance(value, Column)}


def _taken(inputs: Inputs, rows: Ints) -> dict[str, Any]:
    return {**inputs, **{name: column.take(rows) for name, column in _row_columns(inputs).items()}}
