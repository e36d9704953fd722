"""A seeded sample of `python -m benchmarks.crossing`, and the right values where it once found wrong ones."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import scoreline
from benchmarks.crossing import cross, sampled_cases, subjects
from scoreline.core.catalogue import METRICS

CASES = 42
RANDOM = np.random.default_rng(0)
GROUP = np.array(["a", "b", "b"] * 100)


def test_every_metric_has_a_shape_to_be_crossed_in():
    assert {subject.metric for subject in subjects()} == {metric.name for metric in METRICS}


def test_a_sample_is_answered_alike_at_every_door_and_in_every_format(client):
    answered = 0
    for case in sampled_cases(CASES, seed=0):
        print(case)
        answered += cross(case, client)
    assert answered > CASES / 2


def test_each_column_has_its_distance_in_each_group():
    now = {name: RANDOM.normal(size=300) for name in "uv"}
    before = {name: RANDOM.normal(size=200) for name in "uv"}
    fields = {"x": ["u", "v"], "reference": pd.DataFrame(before), "group_by": "g", "metrics": "ks_distance"}
    table = scoreline.evaluate("drift", pd.DataFrame(now | {"g": GROUP}), **fields).table().to_pylist()
    assert {(row["g"], row["label"]): row["value"] for row in table} == pytest.approx(
        {(g, name): stats.ks_2samp(now[name][g == GROUP], before[name]).statistic for g in "ab" for name in "uv"}
    )


def test_a_value_for_each_row_has_as_many_rows_as_its_group():
    features = RANDOM.normal(size=(300, 2))
    clusters = RANDOM.integers(3, size=300)
    fields = {"y_pred": clusters, "features": features, "group_by": {"g": GROUP}, "metrics": "silhouette_samples"}
    rows = json.loads(scoreline.evaluate("clustering", **fields, format="rows").content)
    for g in "ab":
        expected = metrics.silhouette_samples(features[g == GROUP], clusters[g == GROUP])
        assert [row["value"] for row in rows if row["g"] == g] == pytest.approx(expected)


def test_the_groups_of_a_comparison_count_their_dropped_rows():
    truth = np.where(np.arange(300) < 6, np.nan, RANDOM.normal(size=300))
    models = [{"name": name, "y_pred": RANDOM.normal(size=300)} for name in "mn"]
    reply = scoreline.compare("regression", y_true=truth, models=models, group_by={"g": GROUP}, missing="drop")
    assert [(group.n, group.n_dropped) for group in reply.groups] == [(98, 2), (196, 4)]
