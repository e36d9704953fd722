"""Counts the samples whose default interval holds the value of the whole population."""

import zlib

import numpy as np

from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import evaluate
from scoreline.core.inference.intervals.analysis import Intervals

POPULATION_ROWS = 300_000
"""The true value is taken from this many rows, which leaves it a thirtieth of the error of a sample of 300."""


def results(scenario, generator, rows, analyses=()):
    columns = scenario.population(generator, rows)
    inputs = {name: Column(value) if isinstance(value, np.ndarray) else value for name, value in columns.items()}
    return evaluate(TASKS[scenario.task], inputs, list(scenario.scorers()), analyses).results


def coverage(scenario, trials, population_rows=POPULATION_ROWS):
    """The share for each metric, among the samples where it has a value. A value with no interval is a miss."""
    generator = np.random.default_rng(zlib.crc32(f"{scenario.task} {scenario.title}".encode()))
    truths = [result.value for result in results(scenario, generator, population_rows)]
    held, defined = np.zeros((2, len(truths)))
    for trial in range(trials):
        sampled = results(scenario, generator, scenario.rows, [Intervals(seed=trial)])
        for place, (result, truth) in enumerate(zip(sampled, truths, strict=True)):
            interval = result.analyses["interval"]
            defined[place] += np.isfinite(result.value)
            held[place] += interval is not None and interval["low"] <= truth <= interval["high"]
    return dict(zip(scenario.names, (held / defined).tolist(), strict=True))
