"""Verdicts on data that is skewed, scarce, serial or sliced."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.significance import populations as draw
from benchmarks.significance.scenarios import SCENARIOS
from benchmarks.significance.simulation import rates
from tests.asking import ask_comparison, assert_matches, codes
from tests.catalogue.shapes import taken

TRIALS = 200
MOST_ERRORS = stats.binom.ppf(0.995, TRIALS, 0.05) / TRIALS


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("log-normal target", "r2"),
        ("claims, sigma 2, varied prices", "mse"),
        ("1.5% events", "brier_score_loss"),
        ("2% of the rows weigh 49", "accuracy"),
        ("20 positives, nested finds", "recall"),
        ("one model seldom says yes", "precision"),
        ("days correlated 0.8, with `time`", "mae"),
    ],
)
def test_errors_stay_near_the_level(title, name):
    scenario = next(each for each in SCENARIOS if each.title == title)
    found = rates(replace(scenario, names=(name,)), TRIALS)[name]
    assert found.false_verdicts <= MOST_ERRORS
    assert not found.misses > MOST_ERRORS


@pytest.mark.parametrize("title", ["claims, sigma 2, varied prices", "5% claims, Pareto", "5% claims, sigma 1.5"])
def test_a_few_claims_give_no_verdict_for_the_lower_price(title):
    (scenario,) = (each for each in SCENARIOS if (each.title, each.rows) == (title, 500))
    assert rates(scenario, TRIALS)["mse"].false_verdicts <= 0.06


def test_claims_leave_a_verdict_on_absolute_errors():
    """No claim costs a model more than the gap between the prices, and 95% of the rows favour the lower one."""
    fields = draw.claims(np.random.default_rng(0), 500, 0, 2, 0.5)
    assert ask_comparison("regression", metrics="mae", **fields)["differences"][0]["verdict"] == "b_better"


def test_models_that_differ_on_few_rows_in_both_directions_get_students_test():
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    b = np.where(np.arange(1000) < 100, rng.normal(0, 1.3, 1000), a)
    reply = ask_comparison("regression", y_true=0 * a, models=[{"y_pred": a}, {"y_pred": b}], metrics="mae")
    (found,), expected = reply["differences"], stats.ttest_rel(abs(a), abs(b)).confidence_interval()
    assert found["high"] - found["low"] == pytest.approx(expected.high - expected.low, rel=0.1)


def test_a_scarce_side_counts_repeats_as_rows_and_groups_as_if_alone():
    fields, count = draw.claims(np.random.default_rng(3), 300, 0, 2, 0.5), np.arange(300) % 2 + 1

    def of_rows(rows, **more):
        models = [taken(model, rows) for model in fields["models"]]
        return ask_comparison("regression", y_true=fields["y_true"][rows], models=models, metrics="mse", **more)

    repeated = np.arange(300).repeat(count)
    (expected,) = of_rows(repeated)["differences"]
    grouped = of_rows(np.tile(repeated, 2), group_by={"g": np.arange(2).repeat(len(repeated))})["groups"][1]
    for reply in (of_rows(np.arange(300), count=count), of_rows(repeated, sample_weight=0 * repeated + 7.0), grouped):
        for name in ("low", "high", "p_value"):
            assert reply["differences"][0][name] == pytest.approx(expected[name], rel=1e-5)


def test_average_precision_on_50_rows_holds_the_true_difference():
    (scenario,) = (each for each in SCENARIOS if (each.population, each.rows) == (draw.rescaled, 50))
    assert rates(replace(scenario, names=("average_precision",)), 3000)["average_precision"].misses < 0.062


def test_without_bias_explained_variance_is_compared_as_r2_is():
    fields = draw.skewed_target(np.random.default_rng(0), 200, 1)
    for model in fields["models"]:
        model["y_pred"] -= np.mean(model["y_pred"] - fields["y_true"])
    expected, found = ask_comparison("regression", metrics=["r2", "explained_variance"], **fields)["differences"]
    for name in ("low", "high", "p_value"):
        assert found[name] == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize("names", [["mse", "r2"], ["mae", "wape"], ["rmse", "cv_rmse"]])
def test_a_value_over_a_shared_denominator_has_the_test_of_its_numerator(names):
    fields = draw.claims(np.random.default_rng(0), 300, 0.3, 0.5)
    plain, divided = ask_comparison("regression", metrics=names, **fields)["differences"]
    assert divided["p_value"] == pytest.approx(plain["p_value"], rel=1e-4)


@pytest.mark.parametrize("metric", ["recall", "f1", "roc_auc", "log_loss"])
def test_agreement_narrows_an_interval_only_as_rows_grow(metric):
    def reach(copies):
        scores = {"y_score": [0.1, 0.7, 0.8, 0.4]}
        fields = {"y_true": [0, 0, 1, 1], "count": [5 * copies] * 4, "models": [scores, scores]}
        return ask_comparison("classification", metrics=metric, **fields)["differences"][0]["high"]

    assert reach(1) > 0.05
    assert reach(100) == pytest.approx(reach(1) / 100, rel=0.1)


def test_a_p_value_is_never_0():
    cells = {"y_true": [1, 0], "count": [10**6] * 2, "models": [{"y_pred": [1, 0]}, {"y_pred": [0, 1]}]}
    assert all(0 < each["p_value"] < 1e-300 for each in ask_comparison("classification", **cells)["differences"])


def test_groups_are_one_family_and_each_is_tested_as_if_alone():
    fields, group = draw.amounts(np.random.default_rng(0), 400, 0.4), np.arange(400) ** 2 // 16_000
    asked = {"metrics": ["mae", "rmse", "r2", "median_absolute_error", "pearson_correlation", "spearman_correlation"]}
    groups = ask_comparison("regression", **fields, **asked, group_by={"g": group})["groups"]
    for family in zip(*(each["differences"] for each in groups), strict=True):
        adjusted = multipletests([row["p_value"] for row in family], method="holm")[1]
        assert_matches([row["p_adjusted"] for row in family], adjusted)
        assert [row["verdict"] != "inconclusive" for row in family] == list(adjusted <= 0.05)
    models = [taken(model, group == 3) for model in fields["models"]]
    alone = ask_comparison("regression", y_true=fields["y_true"][group == 3], models=models, **asked)
    for found, expected in zip(groups[3]["differences"], alone["differences"], strict=True):
        for name in ("low", "high", "p_value"):
            assert found[name] == pytest.approx(expected[name], rel=1e-5), found


def test_ranks_are_the_places_that_the_verdicts_allow():
    noise = np.random.default_rng(0).normal(size=(4, 200))
    models = [{"x": x - x.mean() + lead} for x, lead in zip(noise, (0, 2, 0.01, -2), strict=True)]
    reply = ask_comparison("statistics", models=models, metrics=["mean", "variance"])
    ranks = [model["metrics"]["mean"]["rank"] for model in reply["models"]]
    assert [(rank["low"], rank["high"]) for rank in ranks] == [(2, 3), (1, 1), (2, 3), (4, 4)]
    assert reply["models"][0]["metrics"]["variance"]["rank"] is None


def test_folds_widen_by_nadeau_and_bengios_factor():
    fields = draw.amounts(np.random.default_rng(0), 20_000, 0.01) | {"metrics": "mae"}
    (plain,), (folded,) = (ask_comparison("regression", **fields, **more)["differences"] for more in ({}, {"folds": 5}))
    factor = np.sqrt((1 / 5 + 1 / 4) / (1 / 5))
    assert (folded["high"] - folded["low"]) / (plain["high"] - plain["low"]) == pytest.approx(factor, rel=0.01)
    assert stats.norm.isf(plain["p_value"] / 2) / stats.norm.isf(folded["p_value"] / 2) == pytest.approx(
        factor, rel=0.01
    )


def test_serial_errors_without_time_are_named():
    fields = draw.days(np.random.default_rng(0), 365, 0, 0.8) | {"metrics": "mae"}
    assert codes(ask_comparison("regression", **fields)) == []
    assert codes(ask_comparison("regression", **fields | {"time": None})) == ["serial_errors"]


def test_accuracy_over_many_classes_gets_mcnemars_test():
    y, a, b = np.random.default_rng(0).integers(0, 60, (3, 3000))
    reply = ask_comparison("classification", y_true=y, models=[{"y_pred": a}, {"y_pred": b}], metrics="accuracy")
    expected = stats.binomtest(np.sum((a == y) & (b != y)), np.sum((a == y) != (b == y))).pvalue
    assert_matches(reply["differences"], [{"method": "mcnemar", "p_value": expected}])
