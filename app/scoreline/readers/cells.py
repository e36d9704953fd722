"""Untyped cells, as CSV and spreadsheets hold them, to typed columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.arrays import EXACT_INTEGERS, Floats, Ints, factorise
from scoreline.core.columns import Column, Role, float_column, marked, text_column
from scoreline.core.errors import Invalid, quote
from scoreline.core.names import MISSING_LABELS
from scoreline.readers.arrow import coded, offsets_of, to_numpy, whole
from scoreline.readers.headers import Pick
from scoreline.readers.lists import from_list
from scoreline.readers.spelling import (
    AMBIGUOUS,
    BOOLEANS,
    MINUS,
    MISSING_NUMBERS,
    NUMBER,
    POINT,
    UNIT,
    Notation,
    as_lists,
    infer_notation,
    is_value,
    typed_values,
)

MISSING_WORDS = MISSING_LABELS - {""}
MISSING_TEXTS = frozenset(["#N/A", "<NA>", "\\N"])
"""Missing even among words. NA is not, since it is also a country."""

SHEET_ERROR = re.compile(r"#([¡¿]?[A-ZÀ-ÞЁА-Я]{3,12}(/0)?[!?]|GETTING_DATA|NV|N/[BD])")
"""As Excel spells them in any language, such as #DIV/0!, #WERT! and #¿NOMBRE?."""
SAMPLE = 1000


@dataclass(frozen=True)
class Cells:
    """A column of text that may stand for numbers or booleans."""

    array: pa.Array
    """Of strings, or of their codes in a dictionary."""
    notation: Notation
    gaps: frozenset[str] = MISSING_TEXTS
    rows: pa.Array | None = None
    """Where each cell was in its file, once some are taken."""
    are_percentages: bool = False

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: Any) -> Self:
        return replace(self, array=self.array.take(rows), rows=rows if self.rows is None else self.rows.take(rows))

    def distinct(self) -> tuple[Ints, list[str]]:
        """Each cell's place among the distinct texts, and those with no space around them."""
        array = coded(whole(self.array))
        texts = [*map(str.strip, array.dictionary.to_pylist()), *[""] * bool(array.null_count)]
        codes = to_numpy(array.indices.fill_null(len(texts) - 1) if array.null_count else array.indices)
        if self.rows is None:
            return codes, texts
        # The rows that were left out have no say in the type.
        used, codes = factorise(codes)
        return codes, [texts[code] for code in used.tolist()]

    def floats(self) -> tuple[Floats, Ints]:
        """The plain numbers, with NaN in the other places; and those places."""
        mark = self.notation.mark
        array = pc.utf8_trim_whitespace(whole(self.array).cast(pa.string()))
        fraction = f"([{mark}][0-9]*)?" if mark else ""
        is_plain = pc.match_substring_regex(array, f"^-?[0-9]+{fraction}([eE][+-]?[0-9]{{1,2}})?$")
        plain = pc.if_else(is_plain, pc.replace_substring(array, ",", ".") if mark == "," else array, None)
        numbers = to_numpy(plain.cast(pa.float64())).astype(np.float64)
        return numbers, np.flatnonzero(np.isnan(numbers))


def without_unit(array: pa.Array) -> tuple[pa.Array, str]:
    """A spreadsheet saves 34.5% or 41,98 € as it shows them. The sign goes if every cell that is no gap has it."""
    if not (unit := UNIT.search("".join(filter(None, array[:10].to_pylist())))):
        return array, ""
    texts = whole(array).cast(pa.string())
    others = texts.filter(pc.not_equal(pc.count_substring(texts, unit[0]), 1)).unique().to_pylist()
    if not MISSING_NUMBERS.issuperset(map(str.strip, others)):
        return array, ""
    return pc.replace_substring_regex(texts, rf"^(\s*-?)[{unit[0]}]|[{unit[0]}]\s*$", r"\1"), unit[0]


def notation_of(arrays: Sequence[pa.Array], usual: str) -> Notation:
    """Of the cells that have a mark, one of each shape is evidence enough."""
    arrays = [array.dictionary if pa.types.is_dictionary(array.type) else array for array in map(whole, arrays)]
    if usual == "." and not any(pc.any(pc.match_substring(array, ",")).as_py() for array in arrays):
        return POINT
    shapes = (pc.replace_substring_regex(array, "[1-9]", "1").unique().drop_null() for array in arrays)
    return infer_notation([text.strip() for distinct in shapes for text in distinct.to_pylist()], usual)


def read_cells(columns: Sequence[tuple[Pick, Cells]]) -> list[Column]:
    labels = {pick: cells.distinct() for pick, cells in columns if pick.role is Role.LABELS}
    values = {
        pick: typed_values(labels[pick][1], pick.role, cells.notation) for pick, cells in columns if pick in labels
    }
    worded = [text for pick, (_, texts) in labels.items() if values[pick] is None for text in texts]
    # With 1, 2 and "other" in one column, 1 is text in all. Words beside numbers stay apart, to be refused as in JSON.
    spelled = set[str]()
    if any(is_value(text) or text in MISSING_WORDS - MISSING_TEXTS for text in worded):
        spelled = {text for _, texts in labels.values() for text in texts}
    read = []
    for pick, cells in columns:
        if pick.role is Role.NUMBERS:
            column = _numbers(pick, cells)
            read.append(replace(column, values=column.values / 100) if cells.are_percentages else column)
        elif pick.role is Role.KEYS:
            read.append(many_numbers(cells) or _keys(pick, cells))
        else:
            codes, texts = labels[pick]
            for error in filter(SHEET_ERROR.fullmatch, texts) if values[pick] is None else ():
                problem = "which is a formula's error. Correct the cell, or leave it empty."
                raise _bad_cell(pick, cells, int((codes == texts.index(error)).argmax()), problem)
            texts = [_without_point(text, spelled) for text in texts] if spelled else texts
            read.append(_column(pick, cells, codes, texts, None if spelled else values[pick]))
    return read


def _keys(pick: Pick, cells: Cells) -> Column:
    codes, texts = cells.distinct()
    texts = ["" if text[:1] == "#" and SHEET_ERROR.fullmatch(text) else text for text in texts]
    return _column(pick, cells, codes, texts, typed_values(texts, pick.role, cells.notation))


def many_numbers(cells: Cells) -> Column | None:
    """Ids and measurements seldom repeat, so they are cast whole, if none is a code such as 007."""
    if cells.notation.mark is None or (distinct := len(cells.array[:SAMPLE].unique())) < SAMPLE // 10:
        return None
    array = whole(cells.array.cast(pa.string()))
    if not any(map(NUMBER.fullmatch, array[:10].drop_null().to_pylist())):
        return None
    if cells.notation.mark == ",":
        if pc.any(pc.match_substring(array, ".")).as_py():
            return None
        array = pc.replace_substring(array, ",", ".")
    starts = offsets_of(array)
    letters = array.buffers()[2]
    first, second = (np.frombuffer(letters, np.uint8).take(starts[:-1] + step, mode="clip") for step in (0, 1))
    is_plain = (first - ord("1") < 9) | (first == ord("0")) & (second == ord("."))
    others = np.flatnonzero(~is_plain | (starts[1:] == starts[:-1]))
    odd = array.take(others)
    gaps = pc.is_in(odd, pa.array([*MISSING_LABELS, None]))
    if not pc.all(pc.or_kleene(gaps, pc.match_substring_regex(odd, r"^-?(0$|0\.|[1-9])")), min_count=0).as_py():
        return None
    missing = np.zeros(len(array), np.bool_)
    missing[others] = to_numpy(gaps)
    array = pc.if_else(missing, None, array) if gaps.true_count else array
    for kind in pa.int64(), pa.float64():
        with suppress(pa.ArrowInvalid):
            array[:SAMPLE].cast(kind)
            values = to_numpy(array.cast(kind))
            is_exact = kind == pa.int64() or not (np.abs(values) >= EXACT_INTEGERS).any()
            # A few values may be codes such as the versions 1.1 and 1.10, which must stay apart.
            is_exact &= distinct >= SAMPLE // 2 or len(np.unique(values[:SAMPLE])) == distinct
            return Column(values, missing=marked(missing)) if is_exact else None
    return None


def _column(pick: Pick, cells: Cells, codes: Ints, texts: list[str], values: list[Any] | None) -> Column:
    """Codes such as 007 are kept as text, but NA is as much a gap among them as among numbers."""
    if values is not None:
        with suppress(Invalid):
            return from_list(values, pick.role, pick.field).take(codes)
    present = (text for text in texts if text not in MISSING_LABELS)
    are_codes = all(map(is_value, present)) and not MISSING_LABELS.issuperset(texts)
    if not (gaps := MISSING_WORDS if are_codes else cells.gaps).isdisjoint(texts):
        texts = ["" if text in gaps else text for text in texts]
    blank = marked(np.array([not text for text in texts])[codes]) if "" in texts else None
    return text_column(codes.astype(np.int64, copy=False), texts, blank)


def _without_point(text: str, spelled: set[str]) -> str:
    """pandas writes 1 as 1.0 in a column with a gap, and as 1 in the column beside it."""
    return text[:-2] if text.endswith(".0") and text[:-2] in spelled and NUMBER.fullmatch(text) else text


def _numbers(pick: Pick, cells: Cells) -> Column:
    numbers, places = cells.floats()
    if not len(places):
        return float_column(numbers)
    codes, texts = cells.take(pa.array(places)).distinct()
    if len(places) == len(cells):
        if all(text in MISSING_NUMBERS or text.lower() in BOOLEANS for text in texts):
            return from_list([BOOLEANS.get(text.lower()) for text in texts], pick.role, pick.field).take(codes)
        if (rows := as_lists([None if text in MISSING_NUMBERS else text for text in texts])) is not None:
            with suppress(Invalid):
                return from_list(rows, pick.role, pick.field).take(codes)
    read = np.array(list(map(cells.notation.number, texts)))
    for position in np.flatnonzero(np.isnan(read)):
        if (text := texts[position]) not in MISSING_NUMBERS:
            problem = "which is not a number. Correct the cell, or leave it empty."
            if AMBIGUOUS.fullmatch(text.replace(MINUS, "-")):
                problem = (
                    "whose mark may be decimal or separate thousands. Give the decimal mark: decimal=. or decimal=,"
                )
            raise _bad_cell(pick, cells, int(places[(codes == position).argmax()]), problem)
    numbers[places] = read[codes]
    return float_column(numbers)


def _bad_cell(pick: Pick, cells: Cells, row: int, problem: str) -> Invalid:
    column = quote(pick.name) + ("" if pick.name == pick.field else f" ({pick.field})")
    shown = quote(cells.array[row].as_py().strip())
    in_file = row if cells.rows is None else cells.rows[row].as_py()
    return Invalid(
        "invalid_cell", f"Column {column} holds {shown} in data row {in_file + 1:,}, {problem}", pick.field, row
    )
