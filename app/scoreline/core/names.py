"""A column's name as words, whichever way a tool joins them."""

import re
from functools import lru_cache
from typing import TypeAlias

Words: TypeAlias = tuple[str, ...]

HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
WORD = re.compile(r"(-?[0-9]+(?:\.[0-9]*[1-9])?)(?:\.0+)?|([^\W0-9_]+)")
LONGEST = 200


def words(name: str) -> Words:
    """`P(isSpam=1.0)` is p, is, spam and 1."""
    return _words(name[:LONGEST])


@lru_cache(4096)
def _words(name: str) -> Words:
    return tuple(number or word for number, word in WORD.findall(HUMP.sub(" ", name).casefold()))
