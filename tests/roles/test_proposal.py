import json

import numpy as np
import pytest

from tests.asking import answer, ask_comparison, ask_many, upload
from tests.roles.layouts import LAYOUTS, binary, prices, sigmoid


def records(columns):
    cells = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def proposal_for(columns):
    return json.loads(answer("columns", "", upload({"rows": records(columns)})))["proposal"]


def faults(proposal, task, fields):
    """What it gets wrong without saying that it is unsure."""
    if proposal["task"] != task:
        return [] if "task" in proposal["unsure"] else [f"task {proposal['task']}"]
    request = proposal["request"]
    wrong = [f"{name} {request[name]}" for name, right in fields.items() if request.get(name, right) != right]
    lacking = [name for name in ("y_true", "x") if name in fields and name not in (*request, *proposal["unsure"])]
    return wrong + lacking


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("rows", [40, 400])
def test_a_proposal_is_right_or_unsure(name, rows):
    for seed in range(3):
        columns, task, fields = LAYOUTS[name](np.random.default_rng(seed), rows)
        proposal = proposal_for(columns)
        assert faults(proposal, task, fields) == []
        assert not proposal["request"].keys() & set(proposal["unsure"])


AMBIGUOUS = {"flags_and_a_prediction", "pycaret_2", "pycaret_2_regression", "small_counts"}


@pytest.mark.parametrize("name", sorted(LAYOUTS.keys() - AMBIGUOUS))
def test_enough_rows_settle_it_and_the_request_runs(name):
    columns, task, fields = LAYOUTS[name](np.random.default_rng(7), 600)
    proposal = proposal_for(columns)
    assert (proposal["task"], proposal["unsure"]) == (task, [])
    assert {field: proposal["request"].get(field) for field in fields} == fields
    assert ask_many(task, rows=records(columns), **proposal["request"])["metrics"]


def test_a_question_comes_with_its_possible_answers():
    proposal = proposal_for(LAYOUTS["flags_and_a_prediction"](np.random.default_rng(0), 500)[0])
    assert (proposal["unsure"], proposal["candidates"]) == (["y_true"], {"y_true": ["smoker", "ill"]})
    assert proposal["request"] == {"y_pred": "prediction"}


def test_a_flag_is_not_the_truth_of_a_table_that_has_none():
    random = np.random.default_rng(0)
    p, _ = binary(random, 300)
    proposal = proposal_for({"male": random.integers(2, size=300), "predict": (p > 0.5) * 1, "p0": 1 - p, "p1": p})
    assert "y_true" in proposal["unsure"]


def test_several_models_are_proposed_and_a_feature_is_none():
    random = np.random.default_rng(0)
    p, y = binary(random, 500)
    columns = {"share": random.random(500), "label": y, "model0": p, "model1": (0.9 * p + 0.1 * random.random(500))}
    proposal = proposal_for(columns)
    assert proposal["models"] == [{"name": name, "y_score": name} for name in ("model0", "model1")]
    compared = ask_comparison(
        "classification", rows=records(columns), y_true="label", models=proposal["models"], metrics=["roc_auc"]
    )
    assert len(compared["differences"]) == 1


def test_a_prediction_that_never_varies_stays_with_its_score():
    p, y = binary(np.random.default_rng(0), 500)
    columns = {"label": y, "new_score": p / 3, "old_score": p / 4, "old_pred": 0 * y, "new_pred": 0 * y}
    expected = [{"name": f"{m}_score", "y_score": f"{m}_score", "y_pred": f"{m}_pred"} for m in ("new", "old")]
    assert proposal_for(columns)["models"] == expected


def test_slices_are_groups_periods_and_ranges():
    random = np.random.default_rng(0)
    p, y = binary(random, 400)
    seconds = 1_750_000_000 + random.integers(120 * 86_400, size=400)
    columns = {"id": np.arange(400), "y_true": y, "y_score": p, "age": np.arange(400) % 80, "ts": seconds}
    columns |= {"day": (seconds // 6 + 1_400_000_000).astype("datetime64[s]").astype(str), "plan": ["a", "b"] * 200}
    slices = proposal_for(columns)["slices"]
    assert [(each["group_by"], each["buckets"]) for each in slices] == [
        ("plan", None),
        ("ts", {"ts": "1w"}),
        ("day", {"day": "1d"}),
        ("age", {"age": [20, 40, 60]}),
    ]
    for each in slices:
        fields = {name: each[name] for name in ("group_by", "buckets") if each[name]}
        assert 2 <= len(ask_many("classification", rows=records(columns), **fields)["groups"]) <= 37


def test_the_truth_is_found_among_a_thousand_flags():
    random = np.random.default_rng(0)
    p, y = binary(random, 300)
    columns = {f"f{number}": random.integers(2, size=300) for number in range(1000)} | {"f417": y, "proba": p}
    assert proposal_for(columns)["request"] == {"y_true": "f417", "y_score": "proba"}


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1]},
        {"a": [None, None]},
        {"y_true": [1, 1], "y_score": [0.5, None]},
        {"t": ["x", "y"], "p": [[1], [1, 2]]},
    ],
)
def test_any_table_gets_a_proposal(columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    proposal = json.loads(answer("columns", "", upload({"rows": rows})))["proposal"]
    assert proposal["request"] or proposal["unsure"]


def test_an_empty_prediction_is_still_the_prediction():
    proposal = proposal_for({"actual": [1.5, 2.5, 4.0, 8.0], "predicted": [None] * 4})
    assert (proposal["task"], proposal["request"]) == ("regression", {"y_true": "actual", "y_pred": "predicted"})


def test_a_noisy_model_is_still_a_model():
    random = np.random.default_rng(0)
    p, y = binary(random, 2000)
    noisy = sigmoid(np.log(p / (1.0001 - p) + 1e-6) + 3 * random.normal(size=2000))
    proposal = proposal_for({"label": y, "old_model": p, "new_model": noisy})
    assert [each["y_score"] for each in proposal["models"]] == ["old_model", "new_model"]


def test_every_forecaster_of_a_panel_is_a_model():
    random = np.random.default_rng(0)
    y = np.repeat(random.uniform(50, 500, 12), 14) + random.normal(0, 9, 168)
    columns = {
        "unique_id": np.repeat(list("abcdefghijkl"), 14),
        "ds": [f"2026-03-{day:02}" for day in range(1, 15)] * 12,
    }
    columns |= {"y": y} | {name: y + random.normal(0, 9, 168) for name in ("Naive", "CES", "Croston")}
    proposal = proposal_for(columns)
    assert proposal["request"] == {"y_true": "y", "y_pred": "Naive", "series_id": "unique_id", "time": "ds"}
    assert [each["y_pred"] for each in proposal["models"]] == ["Naive", "CES", "Croston"]


@pytest.mark.parametrize("name", ["rank", "distance", "predicted_rank"])
def test_a_rank_is_no_score(name):
    columns = LAYOUTS["search"](np.random.default_rng(0), 200)[0]
    del columns["rank"]
    columns[name] = -columns.pop("score")
    proposal = proposal_for(columns)
    assert (proposal["task"], proposal["candidates"]) == ("ranking", {"y_score": [name]})


def test_the_rows_of_a_long_table_of_quantiles_are_no_point_forecasts():
    fitted, y = prices(np.random.default_rng(0), 100)
    levels = np.repeat([0.1, 0.5, 0.9], 100)
    columns = {
        "observed": np.tile(y, 3),
        "quantile_level": levels,
        "predicted": np.tile(fitted, 3) + 7e4 * (levels - 0.5),
    }
    proposal = proposal_for(columns)
    assert "y_pred" in proposal["unsure"]
    columns |= {"location": np.tile(np.repeat(list("abcde"), 20), 3), "horizon": np.arange(300) % 20}
    request = proposal_for(columns)["request"]
    assert (request["quantile_by"], request["pair_by"]) == ("quantile_level", ["location", "horizon"])
    reply = ask_many("regression", rows=records(columns), **request)
    assert reply["metrics"]["mean_absolute_error"]["value"] == pytest.approx(np.abs(fitted - y).mean())


def test_a_probability_beside_a_time_and_a_status_may_be_a_classifier_s():
    random = np.random.default_rng(0)
    p, y = binary(random, 500)
    proposal = proposal_for({"Time": (60 - 40 * p + random.normal(0, 5, 500)).round(), "Status": y, "score": p})
    assert set(proposal["candidates"]["task"]) == {"classification", "survival"}
