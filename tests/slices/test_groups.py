import numpy as np
import pytest

import scoreline
from scoreline.core import threads
from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import evaluate
from scoreline.core.errors import Invalid
from tests.asking import ask_many, assert_matches
from tests.catalogue.shapes import ROWS, metrics_of, request_for, shapes

SHAPES = [(task, place) for task in TASKS for place in range(len(shapes(task, 0)))]
PAYLOADS = ("value", "values", "matrix", "curve", "table", "averages", "interval", "baseline", "baseline_values")


def payloads(results):
    return {key: {name: result[name] for name in PAYLOADS if name in result} for key, result in results.items()}


@pytest.mark.parametrize(("task", "place"), SHAPES)
@pytest.mark.parametrize("side", ["count", "unit"])
def test_a_slice_equals_its_rows_posted_alone(task, place, side):
    rng = np.random.default_rng(place)
    columns = shapes(task, 3)[place] | {side: rng.integers(1, 6, ROWS)}
    metrics = [each for each in metrics_of(task, place) if each.handed_down is None]
    options = {**request_for(metrics), "interval": {"resamples": 40}, "baseline": True}
    keys = rng.permutation(ROWS) % 2
    reply = ask_many(task, group_by={"g": keys}, **columns, **options)
    for key, group in enumerate(reply["groups"]):
        alone = ask_many(task, **{name: column[keys == key] for name, column in columns.items()}, **options)
        assert (group["key"], group["n"]) == ({"g": key}, alone["n"])
        assert_matches(payloads(group["metrics"]), payloads(alone["metrics"]))


SIDES = {
    "plain": lambda rng: {},
    "weights": lambda rng: {"sample_weight": rng.integers(0, 5, ROWS) * 0.3},
    "counts and units": lambda rng: {"count": rng.integers(1, 4, ROWS), "unit": rng.integers(0, 9, ROWS)},
}


@pytest.mark.parametrize(("task", "place"), SHAPES)
@pytest.mark.parametrize("side", SIDES)
def test_groups_of_unequal_size_in_a_batch_equal_each_scored_by_itself(task, place, side, monkeypatch):
    """Groups of one row or one class have no request of their own with the same classes and options.

    Derivatives are taken numerically, so an end near 0 keeps only about seven digits.
    """
    rng = np.random.default_rng([place, len(side)])
    columns = SIDES[side](rng) | shapes(task, 5)[place]
    metrics = [each for each in metrics_of(task, place) if each.weighted is True or "sample_weight" not in columns]
    body = {**columns, **request_for(metrics), "interval": {"resamples": 40}, "baseline": True}
    body["group_by"] = {"g": rng.permutation(np.arange(5).repeat([1, 2, 3, 6, 12]))}
    batched = ask_many(task, **body)["groups"]
    monkeypatch.setattr("scoreline.core.engine.groups.BATCH_ROWS", 1)
    for got, alone in zip(batched, ask_many(task, **body)["groups"], strict=True):
        assert_matches(got, alone, f"group {got['key']}", rel=1e-6)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "none"])
@pytest.mark.parametrize("strategy", ["prior", "most_frequent", "stratified", "uniform"])
def test_averages_and_baselines_in_a_batch_equal_each_group_by_itself(average, strategy, monkeypatch):
    metrics = [{"name": name, "average": average} for name in ("f1", "roc_auc", "average_precision")]
    body = {**shapes("classification", 6)[1], "metrics": [*metrics, "log_loss"], "interval": True, "baseline": strategy}
    body["group_by"] = {"g": np.arange(4).repeat([1, 4, 7, 12])}
    batched = ask_many("classification", **body)["groups"]
    monkeypatch.setattr("scoreline.core.engine.groups.BATCH_ROWS", 1)
    assert_matches(batched, ask_many("classification", **body)["groups"], rel=1e-7)


def test_a_query_whose_items_lie_in_two_groups_is_a_query_in_each():
    body = {"y_true": [1, 0, 0, 1, 0, 1], "y_score": [6, 5, 4, 3, 2, 1], "query_id": [7, 7, 7, 7, 8, 8]}
    groups = ask_many("ranking", **body, metrics="mrr", group_by={"g": list("aabbbb")})["groups"]
    assert [(group["n"], group["metrics"]["mrr"]["value"]) for group in groups] == [(1, 1), (2, 0.5)]


def test_a_group_keeps_its_dropped_rows_in_sight():
    body = {"y_true": [1, 0, None, None, 1, None], "y_pred": [1, 1, 0, 0, 1, 1], "count": [1, 1, 3, 2, 0, 4]}
    reply = ask_many("classification", **body, metrics="accuracy", missing="drop", group_by={"g": list("aaabcb")})
    found = [(g["key"]["g"], g["n"], g["n_dropped"], g["metrics"]["accuracy"]["value"]) for g in reply["groups"]]
    assert found == [("a", 2, 3, 0.5), ("b", 0, 6, None)]
    assert reply["metrics"]["accuracy"]["across_groups"]["n_undefined"] == 1


@pytest.mark.parametrize(("task", "place"), SHAPES)
def test_count_equals_repeated_rows_in_every_slice(task, place):
    columns, count, keys = shapes(task, 4)[place], np.random.default_rng(0).integers(0, 4, ROWS), np.arange(ROWS) % 2
    further = {name: TASKS[task].fields.example[name] for name in {"reference"} & TASKS[task].fields.example.keys()}
    counted = ask_many(task, group_by={"g": keys}, count=count, baseline=True, **columns, **further)
    repeated = {name: column.repeat(count, axis=0) for name, column in columns.items()}
    repeated = ask_many(task, group_by={"g": keys.repeat(count)}, baseline=True, **repeated, **further)
    for got, expected in zip(counted["groups"], repeated["groups"], strict=True):
        assert got["n"] == expected["n"]
        assert_matches(payloads(got["metrics"]), payloads(expected["metrics"]))


def test_crossed_groups_are_sorted_with_a_missing_key_last():
    keys = {"site": ["b", None, "a", "b", "b"], "fold": [10, 1, 2, 9, None]}
    reply = ask_many("statistics", x=[1, 2, 3, 4, 6], metrics="mean", group_by=keys)
    found = [(*group["key"].values(), group["metrics"]["mean"]["value"]) for group in reply["groups"]]
    assert found == [("a", 2, 3), ("b", 9, 4), ("b", 10, 1), ("b", None, 6), (None, 1, 2)]
    spread = {"mean": 3.2, "sd": np.std([1, 2, 3, 4, 6], ddof=1), "min": 1, "max": 6, "n": 5}
    spread |= {"weighted_mean": 3.2, "n_undefined": 0, "gap": 5, "ratio": 1 / 6}
    assert_matches(reply["metrics"]["mean"]["across_groups"], spread)


def test_a_slice_keeps_the_classes_of_the_request_and_fails_no_other():
    body = {"y_true": [0, 1, 2, 1, 0], "y_pred": [0, 1, 2, 1, 0], "sample_weight": [1, 1, 1, 1, 0]}
    reply = ask_many("classification", metrics=["f1", "confusion_matrix"], group_by={"g": list("aaabc")}, **body)
    _, lone, weightless = (group["metrics"] for group in reply["groups"])
    assert_matches(lone["f1"], {"value": 1, "options": {"average": "macro"}})
    assert lone["confusion_matrix"]["matrix"] == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert_matches(weightless["f1"], {"value": None, "warnings": [{"code": "undefined"}]})
    assert reply["metrics"]["f1"]["across_groups"]["n"] == 2


def test_the_mean_across_groups_is_also_weighted_by_their_rows():
    across = ask_many("statistics", x=[1, 1, 1, 5], metrics="mean", group_by={"g": list("aaab")})["metrics"]["mean"]
    assert_matches(across["across_groups"], {"mean": 3, "weighted_mean": 2})


def test_a_million_groups_are_scored_and_more_are_refused():
    x = np.arange(1_000_001.0)
    inputs = {"x": Column(x[1:]), "group_by": {"g": Column(np.arange(1_000_000)[::-1])}}
    (result,) = evaluate(TASKS["statistics"], inputs, [find_scorer("maximum")]).slices.results
    np.testing.assert_array_equal(result.outcome.value, x[:0:-1])
    with pytest.raises(Invalid, match="1,000,000 groups"):
        evaluate(TASKS["statistics"], {"x": Column(x), "group_by": {"g": Column(x)}}, None)


def test_groups_scored_on_several_threads_agree_with_one_thread(monkeypatch):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 5000)
    body = {
        "y_true": truth,
        "y_score": rng.random(5000),
        "group_by": {"g": rng.zipf(1.3, 5000) % 200},
        "interval": True,
    }
    alone = scoreline.evaluate("classification", **body, format="json").content
    monkeypatch.setattr(threads, "FEWEST_ROWS", 0)
    monkeypatch.setattr(threads, "THREADS", 3)
    assert scoreline.evaluate("classification", **body, format="json").content == alone
