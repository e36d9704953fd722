"""What a comparison does and says when its request leaves things open."""

from statistics import NormalDist

import numpy as np
import pytest

from tests.asking import ask_comparison, assert_matches, refusal

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(60) % 2
SCORED = [{"name": name, "y_score": (TRUTH + RANDOM.random(60) * 2) / 3} for name in ("new", "old")]


def test_differences_take_the_level_of_the_intervals():
    def width(**fields):
        (found,) = ask_comparison("classification", y_true=TRUTH, models=SCORED, metrics="roc_auc", **fields)[
            "differences"
        ]
        return found["high"] - found["low"]

    quantile = NormalDist().inv_cdf
    assert width(interval={"level": 0.8}) / width() == pytest.approx(quantile(0.9) / quantile(0.975))
    assert width(interval={"level": 0.8}, level=0.95) == width()


def test_differences_take_the_draws_of_the_permutation_test():
    draws = {"permutations": 99, "seed": 3}
    reply = ask_comparison("classification", y_true=TRUTH, models=SCORED, metrics="f1", permutation_test=draws)
    assert reply["options"] == {"level": 0.95, **draws}


def test_many_models_get_just_the_permutations_that_holm_needs():
    reply = ask_comparison("classification", y_true=TRUTH, models=[{"y_pred": TRUTH}] * 10, metrics="accuracy")
    assert reply["options"]["permutations"] == 4500


def test_every_default_metric_can_have_a_verdict():
    y = np.arange(1, 13)
    reply = ask_comparison("regression", y_true=y, models=[{"y_pred": y + 0.1}, {"y_pred": y + 2}])
    assert not any(each["verdict"] == "undefined" or each["warnings"] for each in reply["differences"])


@pytest.mark.parametrize(
    ("rows", "verdict", "warnings"), [(5, "inconclusive", [{"code": "small_sample"}]), (6, "a_better", [])]
)
def test_mcnemar_warns_where_no_data_could_give_a_verdict(rows, verdict, warnings):
    y = TRUTH[:rows]
    reply = ask_comparison("classification", y_true=y, models=[{"y_pred": y}, {"y_pred": 1 - y}], metrics="accuracy")
    assert_matches(reply["differences"], [{"p_value": 2 / 2**rows, "verdict": verdict, "warnings": warnings}])


def test_messages_name_the_model():
    models = [SCORED[0], {"name": "mute", "y_pred": [0] * 60}]
    assert "'mute'" in refusal(ask_comparison, "classification", y_true=TRUTH, models=models, metrics="roc_auc").detail
    (found,) = ask_comparison("classification", y_true=TRUTH, models=models, metrics="precision")["differences"]
    assert found["warnings"][0]["message"] == "precision is undefined for 'mute'."
    runs = [{"name": "dense", "run": {"q": ["d"]}}, {"name": "bm25", "run": {}}]
    assert "'bm25'" in ask_comparison("ranking", qrels={"q": ["d"]}, models=runs)["warnings"][0]["message"]


def test_models_keyed_by_name_are_shown_the_list():
    models = {"new": {"y_pred": [0, 1]}, "old": {"y_pred": [1, 1]}}
    assert '[{"name": "new"' in refusal(ask_comparison, "classification", y_true=[0, 1], models=models).detail


@pytest.mark.parametrize("cases", [2, 20_000])
def test_a_long_table_of_plain_arrays(cases):
    ids = np.arange(cases)
    body = {"model_by": ["a"] * cases + ["b"] * cases, "pair_by": [*ids.tolist(), *ids[::-1].tolist()]}
    y = np.concatenate([ids, ids[::-1]]) % 2
    reply = ask_comparison(
        "classification", y_true=y, y_pred=[*y[:cases].tolist(), *[0] * cases], metrics="accuracy", **body
    )
    assert_matches(reply, {"n": cases, "differences": [{"difference": 0.5}]})


@pytest.mark.parametrize("queries", [4, 8000])
def test_queries_are_grouped_by_their_ids(queries):
    ids = [f"q{number}" for number in range(queries)]
    topic = {query: "ab"[number % 2] for number, query in reversed(list(enumerate(ids[:-1])))}
    run = {query: ["x", "d"] if number % 2 else ["d"] for number, query in enumerate(ids)}
    body = {"qrels": {query: ["d"] for query in ids}, "group_by": {"topic": topic}, "metrics": "mrr"}
    reply = ask_comparison("ranking", models=[{"run": run}, {"run": body["qrels"]}], permutations=20, **body)
    wanted = [("a", queries / 2, 0), ("b", queries / 2 - 1, -0.5), (None, 1, -0.5)]
    assert [
        (each["key"]["topic"], each["n"], each["differences"][0]["difference"]) for each in reply["groups"]
    ] == wanted
