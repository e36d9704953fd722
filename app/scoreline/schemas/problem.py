"""The body of every error."""

from pydantic import BaseModel, Field


class Problem(BaseModel):
    """Why a request was refused, as `application/problem+json` (RFC 9457)."""

    title: str = Field(description="The kind of refusal, the same for every problem with this status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="A stable name for the cause, for programs.", examples=["length_mismatch"])
    detail: str = Field(description="The cause and the way out, for people.")
    field: str | None = Field(None, description="The field at fault, such as `y_score` or `metrics[2].beta`.")
    index: int | None = Field(None, description="The first bad row, counted from 0.")
