"""Requests that a gate must not let through, and the rows that would settle one."""

import json
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import NormalIndPower, TTestPower

import scoreline
from scoreline import Invalid

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 2, 2000)
GOOD, POOR = (1 / (1 + np.exp(-gap * (2 * TRUTH - 1) - RNG.normal(size=2000))) for gap in (1.5, 1))
MODELS = [{"name": "good", "y_score": GOOD}, {"name": "poor", "y_score": POOR}]


def judged(task, rule, **fields):
    return scoreline.check(task, **fields, rules=[rule]).rules[0]


def with_gaps(values, count):
    return [None] * count + list(values[count:].tolist())


@pytest.mark.parametrize("column", ["y_true", "y_pred"])
@pytest.mark.parametrize("evidence", [True, False])
def test_a_pass_overlooks_only_so_many_dropped_rows(column, evidence):
    def outcome(gaps, **rule):
        fields = {"y_true": TRUTH, "y_pred": TRUTH, column: with_gaps(TRUTH, gaps), "missing": "drop"}
        found = judged("classification", {"metric": "accuracy", "min": 0.9, "evidence": evidence, **rule}, **fields)
        return found.outcome, found.rows_needed, [each.code for each in found.warnings]

    assert outcome(20) == ("pass", None, [])
    assert outcome(21) == ("inconclusive", None, ["dropped_rows"])
    assert outcome(200, max_dropped=0.1)[0] == "pass"
    assert outcome(200, min=0, max=0.5)[0] == "fail"


def test_dropped_rows_count_in_each_group_and_on_both_sides_of_versus():
    fields = {"y_true": TRUTH, "y_pred": with_gaps(TRUTH, 10), "group_by": {"g": np.arange(2000) >= 200}}
    plain = judged("classification", {"metric": "accuracy", "min": 0.9}, **fields, missing="drop")
    assert [each.outcome for each in plain.groups] == ["inconclusive", "pass"]
    rule = {"metric": "accuracy", "versus": {"g": False}, "min_difference": -0.2}
    assert judged("classification", rule, **fields, missing="drop").outcome == "inconclusive"


@pytest.mark.parametrize("missing", [{}, {"missing": "drop"}])
def test_ignored_rows_are_not_dropped_ones(missing):
    fields = {"y_true": np.where(np.arange(2000) < 900, -100, TRUTH), "y_pred": TRUTH, "ignore_label": -100}
    assert judged("classification", {"metric": "accuracy", "min": 0.9}, **fields, **missing).outcome == "pass"


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("a", "b", "c")])
@pytest.mark.parametrize("metric", ["f1_macro", "balanced_accuracy", "recall", "specificity", "accuracy"])
def test_rows_of_one_class_are_judged_as_their_group_is(classes, metric):
    labels = np.array(classes)[np.arange(300) % len(classes)]
    table = pd.DataFrame({"y_true": labels, "y_pred": labels, "g": np.arange(300) % len(classes)})
    rules = [{"metric": metric, "min": 0.9, "where": {"g": group}} for group in range(len(classes))]
    *alone, grouped = scoreline.check(
        "classification", table, rules=[*rules, {"metric": metric, "min": 0.9, "group_by": "g"}]
    ).rules
    assert [(each.outcome, each.value) for each in alone] == [(each.outcome, each.value) for each in grouped.groups]


def test_only_a_proven_interval_is_evidence():
    with pytest.raises(Invalid, match="max_error has no interval"):
        judged(
            "regression", {"metric": "max_error", "max": 7}, y_true=GOOD, y_pred=POOR, interval={"method": "bootstrap"}
        )
    perfect = {"y_true": [0, 0, 1, 1], "y_score": [1, 2, 3, 4], "interval": {"method": "delong"}}
    reply = scoreline.check("classification", **perfect, rules=[{"metric": "roc_auc", "min": 0.99}])
    assert (reply.passed, [each.code for each in reply.warnings]) == (False, ["unused_option"])


@pytest.mark.parametrize(("metric", "bound"), [("log_loss", "min_difference"), ("roc_auc", "max_difference")])
def test_a_margin_follows_the_direction_and_a_bound_against_it_is_refused(metric, bound):
    def outcome(model, against, **rule):
        rule |= {"metric": metric, "model": model, "against": against}
        return judged("classification", rule, y_true=TRUTH, models=MODELS).outcome

    assert [outcome("good", "poor", margin=0), outcome("poor", "good", margin=0.01)] == ["pass", "fail"]
    assert outcome("poor", "good", margin=0.3) == "pass"
    with pytest.raises(Invalid, match="use margin"):
        outcome("poor", "good", **{bound: 0})


def test_a_relative_margin_is_a_share_of_the_other_model():
    slow = RNG.gamma(4, 50, 500)
    models = [{"name": "new", "x": 1.1 * slow + RNG.normal(size=500)}, {"name": "old", "x": slow}]
    rule = {"metric": "mean", "model": "new", "against": "old", "relative": True}
    passed, failed = (
        judged("statistics", rule | {"margin": each}, models=models, better="lower") for each in (0.12, 0.08)
    )
    assert (passed.outcome, failed.outcome) == ("pass", "fail")
    assert passed.value == pytest.approx(models[0]["x"].mean() / slow.mean() - 1)
    with pytest.raises(Invalid, match="Say which in better"):
        judged("statistics", rule | {"margin": 0.1}, models=models)
    with pytest.raises(Invalid, match=r"Write 5% as 0\.05"):
        judged("statistics", rule | {"margin": 5}, models=models, better="higher")


@pytest.mark.parametrize(("folds", "repeats"), [(5, 10), (2, 5), (10, 1)])
def test_scores_of_folds_get_nadeau_and_bengios_test(folds, repeats):
    rows = folds * repeats
    noise = stats.norm.ppf((np.arange(rows) + 0.5) / rows)
    lead = 1.1 + noise
    reply = scoreline.compare("statistics", models=[{"x": lead}, {"x": 0 * lead}], folds=folds, repeats=repeats)
    corrected = stats.t(rows - 1, lead.mean(), np.sqrt((1 / rows + 1 / (folds - 1)) * lead.var(ddof=1)))
    (found,) = reply.differences
    assert found.p_value == pytest.approx(2 * corrected.cdf(0), rel=1e-4)
    assert (found.low, found.high) == pytest.approx(corrected.interval(0.95), rel=1e-4)


def test_folds_must_account_for_the_rows():
    models = [{"x": GOOD[:50]}, {"x": POOR[:50]}]
    for fields in ({"folds": 5}, {"folds": 5, "repeats": 3}, {"repeats": 10}):
        with pytest.raises(Invalid, match="repeats"):
            scoreline.compare("statistics", models=models, **fields)
    assert scoreline.compare("statistics", models=models, folds=5, unit=np.arange(50)).differences[0].p_value > 0


@pytest.mark.parametrize(
    ("verb", "more"),
    [(scoreline.compare, {}), (scoreline.check, {"rules": [{"metric": "f1", "model": "good", "min": 0.5}]})],
)
def test_the_level_of_a_verdict_has_a_floor(verb, more):
    with pytest.raises(Invalid, match=r"at least 0\.5"):
        verb("classification", y_true=TRUTH, models=MODELS, interval={"level": 0.1}, **more)


def test_each_junit_case_has_a_name_of_its_own():
    rules = [{"metric": "roc_auc", "min": 0.5, "evidence": each} for each in (True, False)]
    reply = scoreline.check("classification", y_true=TRUTH, y_score=GOOD, rules=rules, format="junit")
    assert len({case.get("name") for case in ElementTree.fromstring(reply.content).iter("testcase")}) == 2


@pytest.mark.parametrize("evidence", [True, False])
def test_each_of_several_values_is_judged_in_each_group(evidence):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"u": rng.normal(size=600), "v": rng.normal(2, size=600), "g": np.arange(600) % 2})
    reference = pd.DataFrame(rng.normal(size=(600, 2)), columns=["u", "v"])
    rule = {"metric": "ks_distance", "group_by": "g", "max": 0.3, "allow_inconclusive": True, "evidence": evidence}
    reply = scoreline.check("drift", table, x=["u", "v"], reference=reference, rules=[rule])
    expected = [
        stats.ks_2samp(part[name], reference[name]).statistic for _, part in table.groupby("g") for name in "uv"
    ]
    assert [each.value for each in reply.rules[0].groups] == pytest.approx(expected)
    assert not reply.passed


def test_the_slope_of_each_class_is_judged_in_each_group():
    rng = np.random.default_rng(2)
    fields = {
        "y_true": rng.integers(0, 3, 900),
        "y_score": rng.dirichlet([2] * 3, 900),
        "group_by": {"g": np.arange(900) % 2},
    }
    rule = {"metric": {"name": "calibration_slope", "average": "none"}, "min": 0.8, "allow_inconclusive": True}
    assert [each.outcome for each in judged("classification", rule, **fields).groups] == ["fail"] * 6


def test_a_median_of_two_outputs_has_intervals():
    errors = np.random.default_rng(3).normal(size=(400, 2)) * [1, 3]
    fields = {"y_true": errors, "y_pred": 0 * errors, "interval": True}
    metrics = [{"name": "median_absolute_error", "multioutput": "raw_values"}]
    reply = scoreline.evaluate("regression", **fields, metrics=metrics, group_by={"g": np.arange(400) >= 200})
    for rows, part in ((slice(None), reply), (slice(200), reply.groups[0])):
        for found, column in zip(part.metrics["median_absolute_error"].interval_values, errors[rows].T, strict=True):
            alone = scoreline.metric("median_absolute_error", y_true=column, y_pred=0 * column, interval=True)
            assert found == alone.interval


def test_the_groups_of_a_comparison_with_dropped_rows_can_be_read():
    fields = {"y_true": with_gaps(TRUTH, 3), "models": MODELS, "group_by": {"g": np.arange(2000) % 2}}
    assert [each.n_dropped for each in scoreline.compare("classification", **fields, missing="drop").groups] == [2, 1]


def test_rules_on_many_subsets_hold_one_at_a_time():
    rows = 50_000
    table = pd.DataFrame(
        {"y_true": np.arange(rows) * 1.0, "y_pred": 0.0, "g": np.arange(rows) % 2, "k": np.arange(rows) % 100}
    )
    rules = [{"metric": "mae", "max": 1e9, "group_by": "g", "where": {"k": {"gte": each}}} for each in range(40)]
    peaks = []
    for count in (1, 1, 40):
        tracemalloc.start()
        scoreline.check("regression", table, rules=rules[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Each rule keeps only which rows it is about.
    assert peaks[2] - peaks[1] < 40 * rows * 3


def test_rows_needed_are_those_of_a_power_analysis():
    lead = 0.1 + stats.norm.ppf((np.arange(200) + 0.5) / 200)
    (found,) = scoreline.compare("statistics", models=[{"x": lead}, {"x": 0 * lead}]).differences
    assert found.rows_needed == pytest.approx(TTestPower().solve_power(0.1, alpha=0.05, power=0.8), rel=0.03)

    fields = {"y_true": [1, 1], "y_pred": [1, 0], "count": [400, 100], "rules": [{"metric": "accuracy", "min": 0.78}]}
    expected = NormalIndPower().solve_power(0.02 / 0.4, alpha=0.05, power=0.8, ratio=0)
    needed = json.loads(scoreline.check("classification", **fields, format="json").content)["rules"][0]["rows_needed"]
    assert needed == pytest.approx(expected, rel=0.04)
    assert (
        f"About {needed:,} rows would settle this."
        in scoreline.check("classification", **fields, format="text").content.decode()
    )


@pytest.mark.parametrize(("bias", "words"), [(0, "does better than guessing"), (3000, "does worse than guessing")])
def test_a_report_on_skewed_amounts_tests_the_model_against_guessing(bias, words):
    rng = np.random.default_rng(0)
    level = rng.lognormal(5, 1.3, 3000)
    truth = level * rng.lognormal(0, 0.1, 3000)
    reply = scoreline.report("regression", y_true=truth, y_pred=level + bias, format="text")
    assert words in reply.content.decode()


def test_rows_needed_in_versus_are_those_of_two_samples():
    noise = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    fields = {"x": np.append(noise, noise + 0.1), "group_by": {"g": np.arange(600) // 300}}
    reply = scoreline.evaluate("statistics", **fields, metrics="mean", versus="rest")
    expected = NormalIndPower().solve_power(0.1, alpha=0.05, power=0.8)
    assert [each.metrics["mean"].versus.rows_needed for each in reply.groups] == pytest.approx([expected] * 2, rel=0.04)


def test_no_number_of_rows_settles_a_maximum():
    errors = np.random.default_rng(0).normal(size=(2, 50))
    fields = {
        "y_true": np.zeros(50),
        "models": [{"name": "a", "y_pred": errors[0]}, {"name": "b", "y_pred": errors[1]}],
    }
    greatest, mean = scoreline.compare("regression", metrics=["max_error", "mae"], **fields).differences
    assert (greatest.verdict, greatest.rows_needed) == ("inconclusive", None)
    assert mean.rows_needed > 50
    rule = {"metric": "max_error", "model": "a", "against": "b", "margin": 0}
    (gate,) = scoreline.check("regression", rules=[rule], **fields).rules
    assert (gate.outcome, gate.rows_needed) == ("inconclusive", None)


def test_the_requests_versus_serves_a_rule_that_has_groups_of_its_own(client):
    rule = {"metric": "mae", "max_difference": 9, "group_by": {"site": ["a", "b"] * 4}, "evidence": False}
    body = {"y_true": [0] * 8, "y_pred": [1, 3] * 4, "versus": "rest", "rules": [rule]}
    for _ in range(3):
        assert client.post("/v1/check/regression", json=body).json()["rules"][0]["value"] == 2
