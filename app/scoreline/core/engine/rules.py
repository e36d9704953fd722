"""The rules about a column's content. Each checks a whole array at once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Label
from scoreline.core.columns import Column, compose
from scoreline.core.errors import Invalid, quote

Rule: TypeAlias = Callable[[Column, str], Column]


def refuse_cells(column: Column, name: str, bad: Bools, code: str, why: str) -> None:
    if column.missing is not None:
        bad = bad & ~column.missing
    if bad.any():
        value = column.values[bad][0].item()
        shown = quote(value if column.texts is None else column.texts[value])
        raise Invalid(code, f"{name} holds {shown}. {why}", name, column.first_row(bad))


def filled(column: Column, name: str) -> Column:
    if not len(column) or (not column.values.size and column.lengths is None):
        raise Invalid("empty", f"{name} is empty. Send at least one row.", name)
    return column


def rectangular(column: Column, name: str) -> Column:
    if column.lengths is not None:
        row = int((column.lengths != column.lengths[0]).argmax())
        detail = f"The first row of {name} has {column.lengths[0]} values, but another has {column.lengths[row]}."
        raise Invalid("ragged", detail, name, row)
    return column


def squeezed(column: Column, name: str) -> Column:
    """A matrix of one column is that column."""
    if column.values.ndim == 1 or column.values.shape[1] != 1:
        return column
    return replace(column, values=column.values[:, 0], missing=None if column.missing is None else column.missing[:, 0])


def flat(column: Column, name: str) -> Column:
    column = squeezed(column, name)
    if not column.is_flat:
        raise Invalid("shape_mismatch", f"{name} takes one value for each row, not a list.", name)
    return column


def finite(column: Column, name: str) -> Column:
    if not column.is_finite:
        refuse_cells(column, name, ~np.isfinite(column.values), "not_finite", "Values must be finite.")
    return column


def infinity_as_missing(column: Column) -> Column:
    if column.is_finite or not (is_infinite := np.isinf(column.values)).any():
        return column
    missing = is_infinite if column.missing is None else column.missing | is_infinite
    return replace(column, values=np.where(missing, np.nan, column.values), missing=missing)


def numbers(column: Column, name: str) -> Column:
    if column.texts is not None or column.values.dtype.kind == "M":
        refuse_cells(column, name, np.ones(column.values.shape, np.bool_), "not_a_number", "It takes numbers.")
    if finite(column, name).values.dtype == np.float64 and column.texts is None:
        return column
    return replace(column, values=column.values.astype(np.float64, copy=False), texts=None)


def classes(column: Column, name: str) -> Column:
    values = finite(column, name).values
    if values.dtype.kind == "M":
        raise Invalid("invalid_label", f"{name} holds timestamps. Labels are integers, booleans or text.", name, 0)
    if values.dtype.kind != "f":
        return column
    why = "Labels are integers, booleans or text; scores go in y_score."
    refuse_cells(column, name, values != np.floor(values), "invalid_label", why)
    why = "So large a label is not exact as a float; send it as an integer or as text."
    refuse_cells(column, name, np.abs(values) >= EXACT_INTEGERS, "invalid_label", why)
    return replace(column, values=np.nan_to_num(values).astype(np.int64))


def not_negative(column: Column, name: str) -> Column:
    refuse_cells(column, name, column.values < 0, "invalid_weights", "It cannot be negative.")
    return column


def repeats(column: Column, name: str) -> Column:
    values = column.values
    refuse_cells(column, name, values != np.floor(values), "invalid_count", "It takes whole numbers of rows.")
    if np.nansum(values, dtype=np.float64) >= EXACT_INTEGERS:
        raise Invalid("limit_exceeded", f"The limit on the sum of {name} is 2^53.", name)
    return column


def checked(value: Any, name: str, *rules: Rule) -> Column:
    if not isinstance(value, Column):
        raise Invalid("invalid_type", f"{name} takes an array, or the name of a column in a table.", name)
    for rule in (filled, *rules):
        value = rule(value, name)
    column: Column = value
    return column


def key_columns(value: Any, field: str, rules: tuple[Rule, ...] = (flat, finite)) -> dict[str, Column]:
    if not isinstance(value, dict):
        detail = f'{field} takes {{"name": [a value for each row]}}, or the names of columns in a table.'
        raise Invalid("invalid_type", detail, field)
    return {name: checked(column, f"{field}.{name}", *rules) for name, column in value.items()}


def one_label(value: Any, name: str) -> Label:
    if isinstance(value, str):
        return compose(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        value = int(value)
    if not isinstance(value, int) or not -(2**63) <= value < 2**64:
        shown = f"a {type(value).__name__}" if isinstance(value, list | dict | int) else quote(value)
        detail = f"{name} holds {shown}. A label is an integer of up to 64 bits, a boolean or text."
        raise Invalid("invalid_label", detail, name)
    return int(value)


def distinct_labels(values: list[Any], name: str) -> list[Label]:
    labels, seen = [one_label(value, name) for value in values], set()
    if not labels:
        raise Invalid("empty", f"{name} is empty. Leave it out to use the classes in the data.", name)
    for index, label in enumerate(labels):
        if isinstance(label, str) != isinstance(labels[0], str):
            raise Invalid("mixed_labels", f"{name} mixes text and numbers.", name, index)
        if label in seen:
            raise Invalid("repeated_label", f"{name} holds {quote(label)} twice.", name, index)
        seen.add(label)
    return labels
