"""Each of a result's `values` has the interval that it would have if it were asked for alone."""

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import scoreline
from tests.asking import ask, ask_many, assert_matches, codes
from tests.catalogue.shapes import ROWS, named_shapes, taken
from tests.datasets.support import SMALL, assert_same, one, scatter

CLASSES = named_shapes("classification", 0)
OUTPUTS = named_shapes("regression", 0)["matrix"]


def test_each_recall_has_wilsons_interval():
    reply = ask(
        "recall",
        y_true=[0] * 40 + [1] * 30 + [2] * 20,
        y_pred=[0] * 50 + [1] * 25 + [2] * 15,
        average="none",
        interval=True,
    )
    low, high = proportion_confint([40, 20, 15], [40, 30, 20], method="wilson")
    assert_matches(reply["interval_values"], [{"low": a, "high": b} for a, b in zip(low, high, strict=True)])
    assert (reply["interval"], reply["warnings"]) == (None, [])


@pytest.mark.parametrize("shape", CLASSES)
@pytest.mark.parametrize("name", ["f1", "neg_false_positive_rate", "markedness", "roc_auc", "calibration_slope"])
def test_each_class_as_alone(name, shape):
    metrics = [{"name": name, "average": "none"}]
    classes = range(2 + list(CLASSES).index(shape))
    metrics += [{"name": name, "key": str(label), "pos_label": label} for label in classes]
    each, *alone = ask_many("classification", **CLASSES[shape], metrics=metrics, interval=True)["metrics"].values()
    assert_matches(each["interval_values"], [result["interval"] for result in alone])
    assert any(each["interval_values"])


@pytest.mark.parametrize("name", ["mean_absolute_error", "r2", "neg_root_mean_squared_error"])
def test_each_output_as_alone(name):
    each = ask(name, **OUTPUTS, multioutput="raw_values", interval=True)["interval_values"]
    alone = [ask(name, **taken(OUTPUTS, np.s_[:, place]), interval=True)["interval"] for place in range(2)]
    for end in ("low", "high"):
        assert [interval[end] for interval in each] == pytest.approx([interval[end] for interval in alone], rel=1e-6)


def test_each_quantile_as_alone_and_one_warning_names_those_with_none():
    x, q = np.random.default_rng(0).normal(size=200), [0.001, 0.5, 0.8]
    reply = ask("quantiles", x=x, q=q, interval=True)
    assert_matches(reply["interval_values"], [ask("quantiles", x=x, q=[each], interval=True)["interval"] for each in q])
    assert (codes(reply), reply["interval_values"][0]) == (["no_interval"], None)
    assert "for 0.001:" in reply["warnings"][0]["message"]


def test_groups_and_tables_have_them():
    columns, keys = CLASSES["multiclass"], np.arange(ROWS) % 3
    request = {"metrics": [{"name": "recall", "average": "none"}], "interval": True, "labels": [0, 1, 2]}
    alone = [ask_many("classification", **taken(columns, keys == key), **request)["metrics"] for key in range(3)]
    groups = ask_many("classification", **columns, **request, group_by={"g": keys})["groups"]
    assert [group["metrics"] for group in groups] == alone
    table = scoreline.evaluate("classification", **columns, **request, group_by={"g": keys}).table()
    assert table["low"].to_pylist() == [
        each and each["low"] for own in alone for each in own["recall"]["interval_values"]
    ]


@pytest.mark.parametrize("name", ["roc_auc", "f1"])
def test_a_source_has_them_without_gathering(tmp_path, monkeypatch, name):
    monkeypatch.setattr("scoreline.datasets.dataset.Dataset.can_gather", False)
    scatter(tmp_path, CLASSES["multiclass"], files=2)
    request = {"average": "none", "interval": True}
    assert_same(one(name, tmp_path, SMALL, **request), ask(name, **CLASSES["multiclass"], **request))
