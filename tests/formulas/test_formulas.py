"""A formula through every verb. Expected values come from NumPy, or from the catalogue's metric that it restates."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scoreline
from tests.asking import ask_many, codes, refusal
from tests.servers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.DataWarning")

PROFIT = {"key": "profit", "better": "higher", "formula": "mean(amount * y_pred * where(y_true == 1, 1, -3))"}
TOTAL = {**PROFIT, "formula": PROFIT["formula"].replace("mean", "sum")}
CAUGHT = {"key": "caught", "better": "higher", "formula": "sum(amount * y_true * y_pred) / sum(amount * y_true)"}


def gains(rows, cut=0.5, scores="y_score"):
    return rows.amount * (rows[scores] >= cut) * np.where(rows.y_true == 1, 1, -3)


def result(task, data, metric, **fields):
    item = metric if isinstance(metric, dict) else {"formula": metric}
    (found,) = scoreline.evaluate(task, data, metrics=[item], **fields).metrics.values()
    return found


def ends(found):
    return np.array([found.interval.low, found.interval.high])


def test_the_threshold_the_positive_class_and_groups(loans):
    named = loans.assign(y_true=np.where(loans.y_true, "fraud", "sound"))
    fields = {"threshold": 0.6, "pos_label": "fraud", "group_by": "region"}
    reply = scoreline.evaluate("classification", named, metrics=[PROFIT], **fields)
    assert not reply.warnings
    assert reply.metrics["profit"].value == pytest.approx(gains(loans, 0.6).mean())
    found = [group.metrics["profit"].value for group in reply.groups]
    assert found == pytest.approx(gains(loans, 0.6).groupby(loans.region).mean().tolist())


def test_more_classes_keep_their_labels():
    words = {"y_true": ["a", "b", "c", "c"], "y_pred": ["a", "c", "c", "b"]}
    assert result("classification", words, "mean(y_true == y_pred or y_true == 'b')").value == 0.75
    grades = {"y_true": [1, 5, 9, 9], "y_pred": [1, 9, 9, 1]}
    assert result("classification", grades, "mean(abs(y_true - y_pred))").value == 3


@pytest.mark.parametrize("scale", [1, 1e200])
def test_sums_honour_weights_and_counts(loans, scale):
    loans["w"] *= scale
    total = (gains(loans) * loans.w * loans.times).sum()
    fields = {"sample_weight": "w", "count": "times", "interval": True}
    whole = result("classification", loans, TOTAL, **fields)
    mean = result("classification", loans, PROFIT, **fields)
    assert whole.value == pytest.approx(total)
    assert ends(whole) == pytest.approx(ends(mean) * (loans.w * loans.times).sum())
    mixed = result("classification", loans, TOTAL["formula"] + " - 500", **fields)
    assert mixed.value == pytest.approx(total - 500)
    assert mixed.interval is None


@pytest.mark.parametrize("weights", [{}, {"sample_weight": "w"}, {"unit": "amount"}])
@pytest.mark.parametrize(
    ("task", "name", "formula"),
    [
        ("classification", "accuracy", "mean(y_true == y_pred)"),
        ("classification", "recall", "sum(y_true * y_pred) / sum(y_true)"),
        ("classification", "precision", "sum(y_true * y_pred) / sum(y_pred)"),
        ("classification", "f1", "2 * sum(y_true * y_pred) / (sum(y_true) + sum(y_pred))"),
        ("classification", "brier_score_loss", "mean((y_true - y_score) ** 2)"),
        ("classification", "log_loss", "-mean(log(where(y_true, y_score, 1 - y_score)))"),
        ("regression", "mean_absolute_error", "mean(abs(y_true - y_pred))"),
        ("regression", "root_mean_squared_error", "sqrt(mean((y_true - y_pred) ** 2))"),
        ("regression", "r2", "1 - mean((y_true - y_pred) ** 2) / (mean(y_true ** 2) - mean(y_true) ** 2)"),
    ],
)
def test_a_restated_metric(loans, task, name, formula, weights):
    fields = {"y_true": "y_true", "y_pred": "y_score"} if task == "regression" else {}
    own = {"formula": formula, "bounds": [None, 1] if name == "r2" else None}
    reply = scoreline.evaluate(task, loans, metrics=[name, own], interval=True, **fields, **weights)
    ours, restated = reply.metrics.values()
    assert restated.value == pytest.approx(ours.value, rel=1e-12)
    assert ends(restated) == pytest.approx(ends(ours), abs=np.ptp(ends(ours)) / 10)


def test_models_are_compared_on_their_own_predictions(loans):
    models = {"new": {"y_score": "y_score"}, "old": {"y_score": "old"}}
    (difference,) = scoreline.compare("classification", loans, models=models, metrics=[PROFIT]).differences
    paired = gains(loans) - gains(loans, scores="old")
    usual = stats.ttest_1samp(paired, 0).confidence_interval()
    assert (difference.difference, difference.verdict) == (pytest.approx(paired.mean()), "a_better")
    assert [difference.low, difference.high] == pytest.approx(usual, abs=np.ptp(usual) / 10)


def test_in_a_long_table_each_model_has_its_own_variables():
    edits = np.random.default_rng(0).poisson([[1], [3]], (2, 60))
    long = {"model": ["a"] * 60 + ["b"] * 60, "clip": [*range(60)] * 2, "edits": edits.ravel(), "words": [20] * 120}
    metrics = [{"formula": "sum(edits) / sum(words)", "better": "lower"}]
    (difference,) = scoreline.compare("statistics", long, model_by="model", pair_by="clip", metrics=metrics).differences
    assert difference.difference == pytest.approx((edits[0] - edits[1]).sum() / 1200)
    assert difference.verdict == "a_better"


@pytest.mark.parametrize(("metric", "reduce"), [(PROFIT, np.mean), (TOTAL, np.sum)])
def test_versus(loans, metric, reduce):
    reply = scoreline.evaluate("classification", loans, metrics=[metric], group_by="region", versus={"region": "north"})
    expected = reduce(gains(loans)[loans.region == "west"]) - reduce(gains(loans)[loans.region == "north"])
    versus = reply.groups[2].metrics["profit"].versus
    assert versus.low < versus.difference == pytest.approx(expected)


def test_rules(loans):
    rules = [
        {"metric": CAUGHT, "min": 0.4},
        {"metric": CAUGHT, "min": 0.5, "where": {"region": "west"}},
        {"metric": "profit", "min": -1e6, "evidence": True},
    ]
    reply = scoreline.check("classification", loans, metrics=[PROFIT], rules=rules)
    assert [rule.outcome for rule in reply.rules] == ["pass", "fail", "pass"]


def test_search_worst_plot_and_report(loans):
    found = scoreline.search("classification", loans, metric={**CAUGHT, "bounds": [0, 1]})
    assert found.slices[0].where == {"region": "west"}
    assert "amount" in found.over
    worst = scoreline.worst("classification", loans, metric=PROFIT, top=1).rows[0]
    assert gains(loans)[worst.index] == gains(loans).min()
    drawn = scoreline.plot("classification", loans, metric=PROFIT, group_by="region", format="vega-lite")
    assert f"{gains(loans)[loans.region == 'west'].mean():.2f}"[:-1] in drawn.content.decode()
    report = scoreline.report("classification", loans, metrics=[PROFIT], group_by="region", format="json")
    assert json.loads(report.content)["metrics"]["profit"]["value"] == pytest.approx(gains(loans).mean())


def test_what_rebuilds_rows_gives_a_right_answer_or_none(loans):
    fields = {"baseline": True, "permutation_test": {"permutations": 99}}
    restated = {"formula": "mean(y_true == y_pred)", "better": "higher"}
    ours, own = scoreline.evaluate("classification", loans, metrics=["accuracy", restated], **fields).metrics.values()
    assert (own.baseline, own.p_value) == pytest.approx((ours.baseline, ours.p_value))
    profit = result("classification", loans, PROFIT, **fields)
    assert (profit.baseline, profit.p_value) == (None, None)
    assert {each.code for each in profit.warnings} == {"no_baseline", "no_test"}


@pytest.mark.parametrize("metric", [CAUGHT, TOTAL])
def test_a_source_merges(loans, tmp_path, monkeypatch, metric):
    for number in range(4):
        loans[number::4].to_parquet(tmp_path / f"{number}.parquet", index=False)
    fields = {"metrics": [metric], "group_by": "region", "sample_weight": "w", "interval": True, "independent": True}
    expected = scoreline.evaluate("classification", loans, **fields).to_pandas()
    monkeypatch.setattr("scoreline.datasets.dataset.Dataset.can_gather", False)
    merged = scoreline.evaluate("classification", source=tmp_path, **fields).to_pandas()
    pd.testing.assert_frame_equal(merged, expected, rtol=1e-6)


def test_statistics_on_a_source_need_no_x(loans, tmp_path):
    loans.to_parquet(tmp_path / "loans.parquet")
    found = result("statistics", None, "sum(amount) / sum(times)", source=tmp_path, interval=True)
    assert found.interval.low < found.value == pytest.approx(loans.amount.sum() / loans.times.sum())


@pytest.mark.parametrize("formula", ["sum(a) / sum(b)", "1 - sum(a) / sum(b)", "sum(3 * a) / (sum(a) + sum(b))"])
def test_rounding_is_no_variation(formula):
    amounts = [120, 0, 75.5, 310, 0, 18] * 4
    found = result("statistics", {"a": amounts, "b": amounts}, formula, interval=True)
    assert (found.interval, [each.code for each in found.warnings]) == (None, ["no_interval"])


def test_a_share_that_does_not_vary_rests_on_its_denominator():
    rows = {"y_true": [1] * 10 + [0] * 290, "y_pred": [1] * 20 + [0] * 280, "amount": [5] * 300}
    found = result("classification", rows, {**CAUGHT, "bounds": [0, 1]}, interval=True)
    assert ends(found) == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson"), abs=0.05)


def test_wrong_bounds_and_estimates_are_refused(loans):
    with pytest.raises(scoreline.Invalid, match="outside its bounds"):
        result("classification", loans, {**PROFIT, "bounds": [0, 1]}, interval=True)
    with pytest.raises(scoreline.Invalid, match="estimate takes no formula"):
        result("classification", loans.assign(y_true=loans.y_true[::2]), PROFIT, estimate=True)
    with pytest.raises(scoreline.Invalid, match="ranking takes no formula"):
        result("ranking", loans, PROFIT, query_id="region")


def test_variables_as_arrays_and_missing_cells():
    body = {"y_true": [1, 2, 4], "y_pred": [2, 2, 2], "variables": {"price": [10, None, 1]}}
    body["metrics"] = [{"formula": "sum(price * (y_pred - y_true))"}]
    assert refusal(ask_many, "regression", **body).code == "missing_value"
    reply = ask_many("regression", **body, missing="drop")
    assert (reply["metrics"]["formula"]["value"], reply["n_dropped"]) == (8, 1)


def test_a_file_gives_numbers_or_text_as_the_formula_needs(tmp_path):
    (tmp_path / "saved.csv").write_text("Loan Amount;size;grade\n1,1;1,1;A\n1,10;1,10;B\n2,5;3;A\n")
    formula = "sum(`loan amount` * (grade == 'A'))\n / mean(where(0 < size < 2, size, 0))"
    assert result("statistics", tmp_path / "saved.csv", formula).value == pytest.approx(3.6 / (2.2 / 3))


@pytest.mark.parametrize("formula", ["sum(a) / sum(0 * a)", "mean(log(a - 2))", "mean(a) ** 9 ** 9 ** 9"])
def test_undefined_is_null(formula):
    found = ask_many("statistics", rows=[{"a": 1}, {"a": 3}], metrics=[{"formula": formula}])["metrics"]["formula"]
    assert (found["value"], codes(found)) == (None, ["undefined"])


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("mean(1 + amout)", ["Did you mean amount?", "character 10"]),
        ("mean(`é` + amount.real)", ["'amount.real'", "character 12"]),
        ("mean(amount) + amount", ["only inside mean", "character 16"]),
        ("mean(amount +* 2)", ["cannot be read", "character 14"]),
        ("mean(amount) # half\n / 2", ["cannot be read"]),
        ("mean(mean(amount))", ["'mean(amount)'"]),
        ("mean(len(region))", ["'len(region)'"]),
        ("mean(max(amount))", ["it takes 2"]),
        ("mean(region * 2)", ["region", "is text"]),
        ("mean(region == 1)", ["'region' is text"]),
        ("mean(amount == 'a')", ["is text"]),
        ("mean(" + "-" * 60 + "amount)", ["50 levels"]),
        ("mean(amount)" + " " * 1000, ["1,000 characters"]),
    ],
)
def test_mistakes(formula, said):
    rows = [{"amount": 1, "region": "north"}]
    problem = refusal(ask_many, "statistics", rows=rows, metrics=[{"formula": formula}])
    assert problem.status == 422
    assert all(words in problem.detail for words in said), problem.detail


def test_a_file_of_rules_on_the_command_line(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "rules.json").write_text(json.dumps([{"metric": CAUGHT, "min": 0.9}]))
    command = [
        sys.executable,
        "-m",
        "scoreline",
        "check",
        "classification",
        "loans.csv",
        "rules=@rules.json",
        "format=json",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT / "app")}, capture_output=True
    )
    (rule,) = json.loads(done.stdout)["rules"]
    assert (done.returncode, rule["metric"], rule["outcome"]) == (1, "caught", "fail")
