"""A comparison and a permutation test, each against intervals for the same models and metrics."""

from functools import partial

import numpy as np

from benchmarks import shapes
from benchmarks.measuring import Row, agree, cost, race
from benchmarks.trials import ask

MILLION = 1_000_000
MOST = 4
SECONDS = 2


def classifiers():
    columns = shapes.binary(MILLION)
    score = columns["y_score"]
    other = (score + np.random.default_rng(1).normal(0, 0.1, MILLION)).clip(0.001, 0.999)
    return {"y_true": columns["y_true"]}, [{"y_score": score}, {"y_score": other}]


def comparison(_, **fields):
    shared, models = classifiers()
    shared |= fields
    ours, base = race(
        partial(ask, "compare", "classification", {**shared, "models": models}),
        lambda: [ask("evaluate", "classification", {**shared, **own, "interval": True}) for own in models],
        seconds=SECONDS,
    )
    for row in ours.result["differences"]:
        first, second = (each["metrics"][row["metric"]]["value"] for each in base.result)
        agree(row["difference"], first - second)
    yield cost(ours.seconds, base.seconds, "evaluate with intervals, for both models", MOST)


def permutation_test(_):
    shared, (model, _) = classifiers()
    asking = partial(ask, "evaluate", "classification")
    fields = {**shared, **model, "metrics": ["roc_auc"]}
    ours, base = race(
        *(partial(asking, {**fields, name: True}) for name in ("permutation_test", "interval")), seconds=SECONDS
    )
    agree(ours.result["metrics"]["roc_auc"]["p_value"], 1 / 1001)
    yield cost(ours.seconds, base.seconds, "evaluate with an interval", MOST)


ROWS = [
    Row("targets/compare", "The default comparison of two classifiers, 1M rows", comparison),
    Row(
        "targets/compare-groups",
        "The same in 1,000 groups",
        lambda services: comparison(services, group_by={"shop": np.arange(MILLION) % 1000}),
    ),
    Row("targets/permutation-test", "A permutation test of ROC AUC, 1M rows", permutation_test),
]
