"""The four inputs agree with each other, whole and in slices."""

import tracemalloc

import numpy as np
import pytest

from scoreline.core.catalogue import TASKS
from scoreline.core.tasks.ranking import keyed as by_query
from scoreline.core.tasks.ranking import lists
from tests.asking import ask, ask_many, assert_matches

DECLARED = [metric for metric in TASKS["ranking"].metrics if "per_query" in metric.options]
METRICS = [{"name": metric.name, "per_query": True} for metric in DECLARED]
METRICS += [{"name": f"{metric.name}@3", "per_query": True} for metric in DECLARED if "k" in metric.options]


def four_inputs(seed, users=12, items=30):
    rng = np.random.default_rng(seed)
    user_factors, item_factors = rng.integers(-2, 3, (users, 3)), rng.integers(-2, 3, (items, 3))
    biases = rng.integers(0, 2, items) / 2
    scores = user_factors @ item_factors.T + biases
    grades = rng.integers(0, 4, scores.shape) * (rng.random(scores.shape) < 0.3)
    shown = rng.random(scores.shape) < rng.uniform(0.2, 1, (users, 1))
    shown[:, 0] = True

    def keyed(values):
        return {
            str(user): {str(item): values[user, item] for item in np.flatnonzero(shown[user])} for user in range(users)
        }

    def ragged(values):
        return [row[kept] for row, kept in zip(values, shown, strict=True)]

    order = rng.permutation(shown.sum())
    return {
        "matrices": {"y_true": ragged(grades), "y_score": ragged(scores)},
        "flat": {
            "y_true": grades[shown][order],
            "y_score": scores[shown][order],
            "query_id": shown.nonzero()[0][order],
        },
        "run": {"qrels": keyed(grades), "run": keyed(scores)},
        "factors": {
            "qrels": keyed(grades),
            "user_factors": user_factors,
            "item_factors": item_factors,
            "item_biases": biases,
            "exclude": {str(user): np.flatnonzero(~shown[user]) for user in range(users)},
        },
    }


def figures(reply):
    results = reply["metrics"].items()
    return {"n": reply["n"], **{key: [result["value"], result["table"]["value"]] for key, result in results}}


def scored(body, **more):
    return ask_many("ranking", **body, metrics=METRICS, ties="average", **more)


def spread(body, values):
    """A value for each query as a value for each row."""
    return values[body["query_id"]] if "query_id" in body else values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"min_relevance": 3, "no_relevant": "skip"}, {"min_relevance": 0}])
def test_the_four_inputs_give_one_answer(seed, options, monkeypatch):
    monkeypatch.setattr(by_query, "BLOCK_SCORES", 150)
    weight = np.arange(12) % 3 / 2
    first, *others = (
        scored(body, sample_weight=spread(body, weight), **options) for body in four_inputs(seed).values()
    )
    for other in others:
        assert_matches(figures(other), figures(first))


@pytest.mark.parametrize("kind", ["matrices", "flat", "run", "factors"])
def test_a_slice_of_queries_equals_them_sent_alone(kind):
    inputs, group, count = four_inputs(5), np.arange(12) % 3, np.arange(12) % 4
    body = inputs[kind]
    reply = scored(body, group_by={"part": spread(body, group)}, count=spread(body, count))
    assert len(reply["groups"]) == 3
    for part in reply["groups"]:
        queries = np.flatnonzero(group == part["key"]["part"])
        alone = {name: [rows[query] for query in queries] for name, rows in inputs["matrices"].items()}
        assert_matches(figures(part), figures(scored(alone, count=count[queries])))
        assert list(map(int, part["metrics"]["ndcg"]["table"]["query_id"])) == [q for q in queries if count[q]]


def test_a_slice_may_cut_through_flat_queries():
    body = four_inputs(6)["flat"]
    group = np.arange(len(body["y_true"])) % 20
    for part in scored(body, group_by={"part": group})["groups"]:
        alone = {name: column[group == part["key"]["part"]] for name, column in body.items()}
        assert_matches(figures(part), figures(scored(alone)))


def test_equal_items_tie_wherever_they_lie_in_the_matrix():
    rng = np.random.default_rng(0)
    body = {"user_factors": rng.normal(size=(9, 37)), "item_factors": np.tile(rng.normal(size=37), (103, 1))}
    reply = ask("recall@1", **body, qrels={str(user): [102 - 11 * user] for user in range(9)}, per_query=True)
    assert_matches(reply["table"]["value"], [1 / 103] * 9)


def test_one_sort_serves_every_metric_and_slice(monkeypatch):
    sorted_sizes, descending = [], lists.descending
    monkeypatch.setattr(lists, "descending", lambda *given: sorted_sizes.append(len(given[0])) or descending(*given))
    body = four_inputs(0)["matrices"]
    binary = [np.sign(row) for row in body["y_true"]]
    scored({**body, "y_true": binary}, group_by={"part": np.arange(12) % 3})
    assert sorted_sizes == [sum(map(len, binary))]


def test_one_long_row_does_not_pad_the_others():
    grades = [[1] * 20_000] + [[0, 1]] * 5000
    tracemalloc.start()
    try:
        reply = ask("mrr", y_true=grades, y_score=[[1] * 20_000] + [[2, 1]] * 5000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_matches(reply["value"], 2501 / 5001)
    assert peak < 50e6
