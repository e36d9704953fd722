"""Estimates on real tables, where a group's labels are partial: at random, early for one class, or of a worse model."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd

import scoreline
from benchmarks.populations import FOR_ESTIMATES, POPULATIONS, load
from scoreline.core.inference.estimation import partial_labels

WORKING = [name for name, population in POPULATIONS.items() if population.task == "classification"]
TEST = list(FOR_ESTIMATES)
"""Develop the method on the first, and run it on these only when it is done."""

METRICS = ["accuracy", "roc_auc", "average_precision", "log_loss"]
WEEKS = 4
COUNTRIES = 3
ROWS = 1000
"""In each week and country."""


@dataclass(frozen=True)
class Scenario:
    """The group that is judged is the first country in the last week."""

    title: str
    rates: tuple[float, float]
    """The chance that a negative, and a positive, of the last week has its label."""

    flattered_weeks: int = 0
    """In so many last weeks, half of the first country's scores say nothing of their rows."""


SCENARIOS = [
    Scenario("No labels yet", (0, 0)),
    Scenario("10% labelled at random", (0.1, 0.1)),
    Scenario("50% labelled at random", (0.5, 0.5)),
    Scenario("90% labelled at random", (0.9, 0.9)),
    Scenario("Early positives: 80%, and 20% of negatives", (0.2, 0.8)),
    Scenario("Early positives: 70%, and no negatives", (0, 0.7)),
    Scenario("Early positives: 60%, and 40% of negatives", (0.4, 0.6)),
    Scenario("Early negatives: 80%, and 20% of positives", (0.8, 0.2)),
    Scenario("A flattered country, no labels yet", (0, 0), WEEKS),
    Scenario("A flattered country, 50% labelled", (0.5, 0.5), WEEKS),
    Scenario("Flattered in the last week only, 50% labelled", (0.5, 0.5), 1),
    Scenario("Flattered in the last week only, and early positives", (0.2, 0.8), 1),
]


def draw(table: pd.DataFrame, scenario: Scenario, rng: np.random.Generator) -> tuple[dict, dict]:
    """A request, and the rows of the judged group as they will turn out."""
    size = WEEKS * COUNTRIES * ROWS
    rows = rng.integers(len(table), size=size)
    week, country = np.divmod(np.arange(size) // ROWS, COUNTRIES)
    is_noise = (country == 0) & (week >= WEEKS - scenario.flattered_weeks) & (rng.random(size) < 0.5)
    truth = table.y_true.to_numpy()[rows]
    scores = table.y_score.to_numpy()[np.where(is_noise, rng.integers(len(table), size=size), rows)]
    is_known = (week < WEEKS - 1) | (rng.random(size) < np.take(scenario.rates, truth))
    judged = (week == WEEKS - 1) & (country == 0)
    request = {"y_true": np.where(is_known, truth, np.nan), "y_score": scores}
    return request | {"group_by": {"week": week, "country": country}}, {
        "y_true": truth[judged],
        "y_score": scores[judged],
    }


def _judged(request: dict) -> list:
    reply = scoreline.evaluate("classification", **request, metrics=METRICS, estimate=True)
    return list(reply.groups[-COUNTRIES].metrics.values())


def coverage(
    scenario: Scenario, names: list[str], rng: np.random.Generator, trials: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Coverage by metric, and the same if every label is trusted. The ratio of their widths, and the share marked."""
    tables = [load(name) for name in names]
    covered, widths, marked = [], [], []
    for trial in range(trials):
        request, late = draw(tables[trial % len(tables)], scenario, rng)
        truths = [each.value for each in scoreline.evaluate("classification", **late, metrics=METRICS).metrics.values()]
        results = _judged(request)
        with mock.patch.object(partial_labels._Cells, "of", return_value=None):
            trusting = _judged(request)
        ends = np.array([[(each.estimate.low, each.estimate.high) for each in part] for part in (results, trusting)])
        covered.append((ends[..., 0] - 1e-9 <= truths) & (truths <= ends[..., 1] + 1e-9))
        widths.append(ends[..., 1] - ends[..., 0])
        marked.append("early_labels" in [warning.code for warning in results[0].warnings])
    ours, plain = np.mean(widths, axis=0)
    return *np.mean(covered, axis=0), np.mean(ours / plain), np.mean(marked)
