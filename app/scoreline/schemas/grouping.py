"""The fields that say which rows a request reads, and how it slices them."""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from scoreline.core.columns import Column
from scoreline.core.engine.fields import RECORDS, WHERE, Checked, KeyColumns
from scoreline.core.engine.groups import Buckets
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.limits import GROUPS
from scoreline.readers.times import Calendar, periods
from scoreline.schemas.strict import Strict

ONE_OR_SEVERAL = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
JOIN_KEYS = {"anyOf": [*ONE_OR_SEVERAL["anyOf"], {"type": "object", "additionalProperties": {"type": "string"}}]}
EXPRESSIONS = {"type": "object", "additionalProperties": {"type": "string"}}


def _refuse(_: Any, name: str) -> None:
    raise Invalid("conflict", f"{name} applies to a table, and this request holds none.", name)


class DateFields(Strict):
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in dates such as 01/09/2021, where no cell settles it."""


class ReadingFields(DateFields):
    # The readers act on `where`, `truth`, `on` and `derive`, and take them out.
    source: str | None = None
    """The table to read: Parquet files or a Delta table under the server's data root, or `database:schema.table`."""

    truth_source: str | None = None
    """The truth as a second source, which is joined `on` keys."""

    where: Annotated[dict[str, Any] | None, Checked(_refuse, WHERE)] = None
    """Keeps the rows that meet a condition on each of some columns: a value, a list of values, or any of `gt`, `gte`,
    `lt`, `lte` and `not`. Null matches a missing cell. A bound of a time may be `now-7d`, or a Unix time."""

    truth: Annotated[list[Any] | None, Checked(_refuse, RECORDS)] = None
    """A second table, joined to the first. A row of either that has no partner is a missing value."""

    on: Annotated[list[str] | dict[str, str] | None, Checked(_refuse, JOIN_KEYS)] = None
    """The columns that join `truth`, or each with its name there. Without them, rows pair by position."""

    derive: Annotated[dict[str, str] | None, Checked(_refuse, EXPRESSIONS)] = None
    """Columns to add to the table, after any join and before `where`, each with an expression: `grade == 'C'`."""

    independent: bool = False
    """Take the rows as independent. Otherwise a column whose rows err alike may serve as `unit` or `time`."""

    pool: bool = False
    """Score the models of a long table as one."""


DURATION = re.compile(r"([1-9][0-9]{0,3})(s|m|h|d|w|mo|q|y)")
MOST_YEARS = 100
MOST_QUANTILES = 1000


class Quantiles(Strict):
    quantiles: Annotated[int, Field(ge=1, le=MOST_QUANTILES)]
    """How many ranges, each with about as many rows. Tied values stay together, which may leave fewer."""


class Slicing(DateFields):
    group_by: KeyColumns = None
    """Columns to slice the rows by; several are crossed. Each slice is scored as if it were sent alone."""

    buckets: dict[str, str | float | list[float] | Quantiles] | None = None
    """How to cut columns of `group_by`: times by a duration (`15m`, `1h`, `1d`, `1w`, `1mo`, `1q`, `1y`), numbers at
    ascending edges or into `{"quantiles": 4}`. A period's key is its start; a range's is text such as `[18, 40)`."""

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
        buckets = self.buckets or {}
        columns = self.group_by or {}
        if self.time_zone is not None and not any(isinstance(cut, str) for cut in buckets.values()):
            detail = 'time_zone applies to buckets of time, such as {"timestamp": "1d"}, and there are none.'
            raise Invalid("invalid_option", detail, "time_zone")
        for name, cut in buckets.items():
            if name not in columns:
                grouped = f"holds {quote_some(columns)}" if columns else "was not sent"
                detail = f"buckets cuts {quote(name)}, but group_by {grouped}. Add the column to group_by."
                raise Invalid("unknown_column", detail, "buckets")
            columns[name] = bucketed(
                columns[name], f"group_by.{name[:40]}", cut, Calendar.of(self.time_zone, self.date_order)
            )
        return self


class Grouping(Slicing, ReadingFields):
    pass


def bucketed(column: Column, name: str, cut: Any, calendar: Calendar) -> Buckets:
    if not isinstance(cut, str):
        if column.texts is not None or column.values.dtype.kind == "M":
            detail = f'Edges cut numbers, and {name} holds text or times. Cut times by a duration, such as "1d".'
            raise Invalid("not_a_number", detail, name)
        edges = _quantiles(column, cut.quantiles) if isinstance(cut, Quantiles) else cut
        edges = edges if isinstance(edges, list) else [edges]
        return replace(_ranges(column, edges), recut=partial(bucketed, name=name, cut=edges, calendar=calendar))
    match = DURATION.fullmatch(cut)
    if not match or (match[2] in ("q", "y") and int(match[1]) > MOST_YEARS):
        detail = (
            f"buckets holds {quote(cut)}. It takes a duration (30s, 15m, 1h, 1d, 1w, 1mo, 1q, 1y) or a list of edges."
        )
        raise Invalid("invalid_option", detail, "buckets")
    recut = partial(periods, name=name, count=int(match[1]), unit=match[2], calendar=calendar)
    return replace(recut(column), recut=recut)


def _quantiles(column: Column, count: int) -> list[float]:
    """Each edge is a value of the column: the first one of its range."""
    values = np.sort(column.values if column.missing is None else column.values[~column.missing]).astype(np.float64)
    edges = np.unique(
        values[np.minimum(-(-np.arange(1, count) * len(values) // count), len(values) - 1)] if len(values) else []
    )
    # Where the least value fills a range or more, the next one starts the second.
    if len(edges) and edges[0] == values[0] < values[-1]:
        edges = np.union1d(edges[1:], values[np.searchsorted(values, values[0], side="right")])
    return edges.tolist() or values[:1].tolist() or [0.0]


def _ranges(column: Column, edges: list[float]) -> Buckets:
    GROUPS.check(len(edges), "buckets")
    if not edges or any(low >= high for low, high in pairwise(edges)):
        raise Invalid("invalid_option", "The edges in buckets must be one or more ascending numbers.", "buckets")
    return Buckets.between(edges, column)
