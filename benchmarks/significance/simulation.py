"""Counts false verdicts between equal models, and true verdicts and misses between models that differ."""

from dataclasses import dataclass

import numpy as np

from benchmarks.coverage.simulation import ends
from benchmarks.trials import POPULATION_ROWS, ask, generator_for, replies

LEVEL = 0.95
PERMUTATIONS = 999


@dataclass(frozen=True)
class Rates:
    false_verdicts: float
    power: float
    misses: float
    """The intervals that miss the true difference; NaN where that is not known."""

    width: float
    """The median, under the lead."""


def rates(scenario, trials):
    generator = generator_for(scenario.task, scenario.title, scenario.rows)
    equal, led = (_samples(scenario, generator, lead, trials) for lead in (0, scenario.lead))
    truths, found = _truths(scenario, generator), {}
    for name in scenario.names:
        decided, low, high = led[name]
        misses = np.mean((truths[name] < low) | (high < truths[name])) if truths else np.nan
        found[name] = Rates(equal[name][0].mean(), decided.mean(), misses, np.median(high - low))
    return found


def _samples(scenario, generator, lead, trials):
    """For each metric, whether each sample has a verdict, and the ends of its interval."""

    def draw():
        return scenario.population(generator, scenario.rows, lead)

    found = {name: [] for name in scenario.names}
    fields = {"metrics": list(scenario.names), "permutations": PERMUTATIONS}
    for reply in replies("compare", scenario.task, draw, scenario.rows, trials, **fields):
        for place, row in enumerate(reply["differences"]):
            if "groups" in reply:
                decided = any(group["differences"][place]["verdict"].endswith("better") for group in reply["groups"])
            else:
                # A sample that travels as a group is adjusted over the other samples, which are no family.
                decided = row["p_value"] is not None and row["p_value"] <= 1 - LEVEL
            if row["difference"] is not None:
                found[row["metric"]].append((decided, *ends(row)))
    return {name: np.transpose(each) for name, each in found.items()}


def _truths(scenario, generator):
    if scenario.truths is None:
        return None
    shared = scenario.population(generator, POPULATION_ROWS, scenario.lead) | {"metrics": list(scenario.names)}
    a, b = (ask("evaluate", scenario.task, shared | own)["metrics"] for own in shared.pop("models"))
    return {name: a[name]["value"] - b[name]["value"] for name in scenario.names} | dict(scenario.truths)
