"""Types of fields that ask more of the readers than one column: all other columns, some rows, or a further table."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeAlias

from scoreline.core.columns import Column
from scoreline.core.engine.fields import KEY_CELLS, KEY_COLUMNS, Checked, any_of, column_of, holding
from scoreline.core.engine.rules import flat, key_columns
from scoreline.core.errors import Invalid


@dataclass(frozen=True)
class EveryOther:
    """Marks named columns that by default are all those which no other field reads, and hold single values."""

    with_filtered: bool = False
    """Whether the columns that `where` tests are among them."""


@dataclass(frozen=True)
class Selects:
    """Marks a field that is written as `where` is, and arrives as a column of booleans."""

    adds_rows: bool = False
    """Whether its rows stay even if `where` leaves them out. Those that it does are marked as missing."""


class FurtherTable:
    """Marks a second table, which is read for `fields` by the column names that the request gives them.

    It arrives as a dictionary by field, of those that it has. A bare array stands for the first field. The fields
    in `own` name columns of this table, and none of the request's, when it is sent.
    """

    def __init__(self, *fields: str, own: tuple[str, ...] = ()) -> None:
        self.fields, self.own = (*own, *fields), own


def _read_table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid("invalid_type", f"{name} takes an array, records, or a file as in {name}=@FILE.", name)
    return value


VALUE = any_of(*KEY_CELLS, "null")
VALUES = [*VALUE["anyOf"], {"type": "array", "items": VALUE}]
BOUNDS = dict.fromkeys(("gt", "gte", "lt", "lte"), any_of("number", "string")) | {"not": {"anyOf": VALUES}}
WHERE = {"type": "object", "additionalProperties": {"anyOf": [*VALUES, {"type": "object", "properties": BOUNDS}]}}
RECORDS = {"type": "array", "items": {"type": "object"}}

BY_NAME = {"anyOf": [KEY_COLUMNS["anyOf"][0], *column_of(*KEY_CELLS)["anyOf"]]}
FEATURES = Checked(partial(key_columns, rules=(flat,)), BY_NAME)
"""They may hold infinities, as a ratio often does."""

SELECTION = holding(WHERE)
TABLE = Checked(_read_table, {"type": "array", "items": any_of("object", *KEY_CELLS, "null")})

OtherColumns: TypeAlias = Annotated[dict[str, Column] | None, EveryOther(), FEATURES]
"""A bare array arrives under the name of the field."""

SlicingColumns: TypeAlias = Annotated[dict[str, Column] | None, EveryOther(with_filtered=True), FEATURES]
SelectedRows: TypeAlias = Annotated[Column | None, Selects(), SELECTION]
AddedRows: TypeAlias = Annotated[Column | None, Selects(adds_rows=True), SELECTION]
