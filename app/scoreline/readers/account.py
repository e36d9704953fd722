"""What reading did to a request's rows, kept so that replies and refusals can speak of the rows as they were sent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from scoreline.core.arrays import Ints
from scoreline.core.errors import Invalid, Notice
from scoreline.readers.headers import Headers

T = TypeVar("T")


@dataclass
class Account:
    columns: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    kept: Ints | None = None
    """The place in the table of each row that `where` kept."""

    filtered: list[str] = field(default_factory=list)
    """The columns that `where` tested."""

    row_fields: frozenset[str] = frozenset()
    """The fields that have a value for each of those rows."""

    unpartnered: tuple[int, int] = (0, 0)
    """How many rows of data, and of truth, have no partner in the other."""

    locate: Callable[[Invalid], None] = lambda _: None
    """Names the file of a source in which a refusal's row lies."""

    def noted(self, answer: T) -> T:
        """An answer that has warnings gains those of the reading."""
        if self.notices and type(warnings := getattr(answer, "warnings", None)) is list:
            warnings += [notice for notice in self.notices if notice not in warnings]
        return answer

    def explained(self, refusal: Invalid) -> Invalid:
        detail, index = refusal.detail, refusal.index
        if refusal.code == "missing_column" and self.columns:
            detail += f" {Headers(self.columns).listing(refusal.field or 'y_true')}"
        if refusal.code == "missing_value" and any(self.unpartnered):
            detail += " Rows with no partner in the other table: {:,} of data, and {:,} of truth.".format(
                *self.unpartnered
            )
        is_row = (refusal.field or "").partition(".")[0].partition("[")[0] in self.row_fields
        if is_row and self.kept is not None and index is not None and index < len(self.kept):
            index = int(self.kept[index])
        refusal.detail, refusal.index = detail, index
        self.locate(refusal)
        return refusal
