"""Untyped cells, as CSV and spreadsheets hold them, to typed columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core import work
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, quote
from scoreline.readers.assembly import encode, float_column, marked, text_column
from scoreline.readers.lists import from_list
from scoreline.readers.sheets.notation import MARKS, NUMBER, AmbiguousNumber, Notation, infer_notation
from scoreline.readers.tables import Pick

MISSING_LABELS = frozenset(["", "NA", "#N/A", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])
"""Missing among numbers. Among text only the empty cell and #N/A are, since NA is also a country."""
MISSING_WORDS = MISSING_LABELS - {""}
MISSING_NUMBERS = MISSING_LABELS | {"None"}
SHEET_ERRORS = frozenset(["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])
BOOLEANS = {"true": True, "false": False}
INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
PLAIN_NUMBERS = {mark: re.compile(rf"[0-9eE+{mark}\-]*") for mark in MARKS}
BLOCK = 1000
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
CODE = re.compile(r"^[+-]?0[0-9]|[eE][+-]?[0-9]{4}| |\..*\.")
"""Digits that are more likely a name than a number: 007, 12e3456, 1 234, 1.200.300."""


class Cells(NamedTuple):
    codes: NDArray[Any]
    texts: list[str]
    """With no space around them."""

    @classmethod
    def of(cls, cells: Sequence[str], role: Role) -> Self:
        if role is Role.NUMBERS:  # They seldom repeat.
            return cls(np.arange(len(cells)), [cell.strip() for cell in cells])
        codes, distinct = encode(cells)
        return cls(codes, list(map(str.strip, distinct)))

    def blank(self) -> NDArray[np.bool_] | None:
        return marked(np.array([not text for text in self.texts])[self.codes]) if "" in self.texts else None


def notation_of(columns: Sequence[tuple[Pick, Cells]], usual: str) -> Notation:
    """A label such as "1,2" says nothing of the numbers, so labels count only where there are no numbers."""
    texts = [cells.texts for pick, cells in columns if pick.role is Role.NUMBERS]
    if not texts and usual == ",":
        texts = [cells.texts for _, cells in columns]
    if usual == "." and not any("," in "".join(column) for column in texts):
        return Notation(".")
    return infer_notation(list(chain.from_iterable(texts)), usual)


def read_cells(columns: Sequence[tuple[Pick, Cells]], notation: Notation) -> list[Column]:
    _refuse_repeated_header(columns)
    values = {
        pick: typed_values(cells.texts, pick.role, notation) for pick, cells in columns if pick.role != Role.NUMBERS
    }
    labels = [(pick, cells) for pick, cells in columns if pick.role is Role.LABELS]
    worded = [(pick, cells) for pick, cells in labels if values[pick] is None]
    for pick, cells in worded:
        _refuse_sheet_errors(pick, cells)
    # With 1, 2 and "other" in one column, 1 is text in all. Words beside numbers stay apart, to be refused as in JSON.
    text_labels = any(_is_value(text) or text in MISSING_WORDS for _, cells in worded for text in cells.texts)
    spelled = {text for _, cells in labels for text in cells.texts} if text_labels else set()
    read = []
    for pick, cells in columns:
        work.checkpoint()
        if pick.role is Role.NUMBERS:
            read.append(_numbers(pick, cells, notation).take(cells.codes))
        elif text_labels and pick.role is Role.LABELS:
            read.append(_texts(Cells(cells.codes, [_without_point(text, spelled) for text in cells.texts])))
        elif (found := values[pick]) is None:
            read.append(_texts(cells))
        else:
            try:
                read.append(from_list(found, pick.role, pick.field).take(cells.codes))
            except Invalid:
                read.append(_texts(cells))
    return read


def _refuse_repeated_header(columns: Sequence[tuple[Pick, Cells]]) -> None:
    """Files joined end to end would otherwise gain a class named after the column."""
    if len({pick.name for pick, _ in columns}) > 1 and all(pick.name in cells.texts for pick, cells in columns):
        rows = np.logical_and.reduce([cells.codes == cells.texts.index(pick.name) for pick, cells in columns])
        if rows.any():
            row = int(rows.argmax())
            raise Invalid("invalid_cell", f"Data row {row + 1:,} repeats the header. Remove it.", None, row)


def _refuse_sheet_errors(pick: Pick, cells: Cells) -> None:
    if not SHEET_ERRORS.isdisjoint(cells.texts):
        position = min(map(cells.texts.index, SHEET_ERRORS.intersection(cells.texts)))
        raise _bad_cell(pick, cells, position, "which is a formula's error. Correct the cell, or leave it empty.")


def _is_value(text: str) -> bool:
    return text.lower() in BOOLEANS or NUMBER.fullmatch(text) is not None


def _without_point(text: str, spelled: set[str]) -> str:
    """pandas writes 1 as 1.0 in a column with a gap, and as 1 in the column beside it."""
    return text[:-2] if text.endswith(".0") and text[:-2] in spelled and NUMBER.fullmatch(text) else text


def _texts(cells: Cells) -> Column:
    """Codes such as 007 are kept as text, but NA is as much a gap among them as among numbers."""
    present = (text for text in cells.texts if text not in MISSING_LABELS)
    are_codes = all(map(_is_value, present)) and not MISSING_LABELS.issuperset(cells.texts)
    if not (gaps := MISSING_WORDS if are_codes else {"#N/A"}).isdisjoint(cells.texts):
        cells = Cells(cells.codes, ["" if text in gaps else text for text in cells.texts])
    return text_column(cells.codes.astype(np.int64, copy=False), cells.texts, cells.blank())


def typed_values(texts: list[str], role: Role, notation: Notation) -> list[Any] | None:
    """Labels or keys as numbers and booleans; None if one of them is text."""
    values: list[Any] = []
    for text in texts:
        if PLAIN_INTEGER.fullmatch(text):
            values.append(int(text))
        elif text in MISSING_LABELS:
            values.append(None)
        elif text.lower() in BOOLEANS:
            values.append(BOOLEANS[text.lower()])
        elif (number := _exact_number(text, notation)) is not None:
            values.append(number)
        else:
            return None
    # Keys such as the versions 1.1 and 1.10 are codes, and must stay apart.
    fractions = {text: value for text, value in zip(texts, values, strict=True) if type(value) is float}
    return None if role is Role.KEYS and len(set(fractions.values())) < len(fractions) else values


def _exact_number(text: str, notation: Notation) -> int | float | None:
    if CODE.search(text) or ("," in text and notation.mark != ","):
        return None
    try:
        standard = notation.standard(text)
    except AmbiguousNumber:
        return None
    if standard is None:
        return None
    number = float(standard)
    if not number.is_integer():
        return number if abs(number) < 2**64 else None
    exact = Decimal(standard)
    return int(exact) if abs(number) <= 2**64 and exact == exact.to_integral_value() else None


def _numbers(pick: Pick, cells: Cells, notation: Notation) -> Column:
    texts = cells.texts
    if all(text in MISSING_NUMBERS or text.lower() in BOOLEANS for text in texts):
        return from_list([BOOLEANS.get(text.lower()) for text in texts], pick.role, pick.field)
    numbers = np.empty(len(texts))
    for start in range(0, len(texts), BLOCK):
        work.checkpoint()
        block = texts[start : start + BLOCK]
        positions = range(start, start + len(block))
        plain = _plain_numbers(block, notation.mark)
        numbers[start : start + BLOCK] = plain or [_number(pick, cells, position, notation) for position in positions]
    return float_column(numbers)


def _plain_numbers(texts: list[str], mark: str | None) -> list[float] | None:
    if mark is not None and PLAIN_NUMBERS[mark].fullmatch("".join(texts)):
        with suppress(ValueError):
            return list(map(float, texts if mark == "." else (text.replace(mark, ".") for text in texts)))
    return None


def _number(pick: Pick, cells: Cells, position: int, notation: Notation) -> float:
    text = cells.texts[position]
    if text in MISSING_NUMBERS:
        return np.nan
    try:
        standard = text if INFINITY.fullmatch(text) else notation.standard(text)
    except AmbiguousNumber:
        problem = "whose mark may be decimal or separate thousands. Give the decimal mark: decimal=. or decimal=,"
        raise _bad_cell(pick, cells, position, problem) from None
    if standard is None:
        raise _bad_cell(pick, cells, position, "which is not a number. Correct the cell, or leave it empty.")
    return float(standard)


def _bad_cell(pick: Pick, cells: Cells, position: int, problem: str) -> Invalid:
    row = int((cells.codes == position).argmax())
    column = quote(pick.name) + ("" if pick.name == pick.field else f" ({pick.field})")
    detail = f"Column {column} holds {quote(cells.texts[position])} in data row {row + 1:,}, {problem}"
    return Invalid("invalid_cell", detail, pick.field, row)
