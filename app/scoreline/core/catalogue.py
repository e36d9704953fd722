"""Every task and metric, and the names that they answer to."""

from importlib import import_module

from scoreline.core.caching import Lazy, cached_property
from scoreline.core.engine.declaration import Metric, Names, Scorer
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
TASKS: Lazy[Task] = Lazy(FOLDERS, lambda name: import_module(f"scoreline.core.tasks.{name}.task").TASK)
NAMES_IN = Lazy(FOLDERS, lambda name: Names(TASKS[name].metrics))
METRICS: list[Metric]
"""Importing it loads every task."""


class _AllNames(Names):
    def __init__(self) -> None:
        """They are gathered on first use, since that too loads every task."""

    @cached_property
    def scorers(self) -> dict[str, Scorer]:  # type: ignore[override]
        return {key: scorer for names in NAMES_IN.values() for key, scorer in names.scorers.items()}


NAMES = _AllNames()


def __getattr__(name: str) -> list[Metric]:
    if name != "METRICS":
        raise AttributeError(name)
    return [metric for task in TASKS.values() for metric in task.metrics]


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise Unknown("unknown_task", f"There is no task {quote(name)}. The tasks are {', '.join(TASKS)}.")
    return TASKS[name]


def find_scorer(name: str, task: Task | None = None) -> Scorer:
    """With a `task`, an unknown name is compared with its metrics first."""
    for folder in (task.name, *FOLDERS) if task else FOLDERS:
        if scorer := NAMES_IN[folder].scorers.get(name):
            return scorer
    if (scorer := NAMES.find(name)) is None:
        hint = (task and hint_within(task, name)) or suggest(name, NAMES.scorers)
        detail = f"There is no metric {quote(name)}.{hint} GET /v1/metrics and scoreline metric --help list them."
        raise Unknown("unknown_metric", detail)
    return scorer


def hint_within(task: Task, name: str) -> str:
    return suggest(name, NAMES_IN[task.name].scorers)
