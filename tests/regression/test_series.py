"""Many series, with their pasts in a table of their own."""

import numpy as np
import pandas as pd
import pytest
from utilsforecast import losses

import scoreline
from tests.asking import ask, codes, refusal

NAMES = {"y_true": "y", "y_pred": "model", "series_id": "unique_id", "time": "ds"}


def panel(seed=0, series=12):
    """Series of unlike size and length, each with 5 to 9 forecasts."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(series):
        past, ahead = rng.integers(10, 30), rng.integers(5, 10)
        y, model = rng.gamma(3, 10.0**number % 7 + 1, (2, past + ahead))
        days, step = pd.date_range("2026-01-01", periods=past + ahead), np.arange(-past, ahead)
        parts.append(pd.DataFrame({"unique_id": f"s{number}", "ds": days, "y": y, "model": model, "step": step}))
    table = pd.concat(parts, ignore_index=True)
    return table[table.step >= 0], table.loc[table.step < 0, ["unique_id", "ds", "y"]]


def expected(name, scored, past, season=7):
    return getattr(losses, name)(scored, ["model"], season, past)["model"].mean()


def records(table):
    return table.assign(ds=table.ds.astype(str)).to_dict("records")


@pytest.mark.parametrize("name", ["mase", "rmsse"])
def test_agrees_with_utilsforecast_in_any_order_of_rows(name):
    scored, past = panel()
    want = pytest.approx(expected(name, scored, past))
    assert scoreline.metric(name, scored, history=past, season=7, **NAMES).value == want
    rows, history = (records(table.sample(frac=1, random_state=0)) for table in (scored, past))
    assert ask(name, rows=rows, history=history, season=7, **NAMES)["value"] == want
    renamed = past.rename(columns={"y": "sales"})
    assert scoreline.metric(name, scored, history=renamed, y_train="sales", season=7, **NAMES).value == want


def test_slices_and_naive_forecasts():
    scored, past = panel()
    last = {key: part.y.to_numpy() for key, part in past.groupby("unique_id")}
    for strategy, lag in (("seasonal", 7), (True, 1)):
        guesses = scored.assign(
            model=[last[key][step % lag - lag] for key, step in zip(scored.unique_id, scored.step, strict=True)]
        )
        fields = {"metrics": ["mase", "mae"], "season": 7, "baseline": strategy, "group_by": "step", **NAMES}
        reply = scoreline.evaluate("regression", scored.sample(frac=1, random_state=0), history=past, **fields)
        assert reply.metrics["mase"].baseline == pytest.approx(expected("mase", guesses, past))
        assert reply.metrics["mae"].baseline == pytest.approx((guesses.y - guesses.model).abs().mean())
        result = reply.groups[8].metrics["mase"]
        want = [expected("mase", table[table.step == 8], past) for table in (scored, guesses)]
        assert [result.value, result.baseline] == pytest.approx(want)


def test_a_seasonal_forecast_is_not_made_across_a_gap():
    scored, past = panel()
    for step in (0, 2):
        reply = scoreline.metric(
            "mase", scored[scored.step != step], history=past, season=7, baseline="seasonal", **NAMES
        )
        assert (reply.baseline, [warning.code for warning in reply.warnings]) == (None, ["no_baseline"])


def test_the_rest_is_scored_as_if_it_were_sent_alone():
    scored, past = panel()
    scored = scored.assign(part=scored.step // 3)
    fields = {"metrics": ["mase"], "season": 7, "group_by": "part", "versus": "rest", **NAMES}
    for part, group in enumerate(scoreline.evaluate("regression", scored, history=past, **fields).groups):
        own, rest = (expected("mase", scored[(scored.part == part) == side], past) for side in (True, False))
        assert group.metrics["mase"].versus.difference == pytest.approx(own - rest)


def test_where_leaves_the_past_whole():
    columns = {"y_true": [1, 9, 1, 9], "y_pred": [0, 7, 0, 7], "y_train": [1, 9, 2, 8]}
    assert ask("mase", **columns, where={"y_true": {"gt": 8}})["value"] == pytest.approx(2 / 7)


def test_a_history_that_holds_the_forecast_period_is_cut():
    scored, past = panel()
    reply = scoreline.metric("mase", scored, history=pd.concat([past, scored]), season=7, **NAMES)
    assert reply.value == pytest.approx(expected("mase", scored, past))
    assert [warning.code for warning in reply.warnings] == ["history_overlaps"]


def test_a_series_without_a_scale_is_left_out_by_name():
    scored, past = panel()
    past = past.assign(y=past.y.where(past.unique_id != "s3", 5.0))
    reply = ask("mase", rows=records(scored), history=records(past), season=7, **NAMES)
    assert reply["value"] == pytest.approx(expected("mase", scored[scored.unique_id != "s3"], past))
    assert codes(reply) == ["unscaled_series"]
    assert "s3" in reply["warnings"][0]["message"]


def test_a_missing_value_in_the_past_holds_its_place():
    scored, past = panel()
    past = past.assign(y=past.y.mask(np.arange(len(past)) % 11 == 3))
    reply = scoreline.metric("mase", scored, history=past, season=7, missing="drop", **NAMES)
    assert reply.value == pytest.approx(expected("mase", scored, past))


def test_series_are_the_units_of_an_interval():
    scored, past = panel()
    each = losses.mase(scored, ["model"], 7, past)["model"]
    interval = scoreline.metric(
        "mase", scored, history=past, season=7, interval=True, **NAMES | {"time": None}
    ).interval
    # Student's interval for 12 units, with the high end on the log scale.
    reach = 2.2 * each.sem()
    assert each.mean() - interval.low == pytest.approx(reach, rel=0.05)
    assert interval.high - each.mean() == pytest.approx(each.mean() * np.expm1(reach / each.mean()), rel=0.05)


@pytest.mark.parametrize(
    ("change", "code", "field"),
    [
        (lambda past: past[past.unique_id != "s3"], "unknown_series", "series_id"),
        (lambda past: pd.concat([past, past[:1]]), "repeated_key", "history"),
        (lambda past: past.assign(y=past.y.mask(past.index == 2)), "missing_value", "history"),
        (lambda past: past.drop(columns="y"), "missing_column", "history"),
        (lambda past: past.drop(columns="unique_id"), "missing_column", "history"),
        (lambda past: past.assign(ds=past.ds + pd.Timedelta(days=400)), "invalid_value", "history"),
    ],
)
def test_refusals(change, code, field):
    scored, past = panel()
    problem = refusal(ask, "mase", rows=records(scored), history=records(change(past)), **NAMES)
    assert (problem.code, problem.field) == (code, field)


def test_a_source_is_scored_as_the_same_table_is(tmp_path):
    scored, past = panel()
    scored.to_parquet(tmp_path / "forecasts.parquet", index=False)
    for more in ({"metrics": ["mase"], "history": past}, {"metrics": ["mae"]}):
        fields = {"season": 7, "interval": True, **NAMES, **more}
        (got,) = scoreline.evaluate("regression", source=str(tmp_path), **fields).metrics.values()
        (want,) = scoreline.evaluate("regression", scored, **fields).metrics.values()
        assert (got.value, got.interval.low) == pytest.approx((want.value, want.interval.low))


def test_a_search_slices_by_columns_that_the_history_lacks():
    scored, past = panel(series=120)
    store = scored.unique_id.str[-1]
    scored = scored.assign(store=store, model=scored.model.mask(store == "3", scored.model * 4))
    (weak,) = scoreline.search("regression", scored, history=past, metric="mase", season=7, **NAMES).slices
    assert (weak.where, weak.value) == ({"store": "3"}, pytest.approx(expected("mase", scored[store == "3"], past)))
