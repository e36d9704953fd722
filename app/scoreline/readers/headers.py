"""How the names in a request find the columns of a table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scoreline.core.columns import Role, fold
from scoreline.core.errors import Invalid, quote, quote_some, suggest

LISTED_NAMES = 30


class Pick(NamedTuple):
    """One column of a table, and the request's field that it is read for."""

    name: str
    role: Role
    field: str


def folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(fold, names))


class Headers:
    """Finds a column by its exact name, or else by one that differs in letter case or surrounding spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            self._alike.setdefault(fold(name), []).append(name)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._alike

    def find(self, name: str, field: str, hint: str = "") -> str:
        alike = self._alike.get(fold(name), [])
        found = [name] if name in alike else alike
        if not found:
            nearest = suggest(name, [other for other in self.names[:1000] if len(other) <= 60])
            detail = f"There is no column {quote(name)} for {field}.{nearest} {hint or self.listing(field)}"
            raise Invalid("unknown_column", detail, field)
        if len(found) > 1:
            detail = (
                f"The table has {len(found)} columns called {quote(name)} ({quote_some(found)}). Rename all but one."
            )
            raise Invalid("ambiguous_column", detail, field)
        return found[0]

    def listing(self, field: str | None) -> str:
        listed = quote_some(self.names, LISTED_NAMES).encode()[:1200].decode(errors="ignore") or "none"
        is_named = field and not field.partition(".")[0].endswith("where")
        return f"The table's columns are {listed}." + (f" Name one with {field}=<column>." if is_named else "")
