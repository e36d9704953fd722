import numpy as np
import pytest
from sklearn import metrics as sk

from tests.asking import ask, ask_comparison, ask_many, assert_matches, refusal
from tests.ranking.oracles import ACROSS_QUERIES


def impressions(seed, levels):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation([(user, item) for user in range(7) for item in rng.permutation(12)[: rng.integers(1, 5)]])
    scores = rng.integers(levels, size=len(pairs)) / levels
    return {
        "query_id": pairs[:, 0],
        "item_id": pairs[:, 1],
        "y_score": scores,
        "y_true": rng.integers(0, 2, len(pairs)),
    }


def keyed(columns, values):
    return {
        f"q{user}": {f"d{columns['item_id'][row]:02}": float(columns[values][row]) for row in np.flatnonzero(own)}
        for user in range(7)
        if (own := columns["query_id"] == user).any()
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("levels", [2, 1000])
def test_flat_rows_and_a_run_agree_with_the_oracles(seed, levels):
    columns = impressions(seed, levels)
    qrels, run = keyed(columns, "y_true"), keyed(columns, "y_score")
    for name, options in [("gauc", {}), ("catalog_coverage", {"k": 1}), ("catalog_coverage", {"k": 2})]:
        want = ACROSS_QUERIES[name](qrels, run, **options)
        assert_matches(ask(name, **columns, **options)["value"], want)
        assert_matches(ask(name, qrels=qrels, run=run, ties="average", **options)["value"], want)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_lists_of_one_length_keep_the_ties_at_the_cut(k):
    scores = np.random.default_rng(0).integers(0, 3, (3, 5))
    want = ACROSS_QUERIES["catalog_coverage"]({}, {query: dict(enumerate(row)) for query, row in enumerate(scores)}, k)
    assert_matches(ask("catalog_coverage", y_true=scores, y_score=scores, k=k)["value"], want)


def test_gauc_says_how_many_queries_counted():
    reply = ask("gauc", y_true=[[0, 1, 0], [0, 0], [1, 0]], y_score=[[1, 2, 3], [1, 2], [2, 1]])
    assert reply["value"] == pytest.approx((3 * 0.5 + 2 * 1) / 5)
    assert (reply["n"], reply["n_counted"]) == (3, 2)
    body = {"y_true": [[0, 1], [0, 0], [1, 0], [1, 1]], "y_score": [[1, 2]] * 4, "metrics": ["gauc"]}
    groups = ask_many("ranking", **body, group_by={"g": [0, 1, 0, 1]})["groups"]
    assert [group["metrics"]["gauc"]["n_counted"] for group in groups] == [2, 0]


def test_a_run_breaks_ties_by_id_and_the_catalog_may_be_larger():
    body = {"qrels": {"a": ["x"], "b": ["x"]}, "run": {"a": {"x": 1, "z": 1}, "b": {"y": 1, "z": 1}}, "k": 1}
    assert ask("catalog_coverage", **body)["value"] == pytest.approx(1 / 3)
    assert ask("catalog_coverage", **body, catalog_size=10)["value"] == 0.1
    assert refusal(ask, "catalog_coverage", **body, catalog_size=2).field == "catalog_size"


def test_factors_cover_what_their_scores_do():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(6, 3)), rng.normal(size=(30, 3))
    scores = users @ items.T
    exclude = {str(user): [int(row.argmax())] for user, row in enumerate(scores)}
    body = {"user_factors": users, "item_factors": items, "qrels": {user: [0] for user in exclude}, "exclude": exclude}
    assert ask("catalog_coverage@2", **body)["value"] == len(np.unique(np.argsort(-scores)[:, 1:3])) / 30


def test_models_and_slices_share_one_catalog():
    qrels = {"a": ["x"], "b": ["y"]}
    models = [{"run": {"a": ["x"], "b": ["x"]}}, {"run": {"a": ["y", "w"], "b": ["z"]}}]
    reply = ask_comparison("ranking", qrels=qrels, models=models, metrics=["catalog_coverage@1"])
    assert [model["metrics"]["catalog_coverage@1"]["value"] for model in reply["models"]] == [0.25, 0.5]
    rows = {"query_id": [1, 1, 2, 2], "item_id": list("abcd"), "y_true": [1, 0, 1, 0], "y_score": [2, 1, 2, 1]}
    reply = ask_many("ranking", **rows, group_by={"g": [0, 0, 1, 1]}, metrics=["catalog_coverage@1"])
    assert [group["metrics"]["catalog_coverage@1"]["value"] for group in reply["groups"]] == [0.25, 0.25]


def test_items_must_be_told_apart():
    assert refusal(ask, "catalog_coverage", query_id=[1, 1], y_true=[0, 1], y_score=[1, 2]).field == "item_id"
    assert refusal(ask, "catalog_coverage", y_true=[[0, 1], [1]], y_score=[[1, 2], [1]]).code == "shape_mismatch"


@pytest.mark.parametrize("name", ["dcg", "ndcg"])
def test_ignore_ties_puts_the_later_item_first(name):
    grades, scores = np.array([[0, 1, 2, 3, 4], [3, 0, 1, 0, 2]]), np.array([[0, 0, 0, 0, 0], [1, 1, 0, 2, 0]])
    want = getattr(sk, f"{name}_score")(grades, scores + np.arange(5) / 10, k=4, ignore_ties=True)
    assert_matches(ask(name, y_true=grades, y_score=scores, k=4, ignore_ties=True)["value"], want)
    flat = {"y_true": grades.T.ravel(), "y_score": scores.T.ravel(), "query_id": [0, 1] * 5}
    assert_matches(ask(name, **flat, k=4, ignore_ties=True)["value"], want)
    assert refusal(ask, name, **flat, ignore_ties=True, ties="average").code == "conflicting_options"
