from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import binomtest
from sksurv.nonparametric import kaplan_meier_estimator

import scoreline
from tests.asking import ask, ask_comparison, ask_many, assert_matches, codes, refusal
from tests.survival.oracles import ORACLES
from tests.survival.test_oracles import TIMES, make_case

ROWS = {"duration": [1, 2, 3], "event": [1, 0, 1], "y_score": [3, 2, 1], "y_pred": [0.2, 0.5, 0.9]}


def test_the_default_set_follows_what_was_sent():
    columns, _ = make_case(0)
    risks = {name: column for name, column in columns.items() if name != "y_pred"}
    assert list(ask_many("survival", **risks)["metrics"]) == ["concordance_index"]
    scored = ask_many("survival", **columns, times=TIMES, horizon=9)["metrics"]
    assert list(scored) == ["concordance_index", "uno_concordance", "time_dependent_auc", "integrated_brier"]
    assert_matches(scored["uno_concordance"], ORACLES["uno_concordance"](columns, 9))


def test_each_slice_has_its_own_censoring():
    columns, _ = make_case(0, 300)
    site = np.arange(300) % 2
    reply = ask_many("survival", **columns, metrics=["integrated_brier"], times=TIMES, group_by={"site": site})
    for code, group in enumerate(reply["groups"]):
        own = {name: column[site == code] for name, column in columns.items()}
        assert_matches(group["metrics"]["integrated_brier"], ORACLES["integrated_brier"](own, TIMES))


def test_a_comparison_tells_a_good_model_from_a_poor_one():
    columns, _ = make_case(0, 300)
    good = {name: columns.pop(name) for name in ("y_score", "y_pred")}
    poor = {name: column[::-1] for name, column in good.items()}
    reply = ask_comparison("survival", **columns, models=[good, poor], times=TIMES, horizon=9)
    assert len(reply["differences"]) == 4
    for difference in reply["differences"]:
        assert difference["p_value"] < 0.01
        assert (difference["difference"] < 0) == (difference["metric"] == "integrated_brier")


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("concordance_index", {"event": [0, 0, 0]}),
        ("uno_concordance", {"horizon": 0.5}),
        ("time_dependent_auc", {"times": 0.5}),
        ("time_dependent_auc", {"times": 3}),
        ("survival_brier", {"event": [1, 1, 0], "times": 3}),
    ],
)
def test_what_the_rows_cannot_show_is_undefined(name, body):
    reply = ask(name, **ROWS | body)
    assert (reply["value"], codes(reply)) == (None, ["unused_column", "undefined"])


@pytest.mark.parametrize(
    ("name", "body", "code", "field", "index"),
    [
        ("concordance_index", {"event": [1, 2, 2]}, "invalid_value", "event", 1),
        ("concordance_index", {"duration": [1, 2, -3]}, "out_of_domain", "duration", 2),
        ("concordance_index", {"event": None}, "missing_column", "event", None),
        ("concordance_index", {"y_score": [[1, 2]] * 3}, "shape_mismatch", "y_score", None),
        ("time_dependent_auc", {}, "missing_option", "times", None),
        ("time_dependent_auc", {"times": [2, 1]}, "invalid_option", "times", None),
        ("survival_brier", {"times": [1, 2]}, "length_mismatch", "times", None),
        ("survival_brier", {"times": 1, "y_pred": [0.2, 1.5, 1]}, "out_of_domain", "y_pred", 1),
        ("ibs", {"times": [1, 2], "y_pred": [[0.9, 0.9], [0.2, 0.4], [1, 0]]}, "out_of_domain", "y_pred", 1),
        ("concordance_index", {"event": ["dead", "alive", "dead"]}, "invalid_value", "event", 0),
        (
            "concordance_index",
            {"event": ["dead", "alive", "dead"], "pos_label": "died"},
            "unknown_label",
            "pos_label",
            None,
        ),
        ("concordance_index", {"event": [0, 1, 2], "pos_label": 2}, "invalid_value", "event", None),
        ("integrated_brier", {"times": 1}, "invalid_option", "times", None),
    ],
)
def test_refusals(name, body, code, field, index):
    problem = refusal(ask, name, **ROWS | body)
    assert (problem.code, problem.field, problem.index) == (code, field, index)


@pytest.mark.parametrize(("censored", "seen"), [(1, 2), ("alive", "dead"), (1, 0)])
def test_pos_label_names_the_event(censored, seen, tmp_path):
    columns, _ = make_case(0)
    table = pd.DataFrame({name: columns[name] for name in ("duration", "y_score")})
    table["event"] = np.where(columns["event"], seen, censored)
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.to_parquet(tmp_path / "rows.parquet")
    want = ORACLES["concordance_index"](columns)["value"]
    for sent in ({"data": table}, {"data": tmp_path / "rows.csv"}, {"source": str(tmp_path / "rows.parquet")}):
        assert scoreline.metric("concordance_index", **sent, pos_label=seen).value == pytest.approx(want)


def test_a_predicted_time_is_worse_than_chance_and_noise_seldom_is():
    columns, _ = make_case(0, 300)
    del columns["y_pred"]
    assert codes(ask("concordance_index", **columns)) == []
    assert codes(ask("concordance_index", **columns | {"y_score": -columns["y_score"]})) == ["worse_than_chance"]
    noise = np.random.default_rng(0).normal(size=(100, 300))
    assert sum(len(codes(ask("concordance_index", **columns | {"y_score": each}))) for each in noise) <= 3


def test_a_source_is_judged_against_chance_on_all_its_rows(tmp_path):
    duration = np.arange(1.0, 10_001)
    pd.DataFrame({"duration": duration, "event": 1, "y_score": np.maximum(duration, 3000)}).to_parquet(
        tmp_path / "a.parquet"
    )
    reply = scoreline.metric("concordance_index", source=str(tmp_path / "a.parquet"))
    assert [each.code for each in reply.warnings] == ["worse_than_chance"]


def test_even_odds_score_a_quarter_however_coarse_the_durations():
    columns = make_case(1)[0] | {"y_pred": [0.5] * 150, "times": 6}
    assert ask("survival_brier", **columns)["value"] == pytest.approx(0.25)
    assert ask("survival_brier", **columns, censoring_ties="at")["value"] > 0.255


def test_a_table_of_follow_up_is_proposed_as_survival_and_a_classifier_with_a_duration_is_not():
    columns, _ = make_case(0, 300)
    table = {"months": columns["duration"], "status": columns["event"] * 1, "cox_risk": columns["y_score"]}
    proposal = scoreline.columns(table).proposal
    assert proposal.task == "survival"
    assert proposal.request == {"duration": "months", "event": "status", "y_score": "cox_risk"}
    rng = np.random.default_rng(1)
    table = {
        "duration": rng.random(300),
        "event": table["status"],
        "score": (table["status"] + 2 * rng.random(300)) / 3,
    }
    assert scoreline.columns(table).proposal.task == "classification"


def test_the_baseline_is_the_kaplan_meier_curve():
    columns, _ = make_case(1)
    moments, curve = kaplan_meier_estimator(columns["event"], columns["duration"])
    flat = columns | {"y_pred": np.tile(curve[moments.searchsorted(TIMES, side="right") - 1], (150, 1))}
    scored = ask_many("survival", **columns, times=TIMES, baseline=True, censoring_ties="at")["metrics"]
    assert_matches(scored["integrated_brier"]["baseline"], ORACLES["integrated_brier"](flat, TIMES)["value"])
    assert scored["concordance_index"]["baseline"] == 0.5


def test_times_may_be_an_array():
    columns, _ = make_case(0)
    reply = scoreline.evaluate("survival", **columns, times=np.array(TIMES))
    assert reply.metrics["integrated_brier"].value == pytest.approx(
        ORACLES["integrated_brier"](columns, TIMES)["value"]
    )


def test_three_events_say_little_however_many_rows_outlive_them():
    days = np.arange(500)
    reply = ask("concordance_index", duration=days, event=days < 3, y_score=-days, interval=True)
    assert reply["interval"]["low"] == pytest.approx(binomtest(3, 3).proportion_ci(method="wilson").low)
    assert codes(reply) == ["small_sample"]


@pytest.mark.parametrize("metric", [None, "time_dependent_auc", "integrated_brier"])
def test_a_search_finds_the_site_where_the_model_is_reversed_and_a_check_fails_there(metric):
    columns, site = make_case(0, 900)[0], np.arange(900) % 3
    columns["y_score"][site == 2] *= -1
    columns["y_pred"][site == 2] = 1 - columns["y_pred"][site == 2, ::-1]
    (weak,) = scoreline.search("survival", **columns, metric=metric, times=TIMES, over={"site": site}).slices
    assert (weak.where, weak.n) == ({"site": 2}, 300)
    bound = {"max": 0.3} if metric == "integrated_brier" else {"min": 0.5}
    rule = {"metric": metric or "concordance_index", "group_by": {"site": site}, **bound}
    assert scoreline.check("survival", **columns, times=TIMES, rules=[rule]).rules[0].outcome == "fail"


HOURS, SEEN, RISK = [30, 2, 50, None, 7, 26], [1, 1, 0, 1, 1, 0], [0.3, 0.9, 0.4, 0.2, 0.1, 0.6]
SPANS = pd.Series(pd.to_timedelta(HOURS, "h"))


@pytest.mark.parametrize(
    "spans", [SPANS, SPANS.to_numpy(), list(SPANS), pa.array(SPANS), [each and timedelta(hours=each) for each in HOURS]]
)
def test_spans_of_time_serve_where_their_unit_does_not_matter(spans):
    fields = {"duration": spans, "event": SEEN, "y_score": RISK, "missing": "drop"}
    # The row of 2 hours has the higher risk in its 4 pairs, that of 7 in none of its 3, and that of 30 not in its 1.
    assert scoreline.metric("concordance_index", **fields).value == 4 / 8
    for name, option in (("time_dependent_auc", {"times": [1]}), ("uno_concordance", {"horizon": 1})):
        with pytest.raises(scoreline.Invalid, match="Send duration as numbers"):
            scoreline.metric(name, **fields, **option)


@pytest.mark.parametrize("unit", ["M", "Y"])
def test_months_and_years_are_spans_too(unit):
    spans = np.array(HOURS, f"m8[{unit}]")
    assert scoreline.metric("concordance_index", duration=spans, event=SEEN, y_score=RISK, missing="drop").value == 0.5


def test_spans_of_time_are_read_from_files(tmp_path):
    table = pd.DataFrame({"duration": SPANS, "event": SEEN, "y_score": RISK})
    table.to_parquet(path := tmp_path / "rows.parquet")
    for sent in ({"data": table}, {"data": path}, {"source": str(path)}):
        assert scoreline.metric("concordance_index", **sent, missing="drop").value == 4 / 8
    assert scoreline.columns(table).columns[0].kind == "other"
