import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn import metrics as sk

from scoreline.core.catalogue import find_scorer
from tests.asking import ask, assert_matches
from tests.ranking.oracles import FROM_SCIKIT_LEARN, FROM_TREC_EVAL, ORACLES, over_tie_orders


def collection(seed, queries, most, levels):
    """Judged and retrieved documents that only partly overlap, with ties, negative grades and empty lists."""
    rng = np.random.default_rng(seed)

    def some(least, draw):
        ids = rng.choice(most + 3, rng.integers(least, most + 1), replace=False)
        return {f"{'dDé'[number % 3]}{number}": draw() for number in ids}

    qrels = {f"q{query}": some(1, lambda: int(rng.integers(-1, 4))) for query in range(queries)}
    # pytrec_eval reads past its arrays when every grade of a query is negative.
    qrels = {query: {**judged, "never retrieved": 0} for query, judged in qrels.items()}
    return qrels, {query: some(0, lambda: float(rng.integers(levels) - 1)) for query in qrels}


def variants(name, cuts):
    options = [{}, {"min_relevance": 2}]
    if "k" in find_scorer(name).metric.options:
        options += [{"k": k} for k in cuts] + [{"k": cuts[1], "min_relevance": 3}]
    return options


def per_query(values):
    return {"value": np.mean(values), "table": {"value": values}}


@pytest.mark.parametrize("name", FROM_TREC_EVAL)
@pytest.mark.parametrize("levels", [3, 20, 10_000])
def test_a_run_scores_as_in_trec_eval(name, levels):
    qrels, run = collection(levels, 80, 40, levels)
    for options in variants(name, (1, 7, 100)):
        want = [ORACLES[name](qrels[query], run[query], **options) for query in qrels]
        assert_matches(ask(name, qrels=qrels, run=run, per_query=True, **options), per_query(want), str(options))


@pytest.mark.parametrize("name", FROM_TREC_EVAL)
def test_tied_scores_give_the_mean_over_all_their_orders(name):
    qrels, run = collection(1, 40, 6, 3)
    for options in variants(name, (1, 2, 4)):
        want = [over_tie_orders(name, qrels[query], run[query], **options) for query in qrels]
        got = ask(name, qrels=qrels, run=run, ties="average", per_query=True, **options)
        assert_matches(got, per_query(want), str(options))


@pytest.mark.parametrize("name", FROM_SCIKIT_LEARN)
@pytest.mark.parametrize("levels", [3, 1000])
def test_rows_of_any_length_score_as_in_scikit_learn(name, levels):
    rng = np.random.default_rng(levels)
    grades = [rng.integers(-1, 4, length).tolist() for length in rng.integers(3, 90, 30)] + [[0, 0, 0], [3, 3, 3]]
    scores = [(rng.integers(levels, size=len(row)) - 1.5).tolist() for row in grades]
    for options in variants(name, (1, 4)):
        rows = zip(grades, scores, strict=True)
        want = [ORACLES[name](dict(enumerate(truth)), dict(enumerate(row)), **options) for truth, row in rows]
        assert_matches(ask(name, y_true=grades, y_score=scores, per_query=True, **options), per_query(want))


@pytest.mark.parametrize("k", [None, 1, 5])
@pytest.mark.parametrize("gain", ["linear", "exponential"])
def test_weighted_gains_match_scikit_learn(k, gain):
    rng = np.random.default_rng(0)
    grades = rng.integers(0, 7, (150, 9)) / 2 * (rng.random((150, 1)) < 0.9)
    scores, weight = rng.integers(0, 6, grades.shape), rng.random(150)
    gains = grades if gain == "linear" else 2**grades - 1
    body = {"y_true": grades, "y_score": scores, "sample_weight": weight, "k": k, "gain": gain, "log_base": 10}
    assert_matches(ask("dcg", **body)["value"], sk.dcg_score(gains, scores, k=k, log_base=10, sample_weight=weight))
    assert_matches(ask("ndcg", **body)["value"], sk.ndcg_score(gains, scores, k=k, sample_weight=weight))


def test_a_tie_deep_in_a_long_list_keeps_its_digits():
    depth = 200_000
    body = {"y_true": [[0] * depth + [1, 1, 0]], "y_score": [[1] * depth + [0, 0, 0]]}
    places = [(1, 2), (1, 3), (2, 3)]
    want = sum(Fraction(1, depth + first) + Fraction(2, depth + second) for first, second in places) / 6
    assert ask("map", **body)["value"] == pytest.approx(float(want), rel=1e-9, abs=0)


def test_a_long_tie_follows_the_hypergeometric_law():
    size, relevant = 3000, 40
    body = {"y_true": [[1] * relevant + [0] * (size - relevant)], "y_score": [[0] * size]}
    orders = math.comb(size, relevant)
    assert_matches(ask("hit_rate@50", **body)["value"], 1 - math.comb(size - 50, relevant) / orders)
    want = math.fsum(math.comb(size - rank, relevant - 1) / orders / rank for rank in range(1, size + 1))
    assert_matches(ask("mrr", **body)["value"], want)
    assert ask("hit_rate", **body)["value"] == 1


@pytest.mark.parametrize(("grade", "gain"), [(1e308, "linear"), (1e-320, "linear"), (5000, "exponential")])
def test_ndcg_takes_grades_of_any_size(grade, gain):
    want = sk.ndcg_score([[0, 1, 1, 1]], [[4, 3, 2, 1]])
    assert_matches(ask("ndcg", y_true=[[0, grade, grade, grade]], y_score=[[4, 3, 2, 1]], gain=gain)["value"], want)
