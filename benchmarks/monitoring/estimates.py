"""How often an estimate's interval holds the value that the late labels give. The scores are not calibrated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

import scoreline

METRICS = ["accuracy", "precision", "recall", "f1", "roc_auc", "average_precision", "log_loss", "brier_score_loss"]

Columns = dict[str, Any]
Population = Callable[[np.random.Generator, int, bool], Columns]
"""Given how many rows, and whether they come after the shift."""


def binary(truth: Callable[[Any], Any], score: Callable[[Any], Any], shift: float = 0.5) -> Population:
    """After the shift, the input has moved and spreads less, so more rows lie near the boundary."""

    def draw(rng: np.random.Generator, rows: int, shifted: bool) -> Columns:
        x = rng.normal(shift, 0.7, rows) if shifted else rng.normal(size=rows)
        return {"y_true": (rng.random(rows) < truth(x)).astype(int), "y_score": score(x)}

    return draw


overconfident = binary(lambda x: expit(2 * x - 1), lambda x: expit(4 * x - 1))


def weighted(rng: np.random.Generator, rows: int, shifted: bool) -> Columns:
    return {**overconfident(rng, rows, shifted), "sample_weight": rng.lognormal(0, 1, rows)}


def in_units(rng: np.random.Generator, rows: int, shifted: bool) -> Columns:
    """Five rows a customer, who share a risk that the model does not see."""
    unit = np.arange(rows) // 5
    x = rng.normal(0.5 * shifted, 1 - 0.3 * shifted, rows)
    risk = expit(2 * x - 1 + rng.normal(0, 2, rows)[unit])
    return {"y_true": (rng.random(rows) < risk).astype(int), "y_score": expit(2 * x), "unit": unit + shifted * 10**9}


def multiclass(classes: int) -> Population:
    def draw(rng: np.random.Generator, rows: int, shifted: bool) -> Columns:
        x = rng.normal(size=(rows, classes)) * (0.7 if shifted else 1) + shifted * 0.4 * (np.arange(classes) == 0)
        truth = (2 * x - np.linspace(0, 1, classes) + rng.gumbel(size=x.shape)).argmax(axis=1)
        return {"y_true": truth, "y_score": softmax(3.5 * x, axis=1)}

    return draw


def unseen_input(rng: np.random.Generator, rows: int, shifted: bool) -> Columns:
    """The input that shifts is one that the model does not read, so the same score comes to mean another risk."""
    x, unseen = rng.normal(size=rows), rng.normal(shifted, 1, rows)
    return {"y_true": (rng.random(rows) < expit(2 * x - 1 + unseen)).astype(int), "y_score": expit(2 * x - 1)}


@dataclass(frozen=True)
class Scenario:
    population: Population
    labelled: int
    unlabelled: int
    is_promised: bool = True


kinked = binary(lambda x: 0.03 + 0.8 * expit(4 * x - 2), lambda x: expit(x))
rare = binary(lambda x: expit(1.5 * x - 5), lambda x: expit(2 * x - 2))
SCENARIOS = {
    "overconfident, scarce": Scenario(overconfident, 100, 40),
    "overconfident": Scenario(overconfident, 2_000, 500),
    "few labels, many rows": Scenario(overconfident, 300, 20_000),
    "many labels, few rows": Scenario(overconfident, 20_000, 40),
    "risk that levels off": Scenario(kinked, 2_000, 2_000),
    "risk that levels off, large": Scenario(kinked, 50_000, 50_000),
    "2% positives": Scenario(rare, 3_000, 3_000),
    "votes of 10 trees": Scenario(
        binary(lambda x: expit(2 * x), lambda x: (expit(2 * x) * 10).round() / 10), 2_000, 2_000
    ),
    "weights": Scenario(weighted, 2_000, 1_000),
    "units": Scenario(in_units, 2_000, 1_000),
    "3 classes": Scenario(multiclass(3), 2_000, 1_000),
    "6 classes": Scenario(multiclass(6), 2_000, 300),
    "an input that the model does not read": Scenario(unseen_input, 2_000, 2_000, is_promised=False),
}


def coverage(scenario: Scenario, rng: np.random.Generator, trials: int) -> tuple[dict[str, float], float, float]:
    """The share covered for each metric. Then for ROC AUC the mean width, and the share that show its fall."""
    covered, widths, falls = {name: [] for name in METRICS}, [], []
    for _ in range(trials):
        before, after = (
            scenario.population(rng, scenario.labelled, False),
            scenario.population(rng, scenario.unlabelled, True),
        )
        late = scoreline.evaluate("classification", metrics=METRICS, **after).metrics
        after["y_true"] = np.full(scenario.unlabelled, np.nan)
        columns = {name: np.concatenate([before[name], after[name]]) for name in before}
        is_late = {"late": np.isnan(columns["y_true"])}
        reply = scoreline.evaluate("classification", metrics=METRICS, estimate=True, group_by=is_late, **columns)
        measured, estimated = (group.metrics for group in reply.groups)
        for name, result in late.items():
            if result.value is not None:
                ends = estimated[name].estimate
                covered[name].append(ends.low is not None and ends.low - 1e-9 <= result.value <= ends.high + 1e-9)
        ends = estimated["roc_auc"].estimate
        widths.append(ends.high - ends.low)
        falls.append(ends.high < measured["roc_auc"].value)
    return {name: np.mean(hits) for name, hits in covered.items()}, np.mean(widths), np.mean(falls)
