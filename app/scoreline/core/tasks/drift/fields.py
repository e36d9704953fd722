"""The columns of drift, and the rows that they are compared with."""

from typing import Annotated, Any, ClassVar

from scoreline.core.engine.fields import Fields, KeyColumns
from scoreline.core.engine.table_fields import TABLE, AddedRows, FurtherTable, OtherColumns


class DriftFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [2.5, 3, 4.5, 5, 6, 8], "reference": [1, 2, 2.5, 3, 4, 4.5, 5, 6]}
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("current", "current_data", "actual", "columns", "features"), "x"),
        **dict.fromkeys(("reference_data", "expected", "y"), "reference"),
    }

    x: Annotated[
        OtherColumns,
        "The current values: an array, or names of columns. By default, all columns that the two sides share.",
    ] = None
    reference: Annotated[
        dict[str, Any] | None,
        FurtherTable("x", "sample_weight", "count", "unit", "time", "reference_by"),
        TABLE,
        "What to compare with: an array, or a table with the columns of `x`, as records or a part.",
    ] = None
    reference_where: Annotated[
        AddedRows, "Takes the reference from the table itself, as `where` selects rows. Those are then not current."
    ] = None
    reference_by: Annotated[
        KeyColumns,
        "Columns of `group_by`, such as a country, by which each group is compared with its own reference rows.",
    ] = None
