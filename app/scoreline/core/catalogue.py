"""Every task and entry, and the names that they answer to."""

from dataclasses import replace

from scoreline.core.engine.declaration import Task
from scoreline.core.engine.rows import Frame
from scoreline.core.engine.scorers import Call, Names
from scoreline.core.errors import Unknown, quote, suggest
from scoreline.core.tasks.classification import task as classification
from scoreline.core.tasks.clustering import task as clustering
from scoreline.core.tasks.ranking import task as ranking
from scoreline.core.tasks.regression import task as regression
from scoreline.core.tasks.statistics import task as statistics

TASKS = {
    task.name: task
    for task in (
        classification.TASK,
        regression.TASK,
        clustering.TASK,
        ranking.TASK,
        statistics.TASK,
    )
}  # fmt: skip
ENTRIES = [entry for task in TASKS.values() for entry in task.entries]
NAMES = Names(ENTRIES)


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise Unknown("unknown_task", f"There is no task {quote(name)}. The tasks are {', '.join(TASKS)}.")
    return TASKS[name]


def find_call(name: str) -> Call:
    if (call := NAMES.find(name)) is None:
        detail = f"There is no entry {quote(name)}.{suggest(name, NAMES.calls)} GET /v1/metrics lists them all."
        raise Unknown("unknown_metric", detail)
    return call


def default_calls(task: Task, frame: Frame) -> list[Call]:
    return [replace(find_call(name), is_default=True) for name in task.defaults(frame)]
