"""The replies. The JSON writer takes its fields from these, Python callers get them, and OpenAPI describes them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    field_serializer,
)

from scoreline.schemas.overview import Overview

if TYPE_CHECKING:
    import pandas as pd  # type: ignore[import-untyped,unused-ignore]
    import polars as pl
    import pyarrow as pa

Amount: TypeAlias = Annotated[int | float, WithJsonSchema({"type": "number"})]
"""A number that stays whole in Python if it is a count or a class."""

Number: TypeAlias = float | None
Class: TypeAlias = int | str
Key: TypeAlias = dict[str, bool | int | float | str | None]
Table: TypeAlias = dict[str, list[Amount | bool | str | None]]


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True, serialize_by_alias=True)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Only the fields that the JSON would have."""
        return (pair for pair in super().__repr_args__() if pair[0] in self.model_fields_set)

    @field_serializer("groups", mode="wrap", check_fields=False)
    def _as_a_list(self, groups: Any, serialize: SerializerFunctionWrapHandler) -> Any:
        """In Python, groups are a sequence that builds each when it is looked at."""
        return serialize(groups and list(groups))


class Tabular(Reply):
    _table: Callable[[], "pa.Table"] = PrivateAttr()

    def table(self) -> "pa.Table":
        """What `format=arrow` gives."""
        return self._table()

    def to_pandas(self) -> "pd.DataFrame":
        """`table()` as a pandas frame."""
        return self.table().to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        """`table()` as a Polars frame."""
        import polars as pl

        return pl.DataFrame(self.table())

    def _overview(self) -> Overview:
        return Overview([], [self.table()], self._notices())

    def _notices(self) -> list[tuple[str, "Notice"]]:
        """Its warnings, each with the metric that it is about, if any. Those of single groups are left out."""
        about = [("", self), *getattr(self, "metrics", {}).items()]
        return [(subject, notice) for subject, part in about for notice in getattr(part, "warnings", ())]

    def __repr__(self) -> str:
        return self._overview().text() if self._is_answer else super().__repr__()

    __str__ = __repr__

    def _repr_html_(self) -> str | None:
        return self._overview().html() if self._is_answer else None

    @property
    def _is_answer(self) -> bool:
        """One that a caller has parsed from JSON has no table."""
        return hasattr(self, "_table")


class Notice(Reply):
    """A warning."""

    code: str
    message: str


class Estimate(Reply):
    """What a result should come to once every row has its label. It is no measurement."""

    value: Number = None
    low: Number = None
    """With `high`, it allows for the labels' own chance and for the calibration's error."""

    high: Number = None
    values: list[Number] | None = None
    matrix: list[list[Number]] | None = None
    curve: Table | None = None
    columns: Table | None = Field(None, alias="table")
    averages: Table | None = None


class Spread(Reply):
    """How a result varies across the groups in which it is defined."""

    mean: Number
    sd: Number
    """The sample standard deviation (ddof 1)."""

    weighted_mean: Number
    """The mean in which each group counts by its `n`, so that small groups cannot sway it."""

    min: Number
    max: Number
    gap: Number
    """`max` minus `min`."""

    ratio: Number
    """`min` over `max`."""

    n: int
    n_undefined: int
    """The groups in which it has no value."""


class Interval(Reply):
    """A two-sided confidence interval."""

    low: Number
    """With `high`, null where the data cannot bound it."""

    high: Number
    level: float
    method: str


class Contrast(Reply):
    """One group against other rows."""

    difference: Number
    """This group minus the other rows."""

    low: Number
    """With `high`, the interval of the difference, before any adjustment. Null where unbounded."""

    high: Number
    ratio: Number
    """This group over the other rows."""

    ratio_low: Number
    ratio_high: Number
    p_value: Number
    p_adjusted: Number
    """By Holm's method, over this metric's groups."""

    verdict: Literal["better", "worse", "higher", "lower", "inconclusive", "undefined"]
    rows_needed: int | None
    """If inconclusive, about how many rows of this group would settle it four times in five, if all grow alike."""


class Band(Reply):
    """At each point of a curve by itself, a confidence interval for the height of the true curve."""

    level: float


class Rank(Reply):
    """The best and the worst place among the compared models that the verdicts allow. The first place is 1."""

    low: int
    high: int


class Result(Reply):
    """What one metric gives. Payload fields that it has no use for are absent."""

    value: Number = None
    """One number, or null when it is undefined."""

    values: list[Number] | None = None
    """One number for each class (in `labels` order), output, quantile or row."""

    matrix: list[list[Amount | None]] | None = None
    """Rows of numbers. In a confusion matrix, true classes are rows."""

    curve: Table | None = None
    """Named columns of equal length. Several classes are stacked, with a `label` column."""

    columns: Table | None = Field(None, alias="table")
    """Named columns of equal length."""

    averages: Table | None = None
    """Micro, macro and weighted rows, shaped like the curve or table, with an `average` column."""

    labels: list[Class] | None = None
    """The classes, in the order of per-class results and of a matrix's rows."""

    column_labels: list[Class] | None = None
    """What a matrix's columns stand for, when that differs from its rows."""

    binning: Literal["uniform", "quantile"] | None = None
    """Under `"strategy": "auto"`, whether the bins that were chosen have equal widths or about equal weights."""

    n_counted: int | None = None
    """How many queries counted, where a metric leaves some out by its definition. Absent under `sample_weight`."""

    uncorrected: Number = None
    """With `gold`, the judge's own mean."""

    n_gold: int | None = None
    """With `gold`, how many rows have it."""

    gold_equivalent: Number = None
    """About how many trusted scores, with no judge, would give as precise a mean."""

    first_advantage: Number = None
    """In ratings, about how many points being shown first is worth. Null if the battles cannot tell."""

    interval: Interval | None = None
    """Present when asked for; null, with a warning, where none can be given."""

    interval_values: list[Interval | None] | None = None
    """With `interval`, that of each of `values`."""

    band: Band | None = None
    """With `interval`, present when the curve has a band: two more columns, such as `tpr_low` and `tpr_high`."""

    baseline: Number = None
    """The value of the dummy model. Present when asked for; null, with a warning, where it has none."""

    baseline_values: list[Number] | None = None
    """The dummy model's `values`."""

    p_value: Number = None
    """From the permutation test: the chance of doing at least as well if predictions told nothing of the truth."""

    versus: Contrast | None = None
    """In a group, when asked for. Null in the group that the others are set against."""

    rank: Rank | None = None
    """In a comparison; null where the value is undefined or has no direction."""

    rank_values: list[Rank | None] | None = None
    """In ratings with `interval`, the range of ranks of each of `values`."""

    estimate: Estimate | None = None
    """With `estimate`: over all the rows, an unlabelled one counting by its calibrated probabilities."""

    across_groups: Spread | None = None

    options: dict[str, Any]
    """Every option in force, defaults included."""

    warnings: list[Notice]


class RowTotals(Reply):
    n: int
    """The number of rows scored; in ranking, of queries."""

    n_dropped: int | None = None
    """The rows left out for a missing value, when `missing` is `drop`."""

    n_unlabelled: int | None = None
    """With `estimate`, the rows that have no truth. `n` counts the others."""


class Counted(RowTotals, Tabular):
    pass


class MetricReply(Result, Counted):
    name: str

    def __float__(self) -> float:
        return _only_value([self])


class Group(RowTotals):
    key: Key
    metrics: dict[str, Result]


class EvaluateReply(Counted):
    labels: list[Class] | None = None
    """The classes, in the order of per-class results."""

    warnings: list[Notice]
    metrics: dict[str, Result]
    """Each result under its `key`, or its name as it was spelled."""

    groups: Sequence[Group] | None = None
    """The slices, sorted by key."""

    def __float__(self) -> float:
        return _only_value([] if self.groups else list(self.metrics.values()))


def _only_value(results: Sequence[Result]) -> float:
    """An undefined value is NaN."""
    if len(results) != 1 or "value" not in results[0].model_fields_set:
        raise TypeError("This reply is not one number. Use its table(), or the value of one of its results.")
    return math.nan if results[0].value is None else results[0].value


class Problem(BaseModel):
    """Why a request was refused, as `application/problem+json` (RFC 9457)."""

    title: str = Field(description="The kind of refusal, the same for every problem with this status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="A stable name for the cause, for programs.", examples=["length_mismatch"])
    detail: str = Field(description="The cause and the way out, for people.")
    field: str | None = Field(None, description="The field at fault, such as `y_score` or `metrics[2].beta`.")
    index: int | None = Field(None, description="The first bad row, counted from 0.")
