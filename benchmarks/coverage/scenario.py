"""One kind of data, and the metrics that are scored on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from scoreline.core.catalogue import TASKS, find_scorer


@dataclass(frozen=True)
class Scenario:
    task: str
    title: str
    population: Callable
    """From a generator and a number of rows to the fields of a request."""

    names: list[str]
    ordinary: bool = True
    """Whether every metric must reach the floor."""

    rows: int = 300
    options: Mapping[str, dict] = field(default_factory=dict)
    """By name, a metric's options where its example's would not do. With a `name` among them, the name is a key."""

    truths: Mapping[str, float] = field(default_factory=dict)
    """The true values that even a large sample would miss."""

    def metrics(self):
        """As a request lists them."""
        return [
            {"name": key, "key": key, **(self.options.get(key) or find_scorer(key).metric.example_options)}
            for key in self.names
        ]


def declared(task):
    return [metric.name for metric in TASKS[task].metrics if metric.interval]
