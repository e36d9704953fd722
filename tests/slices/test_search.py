import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import scoreline
from tests.asking import assert_matches

ROWS = 12_000


def customers(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "device": rng.choice(["phone", "tablet", "desktop"], rows, p=[0.5, 0.25, 0.25]),
            "age": rng.integers(18, 76, rows),
            "income": np.where(rng.random(rows) < 0.08, np.nan, rng.lognormal(10, 1, rows)),
            "day": pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
            "is_new": rng.random(rows) < 0.3,
            "y_true": rng.integers(0, 2, rows),
        }
    )
    # It goes with age, so that a slice of it would echo the planted one.
    return table.assign(tenure=table.age + rng.normal(0, 4, rows)), rng


def with_errors(table, rng, weak, more=0.3):
    return table.assign(y_pred=table.y_true ^ (rng.random(len(table)) < 0.1 + more * weak))


PLANTED = {
    "device = tablet and age ≥ 61": lambda t: (t.device == "tablet") & (t.age >= 61),
    "income is missing": lambda t: t.income.isna(),
    "is_new = true and day ≥ 2026-05-10": lambda t: t.is_new & (t.day >= "2026-05-10"),
    "30 ≤ age < 36": lambda t: t.age.between(30, 35),
}


@pytest.mark.parametrize("words", PLANTED)
def test_a_planted_slice_is_found_once_and_evaluate_repeats_its_figures(words):
    table, rng = customers()
    table = with_errors(table, rng, weak := PLANTED[words](table), 0.45)
    (found,) = scoreline.search("classification", table, independent=True).slices
    assert [found.description] == [each.description for each in scoreline.search("classification", table).slices]
    assert found.description == words
    errors = table.y_true != table.y_pred
    assert_matches(found.model_dump(), {"n": weak.sum(), "value": errors[weak].mean(), "rest": errors[~weak].mean()})
    again = scoreline.metric("zero_one_loss", table, where=found.where, interval=True, independent=True)
    assert (again.n, again.value, again.interval) == (found.n, found.value, found.interval)


def test_with_no_weak_slice_nothing_is_found():
    for seed in range(5):
        table, rng = customers(seed, 3000)
        assert scoreline.search("classification", with_errors(table, rng, 0)).slices == []


def test_the_most_harmful_comes_first_and_depth_three_finds_three_conditions():
    table, rng = customers(rows=30_000)
    three = (table.device == "phone") & table.is_new & table.income.isna()
    table = with_errors(table, rng, 1.6 * three + 0.4 * (table.device == "desktop"), 0.5)
    found = scoreline.search("classification", table, depth=3).slices
    assert [each.where for each in found] == [
        {"device": "desktop"},
        {"device": "phone", "is_new": True, "income": None},
    ]
    assert len(scoreline.search("classification", table, depth=3, top=1).slices) == 1
    assert all(len(each.where) == 1 for each in scoreline.search("classification", table, depth=1).slices)


def test_an_area_is_searched_with_weights_and_other_predictions_are_left_out():
    table, rng = customers()
    weak = table.device == "tablet"
    score = 1 / (1 + np.exp(1 - np.where(weak, 0.5, 2) * table.y_true - rng.normal(size=ROWS)))
    table = table.assign(
        y_score=score, old_score=score**2, outcome=table.y_true.map({0: "no", 1: "yes"}), w=rng.random(ROWS)
    )
    reply = scoreline.search("classification", table, metric="roc_auc", sample_weight="w")
    assert {"old_score", "outcome", "w", "y_true"}.isdisjoint(reply.over)
    assert reply.slices[0].where == {"device": "tablet"}
    assert_matches(
        reply.slices[0].value, sk.roc_auc_score(table.y_true[weak], score[weak], sample_weight=table.w[weak])
    )


def test_scores_that_are_only_shifted_in_a_slice_are_no_weak_area():
    table, rng = customers()
    score = table.y_true * 1.5 + rng.normal(size=ROWS) + 2 * (table.device == "tablet")
    assert scoreline.search("classification", table.assign(y_score=score), metric="roc_auc").slices == []


def test_a_few_bad_units_are_no_evidence_of_a_slice():
    rng = np.random.default_rng(0)
    unit, plan = np.arange(40).repeat(200), rng.integers(0, 8, 40).repeat(200)
    body = {
        "y_true": np.zeros(8000),
        "y_pred": rng.normal(size=8000) * rng.lognormal(0, 0.5, 40)[unit],
        "over": {"plan": plan},
    }
    assert scoreline.search("regression", **body).slices
    assert scoreline.search("regression", **body, unit=unit).slices == []


def test_ranking_is_sliced_by_whole_queries():
    rng = np.random.default_rng(1)
    query, truth = np.arange(1200).repeat(5), np.tile([1, 0, 0, 0, 0], 1200)
    over = {"language": rng.choice(["de", "en", "fr"], 1200)[query], "place": np.tile(np.arange(5), 1200)}
    score = truth * np.where(over["language"] == "fr", 0, 2) + rng.normal(size=6000)
    reply = scoreline.search("ranking", y_true=truth, y_score=score, query_id=query, over=over)
    assert (reply.over, reply.slices[0].where) == (["language"], {"language": "fr"})
    assert reply.slices[0].n == (over["language"] == "fr").sum() / 5


def test_dropped_rows_and_dates_in_a_csv(client):
    table, rng = customers()
    table = with_errors(table, rng, table.day < "2026-03-11").astype({"y_true": "Int64"})
    table.loc[::7, "y_true"] = None
    sent = {"content": table.to_csv(index=False, date_format="%d.%m.%Y"), "headers": {"content-type": "text/csv"}}
    (row,) = client.post("/v1/search/classification?missing=drop&format=rows", **sent).json()
    assert json.loads(row["where"]) == {"day": {"lt": "2026-03-11"}}
    assert row["n"] == ((table.day < "2026-03-11") & table.y_true.notna()).sum()
    assert "day &lt; 2026-03-11" in client.post("/v1/search/classification?missing=drop&format=svg", **sent).text


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"metric": "mean_error"}, "higher or lower"),
        ({"metric": "max_error"}, "influence"),
        ({"metric": "mae", "better": "higher"}, "lower is better"),
        ({"over": None}, "columns to slice by"),
        ({"over": {"g": [1, 2]}}, "rows"),
    ],
)
def test_what_cannot_be_searched_is_refused(more, words):
    with pytest.raises(scoreline.Invalid, match=words):
        scoreline.search("regression", **{"y_true": [1, 2, 3], "y_pred": [1, 2, 4], "over": {"g": [1, 1, 2]}} | more)


def test_a_column_that_the_weights_follow_is_still_searched():
    table, rng = customers(rows=3000)
    table = with_errors(table, rng, table.device == "tablet")
    table["weight"] = table.device.map({"phone": 1, "tablet": 2, "desktop": 0.5})
    assert scoreline.search("classification", table, sample_weight="weight").slices[0].where == {"device": "tablet"}


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
@pytest.mark.parametrize("finite", ["age", "income"])
def test_infinite_cells_are_a_slice_that_where_can_name(infinity, finite):
    table, rng = customers(rows=3000)
    table = with_errors(table, rng, table.is_new, 0.6)
    table = table[["y_true", "y_pred"]].assign(ratio=np.where(table.is_new, infinity, table[finite] // 20))
    (found,) = scoreline.search("classification", table).slices
    again = scoreline.metric("zero_one_loss", table, where=json.loads(json.dumps(found.where, allow_nan=False)))
    assert (again.n, again.value) == (found.n, pytest.approx(found.value))
    assert found.n == pytest.approx(np.isinf(table.ratio).sum(), rel=0.02)


def test_better_gives_a_direction_to_a_metric_that_has_none():
    table, rng = customers(rows=3000)
    truth = rng.normal(0, np.where(table.device == "tablet", 3, 1))
    table = table.assign(y_true=truth, y_lower=-2, y_upper=2)
    (found,) = scoreline.search("regression", table, metric="interval_coverage", better="higher").slices
    assert found.where == {"device": "tablet"}
    assert found.value == pytest.approx((abs(truth) <= 2)[table.device == "tablet"].mean())


@pytest.mark.parametrize("size", [3, 5])
def test_a_column_of_another_length_is_refused_when_rows_are_dropped(size):
    with pytest.raises(scoreline.Invalid, match="has 4 rows"):
        scoreline.search("regression", y_true=[1, 2, 3, None], y_pred=[1] * 4, missing="drop", over={"g": [0] * size})


def test_probabilities_named_after_the_classes_are_not_searched():
    table, rng = customers(rows=300)
    classes, chances = np.array(["cat", "dog", "bird"]), rng.dirichlet([1, 1, 1], 300)
    table = pd.DataFrame(chances, columns=classes).assign(age=table.age)
    table = table.assign(y_true=rng.choice(classes, 300), y_pred=classes[chances.argmax(axis=1)])
    assert scoreline.search("classification", table).over == ["age"]


def test_survival_at_one_time_is_searched_by_its_brier_score():
    rows = {"duration": [1, 2, 3, 4], "event": [1, 1, 0, 1], "y_pred": [0.2, 0.4, 0.7, 0.9], "over": {"g": [0, 1] * 2}}
    assert scoreline.search("survival", times=[2.5], **rows).metric == "survival_brier"


@pytest.mark.parametrize(("weak", "other"), [(1, np.nan), (np.inf, np.nan), (np.inf, -np.inf)])
def test_a_flag_is_a_slice_whatever_marks_it(weak, other):
    table, rng = customers(rows=2000)
    flagged = with_errors(table, rng, table.is_new)[["y_true", "y_pred"]].assign(f=np.where(table.is_new, weak, other))
    (found,) = scoreline.search("classification", flagged).slices
    assert found.n == scoreline.metric("accuracy", flagged, where=found.where).n == table.is_new.sum()


def test_each_slice_counts_its_own_dropped_rows():
    table, rng = customers()
    is_weak = (table.device == "tablet") & (table.day >= "2026-04-15")
    table["y_pred"] = np.where(rng.random(ROWS) < 0.1 + 0.4 * is_weak, 1 - table.y_true, table.y_true)
    table.loc[::7, "y_pred"] = np.nan
    found = scoreline.search("classification", table, metric="accuracy", missing="drop")
    where = found.slices[0].where
    inside = (table.device == where["device"]) & (table.day >= where["day"]["gte"].removesuffix("Z"))
    assert found.slices[0].n_dropped == found.table()["n_dropped"][0].as_py() == table.y_pred[inside].isna().sum()


def test_text_says_so_when_no_slice_is_weak():
    table, _ = customers(rows=500)
    assert scoreline.search("classification", table.assign(y_pred=table.y_true), format="text").text.startswith(
        "No slice"
    )


def test_naming_the_time_of_independent_rows_keeps_a_weak_slice():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        device, day = rng.choice(list("abcdefgh"), 5000), rng.integers(0, 120, 5000)
        errors = rng.lognormal(size=5000) * np.where(device == "a", 2, 1)
        reply = scoreline.search(
            "regression", y_true=0 * errors, y_pred=errors, metric="mae", over={"device": device, "day": day}, time=day
        )
        found += [each.where for each in reply.slices] == [{"device": "a"}]
    assert found >= 6


def test_a_hard_slice_is_not_hidden_by_all_but_the_easiest_rows():
    rng = np.random.default_rng(0)
    age = rng.integers(17, 70, 4000)
    is_married = (rng.random(4000) < 0.55) & (age > 26)
    chance = 1 / (1 + np.exp(-np.where(age < 27, -6, 2.5 * is_married - 2.8) - rng.normal(size=4000)))
    over = {"age": age, "married": is_married}
    found = scoreline.search("classification", y_true=rng.random(4000) < chance, y_score=chance, over=over).slices
    assert found[0].where == {"married": True}


def plans(strength):
    """Each plan has its own base rate and scores to match, and `strength` tells its classes apart."""
    rng = np.random.default_rng(0)
    plan = rng.integers(0, 4, 8000)
    truth = rng.logistic(size=8000) < plan - 3
    score = 1.5 * plan + np.array(strength)[plan] * truth + rng.normal(size=8000)
    reply = scoreline.search("classification", y_true=truth, y_score=score, over={"plan": plan}, metric="roc_auc")
    return reply.slices, [sk.roc_auc_score(truth[plan == each], score[plan == each]) for each in range(4)]


def test_a_base_rate_is_no_weak_area():
    assert plans([1.5] * 4)[0] == []


@pytest.mark.parametrize("broken", range(4))
def test_a_weak_area_is_found_at_any_base_rate_and_set_against_the_others_own(broken):
    (found,), areas = plans(1.5 * (np.arange(4) != broken))
    assert found.where == {"plan": broken}
    assert found.rest == pytest.approx(np.delete(areas, broken).mean(), abs=0.002)


@pytest.mark.parametrize("length", [1, 21])
def test_an_outage_is_found_with_time(length):
    rng = np.random.default_rng(0)
    day = np.arange(90).repeat(200)
    is_wrong = rng.random(len(day)) < np.where((day >= 40) & (day < 40 + length), 0.5, 0.1)
    (found,) = scoreline.search("statistics", x=~is_wrong, time=day, over={"day": day}).slices
    assert found.where == {"day": 40 if length == 1 else {"gte": 40, "lt": 61}}


def test_days_that_drift_are_no_outage_with_time():
    rng = np.random.default_rng(0)
    day = np.arange(120).repeat(100)
    body = {"x": rng.normal(size=120).cumsum()[day] + rng.normal(0, 5, len(day)), "over": {"day": day}}
    assert scoreline.search("statistics", **body, independent=True).slices
    assert scoreline.search("statistics", **body).slices == []


def test_the_gap_allows_for_the_choice():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(150):
        site = rng.integers(0, 20, 2000)
        slices = scoreline.search(
            "statistics", x=rng.normal(size=2000) - 0.3 * (site == 0), over={"site": site.astype(str)}
        ).slices
        found += [each for each in slices if each.where == {"site": "0"}]
    assert np.mean([each.rest - each.value for each in found]) > 0.4
    assert np.mean([each.gap for each in found]) == pytest.approx(0.3, abs=0.05)
    assert np.mean([each.gap_low < 0.3 < each.gap_high for each in found]) > 0.9


def test_the_gap_of_a_plain_slice_is_the_observed_one():
    table, rng = customers()
    (found,) = scoreline.search("classification", with_errors(table, rng, table.is_new)).slices
    assert found.gap_low < found.gap == pytest.approx(found.value - found.rest)


def test_a_slice_of_skewed_errors_is_found_in_few_rows():
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(20):
        over = {name: rng.integers(2, size=200) for name in "abcdefgh"}
        errors = rng.exponential(1 + 1.5 * over["a"])
        slices = scoreline.search("regression", y_true=0 * errors, y_pred=errors, over=over).slices
        found += bool(slices) and slices[0].where.get("a") == 1
    assert found >= 16
