"""Python lists to columns. Every faster decoder must agree with this one, and leaves bad input to it."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.columns import Column, Role
from app.core.errors import Invalid, quote

EXACT_FLOATS = 2**53
KINDS = {str: "text", bool: "a boolean", int: "a number", float: "a number", list: "an array", dict: "an object"}


class BadCell(Exception):
    """What is wrong with a cell, before its field and row are known."""

    def __init__(self, code: str, position: int, problem: str) -> None:
        self.code, self.position, self.problem = code, position, problem

    def refusal(self, field: str, lengths: NDArray[np.int64] | None = None) -> Invalid:
        row = self.position if lengths is None else int(np.searchsorted(lengths.cumsum(), self.position, "right"))
        return Invalid(self.code, f"{field}[{row}] {self.problem}", field, row)


def from_list(items: list[Any], role: Role, field: str) -> Column:
    types = set(map(type, items))
    lengths = None
    try:
        if list in types:
            rows = _rows(items, types)
            lengths = np.fromiter(map(len, rows), np.int64, len(rows))
            cells = list(chain.from_iterable(rows))
            return in_rows(_flat(cells, set(map(type, cells)), role), lengths)
        return _flat(items, types, role)
    except BadCell as bad:
        raise bad.refusal(field, lengths) from None


def in_rows(cells: Column, lengths: NDArray[np.int64]) -> Column:
    """Cut a flat column into rows: a matrix when they are of one length."""
    if not len(lengths) or (lengths != lengths[0]).any():
        return replace(cells, lengths=lengths) if len(lengths) else cells
    shape = len(lengths), int(lengths[0])
    missing = None if cells.missing is None else cells.missing.reshape(shape)
    return replace(cells, values=cells.values.reshape(shape), missing=missing)


def text_column(codes: NDArray[Any], texts: Sequence[str], missing: NDArray[np.bool_] | None = None) -> Column:
    """Merge the spellings that Unicode holds to be one text."""
    if not all(map(str.isascii, texts)):
        positions: dict[str, int] = {}
        merged = [positions.setdefault(unicodedata.normalize("NFC", text), len(positions)) for text in texts]
        codes, texts = np.array(merged)[codes] if len(positions) < len(texts) else codes, list(positions)
    return Column(codes, texts, missing)


def float_column(values: NDArray[np.float64]) -> Column:
    missing = np.isnan(values)
    return Column(values, missing=missing if missing.any() else None)


def _first(items: list[Any], test: Callable[[Any], bool]) -> int:
    return next(position for position, item in enumerate(items) if test(item))


def _is_missing(item: object) -> bool:
    return item is None or item != item


def _rows(items: list[Any], types: set[type]) -> list[list[Any]]:
    if types == {list}:
        return items
    if not all(type(item) is list or _is_missing(item) for item in items):
        raise _mixture(items)
    blank = [None] * max(1, min(len(item) for item in items if type(item) is list))
    return [item if type(item) is list else blank for item in items]


def _mixture(items: list[Any], alike: tuple[type, ...] = (int, float)) -> BadCell:
    first = items[_first(items, lambda item: not _is_missing(item))]
    same = alike if type(first) in alike else (type(first),)
    position = _first(items, lambda item: type(item) not in same and not _is_missing(item))
    problem = (
        f"is {_describe(items[position])}, but the column starts with {_describe(first)}. Use one type throughout."
    )
    return BadCell("mixed_types", position, problem)


def _describe(item: object) -> str:
    kind = KINDS.get(type(item), "of another type")
    return kind if isinstance(item, list | dict) else f"{kind} ({quote(item)})"


def _flat(items: list[Any], types: set[type], role: Role) -> Column:
    if not types <= {int, float, bool, str, NoneType}:
        position = _first(items, lambda item: type(item) not in (int, float, bool, str, NoneType))
        problem = f"holds {_describe(items[position])}. A column is an array of values, or of arrays of values."
        raise BadCell("invalid_type", position, problem)
    if str in types:
        return _texts(items, types, role)
    if bool in types and role is Role.NUMBERS and any(type(i) in (int, float) and i == i for i in items):
        raise _mixture(items)
    if types <= {float, NoneType}:
        return float_column(np.array(items, np.float64))
    missing = None
    if NoneType in types:
        missing = np.array([item is None for item in items])
        items = [False if item is None else item for item in items]
    if float in types:
        column = _mixed_numbers(items, role)
        if missing is not None and column.missing is not None:
            missing |= column.missing
        return column if missing is None else replace(column, missing=missing)
    return Column(_integers(items, role) if int in types else np.array(items, np.bool_), missing=missing)


def _texts(items: list[Any], types: set[type], role: Role) -> Column:
    if role is Role.NUMBERS:
        position = _first(items, lambda item: type(item) is str)
        problem = f"is {_describe(items[position])}, not a number. Send numbers without quotes, and null for none."
        raise BadCell("invalid_type", position, problem)
    positions = dict.fromkeys(items, 0)
    texts = list(positions) if types == {str} else [item for item in positions if type(item) is str]
    if len(texts) < len(positions) and not all(type(item) is str or _is_missing(item) for item in positions):
        raise _mixture(items, (int, float, bool))
    positions = dict.fromkeys(positions, -1) | dict(zip(texts, range(len(texts)), strict=True))
    codes = np.fromiter(map(positions.__getitem__, items), np.int64, len(items))
    if len(texts) == len(positions):
        return text_column(codes, texts)
    return text_column(codes.clip(0), texts, codes < 0)


def _integers(items: list[Any], role: Role) -> NDArray[Any]:
    try:
        return np.array(items, np.int64)
    except OverflowError:
        if role is Role.NUMBERS:
            return _floats(items)
    lowest = min(items)
    if lowest >= 0 and max(items) < 2**64:
        return np.array(items, np.uint64)
    bound = 2**64 if lowest >= 0 else 2**63
    position = _first(items, lambda item: not -(2**63) <= item < bound)
    raise BadCell("invalid_label", position, "is an integer beyond the column's 64 bits. Send such ids as strings.")


def _floats(items: list[Any]) -> NDArray[np.float64]:
    try:
        return np.array(items, np.float64)
    except OverflowError:
        position = _first(items, lambda item: type(item) is int and abs(item) >= 2**1024 - 2**970)
        raise BadCell("not_finite", position, "is too large for a 64-bit float.") from None


def _mixed_numbers(items: list[Any], role: Role) -> Column:
    """Floats among integers, where going through float64 could merge two labels."""
    column = float_column(_floats(items))
    large = np.abs(column.values) >= EXACT_FLOATS
    if role is Role.NUMBERS or not any(type(items[position]) is int for position in np.flatnonzero(large)):
        return column
    for position, item in enumerate(items):
        if type(item) is float and item == item and not (item.is_integer() and abs(item) < EXACT_FLOATS):
            raise BadCell("invalid_label", position, f"is {item}, which is not an exact integer like the others.")
    return Column(_integers([int(item) if item == item else 0 for item in items], role), missing=column.missing)
