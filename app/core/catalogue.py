"""Every task and entry, and the names that they answer to."""

from dataclasses import replace

from app.core.errors import Unknown, quote, suggest
from app.core.metrics import classification, clustering, ranking, regression, statistics
from app.core.metrics.calls import Call, Names
from app.core.metrics.declaration import Task
from app.core.rows.base import Frame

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
