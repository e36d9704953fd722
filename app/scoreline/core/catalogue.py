"""Every task and metric, and the names that they answer to."""

from importlib import import_module

from scoreline.core.engine.scorers import Names, Scorer
from scoreline.core.engine.task import Task
from scoreline.core.errors import Unknown, quote, suggest

FOLDERS = (
    "classification",
    "regression",
    "clustering",
    "ranking",
    "statistics",
    "survival",
    "drift",
)
TASKS: dict[str, Task] = {name: import_module(f"scoreline.core.tasks.{name}.task").TASK for name in FOLDERS}
METRICS = [metric for task in TASKS.values() for metric in task.metrics]
NAMES = Names(METRICS)


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise Unknown("unknown_task", f"There is no task {quote(name)}. The tasks are {', '.join(TASKS)}.")
    return TASKS[name]


def find_scorer(name: str, task: Task | None = None) -> Scorer:
    """With a `task`, an unknown name is compared with its metrics first."""
    if (scorer := NAMES.find(name)) is None:
        hint = (task and hint_within(task, name)) or suggest(name, NAMES.scorers)
        detail = f"There is no metric {quote(name)}.{hint} GET /v1/metrics lists them all."
        raise Unknown("unknown_metric", detail)
    return scorer


def hint_within(task: Task, name: str) -> str:
    return suggest(name, (key for key, scorer in NAMES.scorers.items() if scorer.metric.task == task.name))
