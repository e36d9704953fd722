"""Forecasts as hubs, scoringutils and Nixtla's libraries hold them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss
from utilsforecast import losses

import scoreline
from tests.regression.oracles import FORECASTS

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=30)
MATRIX = np.sort(RNG.normal(size=(30, 5)), axis=1)
WIS = 2 * np.mean([mean_pinball_loss(TRUTH, MATRIX[:, place], alpha=level) for place, level in enumerate(LEVELS)])
MEDIAN_ERROR = np.abs(TRUTH - MATRIX[:, 2]).mean()
LONG = pd.DataFrame(
    {"day": np.arange(30).repeat(5), "level": LEVELS * 30, "y_true": TRUTH.repeat(5), "y_pred": MATRIX.ravel()}
).sample(frac=1, random_state=0)
BY_LEVEL = {"quantile_by": "level", "pair_by": "day"}


def values(reply):
    return {name: result.value for name, result in reply.metrics.items()}


def test_a_long_table_gives_what_its_matrix_gives():
    reply = scoreline.evaluate("regression", LONG, **BY_LEVEL)
    assert (reply.n, values(reply)) == (30, pytest.approx({"crps": WIS, "mean_absolute_error": MEDIAN_ERROR}))
    reply = scoreline.evaluate("regression", LONG, sample_by="level", pair_by="day")
    want = {"crps": FORECASTS["crps"](TRUTH, MATRIX), "mean_absolute_error": MEDIAN_ERROR}
    assert values(reply) == pytest.approx(want)


def test_a_long_table_serves_every_verb():
    table = LONG.assign(half=LONG.day // 15, noise=np.arange(150))
    halves = scoreline.evaluate("regression", table, **BY_LEVEL, group_by="half", metrics=["wis"]).groups
    assert np.mean([half.metrics["wis"].value for half in halves]) == pytest.approx(WIS)
    rule = {"metric": "wis", "max": 10, "where": {"half": 1}, "evidence": False}
    (judged,) = scoreline.check("regression", table, **BY_LEVEL, rules=[rule]).rules
    assert (judged.n, judged.value) == (15, pytest.approx(halves[1].metrics["wis"].value))
    assert scoreline.search("regression", table, **BY_LEVEL).n == 30
    hub = pd.concat([table.assign(team="a"), table.assign(team="b", y_pred=table.y_true)])
    listed = {"data": table.assign(b=table.y_true), "models": [{"y_pred": "y_pred"}, {"y_pred": "b"}]}
    for sent in ({"data": hub, "model_by": "team"}, listed):
        (difference,) = scoreline.compare("regression", **sent, **BY_LEVEL, metrics=["wis"]).differences
        assert difference.difference == pytest.approx(WIS)


def test_a_forecast_that_lacks_a_level_can_be_dropped():
    reply = scoreline.metric("wis", LONG[1:], **BY_LEVEL, missing="drop")
    assert (reply.n, reply.n_dropped) == (29, 1)


@pytest.mark.parametrize(
    ("table", "fields", "code"),
    [
        (LONG[1:], {}, "unmatched_rows"),
        (pd.concat([LONG, LONG]), {}, "repeated_row"),
        (LONG.assign(y_true=np.arange(150)), {}, "unmatched_rows"),
        (LONG.assign(level=LONG.level * 100), {}, "out_of_domain"),
        (LONG, {"pair_by": None}, "missing_column"),
        (LONG, {"quantile_by": None}, "missing_column"),
        (LONG, {"quantiles": [0.1, 0.3, 0.5, 0.7, 0.9]}, "conflict"),
    ],
)
def test_refusals(table, fields, code):
    with pytest.raises(scoreline.Invalid) as raised:
        scoreline.metric("wis", table, **BY_LEVEL | fields)
    assert raised.value.code == code


@pytest.mark.parametrize("sent", [{}, {"quantiles": LEVELS}])
@pytest.mark.parametrize(
    "names",
    [
        "q0.05 q0.25 q0.5 q0.75 q0.95",
        "p5 p25 p50 p75 p95",
        "0.05 0.25 0.5 0.75 0.95",
        "m-lo-90 m-lo-50 m m-hi-50 m-hi-90",
    ],
)
def test_names_give_the_levels_in_any_order(names, sent):
    table = pd.DataFrame(MATRIX, columns=names.split()).assign(y_true=TRUTH)
    shuffled = list(table.columns[[2, 4, 0, 1, 3]])
    reply = scoreline.evaluate("regression", table, y_pred=shuffled, metrics=["wis", "mae"], **sent)
    assert (values(reply), reply.warnings) == (pytest.approx({"wis": WIS, "mae": MEDIAN_ERROR}), [])


def test_numbered_members_are_no_levels():
    names = ["p1", "p2", "p3", "p4", "p5"]
    table = pd.DataFrame(MATRIX, columns=names).assign(y_true=TRUTH)
    assert scoreline.metric("crps", table, y_pred=names).value == pytest.approx(FORECASTS["crps"](TRUTH, MATRIX))


def test_crossed_ends_are_put_in_order_and_counted():
    table = {"y_true": [1, 2.5, 5], "m-lo-80": [0, 3, 3], "m-hi-80": [2, 2, 4]}
    asked = ["interval_coverage", "interval_width", "winkler_score"]
    reply = scoreline.evaluate("regression", table, y_lower="m-lo-80", y_upper="m-hi-80", metrics=asked)
    assert list(values(reply).values()) == pytest.approx([2 / 3, 4 / 3, (4 + 2 / 0.2) / 3])
    assert [(each.code, each.message[:14]) for each in reply.warnings] == [("crossed_intervals", "In 1 of 3 rows")]


DAYS = pd.date_range("2026-01-01", periods=60)
NIXTLA = {"y_true": "y", "series_id": "unique_id", "time": "ds", "season": 7}
MODELS = ["ETS", "Theta", "SeasonalNaive"]


def back_test():
    """Twelve series of very different size, and four windows of ten days that overlap."""
    rng = np.random.default_rng(1)
    series = {f"s{number}": rng.gamma(2, 30.0**-number, 60).cumsum() for number in range(12)}
    history = pd.concat(pd.DataFrame({"unique_id": key, "ds": DAYS, "y": y}) for key, y in series.items())
    windows = []
    for key, y in series.items():
        for end in (29, 36, 43, 50):
            actual = y[end : end + 10]
            models = {"ETS": actual * rng.normal(1, 0.01, 10), "Theta": actual * rng.normal(1, 0.1, 10)}
            models["SeasonalNaive"] = np.resize(y[end - 7 : end], 10)
            keys = {"unique_id": key, "ds": DAYS[end : end + 10], "cutoff": DAYS[end - 1], "y": actual}
            windows.append(pd.DataFrame(keys | models))
    return pd.concat(windows).sample(frac=1, random_state=0), history


def test_a_cross_validation_frame_is_scored_and_compared_as_utilsforecast_scores_it():
    frame, history = back_test()
    models = [{"name": name, "y_pred": name} for name in MODELS]
    asked = {"metrics": ["mase", "rmsse", "mae"], "group_by": "cutoff", "baseline": "seasonal", **NIXTLA}
    reply = scoreline.compare("regression", frame, history=history, models=models, **asked)
    want = {name: getattr(losses, name)(frame, MODELS, 7, history) for name in ("mase", "rmsse")}
    want["mae"] = losses.mae(frame, MODELS)
    for name, table in want.items():
        by_cutoff = table.groupby("cutoff")[MODELS].mean().to_numpy()
        for part, expected in zip((reply, *reply.groups), (table[MODELS].mean(), *by_cutoff), strict=True):
            assert [model.metrics[name].value for model in part.models] == pytest.approx(list(expected), rel=1e-9)
            assert part.models[0].metrics[name].baseline == pytest.approx(list(expected)[2], rel=1e-9)
    assert reply.differences[1].verdict == "a_better"
    assert "history_overlaps" not in [each.code for each in reply.warnings]


def test_the_route_of_any_metric_takes_the_cutoff_unasked():
    frame, history = back_test()
    reply = scoreline.metric("mae", frame, history=history, y_pred="SeasonalNaive", baseline="seasonal", **NIXTLA)
    assert reply.baseline == pytest.approx(reply.value)


def test_a_history_that_stops_at_the_first_cutoff_gives_no_naive_forecast():
    frame, history = back_test()
    history = history[history.ds <= frame.cutoff.min()]
    reply = scoreline.metric("mase", frame, history=history, y_pred="ETS", baseline="naive", **NIXTLA)
    assert reply.value == pytest.approx(losses.mase(frame, ["ETS"], 7, history).ETS.mean())
    assert reply.baseline is None


def test_several_cutoffs_need_times():
    frame, history = back_test()
    with pytest.raises(scoreline.Invalid, match="name its column of times"):
        scoreline.metric("mase", frame, history=history, y_pred="ETS", **NIXTLA | {"time": None})


def test_without_a_past_a_column_called_cutoff_is_any_other():
    assert scoreline.metric("mae", {"y_true": [1, 2], "y_pred": [1, 3], "cutoff": ["low", None]}).value == 0.5


def test_a_long_table_has_a_report():
    table = LONG.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(LONG.day, "D"), store=LONG.day // 3)
    assert f"{WIS:.3f}"[:4] in str(scoreline.report("regression", table, **BY_LEVEL))


def test_the_models_of_a_long_table_can_be_groups():
    both = pd.concat([LONG.assign(model="a"), LONG.assign(model="b", y_pred=LONG.y_true + 2)])
    reply = scoreline.evaluate("regression", both, group_by="model", metrics=["crps"], **BY_LEVEL)
    assert [(group.n, group.metrics["crps"].value) for group in reply.groups] == [
        (30, pytest.approx(WIS)),
        (30, pytest.approx(2)),
    ]


def test_a_source_counts_the_crossed_intervals_of_all_its_rows(tmp_path):
    table = pd.DataFrame({"y_true": 1.0, "y_lower": np.repeat([0.0, 3.0], [5000, 7]), "y_upper": 2.0})
    for name in "ab":
        table.to_parquet(tmp_path / f"{name}.parquet")
    (warning,) = scoreline.metric("interval_coverage", source=str(tmp_path)).warnings
    assert warning.message.startswith("In 14 of 10,014 rows")


def test_one_draw_is_no_ensemble_but_the_baseline_of_several_is_a_point():
    truth = np.array([1.0, 2, 6])
    sent = {"y_true": truth, "y_pred": truth + 1, "sample_by": [0, 0, 0], "pair_by": {"id": [0, 1, 2]}}
    with pytest.raises(scoreline.Invalid, match="point_forecast"):
        scoreline.metric("crps", **sent)
    reply = scoreline.metric("crps", y_true=truth, y_pred=truth[:, None] + [-1, 1], baseline=True)
    assert reply.baseline == pytest.approx(np.abs(truth - truth.mean()).mean())


def test_a_pinball_loss_reads_the_quantile_that_it_judges():
    reply = scoreline.metric("mean_pinball_loss", LONG, **BY_LEVEL, alpha=0.95)
    assert reply.value == pytest.approx(mean_pinball_loss(TRUTH, MATRIX[:, -1], alpha=0.95))
    reply = scoreline.metric("mean_pinball_loss", LONG, sample_by="level", pair_by="day", alpha=0.9)
    assert reply.value == pytest.approx(mean_pinball_loss(TRUTH, np.quantile(MATRIX, 0.9, axis=1), alpha=0.9))
    with pytest.raises(scoreline.Invalid, match=r"hold 0\.9"):
        scoreline.metric("mean_pinball_loss", LONG, **BY_LEVEL, alpha=0.9)


def test_the_series_of_a_long_table_raise_no_warning_about_their_unit():
    assert not scoreline.evaluate("regression", LONG, quantile_by="level", series_id="day").warnings
