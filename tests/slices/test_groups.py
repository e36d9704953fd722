import numpy as np
import pytest

from scoreline.core.catalogue import TASKS
from tests.asking import ask_many, assert_matches, refusal
from tests.catalogue.shapes import ROWS, metrics_of, request_for, shapes

SHAPES = [(task, place) for task in TASKS for place in range(len(shapes(task, 0)))]
PAYLOADS = ("value", "values", "curve", "table", "averages", "interval", "baseline", "baseline_values")


def payloads(results):
    return {key: {name: result[name] for name in PAYLOADS if name in result} for key, result in results.items()}


@pytest.mark.parametrize(("task", "place"), SHAPES)
@pytest.mark.parametrize("side", ["count", "unit"])
def test_a_slice_equals_its_rows_posted_alone(task, place, side):
    rng = np.random.default_rng(place)
    columns = shapes(task, 3)[place] | {side: rng.integers(1, 6, ROWS)}
    options = {**request_for(metrics_of(task, place)), "interval": {"resamples": 40}, "baseline": True}
    keys = rng.permutation(ROWS) % 2
    reply = ask_many(task, group_by={"g": keys}, **columns, **options)
    for key, group in enumerate(reply["groups"]):
        alone = ask_many(task, **{name: column[keys == key] for name, column in columns.items()}, **options)
        assert (group["key"], group["n"]) == ({"g": key}, alone["n"])
        assert_matches(payloads(group["metrics"]), payloads(alone["metrics"]))


@pytest.mark.parametrize(("task", "place"), SHAPES)
def test_count_equals_repeated_rows_in_every_slice(task, place):
    columns, count, keys = shapes(task, 4)[place], np.random.default_rng(0).integers(0, 4, ROWS), np.arange(ROWS) % 2
    counted = ask_many(task, group_by={"g": keys}, count=count, baseline=True, **columns)
    repeated = {name: column.repeat(count, axis=0) for name, column in columns.items()}
    repeated = ask_many(task, group_by={"g": keys.repeat(count)}, baseline=True, **repeated)
    for got, expected in zip(counted["groups"], repeated["groups"], strict=True):
        assert got["n"] == expected["n"]
        assert_matches(payloads(got["metrics"]), payloads(expected["metrics"]))


def test_crossed_groups_are_sorted_with_a_missing_key_last():
    keys = {"site": ["b", None, "a", "b", "b"], "fold": [10, 1, 2, 9, None]}
    reply = ask_many("statistics", x=[1, 2, 3, 4, 6], metrics="mean", group_by=keys)
    found = [(*group["key"].values(), group["metrics"]["mean"]["value"]) for group in reply["groups"]]
    assert found == [("a", 2, 3), ("b", 9, 4), ("b", 10, 1), ("b", None, 6), (None, 1, 2)]
    spread = {"mean": 3.2, "sd": np.std([1, 2, 3, 4, 6], ddof=1), "min": 1, "max": 6, "n": 5}
    assert_matches(reply["metrics"]["mean"]["across_groups"], spread)


def test_a_slice_keeps_the_classes_of_the_request_and_fails_no_other():
    body = {"y_true": [0, 1, 2, 1, 0], "y_pred": [0, 1, 2, 1, 0], "sample_weight": [1, 1, 1, 1, 0]}
    reply = ask_many("classification", metrics=["f1", "confusion_matrix"], group_by={"g": list("aaabc")}, **body)
    _, lone, weightless = (group["metrics"] for group in reply["groups"])
    assert_matches(lone["f1"], {"value": 1, "options": {"average": "macro"}})
    assert lone["confusion_matrix"]["matrix"] == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert_matches(weightless["f1"], {"value": None, "warnings": [{"code": "undefined"}]})
    assert reply["metrics"]["f1"]["across_groups"]["n"] == 2


def test_ten_thousand_groups_are_allowed_and_far_more_are_refused():
    x = np.arange(20_001)
    assert len(ask_many("statistics", x=x, metrics="maximum", group_by={"g": x % 10_000})["groups"]) == 10_000
    assert "20,000 groups" in refusal(ask_many, "statistics", x=x, group_by={"g": x}).detail
