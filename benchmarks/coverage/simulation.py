"""Counts the samples whose default interval holds the value of the whole population."""

from dataclasses import dataclass

import numpy as np

from benchmarks.trials import POPULATION_ROWS, ask, generator_for, replies


@dataclass(frozen=True)
class Coverage:
    """Shares of the samples in which the metric has a value."""

    held: float
    """A value with no interval is a miss, and so is one with an open end."""

    unbounded: float


def coverage(scenario, trials):
    generator, metrics = generator_for(scenario.task, scenario.title), scenario.metrics()
    whole = ask("evaluate", scenario.task, {**scenario.population(generator, POPULATION_ROWS), "metrics": metrics})
    truths = {key: result["value"] for key, result in whole["metrics"].items()} | dict(scenario.truths)

    def draw():
        return scenario.population(generator, scenario.rows)

    intervals = {key: [] for key in scenario.names}
    for reply in replies("evaluate", scenario.task, draw, scenario.rows, trials, metrics=metrics, interval=True):
        for key, result in reply["metrics"].items():
            if result["value"] is not None:
                intervals[key].append(ends(result["interval"]))
    return {key: _counted(*np.transpose(each), truths[key]) for key, each in intervals.items()}


def ends(interval):
    if interval is None:
        return np.nan, np.nan
    low, high = interval["low"], interval["high"]
    return -np.inf if low is None else low, np.inf if high is None else high


def _counted(low, high, truth):
    is_open = np.isinf(high - low)
    return Coverage(np.mean(~is_open & (low <= truth) & (truth <= high)), np.mean(is_open))
