"""How a request's rows are read. The readers act on `where`, `truth` and `on`, and take them out."""

from typing import Annotated, Any, Literal

from scoreline.core.engine.fields import RECORDS, WHERE, Checked
from scoreline.core.errors import Invalid
from scoreline.schemas.strict import Strict

NAMES = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}


def _refuse(_: Any, name: str) -> None:
    raise Invalid("conflict", f"{name} applies to rows that the request holds, and this one holds none.", name)


class DateFields(Strict):
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in dates such as 01/09/2021, where no cell settles it."""


class ReadingFields(DateFields):
    source: str | None = None
    """A Parquet file, folder or glob under the server's data root, whose columns are read."""

    where: Annotated[dict[str, Any] | None, Checked(_refuse, WHERE)] = None
    """Keeps the rows that meet a condition on each of some columns: a value, a list of values, or any of `gt`, `gte`,
    `lt`, `lte` and `not`. Null matches a missing cell."""

    truth: Annotated[list[Any] | None, Checked(_refuse, RECORDS)] = None
    """A second table, joined to the first. A row of either that has no partner is a missing value."""

    on: Annotated[list[str] | None, Checked(_refuse, NAMES)] = None
    """The columns that join `truth`. Without them, rows pair by position."""
