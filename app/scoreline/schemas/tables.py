"""What a table holds, for a caller that has yet to choose its columns."""

from typing import Any

from pydantic import BaseModel, Field

from scoreline.core.engine.task import ColumnRole, Kind

Value = bool | int | float | str


class ColumnDescription(BaseModel):
    name: str
    kind: Kind = Field(description="`other` is a column that no field can take, such as one of objects.")
    role: ColumnRole | None = Field(None, description="What it is. Null where the evidence does not settle that.")
    n_distinct: int | None = Field(None, description="Distinct values, missing ones aside. Null for lists.")
    n_missing: int | None = Field(None, description="Rows that lack a value.")
    min: Value | None = Field(None, description="The least number or the earliest time.")
    max: Value | None = Field(None, description="The greatest number or the latest time.")
    values: list[Value] | None = Field(None, description="The distinct values in order, when there are 50 or fewer.")


class SliceProposal(BaseModel):
    group_by: str = Field(description="A column that is neither the truth nor a model's.")
    buckets: dict[str, str | list[float]] | None = Field(None, description="The periods or edges to cut it at.")
    unsure: list[str] = Field([], description="The fields that must be sent with it, such as `date_order`.")


class Proposal(BaseModel):
    task: str = Field(description="The task that fits best.")
    request: dict[str, Any] = Field(description="Fields for `/v1/evaluate/{task}`, to send with the same table.")
    unsure: list[str] = Field(description="The fields that the evidence does not settle. `task` may be among them.")
    candidates: dict[str, list[Any]] = Field(description="For each of `unsure`, the values that it could take.")
    models: list[dict[str, Any]] = Field(
        description="Where the table holds several models: `models` for `/v1/compare/{task}`. `request` has the first."
    )
    slices: list[SliceProposal] = Field(description="Useful ways to slice the rows, each by one column.")


class TableDescription(BaseModel):
    n: int = Field(description="The number of rows.")
    columns: list[ColumnDescription]
    sheet: str | None = Field(None, description="Of a workbook, the sheet that was read.")
    sheets: list[str] | None = Field(None, description="Of a workbook, all its sheets.")
    proposal: Proposal = Field(description="How to score the table, judged by its values first and its names second.")
