"""Every task and metric, and the names that they answer to."""

from dataclasses import replace

from scoreline.core.engine.rows import Context
from scoreline.core.engine.scorers import Names, Scorer
from scoreline.core.engine.task import Task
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
METRICS = [metric for task in TASKS.values() for metric in task.metrics]
NAMES = Names(METRICS)


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise Unknown("unknown_task", f"There is no task {quote(name)}. The tasks are {', '.join(TASKS)}.")
    return TASKS[name]


def find_scorer(name: str) -> Scorer:
    if (scorer := NAMES.find(name)) is None:
        detail = f"There is no metric {quote(name)}.{suggest(name, NAMES.scorers)} GET /v1/metrics lists them all."
        raise Unknown("unknown_metric", detail)
    return scorer


def default_scorers(task: Task, context: Context) -> list[Scorer]:
    return [replace(find_scorer(name), is_default=True) for name in task.defaults(context)]
