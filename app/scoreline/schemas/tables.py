"""What a table holds, for a caller that has yet to choose its columns."""

from typing import Literal

from pydantic import BaseModel, Field

Kind = Literal["number", "integer", "boolean", "text", "time", "list", "other"]
Value = bool | int | float | str


class ColumnDescription(BaseModel):
    name: str
    kind: Kind = Field(description="`other` is a column that no field can take, such as one of objects.")
    n_distinct: int | None = Field(None, description="Distinct values, missing ones aside. Null for lists.")
    n_missing: int | None = Field(None, description="Rows that lack a value.")
    min: Value | None = Field(None, description="The least number or the earliest time.")
    max: Value | None = Field(None, description="The greatest number or the latest time.")
    values: list[Value] | None = Field(None, description="The distinct values in order, when there are 50 or fewer.")


class TableDescription(BaseModel):
    n: int = Field(description="The number of rows.")
    columns: list[ColumnDescription]
