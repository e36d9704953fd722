"""Turns a table with a row for each model and case into models on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Ints, kinds, starts_of
from scoreline.core.columns import Column
from scoreline.core.engine.groups import key_values
from scoreline.core.engine.prepared import Model, check_names, refuse_missing
from scoreline.core.engine.rows import VARIABLE, Inputs, check_length
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.limits import MODELS


def widen(
    inputs: Inputs, model_by: Column, pair_by: Mapping[str, Column], predictions: Sequence[str]
) -> tuple[Inputs, list[Model]]:
    """Models come in the order in which the table first names them."""
    keys = {f"pair_by.{name}": column for name, column in pair_by.items()}
    columns = {name: value for name, value in inputs.items() if isinstance(value, Column)}
    groups: Mapping[str, Column] = inputs.get("group_by", {})
    drop = inputs.get("missing") == "drop"
    _check_columns(model_by, keys, columns, groups, drop=drop)
    own = [name for name in predictions if name in columns] + [name for name in columns if name.startswith(VARIABLE)]
    if not own:
        detail = f"The table has no predictions to compare. Name their column with {' or '.join(predictions[:2])}."
        raise Invalid("missing_column", detail, predictions[0])
    names, owners = _models(model_by)
    keys = keys or {"query_id": columns["query_id"]}
    cases, codes = kinds(*(column.values for column in keys.values()))

    # Rankers may retrieve different items. If only queries are paired, each model's items become a list a query.
    queries: Column | None = columns.get("query_id")
    by_query = queries is not None and len(cases) == len(queries.factors[0]) and columns[own[0]].is_flat
    rows = _matched(names, owners, codes, keys, repeats=by_query, stand_ins=cases if drop else None)
    first = rows[0][codes[rows[0]].searchsorted(np.arange(len(cases)))]
    own += ["y_true"] if by_query and "y_true" in columns else []

    shared: dict[str, Any] = {name: value for name, value in inputs.items() if name not in own}
    shared |= {name: _agreed(name, column, first, codes) for name, column in columns.items() if name not in own}
    if groups:
        shared["group_by"] = {name: _agreed(name, each, first, codes, is_key=True) for name, each in groups.items()}
    models = []
    for owner, (name, places) in enumerate(zip(names, rows, strict=True)):
        fields = {field: _blanked(columns[field].take(places), owners[places] != owner) for field in own}
        if by_query:
            lengths = np.bincount(codes[places])
            fields = {field: replace(column, lengths=lengths) for field, column in fields.items()}
            places = places[starts_of(lengths)]
        models.append(Model(name, fields, places))
    return shared, models


def _check_columns(
    model_by: Column,
    keys: Mapping[str, Column],
    columns: Mapping[str, Column],
    groups: Mapping[str, Column],
    *,
    drop: bool,
) -> None:
    if not keys and "query_id" not in columns:
        detail = "model_by needs pair_by: the columns that say which rows of different models are the same case."
        raise Invalid("missing_column", detail, "pair_by")
    for name, column in {**keys, **columns, **{f"group_by.{name}": each for name, each in groups.items()}}.items():
        check_length(name, column, "model_by", len(model_by))
    for name, column in {"model_by": model_by, **keys, **columns}.items():
        if name not in columns or name == "query_id":
            refuse_missing(name, column, "Without it the row cannot be paired.")
        elif not drop:
            refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave the case out of all models.')


def _models(model_by: Column) -> tuple[list[str], Ints]:
    values, codes = key_values(model_by, MODELS, "model_by")
    order = np.argsort([(codes == code).argmax() for code in range(len(values))])
    names = [str(values[code]) for code in order]
    check_names(names, "model_by")
    return names, np.argsort(order)[codes]


def _matched(
    names: list[str], owners: Ints, codes: Ints, keys: Mapping[str, Column], *, repeats: bool, stand_ins: Ints | None
) -> list[Ints]:
    """Each model's rows, in the order of the cases. `stand_ins` has a row of each case, for a model that lacks it."""
    matched = []
    cases = int(codes.max()) + 1
    for owner, name in enumerate(names):
        rows = np.flatnonzero(owners == owner)
        counts = np.bincount(codes[rows], minlength=cases)
        if not repeats and counts.max() > 1:
            row = int(rows[codes[rows] == counts.argmax()][1])
            detail = f"The model {quote(name)} has {counts.max()} rows for the case {_case(keys, row)}."
            detail += " Add the columns that tell them apart to pair_by, or in statistics, send average_by too."
            raise Invalid("repeated_row", detail, "pair_by", row)
        if stand_ins is not None:
            rows = np.concatenate([rows, stand_ins[counts == 0]])
        elif not counts.all():
            row = int((counts[codes] == 0).argmax())
            detail = (
                f"The model {quote(name)} has no row for the case {_case(keys, row)}, which another "
                f"has (it lacks {np.count_nonzero(counts == 0):,} in all). Send the same cases for every model, "
                'or "missing": "drop" to leave such cases out of all.'
            )
            raise Invalid("unmatched_rows", detail, "pair_by", row)
        matched.append(rows[np.argsort(codes[rows], kind="stable")])
    return matched


def _blanked(column: Column, rows: Bools) -> Column:
    """With those rows missing, so that their cases are dropped and counted as any other with a missing value."""
    if not rows.any():
        return column
    cells = rows if column.lengths is None else rows.repeat(column.lengths)
    missing = np.zeros(column.values.shape, np.bool_) if column.missing is None else column.missing.copy()
    missing[cells] = True
    return replace(column, missing=missing)


def _case(keys: Mapping[str, Column], row: int) -> str:
    return quote_some(key_values(column.take(np.array([row])))[0][0] for column in keys.values())


def _agreed(name: str, column: Column, first: Ints, codes: Ints, *, is_key: bool = False) -> Column:
    """The value of each case. A case that misses it in any row misses it, unless it is a key, where that is a value."""
    expected = column.take(first[codes])
    name = f"group_by.{name}" if is_key else name
    if column.lengths is not None and (column.lengths != expected.lengths).any():
        differs = column.lengths != expected.lengths
    else:
        absent, absent_there = (np.False_ if each.missing is None else each.missing for each in (column, expected))
        cells = (column.values != expected.values) & ~absent & ~absent_there
        differs = column.rows_with(cells | (absent != absent_there) if is_key else cells)
    if differs.any():
        row = int(differs.argmax())
        detail = (
            f"{name} differs between two rows of one case, at index {first[codes[row]]} and {row}. "
            "It must be the same for every model; check that pair_by identifies a case."
        )
        raise Invalid("unmatched_rows", detail, name, row)
    if column.missing is not None:
        gaps = np.flatnonzero(column.rows_with(column.missing))
        first = first.copy()
        first[codes[gaps]] = gaps
    return column.take(first)
