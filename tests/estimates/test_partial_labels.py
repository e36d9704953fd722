"""Labels that are partial, late or in a table of their own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import scoreline
from benchmarks.monitoring import labels
from tests.asking import ask, codes

RNG = np.random.default_rng(0)
SCORES = expit(RNG.normal(-1, 2, 20_000))
POPULATION = pd.DataFrame({"y_true": (RNG.random(20_000) < SCORES) * 1, "y_score": SCORES})


def judged(scenario, seed):
    request, late = labels.draw(POPULATION, scenario, np.random.default_rng(seed))
    reply = scoreline.evaluate("classification", **request, metrics=["roc_auc", "precision"], estimate=True)
    auc, precision = reply.groups[-labels.COUNTRIES].metrics.values()
    truths = roc_auc_score(late["y_true"], late["y_score"]), late["y_true"][late["y_score"] >= 0.5].mean()
    held = [
        each.estimate.low <= truth <= each.estimate.high for each, truth in zip((auc, precision), truths, strict=True)
    ]
    return held, auc.estimate.high - auc.estimate.low, "early_labels" in [each.code for each in auc.warnings]


@pytest.mark.parametrize(
    ("rates", "flattered_weeks", "is_early"),
    [((0.2, 0.8), 0, True), ((0, 0.7), 0, True), ((0.5, 0.5), 0, False), ((0, 0), 4, False), ((0.5, 0.5), 1, False)],
)
def test_the_range_holds_and_only_early_labels_are_marked(rates, flattered_weeks, is_early):
    trials = [judged(labels.Scenario("", rates, flattered_weeks), seed) for seed in range(12)]
    held, widths, marked = zip(*trials, strict=True)
    assert np.mean(held) > 0.8
    assert np.median(widths) < 0.12
    assert np.mean(marked) == pytest.approx(float(is_early), abs=0.2)


def test_the_range_holds_where_early_labels_and_a_real_change_come_together():
    held, widths, _ = zip(*(judged(labels.Scenario("", (0.2, 0.8), 1), seed) for seed in range(12)), strict=True)
    assert np.mean(held) > 0.8
    assert np.median(widths) < 0.3


def test_a_flattered_country_keeps_its_calibration_once_it_is_left_out_of_the_shared_one():
    request, late = labels.draw(POPULATION, labels.Scenario("", (0, 0), labels.WEEKS), np.random.default_rng(0))
    reply = scoreline.evaluate("classification", **request, metrics=["roc_auc"], estimate=True)
    flattered, *others = (group.metrics["roc_auc"].estimate.value for group in reply.groups[-labels.COUNTRIES :])
    assert flattered == pytest.approx(roc_auc_score(late["y_true"], late["y_score"]), abs=0.04)
    assert others == pytest.approx([roc_auc_score(POPULATION.y_true, POPULATION.y_score)] * 2, abs=0.02)


def by_day():
    table = POPULATION[:3000].assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(3000) // 100, "D"))
    is_recent = table.day > "2026-01-23"
    return table.assign(y_true=table.y_true.mask(is_recent & (table.y_true == 0))), is_recent


def test_label_delay_sets_the_youngest_labels_aside():
    table, is_recent = by_day()
    reply = scoreline.metric("roc_auc", table, time="day", estimate={"label_delay": "7d"})
    blanked = scoreline.metric("roc_auc", table.assign(y_true=table.y_true.mask(is_recent)), time="day", estimate=True)
    assert (reply.n, reply.n_unlabelled, reply.estimate) == (2300, 700, blanked.estimate)
    for fields in ({"estimate": {"label_delay": "7d"}}, {"estimate": {"label_delay": 7}, "time": "day"}):
        with pytest.raises(scoreline.Invalid, match="label_delay"):
            scoreline.metric("roc_auc", table, **fields)


def test_time_alone_shows_early_labels():
    reply = scoreline.metric("precision", by_day()[0], time="day", estimate=True)
    whole = POPULATION[:3000]
    assert reply.estimate.low < whole.y_true[whole.y_score >= 0.5].mean() < reply.estimate.high < reply.value
    assert "early_labels" in [each.code for each in reply.warnings]


def test_a_reference_table_equals_the_same_rows_chosen_in_one_table(tmp_path):
    table = (
        POPULATION[:3000]
        .rename(columns={"y_true": "label"})
        .assign(site=["a", "b"] * 1500, is_old=np.arange(3000) >= 1000)
    )
    table["label"] = table.label.map({0: "stays", 1: "leaves"}).where(table.is_old)
    table[table.is_old].to_csv(tmp_path / "reference.csv", index=False)
    asked = {"y_true": "label", "pos_label": "leaves", "metrics": ["f1"], "group_by": "site", "estimate": True}
    want = scoreline.evaluate(
        "classification", table, where={"is_old": False}, reference_where={"is_old": True}, **asked
    )
    for current in (table[:1000], table[:1000].drop(columns="label")):
        got = scoreline.evaluate("classification", current, reference=tmp_path / "reference.csv", **asked)
        pd.testing.assert_frame_equal(got.table().to_pandas(), want.table().to_pandas())


def test_the_range_of_a_perfect_model_reaches_1():
    body = {
        "y_true": [0, 1, None, None],
        "y_score": [0.1, 0.9] * 2,
        "y_pred": [0, 1] * 2,
        "count": [99, 99, 5000, 5000],
    }
    reply = ask("accuracy", **body, estimate=True)
    assert (reply["estimate"]["low"] < 1, reply["estimate"]["high"], codes(reply)) == (True, 1, [])


def test_a_check_judges_the_estimate_where_labels_are_missing():
    table = POPULATION[:6000].assign(week=np.arange(6000) // 2000)
    table = table.assign(y_true=table.y_true.where(table.week < 2))
    truth = roc_auc_score(*POPULATION[4000:6000].to_numpy().T)
    rules = [{"metric": "roc_auc", "min": truth + gap, "where": {"week": 2}} for gap in (-0.06, 0.06)]
    rules.append({"metric": "roc_auc", "min": 0.7, "group_by": "week"})
    below, above, weekly = scoreline.check(
        "classification", table, estimate=True, reference_where={"week": 0}, rules=rules
    ).rules
    assert (below.outcome, above.outcome, weekly.outcome, below.n) == ("pass", "fail", "pass", 2000)
    (alone,) = scoreline.check("classification", table[:2000], rules=[{"metric": "roc_auc", "min": 0.7}]).rules
    assert (weekly.groups[0].low, weekly.groups[0].high) == pytest.approx((alone.low, alone.high))


def test_the_scores_of_an_estimate_are_not_called_unused():
    table = POPULATION[:400].assign(y_pred=lambda rows: (rows.y_score > 0.3) * 1, y_true=POPULATION.y_true[:200])
    reply = scoreline.evaluate(
        "classification", table, y_pred="y_pred", y_score="y_score", metrics=["accuracy"], estimate=True
    )
    assert reply.warnings == reply.metrics["accuracy"].warnings == []


def test_a_formula_of_further_columns_is_refused_and_not_left_without_an_estimate():
    table = POPULATION[:400].assign(amount=2.0, y_true=POPULATION.y_true[:200])
    with pytest.raises(scoreline.Invalid, match="further columns"):
        scoreline.evaluate("classification", table, metrics=[{"key": "k", "formula": "sum(amount)"}], estimate=True)
