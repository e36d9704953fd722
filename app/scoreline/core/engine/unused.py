"""Warns of columns that a request sent or named and that nothing read."""

from collections.abc import Iterator, Sequence
from functools import cache

from scoreline.core.columns import Column
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.declaration import Metric
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice

LINKS = ("unit", "time")


def unused_columns(
    task: Task, inputs: Inputs, results: Sequence[Result], analyses: Sequence[Analysis], *, is_tested: bool = False
) -> Iterator[Notice]:
    """A column that a table only happens to hold is no part of the request. `is_tested` says that a test follows."""
    read = {name for result in results for name in _columns(result.scorer.metric)}
    if is_tested or any(analysis.reads_links for analysis in analyses):
        read |= {*LINKS, task.fields.linking or ""}
    if not all(analysis.reads_links for analysis in analyses):
        # A dummy model may be fitted on any column but the predictions.
        read |= inputs.keys() - {*task.fields.predictions, *LINKS}
    unread = _optional(task) - read
    for name, column in inputs.items():
        if name not in unread or not isinstance(column, Column) or (column.origin and column.origin.is_implied):
            continue
        if name not in LINKS:
            yield Notice("unused_column", f"{name} has no effect: no metric asked for reads it.")
        elif column is not inputs.get(task.fields.linking or ""):
            yield Notice("unused_column", f"{name} has no effect on these values. It serves intervals and tests.")


@cache
def _optional(task: Task) -> frozenset[str]:
    return frozenset({*LINKS, *(name for metric in task.metrics for name in _columns(metric))})


def _columns(metric: Metric) -> tuple[str, ...]:
    """Its example names those that have no value for each row, such as the past of a series."""
    return *metric.columns, *metric.example
