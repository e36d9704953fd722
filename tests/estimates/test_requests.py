import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import scoreline
from benchmarks.monitoring.estimates import SCENARIOS, coverage, multiclass, overconfident
from scoreline.core.catalogue import TASKS
from tests.asking import ask, ask_many, assert_matches, codes, refusal

# Four in five are positive at 0.7, and one in ten at 0.2. So many labels leave the calibration no error.
COUNTED = {
    "y_true": [1, 0, 1, 0, None, None],
    "y_score": [0.7, 0.7, 0.2, 0.2, 0.7, 0.2],
    "count": [8_000_000, 2_000_000, 1_000_000, 9_000_000, 50, 150],
    "group_by": {"week": [1, 1, 1, 1, 2, 2]},
    "estimate": True,
}
EXPECTED = {"y_true": [1, 0, 1, 0], "sample_weight": [40, 10, 15, 135]}


def half_labelled(population, rows, seed=0):
    rng = np.random.default_rng(seed)
    before, after = population(rng, rows, False), population(rng, rows, True)
    columns = {name: np.concatenate([before[name], after[name]]) for name in before}
    late = np.arange(2 * rows) >= rows
    return {**columns, "y_true": np.where(late, np.nan, columns["y_true"]), "group_by": {"late": late}}, after


def test_an_unlabelled_row_counts_as_each_class_by_its_calibrated_probability():
    oracles = {
        "f1": metrics.f1_score(**EXPECTED, y_pred=[1, 1, 0, 0]),
        "roc_auc": metrics.roc_auc_score(**EXPECTED, y_score=[0.7, 0.7, 0.2, 0.2]),
        "neg_log_loss": -metrics.log_loss(
            EXPECTED["y_true"], [0.7, 0.7, 0.2, 0.2], sample_weight=EXPECTED["sample_weight"]
        ),
    }
    reply = ask_many("classification", **COUNTED, metrics=list(oracles))
    first, second = reply["groups"]
    assert [(each["n"], each["n_unlabelled"]) for each in (reply, first, second)] == [(2e7, 200), (2e7, 0), (0, 200)]
    for name, expected in oracles.items():
        estimate = second["metrics"][name]["estimate"]
        assert second["metrics"][name]["value"] is None
        assert estimate["low"] < estimate["value"] == pytest.approx(expected, abs=1e-5)
        assert estimate["value"] < estimate["high"]
        value = first["metrics"][name]["value"]
        assert first["metrics"][name]["estimate"] == {"value": value, "low": value, "high": value}


def test_with_a_sure_calibration_the_interval_is_that_of_the_labels_own_chance():
    (_, group) = ask_many("classification", **COUNTED, metrics=["precision"], interval={"level": 0.99})["groups"]
    estimate = group["metrics"]["precision"]["estimate"]
    assert [estimate["low"], estimate["high"]] == pytest.approx(
        np.divide(stats.binom.interval(0.99, 50, 0.8), 50), abs=0.021
    )


def test_values_and_matrices_are_estimated_too():
    asked = [{"name": "recall", "average": "none"}, "confusion_matrix"]
    found = ask_many("classification", **COUNTED, metrics=asked)["groups"][1]["metrics"]
    assert found["recall"]["estimate"]["values"] == pytest.approx([135 / 145, 40 / 55], abs=1e-5)
    assert np.allclose(found["confusion_matrix"]["estimate"]["matrix"], [[135, 10], [15, 40]], atol=1e-3)


def test_curves_and_tables_are_estimated_too():
    reply = scoreline.evaluate("classification", **COUNTED, metrics=["roc_curve", "classification_report"])
    measured, (curve, report) = reply.groups[0].metrics["roc_curve"], reply.groups[1].metrics.values()
    assert measured.estimate.curve == measured.curve
    assert curve.curve is None
    assert_matches(curve.estimate.curve, {"threshold": [None, 0.7, 0.2]})
    assert curve.estimate.curve["tpr"] == pytest.approx([0, 40 / 55, 1], abs=1e-5)
    assert report.estimate.columns["precision"] == pytest.approx([0.9, 0.8], abs=1e-5)
    assert reply.metrics["classification_report"].estimate.columns["support"] == pytest.approx([11_000_145, 9_000_055])
    assert reply.table().num_rows == 4


@pytest.mark.parametrize("fields", [{"ignore_label": -100}, {"sample_weight": [0, 1, 1, 1, 1, 1]}])
def test_padding_in_the_first_row_is_no_truth_of_the_unlabelled_ones(fields):
    body = {"y_true": [-100, 0, 1, 0, 1, None], "y_score": [0.5, 0.2, 0.7, 0.6, 0.4, 0.5], "estimate": True}
    alone = ask("accuracy", **{**body, "y_true": body["y_true"][1:], "y_score": body["y_score"][1:]})
    assert_matches(
        ask("accuracy", **body, **fields), {"n_unlabelled": 1, "estimate": {"value": alone["estimate"]["value"]}}
    )


def test_measured_figures_are_those_of_the_labelled_rows_alone():
    columns, _ = half_labelled(overconfident, 300)
    del columns["group_by"]
    reply = scoreline.evaluate("classification", **columns, estimate=True, interval=True, baseline=True)
    alone = scoreline.evaluate(
        "classification", **{name: each[:300] for name, each in columns.items()}, interval=True, baseline=True
    )
    assert (reply.n, reply.n_unlabelled, reply.n_dropped) == (300, 300, None)
    for name, result in alone.metrics.items():
        ours = reply.metrics[name]
        assert (ours.value, ours.interval, ours.baseline) == (result.value, result.interval, result.baseline)


def test_a_table_keeps_estimates_in_columns_of_their_own():
    table = scoreline.evaluate("classification", **COUNTED, metrics=["accuracy"]).table().to_pydict()
    assert (table["value"], table["n"], table["n_unlabelled"]) == ([0.85, None], [2e7, 0], [0, 200])
    assert table["estimate_value"] == pytest.approx([0.85, 0.875], abs=1e-5)
    assert table["estimate_low"][1] < 0.875 < table["estimate_high"][1]


def test_reference_where_chooses_the_rows_that_calibrate():
    cells = [(1, 1, 9000), (1, 0, 1000), (2, 1, 6000), (2, 0, 4000), (3, None, 100)]
    rows = [{"month": month, "y_true": truth, "y_score": 0.9, "k": count} for month, truth, count in cells]
    asked = {"rows": rows, "count": "k", "group_by": "month", "metrics": ["accuracy"], "estimate": True}
    for chosen, expected in (({}, 0.75), ({"reference_where": {"month": 2}}, 0.6)):
        groups = ask_many("classification", **asked, **chosen)["groups"]
        assert [group["n"] for group in groups] == [10_000, 10_000, 0]
        assert groups[2]["metrics"]["accuracy"]["estimate"]["value"] == pytest.approx(expected, abs=1e-3)
    reply = ask_many("classification", **asked, reference_where={"month": 1}, where={"month": 3})
    assert (reply["n"], reply["n_unlabelled"], len(reply["groups"])) == (0, 100, 1)
    assert reply["metrics"]["accuracy"]["estimate"]["value"] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize(("population", "rows"), [(overconfident, 140_000), (multiclass(3), 5_000)])
def test_many_rows_come_near_what_the_late_labels_give(population, rows):
    columns, late = half_labelled(population, rows)
    reply = scoreline.evaluate("classification", **columns, metrics=["roc_auc"], estimate=True)
    true = metrics.roc_auc_score(late["y_true"], late["y_score"], multi_class="ovr")
    measured, estimate = reply.groups[0].metrics["roc_auc"].value, reply.groups[1].metrics["roc_auc"].estimate
    assert estimate.low < true < estimate.high < measured - 0.02


@pytest.mark.parametrize("metric", TASKS["classification"].metrics, ids=lambda metric: metric.name)
def test_every_weighted_metric_has_an_estimate(metric):
    columns, _ = half_labelled(overconfident, 60)
    asked = [{"name": metric.name, **metric.example_options}]
    try:
        alone = scoreline.evaluate(
            "classification", y_true=columns["y_true"][:60], y_score=columns["y_score"][:60], metrics=asked
        )
    except scoreline.Invalid:
        pytest.skip("It takes no binary scores.")
    result = (
        scoreline.evaluate("classification", **columns, metrics=asked, estimate=True).groups[1].metrics[metric.name]
    )
    if alone.metrics[metric.name].value is not None and metric.takes_weights(metric.defaults):
        assert result.estimate.low <= result.estimate.high
        assert result.estimate.value is not None


@pytest.mark.parametrize("title", ["overconfident, scarce", "votes of 10 trees"])
def test_intervals_cover(title):
    covered, _, _ = coverage(SCENARIOS[title], np.random.default_rng(0), 30)
    assert np.mean(list(covered.values())) > 0.85


def test_scores_beyond_the_labelled_ones_get_a_warning():
    reply = ask("accuracy", y_true=[0, 1, 0, 1, None], y_score=[0.4, 0.45, 0.5, 0.55, 0.99], estimate=True)
    assert "extrapolated" in codes(reply)


def test_dropped_rows_are_not_the_unlabelled_ones():
    body = {"y_true": [0, 1, 0, None, None, 1], "y_score": [0.2, 0.7, 0.6, 0.5, None, None], "estimate": True}
    assert_matches(ask("accuracy", **body, missing="drop"), {"value": 2 / 3, "n": 3, "n_unlabelled": 1, "n_dropped": 2})
    assert refusal(ask, "accuracy", **body).index == 4


@pytest.mark.parametrize(
    ("body", "code", "field"),
    [
        ({"y_true": [0, 1, None], "y_pred": [0, 1, 1]}, "missing_column", "y_score"),
        ({"y_true": [None, None], "y_score": [0.1, 0.9]}, "empty", "y_true"),
        ({"y_true": [1, 1, None], "y_score": [0.1, 0.9, 0.5]}, "one_class", "estimate"),
        ({"y_true": [[0, 1], [1, 1], None], "y_score": [[0.1, 0.9]] * 3}, "not_multilabel", "estimate"),
        (
            {"rows": [{"y_true": 1, "y_score": 0.5}], "reference_where": {"y_true": 1}, "estimate": False},
            "conflicting_options",
            "reference_where",
        ),
    ],
)
def test_refusals(body, code, field):
    problem = refusal(ask, "accuracy", **{"estimate": True, **body})
    assert (problem.code, problem.field) == (code, field)


@pytest.mark.parametrize(("truth", "is_doubted"), [([1, 0, 1, 0], False), ([0, 1, 0, 1], True)])
def test_only_labelled_rows_can_show_a_score_to_be_worse_than_chance(truth, is_doubted):
    body = {"y_true": [*truth, None], "y_score": [0.7, 0.7, 0.3, 0.3, 0.1], "count": [80, 20, 20, 80, 5000]}
    assert ("worse_than_chance" in codes(ask("roc_auc", **body, estimate=True))) == is_doubted
