"""Calibration, decisions and operating points, and questions that are each tried several times."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario


def overconfident(generator, rows, unit_rows=0, prevalence=0.3):
    """Risks that are too extreme and too high. Rows of one unit share part of their outcomes."""
    noise, units = draw.linked(generator, rows, unit_rows)
    evidence = 1.2 * generator.normal(size=rows) + logit(prevalence)
    return {"y_true": (evidence + 1.7 * noise > 0).astype(int), "y_score": expit(1.5 * evidence + 0.8), **units}


def attempts(generator, rows, difficulty=1.0):
    """Ten samples of each question. Some questions are nearly always passed, and some nearly never."""
    unit = np.arange(rows) // 10
    return {"x": (generator.random(rows) < generator.beta(0.4, difficulty, rows // 10)[unit]).astype(int), "unit": unit}


OPTIONS = {
    "expected_cost": {"cost_fp": 1, "cost_fn": 5},
    "net_benefit": {"threshold": 0.2},
    "recall_at_specificity": {"at_least": 0.9},
    "specificity_at_recall": {"at_least": 0.9},
    "recall_at_precision": {"at_least": 0.6},
    "precision_at_recall": {"at_least": 0.8},
}
NAMES = [*OPTIONS, "calibration_intercept", "calibration_slope", "observed_expected_ratio", "normalized_entropy"]
NAMES += ["gini", "diagnostic_odds_ratio", "markedness", "selection_rate"]
NAMES += ["expected_calibration_error", "maximum_calibration_error"]
PASSES = {f"pass@{k}": {"k": k} for k in (1, 5)}

scenario = partial(Scenario, "classification", names=NAMES, options=OPTIONS)
SCENARIOS = [
    scenario("overconfident", overconfident),
    scenario("overconfident, weighted", draw.weighted(overconfident, 0)),
    scenario("overconfident, 30 units", partial(overconfident, unit_rows=10)),
    scenario("overconfident, 60 rows", overconfident, ordinary=False, rows=60),
    Scenario(
        "classification",
        "4 ordered classes",
        draw.multiclass,
        ["ranked_probability_score", "expected_cost", *NAMES[-2:]],
    ),
    Scenario("statistics", "100 questions", attempts, ["pass_at_k", *PASSES], options=PASSES, rows=1000),
    Scenario(
        "statistics", "30 hard questions", partial(attempts, difficulty=6), [*PASSES], options=PASSES, ordinary=False
    ),
]
