"""What the text of one cell stands for: a gap, a boolean, a number in some notation, or a list."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from scoreline.core.columns import Role
from scoreline.core.names import MISSING_LABELS

MARKS = ".,"
MINUS = "\u2212"
SPACES = " \u00a0\u202f'\u2019"
NUMBER = re.compile(r"\s*[+-]?[0-9.,]++([eE][+-]?[0-9]+)?\s*")
"""What looks like a number in some notation."""
UNIT = re.compile("[%$€£¥₹]")
AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
"""A thousand and some, or one and a bit."""
READINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]++(?:[{mark}][0-9]*+)?|[{mark}][0-9]++)(?:[eE][+-]?[0-9]++)?"
        rf"|[1-9][0-9]{{0,2}}([{other}{SPACES}])[0-9]{{3}}(?:\1[0-9]{{3}})*+(?:[{mark}][0-9]*+)?)"
    )
    for mark, other in (".,", ",.")
}
TO_PYTHON = {mark: str.maketrans(mark, ".", other + SPACES) for mark, other in (".,", ",.")}

MISSING_NUMBERS = MISSING_LABELS | {"None"}
INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
BOOLEANS = {"true": True, "false": False}
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
PLAIN_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,7})\.(?!9{7})0{0,6}[1-9][0-9]*+")
"""Most cells, which then need none of the slower steps."""
CODE = re.compile(r"^[+-]?0[0-9]|[eE][+-]?[0-9]{4}| |\..*\.")
"""Digits that are more likely a name than a number: 007, 12e3456, 1 234, 1.200.300."""

LIST = re.compile(r"(?:array\(|tensor\()?\[(.*)\](?:(?:, dtype=[\w.]+)?\))?|\{(.*)\}|(?:set|c)?\((.*)\)", re.DOTALL)
"""As Python, NumPy, PyTorch, R, JSON, Spark and PostgreSQL print one."""
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
LITERAL = rf"{QUOTED}|[+-]?[\d.][\d.eE+-]*+|nan|[Tt]rue|[Ff]alse"
ITEM = re.compile(rf"\s*+(?:np\.\w++\()?({LITERAL})\)?(?:\s*+,|\s++|$)|(?s:.+)")
"""One literal, or else all the rest as an empty item."""


@dataclass(frozen=True)
class Notation:
    """How a table's ambiguous numbers are read."""

    mark: str | None
    """The decimal mark; None when the table uses both."""
    groups: bool = False
    """Whether the other mark is known to separate thousands."""

    def standard(self, text: str) -> str | None:
        """The number as Python spells it, or None when the text is not one, or may be either of two."""
        text = text.replace(MINUS, "-")
        if ambiguous := AMBIGUOUS.fullmatch(text):
            return (
                text.translate(TO_PYTHON[self.mark])
                if self.mark and (self.groups or ambiguous[1] == self.mark)
                else None
            )
        return next((text.translate(TO_PYTHON[mark]) for mark in MARKS if READINGS[mark].fullmatch(text)), None)

    def number(self, text: str) -> float:
        """NaN for any other text."""
        return float(text if INFINITY.fullmatch(text) else self.standard(text) or "nan")


POINT = Notation(".")


def infer_notation(texts: Sequence[str], usual: str) -> Notation:
    """Go by the cells that can be read in one way only, and else by the mark that is usual for the separator."""
    proofs = [mark for mark, other in (".,", ",.") if any(_proves(text, mark, other) for text in texts)]
    if len(proofs) != 1:
        return Notation(None if proofs else usual)
    (mark,) = proofs
    with_both = (text for text in texts if "." in text and "," in text)
    return Notation(mark, groups=mark == usual or any(_reads(text, mark) for text in with_both))


def _proves(text: str, mark: str, other: str) -> bool:
    return (mark in text or text.count(other) > 1) and _reads(text, mark) and not _reads(text, other)


def _reads(text: str, mark: str) -> bool:
    return READINGS[mark].fullmatch(text.replace(MINUS, "-")) is not None


def is_value(text: str) -> bool:
    return text.strip().lower() in BOOLEANS or NUMBER.fullmatch(text) is not None


def typed_values(texts: list[str], role: Role, notation: Notation = POINT) -> list[Any] | None:
    """Labels or keys as numbers and booleans; None if one of them is text."""
    values: list[Any] = []
    for text in texts:
        if PLAIN_INTEGER.fullmatch(text):
            values.append(int(text))
        elif notation.mark == "." and PLAIN_FRACTION.fullmatch(text):
            values.append(float(text))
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
    if CODE.search(text) or ("," in text and notation.mark != ",") or not (standard := notation.standard(text)):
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
        try:
            items = list(map(_literal, ITEM.findall(inside)))
            is_proven |= match[3] is None or "," in inside
        except (ValueError, SyntaxError):
            if match[3] or re.search(r"[\[\]{}]|\.\.\.|['\"]\s*:", inside):
                return None
            items = [item.strip(' "') for item in inside.split(",")]
            is_proven |= len(items) > 1
        rows.append(items)
    return rows if is_proven else None


def _literal(item: str) -> Any:
    if item.startswith(("'", '"')):
        return item[1:-1] if "\\" not in item else json.loads(item) if item[0] == '"' else ast.literal_eval(item)
    if item.lower() in BOOLEANS:
        return BOOLEANS[item.lower()]
    return int(item) if PLAIN_INTEGER.fullmatch(item) else float(item)
