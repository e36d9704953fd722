"""Every task and metric, and the names that they answer to."""

from importlib import import_module

from scoreline.core.caching import Lazy
from scoreline.core.engine.declaration import Metric, Scorer
from scoreline.core.engine.task import Task
from scoreline.core.errors import Unknown, quote, suggest

MODULES = {
    "classification": "classification.task",
    "regression": "regression.task",
    "clustering": "clustering.task",
    "ranking": "ranking.task",
    "statistics": "statistics.task",
    "survival": "survival.task",
    "drift": "drift.task",
    "preference": "preference",
    "agreement": "agreement",
}
"""For each task, the module in `tasks` that holds its `TASK`."""

TASKS: Lazy[Task] = Lazy(MODULES, lambda name: import_module(f"scoreline.core.tasks.{MODULES[name]}").TASK)
METRICS: list[Metric]
"""Importing it loads every task."""


def __getattr__(name: str) -> list[Metric]:
    if name != "METRICS":
        raise AttributeError(name)
    return [metric for task in TASKS.values() for metric in task.metrics]


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise Unknown("unknown_task", f"There is no task {quote(name)}. The tasks are {', '.join(TASKS)}.")
    return TASKS[name]


def scorer_named(name: str) -> Scorer | None:
    """It loads tasks only until one knows the name."""
    for task in MODULES:
        if scorer := TASKS[task].find(name):
            return scorer
    return None


def find_scorer(name: str, task: Task | None = None) -> Scorer:
    """With a `task`, a name is compared with its metrics first."""
    if scorer := (task and task.find(name)) or scorer_named(name):
        return scorer
    known = (key for each in TASKS.values() for key in each.scorers)
    hint = (task and suggest(name, task.scorers)) or suggest(name, known)
    detail = f"There is no metric {quote(name)}.{hint} GET /v1/metrics and scoreline metric --help list them."
    raise Unknown("unknown_metric", detail)
