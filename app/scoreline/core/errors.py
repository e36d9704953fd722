"""Why a request is refused, and what a reply warns of."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

QUOTED_LENGTH = 40


@dataclass(frozen=True)
class Notice:
    """A warning in a reply."""

    code: str
    message: str


class DataWarning(UserWarning):
    """A reply's warning, as Python raises it. Its text starts with the code."""


class Refusal(Exception):
    """A request that gets no answer. `detail` names the cause and the way out; `index` is the first bad row."""

    def __init__(self, code: str, detail: str, field: str | None = None, index: int | None = None) -> None:
        super().__init__(code, detail, field, index)
        self.code = code
        self.detail = detail
        self.field = field
        self.index = index

    def __str__(self) -> str:
        return self.detail

    def __repr__(self) -> str:
        """A Dask worker logs this, and the detail may quote a user's data."""
        return f"{type(self).__name__}({self.code!r})"


class Invalid(Refusal):
    """The data or the options are wrong, or pass a stated limit."""


class Unreadable(Refusal):
    """The bytes are not what they claim to be."""


class Unsupported(Refusal):
    """The body is in a format or an encoding that is not read."""


class TooLarge(Refusal):
    """The body, as sent or unpacked, passes the size limit."""


class Unknown(Refusal):
    """No metric or task has that name."""


class Unavailable(Refusal):
    """The same request may succeed later."""


def quote(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value[: QUOTED_LENGTH + 1] if isinstance(value, str) else value)
    return text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH] + "..."


def quote_some(values: Iterable[object], most: int = 5) -> str:
    first = list(islice(values, most + 1))
    return ", ".join(map(quote, first[:most])) + (", ..." if len(first) > most else "")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, with a space before it; empty when none is near."""
    nearest = difflib.get_close_matches(name[:100].lower(), list(known), n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""
