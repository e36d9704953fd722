"""Weights that decay with age leave old groups with so little that products of their sums would underflow."""

import numpy as np
import pytest

from tests.asking import ask_many, assert_matches
from tests.datasets.support import many, write

RNG = np.random.default_rng(0)
GROUP = np.arange(200) % 5
SCALES = np.array([1, 1e-60, 1e-200, 0, 1e-300])
WEIGHT = RNG.random(200) + 0.5
TRUTH = RNG.integers(0, 2, 200)
SCORE = 0.3 * TRUTH + 0.7 * RNG.random(200)
REQUESTS = {
    "classification": ({"y_true": TRUTH, "y_score": SCORE}, ["roc_auc", "average_precision"]),
    "regression": ({"y_true": SCORE + RNG.random(200), "y_pred": SCORE}, ["spearman_correlation", "kendall_tau"]),
}


@pytest.mark.parametrize("task", REQUESTS)
@pytest.mark.parametrize("from_source", [False, True])
def test_a_group_equals_its_rows_sent_alone_with_ordinary_weights(task, from_source, tmp_path):
    columns, metrics = REQUESTS[task]
    options = {"metrics": metrics, "interval": {"resamples": 40}, "baseline": True}
    weighted = {**columns, "sample_weight": WEIGHT * SCALES[GROUP]}
    if from_source:
        write(tmp_path / "a.parquet", {**weighted, "g": GROUP})
        reply = many(task, tmp_path, group_by="g", **options)
    else:
        reply = ask_many(task, group_by={"g": GROUP}, **weighted, **options)
    for key in np.flatnonzero(SCALES):
        own = {name: column[key == GROUP] for name, column in {**columns, "sample_weight": WEIGHT}.items()}
        alone = ask_many(task, **own, **options)
        assert_matches(reply["groups"][key]["metrics"], alone["metrics"], rel=1e-6)
    assert reply["groups"][3]["metrics"][metrics[0]]["value"] is None


def test_totals_keep_the_scale_of_the_weights():
    weights = WEIGHT * SCALES[GROUP]
    columns = {"y_true": TRUTH, "y_pred": TRUTH, "sample_weight": weights, "group_by": {"g": GROUP}}
    reply = ask_many("classification", metrics=["confusion_matrix"], **columns)
    total = np.sum(reply["groups"][2]["metrics"]["confusion_matrix"]["matrix"])
    assert total / weights[GROUP == 2].sum() == pytest.approx(1)


@pytest.mark.parametrize("scale", [1, 1e250])
def test_a_faint_group_counts_for_nothing_in_the_rest(scale):
    weights = WEIGHT * scale * np.array([1, 1, 1, 1, 1e-200])[GROUP]
    columns = {"y_true": TRUTH, "y_score": SCORE, "sample_weight": weights, "g": GROUP}

    def rest(rows):
        own = {name: column[rows] for name, column in columns.items()}
        reply = ask_many("classification", metrics=["roc_auc"], versus="rest", group_by={"g": own.pop("g")}, **own)
        return reply["groups"][0]["metrics"]["roc_auc"]["versus"]["difference"]

    assert rest(GROUP < 5) == pytest.approx(rest(GROUP < 4))
