"""A report's drift, and its summary, beside the other fields of a request."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import scoreline
from tests.report.tables import CHANCE, ROWS, TRUTH

DRAW = np.random.default_rng(5)
TABLE = pd.DataFrame({"y_true": TRUTH, "y_score": CHANCE, "age": DRAW.normal(40, 9, ROWS)})
LONG = (
    pd.concat([TABLE.assign(model="a"), TABLE.assign(model="b", y_score=CHANCE**4)]).rename_axis("case").reset_index()
)


def drifted(table, reference, task="classification", **fields):
    found = scoreline.report(task, table, reference=reference, **fields).drift.metrics["drift_report"].columns
    return dict(zip(found["column"], found["drifted"], strict=True))


def wandering(seed):
    return lfilter([1], [1, -0.97], np.random.default_rng(seed).normal(size=ROWS))


def test_the_first_model_is_set_against_its_own_earlier_scores():
    table = TABLE.assign(other=CHANCE**4)
    models = [{"y_score": "other"}, {"y_score": "y_score"}]
    assert drifted(table, table, models=models) == {"age": False, "other": False}
    assert drifted(table, table.assign(other=CHANCE), models=models) == {"age": False, "other": True}


@pytest.mark.parametrize("reference", [TABLE, LONG])
def test_a_long_table_has_drift(reference):
    assert drifted(LONG, reference, model_by="model", pair_by="case") == {"age": False, "y_score": False}


def test_a_matrix_of_scores_has_drift():
    now, before = (TABLE.drop(columns="y_score").assign(p0=1 - each, p1=each) for each in (CHANCE, CHANCE**4))
    assert drifted(now, before, y_score=["p0", "p1"]) == {"age": False, "p0": True, "p1": True}


def test_time_keeps_a_wandering_column_from_raising_an_alarm():
    now, before = (TABLE.assign(step=range(ROWS), heat=wandering(seed)) for seed in (1, 2))
    assert drifted(now, before, independent=True)["heat"]
    assert not drifted(now, before, time="step")["heat"]


def test_the_rows_of_a_query_count_as_one():
    queries = np.arange(ROWS) // (ROWS // 12)
    now, before = (TABLE.assign(query_id=queries, length=DRAW.normal(size=13)[queries]) for _ in range(2))
    assert not drifted(now, before, "ranking")["length"]


def test_times_in_any_spelling_and_filtered_columns_are_no_drift():
    def period(start):
        times = pd.Timestamp(start) + pd.to_timedelta(np.arange(ROWS) % 20, "D")
        seconds = times.astype("datetime64[s]").astype(int)
        return TABLE.assign(day=times.strftime("%m/%d/%Y"), created=seconds, plan=np.resize(["a", "b"], ROWS))

    assert set(drifted(period("2026-03-01"), period("2026-02-01"), where={"plan": "a"})) == {"age", "y_score"}


@pytest.mark.parametrize("is_new", [True, False])
def test_infinity_in_a_column_that_nobody_named_is_drift(is_new):
    ratios = TABLE.assign(age=np.where(np.arange(ROWS) % 4, TABLE.age, np.inf))
    now, before = (ratios, TABLE) if is_new else (TABLE, ratios)
    assert drifted(now, before) == {"age": True, "y_score": False}
    found = scoreline.evaluate("drift", now, reference=before).metrics["drift_report"].columns
    assert found["missing" if is_new else "reference_missing"] == [0, 0, 0.25]
    with pytest.raises(scoreline.Invalid, match="holds inf"):
        scoreline.evaluate("drift", now, reference=before, x="age")


def test_drift_in_one_slice_is_told():
    weeks = np.arange(ROWS) * 20 // ROWS
    now = TABLE.assign(week=weeks, age=TABLE.age + 40 * (weeks == 19))
    metrics = [{"name": "drift_report", "min_distance": 0.3}]
    (finding,) = scoreline.report("drift", now, reference=TABLE, group_by="week", metrics=metrics).summary
    assert finding.tone == "bad"
    assert finding.text.endswith("“age” (in “19”).")


def test_serial_errors_make_the_summary_unsure():
    truth = DRAW.normal(10, 3, ROWS)
    table = pd.DataFrame({"y_true": truth, "y_pred": truth + wandering(3) / 3, "part": np.arange(ROWS) * 8 // ROWS})
    summary = scoreline.report("regression", table, group_by="part").summary
    assert {each.tone for each in summary} == {"unsure", "neutral"}
    (slices,) = (each.text for each in summary if each.topic == "slices")
    assert "may be chance" in slices
    assert "more than chance" not in slices


def test_a_metric_with_no_direction_leaves_no_contest_open():
    models = [{"name": "a", "y_pred": CHANCE}, {"name": "b", "y_pred": CHANCE + 3}]
    summary = scoreline.report("regression", y_true=TRUTH, models=models, metrics=["mean_error"]).summary
    assert "does not say which of “a” and “b” is better" in summary[0].text


@pytest.mark.parametrize(("better", "weakest"), [("lower", "slow"), ("higher", "fast")])
def test_slices_of_scores_are_judged_in_the_direction_that_was_sent(better, weakest):
    table = {"x": CHANCE + TRUTH, "route": np.where(TRUTH, "slow", "fast")}
    summary = scoreline.report("statistics", table, group_by="route", better=better).summary
    assert f"“{weakest}” is the weakest slice" in next(each.text for each in summary if each.topic == "slices")


@pytest.mark.parametrize("option", [{"level": 0.9}, {"folds": 5}])
def test_an_option_of_comparisons_needs_models(option):
    with pytest.raises(scoreline.Invalid, match="applies to a comparison"):
        scoreline.report("classification", TABLE, **option)


@pytest.mark.parametrize(("name", "is_time"), [("created", True), ("customer_id", False)])
def test_unix_times_are_proposed_as_periods_under_any_name_but_that_of_an_id(name, is_time):
    table = TABLE.assign(**{name: 1_741_000_000 + DRAW.integers(60 * 86_400, size=ROWS)})
    assert any(each.buckets == {name: "1w"} for each in scoreline.columns(table).proposal.slices) == is_time


def test_ranges_of_quantiles_have_short_names():
    table = TABLE.assign(age=np.arange(ROWS) / 7 + 20, y_score=np.where(np.arange(ROWS) < 200, CHANCE, 1 - CHANCE))
    report = scoreline.report("classification", table, group_by="age", buckets={"age": {"quantiles": 2}})
    assert "“48.5 or more” is the weakest" in next(each.text for each in report.summary if each.topic == "slices")


def test_a_time_that_ties_the_rows_together_serves_unasked_as_in_drift_alone():
    days = np.datetime64("2026-01-01") + np.arange(ROWS) // 5
    earlier, later = (TABLE.assign(date=days, load=wandering(seed)) for seed in (0, 1))
    assert drifted(later, earlier, independent=True)["load"]
    assert not drifted(later, earlier)["load"]
