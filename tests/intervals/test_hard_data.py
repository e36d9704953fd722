"""Intervals on data that is serial, heavy-tailed or made of 0 and 1."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.coverage.simulation import coverage, ends
from tests.asking import ask, ask_many, assert_matches, codes, refusal
from tests.datasets.support import one, scatter


def simulated(title, name):
    (scenario,) = (each for each in SCENARIOS if (each.task, each.title) == ("regression", title))
    return coverage(replace(scenario, names=[name]), 300)[name]


@pytest.mark.parametrize(("ones", "rows"), [(1, 30), (0, 25), (25, 25)])
def test_a_mean_of_0_and_1_gets_wilsons_interval(ones, rows):
    low, high = proportion_confint(ones, rows, method="wilson")
    found = ask("mean", x=1 * (np.arange(rows) < ones), interval=True)["interval"]
    assert_matches(found, {"low": low, "high": high, "method": "wilson"})


@pytest.mark.parametrize(("rows", "sigma"), [(100, 1), (100, 1.5), (500, 1.5)])
def test_a_weighted_share_seldom_looks_better_than_it_is(rows, sigma):
    rng, trial = np.random.default_rng(0), np.arange(2000).repeat(rows)
    hits, weights = 1 * (rng.random(len(trial)) < 0.8), rng.lognormal(0, sigma, len(trial))
    fields = {"y_true": 0 * hits + 1, "y_pred": hits, "sample_weight": weights, "group_by": {"trial": trial}}
    groups = ask_many("classification", **fields, metrics="accuracy", interval=True)["groups"]
    low, high = np.transpose([ends(group["metrics"]["accuracy"]["interval"]) for group in groups])
    assert np.mean(low > 0.8) < 0.04
    assert np.mean(high < 0.8) < 0.045


def test_one_other_value_makes_it_no_proportion():
    assert ask("mean", x=[0, 1] * 200 + [2], interval=True)["interval"]["method"] == "skewed_t"


def test_the_standard_error_is_clustered_by_unit():
    rng = np.random.default_rng(0)
    unit, count = rng.integers(0, 9, 50), rng.integers(1, 4, 50)
    x = rng.normal(size=9)[unit] + rng.normal(size=50)
    fit = sm.OLS(x.repeat(count), np.ones(count.sum())).fit(cov_type="cluster", cov_kwds={"groups": unit.repeat(count)})
    assert_matches(ask("standard_error", x=x, unit=unit, count=count), {"value": fit.bse[0], "warnings": []})
    assert ask("standard_error", x=x, unit=0 * unit)["value"] is None


def test_time_restores_coverage_under_serial_errors():
    assert simulated("serial, with time", "mean_absolute_error").held > 0.9


def test_serial_errors_without_time_are_named():
    days = draw.days(np.random.default_rng(0), 365, 0.8)
    assert ask("mae", **days, interval=True)["warnings"] == []
    (warning,) = ask("mae", y_true=days["y_true"], y_pred=days["y_pred"], interval=True)["warnings"]
    assert warning["code"] == "serial_errors"
    assert " time" in warning["message"]


@pytest.mark.parametrize(("correlation", "expected"), [(0.8, ["serial_errors"]), (0, [])])
def test_serial_errors_in_a_source_are_named(tmp_path, correlation, expected):
    days = draw.days(np.random.default_rng(0), 3000, correlation)
    del days["time"]
    scatter(tmp_path, days)
    found = one("mae", tmp_path, interval=True)
    assert codes(found) == expected
    assert found["warnings"] == ask("mae", **days, interval=True)["warnings"]


@pytest.mark.parametrize("by", ["y_true", "y_pred"])
def test_a_sorted_file_is_not_serial(by):
    y_true, y_pred = np.random.default_rng(0).normal(size=(2, 500))
    order = np.argsort(y_true if by == "y_true" else y_pred)
    assert ask("mae", y_true=y_true[order], y_pred=y_pred[order], interval=True)["warnings"] == []


def test_time_orders_the_rows_whatever_their_order_and_spelling():
    days, order = draw.days(np.random.default_rng(1), 120, 0.8), np.random.default_rng(2).permutation(120)
    dated = days | {"time": np.datetime_as_string(np.datetime64("2025-11-20") + days["time"])}
    shuffled = {name: column[order] for name, column in dated.items()}
    assert_matches(ask("mae", **shuffled, interval=True), ask("mae", **days, interval=True))
    shuffled["time"] = ["/".join(day.split("-")[::-1]) for day in shuffled["time"]]
    assert_matches(ask("mae", **shuffled, interval=True), ask("mae", **days, interval=True))
    assert refusal(ask, "mae", y_true=[1, 2], y_pred=[1, 2], time=["2026-01-01", "soon"]).index == 1


def test_each_group_has_blocks_of_its_own():
    days, asked = draw.days(np.random.default_rng(3), 300, 0.8), {"metrics": ["mae", "r2"], "interval": True}
    groups = ask_many("regression", **days, **asked, group_by={"third": days["time"] // 100})["groups"]
    alone = ask_many("regression", **{name: column[100:200] for name, column in days.items()}, **asked)
    for name, result in alone["metrics"].items():
        assert ends(groups[1]["metrics"][name]["interval"]) == pytest.approx(ends(result["interval"]), rel=1e-6)


def test_with_unit_and_time_the_greater_error_counts():
    days = draw.days(np.random.default_rng(4), 365, 0.8)
    both = ask("mae", **days, unit=np.random.default_rng(5).permutation(365), interval=True)
    assert_matches(both["interval"], ask("mae", **days, interval=True)["interval"])


def test_a_heavy_tail_is_named_and_bounded():
    claims = draw.claims(np.random.default_rng(0), 2000, 2)
    reply = ask("mse", **claims, interval=True)
    assert codes(reply) == ["heavy_tail"]
    assert reply["value"] < 0.05 * np.exp(8) < reply["interval"]["high"]
    assert simulated("claims 2", "mean_squared_error").held > 0.88
    assert simulated("sales", "mean_squared_error").held > 0.92


def test_rare_losses_of_one_size_have_no_tail_to_extrapolate():
    errors = np.repeat([0.1, 30], [1990, 10])
    reply = ask("mse", y_true=0 * errors, y_pred=errors, interval=True)
    # Up to ln(40) rows may go unseen, each three times the 4-norm of those seen.
    reach = np.log(40) * 3 * 10**0.25 * 30**2 / 2000
    assert reply["interval"]["high"] - reply["value"] == pytest.approx(reach, rel=0.01)


def test_a_few_units_bound_a_loss_on_the_log_scale():
    # These are symmetric, so that Student's interval is all there is to widen.
    errors = np.array([1.0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12])
    reply = ask("mae", y_true=0 * errors, y_pred=errors, interval=True)
    reach = 2.200985 * errors.std(ddof=1) / np.sqrt(12)
    assert ends(reply["interval"]) == pytest.approx((6.5 - reach, 6.5 * np.exp(reach / 6.5)), rel=1e-4)


def test_a_high_r2_on_skewed_amounts_stays_high():
    rng = np.random.default_rng(0)
    level = rng.lognormal(5, 1.3, 3000)
    reply = ask("r2", y_true=level * rng.lognormal(0, 0.1, 3000), y_pred=level, interval=True)
    assert 0.9 < reply["interval"]["low"] < reply["value"] < reply["interval"]["high"] < 1


def test_a_tail_is_the_same_in_a_group_and_under_count():
    x, count = np.random.default_rng(1).lognormal(0, 2, 400), np.arange(400) % 3 + 1
    alone = ask("mean", x=x.repeat(count), interval=True)["interval"]
    asked = {"x": np.tile(x, 2), "count": np.tile(count, 2), "metrics": "mean", "interval": True}
    group = ask_many("statistics", **asked, group_by={"g": np.arange(800) // 400})["groups"][0]
    for found in (ask("mean", x=x, count=count, interval=True), group["metrics"]["mean"]):
        assert ends(found["interval"]) == pytest.approx(ends(alone), rel=1e-6)


def test_unos_concordance_with_no_horizon_allows_for_late_events():
    """Rows drop out evenly until the study ends, so that the last events weigh most."""

    def cohort(rng, rows):
        risk = rng.normal(size=rows)
        ends = 30 * rng.weibull(2, rows) * np.exp(-risk / 2)
        leaves = rng.triangular(0, 0, 20, rows)
        return {"duration": np.minimum(ends, leaves), "event": ends <= leaves, "y_score": risk}

    found = coverage(Scenario("survival", "late events", cohort, ["uno_concordance"], rows=600), 300)
    assert found["uno_concordance"].held > 0.92
