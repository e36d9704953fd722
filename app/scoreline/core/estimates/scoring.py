"""One estimate for a whole evaluation: each metric's declared effort, over the groups, models and analyses."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.cost import MICROSECOND, NANOSECOND, Cost, Size
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.workload import Workload
from scoreline.core.errors import Invalid
from scoreline.core.estimates.analyses import cost_of
from scoreline.core.estimates.parts import CALL, Part

REQUEST = Cost(200 * MICROSECOND, 3 << 20)
SHARED = 0.25
"""Metrics that grow alike read the same summaries, so each after the first adds only this share."""

SPLITTING = Cost(50 * NANOSECOND, 60)
"""For each row that is sorted into a group."""

RESULT = Cost(0.5 * MICROSECOND, 100)
"""For each metric in each group."""

LOOPED = Cost(150 * MICROSECOND, 3000)
"""The same, where a metric takes the groups in turn or gives a curve."""

RETURNED = Cost(20 * NANOSECOND, 64)
"""For each value in a matrix or curve of the reply."""


def estimate(workload: Workload) -> Cost:
    observations, models, groups = workload.observations, len(workload.models), len(workload.groups or ())
    inputs = workload.models[0].inputs(workload.shared)
    values = {name: _values(column) for name, column in inputs.items()}
    rows, scorers = observations.rows.size, list(_settled(workload))
    analyses = [analysis.for_task(workload.task) for analysis in workload.analyses]
    seconds = memory = passing = 0.0
    for count in (1, groups) if groups else (1,):
        parts = []
        for scorer in scorers:
            widest = max(rows, *(values.get(name, 0) for name in scorer.metric.columns))
            size = Size(rows / count, widest / count, observations.context, inputs)
            parts.append(Part(scorer, size, scorer.metric.cost(size, scorer.options), count))
        costs = [_scoring(parts), *(cost_of(analysis, parts, observations) for analysis in analyses)]
        seconds += sum(cost.seconds for cost in costs)
        memory += costs[0].memory
        # A model keeps its summaries, but an analysis gives its memory back.
        passing = max([passing, *(cost.memory for cost in costs[1:])])
    if groups:
        seconds += len(observations.rows) * SPLITTING.seconds + groups * len(scorers) * RESULT.seconds
        memory += len(observations.rows) * SPLITTING.memory + groups * len(scorers) * RESULT.memory
    memory = models * (memory + 8 * sum(values.values())) + passing
    return Cost(REQUEST.seconds + models * seconds, REQUEST.memory + memory, _in_words(workload, len(scorers)))


def _settled(workload: Workload) -> Iterator[Scorer]:
    """One that is refused costs nothing."""
    context = workload.observations.context
    for scorer in workload.scorers or workload.task.default_scorers(context):
        with suppress(Invalid):
            yield scorer.settled(context)


def _scoring(parts: list[Part]) -> Cost:
    seconds, memory, seen = 0.0, 0.0, set()
    for part in parts:
        share = SHARED if part.effort in seen else 1
        seen.add(part.effort)
        returned = part.number * part.effort.returned
        seconds += share * part.seconds + part.calls * CALL + returned * RETURNED.seconds
        memory += share**2 * part.memory + returned * RETURNED.memory
        if part.is_looped or ("max_points" in part.scorer.options and not part.is_one_number):
            seconds, memory = seconds + part.number * LOOPED.seconds, memory + part.number * LOOPED.memory
    return Cost(seconds, memory)


def _values(data: Any) -> int:
    """The numbers in a column, or in whatever else a field holds."""
    if type(data) is Column:
        return data.values.size
    if isinstance(data, np.ndarray):
        return data.size
    if is_dataclass(data):
        return sum(map(_values, vars(data).values()))
    # An object that holds no column, such as a run, may have millions of members.
    is_of_columns = isinstance(data, Mapping) and isinstance(next(iter(data.values()), None), Column | Mapping)
    return sum(map(_values, data.values())) if is_of_columns and _values(next(iter(data.values()))) else 0


def _in_words(workload: Workload, metrics: int) -> str:
    words = f"{metrics} metric{'s' * (metrics != 1)} on {workload.observations.n:,} rows"
    if len(workload.models) > 1:
        words += f" for {len(workload.models)} models"
    if workload.groups:
        words += f" in {len(workload.groups):,} groups"
    return words + "".join(f", and {analysis.title}" for analysis in workload.analyses)
