"""Numbers as people write them, with a decimal point or a decimal comma, and with or without thousands marks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scoreline.core.errors import Invalid

MARKS = ".,"
MINUS = "\u2212"
SPACES = " \u00a0\u202f'\u2019"
NUMBER = re.compile(r"\s*[+-]?[0-9.,]++([eE][+-]?[0-9]+)?\s*")
"""What looks like a number in some notation."""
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


class AmbiguousNumber(Exception):
    pass


@dataclass(frozen=True)
class Notation:
    """How a table's ambiguous numbers are read."""

    mark: str | None
    """The decimal mark; None when the table uses both."""
    groups: bool = False
    """Whether the other mark is known to separate thousands."""

    def standard(self, text: str) -> str | None:
        """The number as Python spells it, or None when the text is not one."""
        text = text.replace(MINUS, "-")
        if ambiguous := AMBIGUOUS.fullmatch(text):
            if self.mark is None or (ambiguous[1] != self.mark and not self.groups):
                raise AmbiguousNumber
            return text.translate(TO_PYTHON[self.mark])
        return next((text.translate(TO_PYTHON[mark]) for mark in MARKS if READINGS[mark].fullmatch(text)), None)


def stated_notation(mark: str | None) -> Notation | None:
    if mark not in (None, *MARKS):
        raise Invalid("invalid_option", "decimal is the table's decimal mark: '.' or ','.", "decimal")
    return Notation(mark, groups=True) if mark else None


def infer_notation(texts: Sequence[str], usual: str) -> Notation:
    """Go by the cells that can be read in one way only, and else by the mark that is usual for the separator."""
    proofs = [mark for mark, other in (".,", ",.") if any(_proofs(texts, mark, other))]
    if len(proofs) != 1:
        return Notation(None if proofs else usual)
    (mark,) = proofs
    with_both = (text for text in texts if "." in text and "," in text)
    return Notation(mark, groups=mark == usual or any(_reads(text, mark) for text in with_both))


def _proofs(texts: Sequence[str], mark: str, other: str) -> Iterator[str]:
    likely = (text for text in texts if mark in text or text.count(other) > 1)
    return (text for text in likely if _reads(text, mark) and not _reads(text, other))


def _reads(text: str, mark: str) -> bool:
    return READINGS[mark].fullmatch(text.replace(MINUS, "-")) is not None
