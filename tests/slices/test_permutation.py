from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats

from tests.asking import ask, ask_many, assert_matches

DRAWS = {"permutations": 1000}


def p_value(name, **body):
    return ask(name, permutation_test=DRAWS, **body)["p_value"]


def near(exact):
    return pytest.approx(exact, abs=3.5 * np.sqrt(exact * (1 - exact) / DRAWS["permutations"]))


@pytest.mark.parametrize("name", ["accuracy", "f1", "zero_one_loss", "neg_zero_one_loss"])
@pytest.mark.parametrize("cells", [[7, 3, 4, 6], [505_000, 495_000, 504_000, 496_000]])
def test_two_classes_give_fishers_exact_test(name, cells):
    exact = stats.fisher_exact(np.reshape(cells, (2, 2)), alternative="greater").pvalue
    assert p_value(name, y_true=[0, 0, 1, 1], y_pred=[0, 1, 0, 1], count=cells) == near(exact)


def test_roc_auc_gives_the_mann_whitney_test():
    y = np.arange(40) % 2
    scores = y / 2 + np.random.default_rng(0).normal(size=40)
    exact = stats.mannwhitneyu(scores[1::2], scores[::2], alternative="greater", method="exact").pvalue
    assert p_value("roc_auc", y_true=y, y_score=scores) == near(exact)


def test_weights_move_with_the_truth_and_rounding_breaks_no_tie():
    y, guess, weight = np.array([[0.1, 0.2, 0.3, 0.7, 0.4], [0.7, 0.8, 0.1, 0.9, 0.6], [0.1, 0.3, 0.3, 0.2, 0.1]])
    errors = np.array([np.abs(y - order) @ weight for order in permutations(guess)])
    body = {"y_true": [*y, 50], "y_pred": [*guess, -50], "sample_weight": [*weight, 0]}
    assert p_value("mae", **body) == near(np.mean(errors <= errors[0] + 1e-9))


def test_the_least_p_value_counts_the_data_itself():
    assert (
        ask("r2", y_true=np.arange(30), y_pred=np.arange(30), permutation_test={"permutations": 99})["p_value"] == 0.01
    )
    assert (
        ask("mae", y_true=np.arange(30) / 7, y_pred=[0.1] * 30, permutation_test={"permutations": 99})["p_value"] == 1
    )


def test_count_equals_repeated_rows():
    rng = np.random.default_rng(1)
    columns, count = {"y_true": rng.integers(0, 2, 40), "y_score": rng.random(40)}, rng.integers(0, 4, 40)
    options = {"metrics": ["f1", "roc_auc"], "permutation_test": {"permutations": 200}}
    repeated = ask_many("classification", **{name: column.repeat(count) for name, column in columns.items()}, **options)
    assert ask_many("classification", count=count, **columns, **options) == repeated


def test_units_trade_their_truth_whole():
    sizes = [5, 9, 7, 8, 6, 4]
    y = np.repeat([0, 0, 0, 1, 1, 1], sizes)
    assert p_value("accuracy", y_true=y, y_pred=y, unit=np.arange(6).repeat(sizes)) == near(1 / 20)
    y = np.arange(30)
    assert p_value("mae", y_true=y, y_pred=y, unit=y // 10) == near(1 / 6)


def test_grades_are_shuffled_within_each_query():
    sums = np.add.outer(1 / np.arange(1, 4), 1 / np.arange(1, 5))
    body = {"y_true": [[0, 1, 0], [1, 0, 0, 0]], "y_score": [[3, 2, 1], [4, 3, 2, 1]]}
    assert p_value("mrr", **body) == near(np.mean(sums >= 1.5))
    precisions = np.array([1 / first + 2 / second for first, second in combinations(range(1, 8), 2)])
    assert p_value("map", qrels={"q": list("bdz")}, run={"q": list("abcdefg")}) == near(np.mean(precisions >= 1))


def test_clusters_can_be_tested_against_classes_or_features():
    body = {"y_true": list("aaabbb"), "y_pred": [0, 0, 0, 1, 1, 1], "features": [0, 1, 2, 10, 11, 12]}
    reply = ask_many("clustering", metrics=["adjusted_rand", "calinski_harabasz"], permutation_test=DRAWS, **body)
    assert [result["p_value"] for result in reply["metrics"].values()] == [near(2 / 20)] * 2


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("mean_error", {"y_true": [1, 2], "y_pred": [1, 3]}),
        ("confusion_matrix", {"y_true": [1, 2], "y_pred": [1, 2]}),
        ("mean", {"x": [1, 2]}),
        ("mrr", {"y_true": [[1, 0]], "y_score": [[1, 0]], "unit": ["u"]}),
    ],
)
def test_no_test_is_null_with_the_reason(name, body):
    assert_matches(ask(name, permutation_test=True, **body), {"p_value": None, "warnings": [{"code": "no_test"}]})


def test_too_much_shuffling_is_refused_before_it_starts(client):
    body = {"y_true": [0, 1, 0, 1], "y_pred": [0, 2, 2, 0], "count": [10**6] * 4, "sample_weight": [1, 2, 1, 2]}
    for more in ({"permutation_test": {"permutations": 10**9}}, {"permutation_test": True, "count": [10**12] * 4}):
        reply = client.post("/v1/metrics/mae", json=body | more)
        assert (reply.status_code, reply.json()["code"]) == (422, "limit_exceeded")


def test_a_model_far_from_chance_is_not_refused_for_shuffles_that_it_does_not_need(client):
    body = {"y_true": [0, 1], "y_pred": [0, 2], "count": [10**6] * 2, "sample_weight": [1, 2]}
    reply = client.post("/v1/metrics/mae", json=body | {"permutation_test": {"permutations": 10**6}})
    assert reply.json()["p_value"] == pytest.approx(1 / (10**6 + 1))


def test_units_of_different_sizes_still_trade():
    unit = np.arange(20).repeat(np.arange(5, 25))
    y = np.random.default_rng(0).integers(0, 2, len(unit))
    assert p_value("accuracy", y_true=y, y_pred=y, unit=unit) == 1 / 1001


def test_units_of_different_sizes_give_no_false_evidence():
    rng, rejected = np.random.default_rng(2), 0
    for _ in range(100):
        unit = np.arange(24).repeat(rng.integers(2, 30, 24))
        y, guess = rng.normal(size=(2, 24))[:, unit] + rng.normal(size=(2, len(unit))) / 2
        rejected += (
            ask("mae", y_true=y, y_pred=guess, unit=unit, permutation_test={"permutations": 19})["p_value"] <= 0.05
        )
    assert rejected <= stats.binom.ppf(0.99, 100, 0.05)


@pytest.mark.parametrize("unit", [[0] * 8, np.arange(8) // 2])
def test_units_with_nothing_to_trade_warn(unit):
    reply = ask("accuracy", y_true=[0, 1] * 4, y_pred=[0, 1] * 4, unit=unit, permutation_test=True)
    assert_matches(reply, {"p_value": 1, "warnings": [{"code": "no_variation"}]})


@pytest.mark.parametrize("digits", [1, 9])
def test_many_rows_near_chance_get_the_mann_whitney_test(digits):
    y = np.arange(20_000) % 4 == 0
    scores = (0.005 * y + np.random.default_rng(0).normal(size=len(y))).round(digits)
    exact = stats.mannwhitneyu(scores[y], scores[~y], alternative="greater", use_continuity=False).pvalue
    assert 0.01 < exact < 0.9
    assert p_value("roc_auc", y_true=y, y_score=scores) == pytest.approx((1000 * exact + 1) / 1001)


@pytest.mark.parametrize(("name", "sign", "expected"), [("mae", 1, 1 / 1001), ("neg_mean_absolute_error", -1, 1)])
def test_many_rows_far_from_chance_need_one_shuffle(name, sign, expected):
    y, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    assert p_value(name, y_true=y, y_pred=sign * y + noise) == expected


def test_blocks_of_time_trade_their_truth_whole():
    y = np.arange(32)
    assert p_value("mae", y_true=y[::-1], y_pred=y[::-1], time=y[::-1]) == near(1 / 24)
