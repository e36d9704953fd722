"""Comparisons of scores that were computed for each row."""

import numpy as np
import pytest

from tests.asking import ask_comparison, assert_matches, refusal

RATINGS = np.random.default_rng(0).normal([4, 3], 1, (60, 2))
MODELS = [{"name": name, "x": x} for name, x in zip("ab", RATINGS.T, strict=True)]


@pytest.mark.parametrize(("fields", "verdict"), [({}, "a_better"), ({"better": "lower"}, "b_better")])
def test_better_gives_the_direction_and_the_mean_is_the_default(fields, verdict):
    reply = ask_comparison("statistics", models=MODELS, **fields)
    assert_matches(
        reply["differences"], [{"metric": "mean", "difference": RATINGS.mean(0) @ [1, -1], "verdict": verdict}]
    )


def test_a_spread_has_no_direction():
    reply = ask_comparison("statistics", models=MODELS, metrics=["median", "standard_deviation"])
    assert [each["verdict"] for each in reply["differences"]] == ["a_better", "undefined"]


def test_a_case_that_one_model_lacks_is_dropped_from_all_and_counted():
    table = {"model_by": list("aaaabbb"), "pair_by": {"id": [1, 2, 3, 4, 5, 3, 2]}, "x": [9, 1, 2, 9, 9, 5, 3]}
    assert '"missing": "drop"' in refusal(ask_comparison, "statistics", **table).detail
    reply = ask_comparison("statistics", missing="drop", **table)
    assert_matches(reply, {"n": 2, "n_dropped": 3, "differences": [{"difference": 1.5 - 4}]})


def test_a_query_that_one_ranker_lacks_is_dropped_whole():
    table = {"model_by": list("aaaabb"), "query_id": [1, 1, 2, 2, 2, 2], "y_true": [1, 0, 1, 0, 1, 0]}
    reply = ask_comparison("ranking", metrics="mrr", missing="drop", y_score=[2, 1, 2, 1, 1, 2], **table)
    assert_matches(reply, {"n": 1, "n_dropped": 1, "differences": [{"difference": 0.5}]})
