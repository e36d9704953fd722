"""The fields that slice a request's rows."""

import re
from itertools import pairwise
from typing import Any, Self

from pydantic import field_validator, model_validator

from scoreline.core.columns import Column
from scoreline.core.engine.fields import KeyColumns
from scoreline.core.engine.groups import Buckets
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.limits import GROUPS
from scoreline.readers.times import periods
from scoreline.schemas.strict import Strict

DURATION = re.compile(r"([1-9][0-9]{0,3})(s|m|h|d|w|mo|q|y)")
SECONDS = {"s": 1, "m": 60, "h": 3600}
MOST_YEARS = 100


class Grouping(Strict):
    group_by: KeyColumns = None
    """Columns to slice the rows by; several are crossed. Each slice is scored as if it were sent alone."""

    buckets: dict[str, str | float | list[float]] | None = None
    """How to cut columns of `group_by`: times by a duration (`15m`, `1h`, `1d`, `1w`, `1mo`, `1q`, `1y`), numbers at
    ascending edges. A period's key is its start; a range's is text such as `[18, 40)`."""

    time_zone: str | None = None
    """The IANA zone whose clock cuts the periods, and tells the times that have no offset. By default UTC."""

    @field_validator("buckets", mode="before")
    @classmethod
    def _refuse_a_bare_cut(cls, buckets: Any) -> Any:
        if not isinstance(buckets, dict):
            detail = 'buckets names the column that it cuts: {"time": "1d"}, or in a query string buckets.time=1d.'
            raise Invalid("invalid_type", detail, "buckets")
        return buckets

    @model_validator(mode="after")
    def _cut(self) -> Self:
        buckets, columns = self.buckets or {}, self.group_by or {}
        zone = "UTC" if self.time_zone is None else self.time_zone
        if self.time_zone is not None and not any(isinstance(cut, str) for cut in buckets.values()):
            detail = 'time_zone applies to buckets of time, such as {"timestamp": "1d"}, and there are none.'
            raise Invalid("invalid_option", detail, "time_zone")
        for name, cut in buckets.items():
            if name not in columns:
                grouped = f"holds {quote_some(columns)}" if columns else "was not sent"
                detail = f"buckets cuts {quote(name)}, but group_by {grouped}. Add the column to group_by."
                raise Invalid("unknown_column", detail, "buckets")
            columns[name] = bucketed(columns[name], f"group_by.{name[:40]}", cut, zone)
        return self


def bucketed(column: Column, name: str, cut: Any, zone: str) -> Buckets:
    if not isinstance(cut, str):
        return _ranges(column, name, cut if isinstance(cut, list) else [cut])
    match = DURATION.fullmatch(cut)
    if not match or (match[2] in ("q", "y") and int(match[1]) > MOST_YEARS):
        detail = (
            f"buckets holds {quote(cut)}. It takes a duration (30s, 15m, 1h, 1d, 1w, 1mo, 1q, 1y) or a list of edges."
        )
        raise Invalid("invalid_option", detail, "buckets")
    within_hour = match[2] in SECONDS and int(match[1]) * SECONDS[match[2]] <= SECONDS["h"]
    return periods(column, name, cut, zone, within_hour=within_hour)


def _ranges(column: Column, name: str, edges: list[float]) -> Buckets:
    GROUPS.check(len(edges), "buckets")
    if not edges or any(low >= high for low, high in pairwise(edges)):
        raise Invalid("invalid_option", "The edges in buckets must be one or more ascending numbers.", "buckets")
    if column.texts is not None or column.values.dtype.kind == "M":
        detail = f'Edges cut numbers, and {name} holds text or times. Cut times by a duration, such as "1d".'
        raise Invalid("not_a_number", detail, name)
    return Buckets.between(edges, column)
