import numpy as np
import pytest

from tests.asking import ask, codes

RNG = np.random.default_rng(0)
GRADES = RNG.integers(3, size=(40, 10))
RANKS = (-GRADES + RNG.normal(size=GRADES.shape)).argsort().argsort() + 1


def keyed(matrix):
    return {f"q{query}": {f"d{item}": int(cell) for item, cell in enumerate(row)} for query, row in enumerate(matrix)}


FORMS = {
    "matrix": lambda scores: {"y_true": GRADES, "y_score": scores},
    "flat": lambda scores: {"y_true": GRADES.ravel(), "y_score": scores.ravel(), "query_id": np.arange(400) // 10},
    "run": lambda scores: {"qrels": keyed(GRADES), "run": keyed(scores)},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_rank_sent_as_a_score_is_worse_than_chance(form):
    assert codes(ask("ndcg", **form(RANKS))) == ["worse_than_chance"]
    assert codes(ask("ndcg", **form(-RANKS))) == []


def test_noise_and_queries_of_unlike_scale_are_not():
    noise = np.random.default_rng(1).normal(size=(100, 40, 10))
    assert sum(len(codes(ask("ndcg", y_true=GRADES, y_score=each))) for each in noise) <= 1
    assert codes(ask("ndcg", y_true=GRADES, y_score=-RANKS - 1000 * GRADES.mean(axis=1, keepdims=True))) == []
