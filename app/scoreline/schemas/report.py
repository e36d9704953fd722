"""The body of a request for a report, and its reply."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, cast

from pydantic import Field, create_model

from scoreline.core.engine.fields import TABLE, FurtherTable, SlicingColumns
from scoreline.core.engine.task import Task
from scoreline.schemas.analyses import BaselineOptions, IntervalOptions, Strategy
from scoreline.schemas.comparison import CompareReply, compare_request
from scoreline.schemas.overview import Overview
from scoreline.schemas.replies import EvaluateReply, Notice, Reply
from scoreline.schemas.requests import EvaluateRequest, compose
from scoreline.schemas.search import SearchReply, WorstReply
from scoreline.schemas.strict import NO_SOURCE
from scoreline.schemas.tasks import pascal_case

REFERENCE = "Earlier rows, as records or a part. The report says which columns have changed since."
SIDES = "sample_weight", "count", "time"
UNITS = "unit", "query_id", "series_id"
"""The first that a request has says which of its rows belong together."""


class ReportRequest(EvaluateRequest):
    own_fields: ClassVar[tuple[str, ...]] = ("title", "judged_by")
    """Those that are no inputs of the task."""

    title: Annotated[str | None, Field(max_length=200)] = None
    """The heading of the report."""

    judged_by: str | None = None
    """The key of the metric that leads, and judges slices and models. By default the task's main one."""

    interval: bool | IntervalOptions = True
    """Whether values have confidence intervals, and how those are found."""

    baseline: bool | Strategy | BaselineOptions = True
    """Whether values stand beside that of a dummy model, and of which."""


class ModelReportRequest(ReportRequest):
    """For a task that has models, which can be weak in some rows, and can meet other rows than they were made on."""

    own_fields = (*ReportRequest.own_fields, "over", "reference", "worst")

    over: SlicingColumns = None
    """The columns to look for weak slices and drift in. By default, all that no other field reads."""

    worst: Annotated[int | None, Field(ge=1, le=100)] = None
    """Adds so many of the rows that harm the model most, with their cells. A report holds none unless asked."""


@cache
def report_request(task: Task) -> type[ReportRequest]:
    name = f"Report{pascal_case(task.name)}Request"
    if not (predictions := task.fields.predictions):
        return compose(name, task.name, ReportRequest)
    table = FurtherTable("over", "model_by", *SIDES, *UNITS, *predictions, stays_open=True)
    reference: Any = Annotated[dict[str, Any] | None, table, TABLE, Field(None, description=REFERENCE)]
    bases = ModelReportRequest, compare_request(task)
    return cast(type[ReportRequest], create_model(name, __base__=bases, __cls_kwargs__=NO_SOURCE, reference=reference))


def remarkable(warnings: Iterable[Notice]) -> list[Notice]:
    """A report shows by a gap that an interval, a baseline or a test is absent."""
    return [each for each in warnings if each.code not in ("no_interval", "no_baseline", "no_test")]


class Finding(Reply):
    """A statement in plain words, which is no surer than the intervals and tests behind it."""

    topic: Literal["overall", "classes", "comparison", "slices", "search", "drift"]
    tone: Literal["good", "bad", "unsure", "neutral"]
    text: str


class ReportReply(EvaluateReply):
    """`metrics` are those of the first model, with the results behind the tables. `groups` have the leading ones."""

    task: str
    summary: list[Finding]
    plots: dict[str, dict[str, Any]]
    """A Vega-Lite specification for each picture."""

    comparison: CompareReply | None = None
    """With several models."""

    search: SearchReply | None = None
    """With further columns to slice by."""

    worst: WorstReply | None = None

    drift: EvaluateReply | None = None
    """With `reference`."""

    def _overview(self) -> Overview:
        return Overview([finding.text for finding in self.summary], [self.table()], self._notices())

    def _notices(self) -> list[tuple[str, Notice]]:
        return [(subject, notice) for subject, notice in super()._notices() if remarkable([notice])]
