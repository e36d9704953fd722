"""Pairs of models whose true difference is known. Each population gives the shared columns, then a's and b's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

LABELS = ("accuracy", "f1", "matthews_corrcoef")
AREAS = ("roc_auc", "average_precision")
ERRORS = ("mae", "rmse", "r2", "median_absolute_error")
CORRELATIONS = ("pearson_correlation", "spearman_correlation")
LISTS = ("ndcg@5", "mrr")
PARTITIONS = ("adjusted_rand", "normalized_mutual_info")


@dataclass(frozen=True)
class Scenario:
    task: str
    title: str
    rows: int
    names: tuple[str, ...]
    population: Callable
    is_null: bool = True
    """If not, the models differ, and what counts is how often the interval misses their true difference."""


def logistic(values):
    return 1 / (1 + np.exp(-values))


def scored(rng, rows, prevalence=0.5, lead=0.0):
    truth = (rng.random(rows) < prevalence).astype(int)
    common = 1.5 * (truth - 0.5) + rng.normal(0, 0.7, rows)
    a, b = (logistic(common + edge * (truth - 0.5) + rng.normal(0, 0.7, rows)) for edge in (lead, 0))
    return {"y_true": truth}, {"y_score": a}, {"y_score": b}


def rescaled(rng, rows):
    """Weights rule out DeLong's test, so the areas are permuted."""
    shared, a, b = scored(rng, rows)
    return shared | {"sample_weight": rng.uniform(0.5, 2, rows)}, a, {"y_score": 100 * b["y_score"] ** 4 - 7}


def crossing(rng, rows):
    """Two ROC curves of equal area that cross: one model's positives spread widely, the other's negatives."""
    truth = rng.integers(0, 2, rows)
    a, b = (2 * truth + rng.normal(size=rows) * np.where(truth == side, 2, 0.7) for side in (0, 1))
    return {"y_true": truth, "sample_weight": rng.uniform(0.5, 2, rows)}, {"y_score": a}, {"y_score": b}


def mirrored(rng, rows):
    """One model errs on positives as often as the other does on negatives."""
    truth = rng.integers(0, 2, rows)
    a, b = (truth ^ (rng.random(rows) < np.where(truth == side, 0.35, 0.05)) for side in (0, 1))
    return {"y_true": truth}, {"y_pred": a}, {"y_pred": b}


def linked(rng, rows):
    """Each model suits some units better than others."""
    unit, truth = np.arange(rows) // 10, rng.integers(0, 2, rows)
    a, b = (logistic(rng.normal(1.5, 1.2, rows)[unit] * (truth - 0.5) + rng.normal(size=rows)) for _ in "ab")
    return {"y_true": truth, "unit": unit}, {"y_score": a}, {"y_score": b}


def amounts(rng, rows, a=lambda rng, rows: rng.normal(size=rows), b=None, unit=1.0, offset=0.0):
    truth = rng.normal(0, 2, rows)
    first, second = truth + a(rng, rows), truth + (b or a)(rng, rows)
    return {"y_true": truth}, {"y_pred": first}, {"y_pred": second * unit + offset}


def lists(rng, rows, lead=0.0):
    grades = rng.choice(3, (rows, 10), p=[0.7, 0.2, 0.1]).astype(float)
    a, b = (grades * (0.7 + edge) + rng.normal(size=grades.shape) for edge in (lead, 0))
    return {"y_true": grades}, {"y_score": a}, {"y_score": 50 * b + 3}


def clusterings(rng, rows):
    """The second clustering calls the same groups by other ids."""
    truth = rng.integers(0, 4, rows)
    a, b = (np.where(rng.random(rows) < 0.3, rng.integers(0, 4, rows), truth) for _ in "ab")
    return {"y_true": truth}, {"y_pred": a}, {"y_pred": (b + 1) % 4}


SCENARIOS = [
    Scenario("classification", "balanced", 300, (*LABELS, *AREAS, "log_loss"), scored),
    Scenario("classification", "balanced", 30, (*LABELS, *AREAS, "log_loss"), scored),
    Scenario("classification", "4% positive", 300, (*LABELS, *AREAS), partial(scored, prevalence=0.04)),
    Scenario("classification", "scores on different scales", 200, AREAS, rescaled),
    Scenario("classification", "scores on different scales", 50, AREAS, rescaled),
    Scenario("classification", "crossing ROC curves", 200, ("roc_auc",), crossing),
    Scenario("classification", "errors on opposite classes", 300, ("accuracy", "matthews_corrcoef"), mirrored),
    Scenario("classification", "20 units of 10 rows", 200, ("accuracy", "f1", "roc_auc"), linked),
    Scenario("regression", "normal errors", 200, ERRORS, amounts),
    Scenario("regression", "heavy tails", 100, ERRORS, partial(amounts, a=lambda rng, rows: rng.standard_t(2.5, rows))),
    Scenario(
        "regression",
        "normal against Laplace errors of equal variance",
        300,
        ("rmse",),
        partial(amounts, b=lambda rng, rows: rng.laplace(0, 0.5**0.5, rows)),
    ),
    Scenario("regression", "predictions in different units", 100, CORRELATIONS, partial(amounts, unit=9, offset=40)),
    Scenario("regression", "many rows, swapped in parts", 20_001, ("mae",), amounts),
    Scenario("ranking", "few queries", 8, LISTS, lists),
    Scenario("ranking", "scores on different scales", 50, LISTS, lists),
    Scenario("clustering", "different ids", 300, PARTITIONS, clusterings),
    Scenario("clustering", "different ids", 40, PARTITIONS, clusterings),
    Scenario("classification", "a is better", 300, (*LABELS, *AREAS), partial(scored, lead=0.7), is_null=False),
    Scenario(
        "regression",
        "a is better",
        200,
        ERRORS,
        partial(amounts, b=lambda rng, rows: rng.normal(0, 1.4, rows)),
        is_null=False,
    ),
    Scenario("ranking", "a is better", 50, LISTS, partial(lists, lead=0.6), is_null=False),
]
