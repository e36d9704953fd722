"""What the text of one cell stands for: a gap, a boolean, a number or a list."""

import ast
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from scoreline.core.columns import Role
from scoreline.readers.sheets.notation import AmbiguousNumber, Notation

MISSING_LABELS = frozenset(["", "NA", "#N/A", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])
"""Missing among numbers."""
MISSING_NUMBERS = MISSING_LABELS | {"None"}
BOOLEANS = {"true": True, "false": False}
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
CODE = re.compile(r"^[+-]?0[0-9]|[eE][+-]?[0-9]{4}| |\..*\.")
"""Digits that are more likely a name than a number: 007, 12e3456, 1 234, 1.200.300."""

LIST = re.compile(r"(?:array\(|tensor\()?\[(.*)\](?:(?:, dtype=[\w.]+)?\))?|\{(.*)\}|(?:set|c)?\((.*)\)", re.DOTALL)
"""As Python, NumPy, PyTorch, R, JSON, Spark and PostgreSQL print one."""
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ITEM = re.compile(rf"\s*+(?:np\.\w++\()?({QUOTED}|[+-]?[\d.][\d.eE+-]*+|nan|[Tt]rue|[Ff]alse)\)?(?:\s*+,|\s++|$)")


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


def as_lists(texts: Sequence[str | None]) -> list[Any] | None:
    """The list that each text prints; None unless all do. `[CLS]` and `(1)` alone are names, not lists of one."""
    rows: list[Any] = []
    is_proven = False
    for text in texts:
        if text is None:
            rows.append(None)
            continue
        if not (match := LIST.fullmatch(text)):
            return None
        inside = (match[1] or match[2] or match[3] or "").strip()
        if (items := _literals(inside)) is not None:
            is_proven |= match[3] is None or "," in inside
        elif match[3] or re.search(r"[\[\]{}]|\.\.\.|['\"]\s*:", inside):
            return None
        else:
            items = [item.strip(' "') for item in inside.split(",")]
            is_proven |= len(items) > 1
        rows.append(items)
    return rows if is_proven else None


def _literals(text: str) -> list[Any] | None:
    items: list[Any] = []
    position = 0
    while position < len(text):
        if not (match := ITEM.match(text, position)):
            return None
        item, position = match[1], match.end()
        try:
            items.append(_literal(item))
        except (ValueError, SyntaxError):
            return None
    return items


def _literal(item: str) -> Any:
    if item[0] in "'\"":
        return item[1:-1] if "\\" not in item else json.loads(item) if item[0] == '"' else ast.literal_eval(item)
    if item.lower() in BOOLEANS:
        return BOOLEANS[item.lower()]
    return int(item) if PLAIN_INTEGER.fullmatch(item) else float(item)
