from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import scoreline
from tests.asking import ask_comparison, assert_matches


def difference(task, metric, field, a, b, **shared):
    (found,) = ask_comparison(task, metrics=[metric], models=[{field: a}, {field: b}], **shared)["differences"]
    return found


def scores(seed, n=60, signals=(1.5, 0.7)):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % 2)
    return y, *((signal * y + rng.normal(size=n)).round(1) for signal in signals)


def enumerated(score, a, b, units=None):
    """The exact two-sided p-value over all ways for units to trade predictions."""
    units = np.arange(len(a)) if units is None else units
    gaps = []
    for swap in product([False, True], repeat=units.max() + 1):
        rows = np.array(swap)[units].reshape(-1, *[1] * (np.ndim(a) - 1))
        gaps.append(abs(score(np.where(rows, b, a)) - score(np.where(rows, a, b))))
    return np.mean(np.array(gaps) >= gaps[0] - 1e-12)


@pytest.mark.parametrize(("wins", "losses"), [(12, 1), (3, 3), (4, 3), (0, 6), (5, 0), (0, 0), (530, 470), (17, 6)])
def test_mcnemar_agrees_with_statsmodels_and_its_interval_with_the_test(wins, losses):
    cells = {"y_true": [1, 1, 1, 0], "count": [wins, losses, 20, 5]}
    found = difference("classification", "accuracy", "y_pred", [1, 0, 1, 1], [0, 1, 1, 1], **cells)
    p_value = mcnemar([[20, wins], [losses, 5]], exact=True).pvalue
    assert_matches(
        found, {"method": "mcnemar", "p_value": p_value, "difference": (wins - losses) / (wins + losses + 25)}
    )
    assert found["low"] < found["difference"] < found["high"]
    assert (found["low"] > 0 or found["high"] < 0) == (p_value < 0.05) == (found["verdict"] != "inconclusive")


@pytest.mark.parametrize("seed", range(4))
def test_delong_agrees_with_the_quadratic_formula(seed):
    y, a, b = scores(seed)
    count = np.random.default_rng(seed).integers(1, 2 + seed, len(y))
    truth, *repeated = (np.repeat(column, count) for column in (y, a, b))
    wins = [(np.sign(s[truth == 1, None] - s[truth == 0]) + 1) / 2 for s in repeated]
    gap = wins[0] - wins[1]
    error = np.hypot(stats.sem(gap.mean(axis=0)), stats.sem(gap.mean(axis=1)))
    low, high = stats.norm.interval(0.9, gap.mean(), error)
    expected = {"method": "delong", "p_value": 2 * stats.norm.sf(abs(gap.mean()) / error), "low": low, "high": high}
    assert_matches(difference("classification", "roc_auc", "y_score", a, b, y_true=y, count=count, level=0.9), expected)


def test_delong_without_a_variance_claims_no_certainty():
    found = difference("classification", "roc_auc", "y_score", [0, 0, 1, 1], [1, 1, 1, 1], y_true=[0, 0, 1, 1])
    assert_matches(found, {"difference": 0.5, "verdict": "inconclusive"})


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("mean_absolute_error", metrics.mean_absolute_error),
        ("root_mean_squared_error", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
        ("max_error", lambda y, guess, sample_weight: metrics.max_error(y, guess)),
    ],
)
def test_few_units_are_enumerated(metric, oracle):
    rng = np.random.default_rng(1)
    y, weight, units = rng.normal(size=14), rng.random(14), np.arange(14) % 7
    a, b = y + rng.normal(size=14) / 2, y + rng.normal(size=14)
    found = difference("regression", metric, "y_pred", a, b, y_true=y, sample_weight=weight, unit=units)
    assert found["p_value"] == enumerated(partial(oracle, y, sample_weight=weight), a, b, units)


def test_only_rows_that_differ_need_enumerating():
    a = np.random.default_rng(0).random(200)
    b = a + np.where(np.arange(200) < 7, np.linspace(-0.5, 2, 200), 0) + (np.arange(200) < 6) * 2
    found = difference("regression", "max_error", "y_pred", a, b, y_true=np.zeros(200))
    assert found["p_value"] == pytest.approx(enumerated(np.max, a, b, np.minimum(np.arange(200), 7)))


def test_equal_weights_give_about_the_exact_test():
    cells = {"y_true": [1, 1, 1], "count": [60, 41, 100], "sample_weight": [2, 2, 2]}
    found = difference("classification", "accuracy", "y_pred", [1, 0, 1], [0, 1, 1], **cells)
    assert found["method"] == "paired_t"
    assert stats.binomtest(61, 101).pvalue < found["p_value"] < stats.binomtest(60, 101).pvalue


def test_differences_without_skew_get_students_paired_test():
    gaps = stats.uniform.ppf((np.arange(40) + 0.5) / 40) - 0.4
    found, expected = difference("statistics", "mean", "x", 5 + gaps, np.full(40, 5)), stats.ttest_1samp(gaps, 0)
    assert_matches(
        [found[name] for name in ("p_value", "low", "high")], [expected.pvalue, *expected.confidence_interval()]
    )


def test_the_interval_of_a_mean_holds_the_shifts_that_scipy_does_not_reject():
    errors = np.random.default_rng(3).uniform(5, 7, (2, 10))
    found = difference("regression", "mean_absolute_error", "y_pred", *errors, y_true=np.zeros(10))

    def p_value(shift):
        return stats.permutation_test([errors[0] - errors[1] - shift], np.mean, permutation_type="samples").pvalue

    assert p_value(found["low"] - 1e-6) <= 0.05 < p_value(found["low"] + 1e-6)
    assert p_value(found["high"] + 1e-6) <= 0.05 < p_value(found["high"] - 1e-6)


def test_ranking_swaps_whole_queries():
    rng = np.random.default_rng(2)
    grades, a, b = rng.integers(0, 3, (7, 5)), rng.random((7, 5)), rng.random((7, 5))
    expected = {"p_value": enumerated(partial(metrics.ndcg_score, grades, k=3), a, b)}
    assert_matches(difference("ranking", "ndcg@3", "y_score", a, b, y_true=grades), expected)
    flat = {"y_true": grades.ravel(), "query_id": np.arange(35) // 5}
    assert_matches(difference("ranking", "ndcg@3", "y_score", a.ravel(), b.ravel(), **flat), expected)
    qrels, *runs = ({f"q{query}": dict(enumerate(row)) for query, row in enumerate(m.tolist())} for m in (grades, a, b))
    assert_matches(difference("ranking", "ndcg@3", "run", *runs, qrels=qrels), expected)


@pytest.mark.parametrize(
    ("task", "metric", "field", "change"),
    [
        ("classification", "average_precision", "y_score", lambda b: 100 + np.exp(b)),
        ("regression", "spearman_correlation", "y_pred", lambda b: 100 + np.exp(b)),
        ("regression", "pearson_correlation", "y_pred", lambda b: 100 + 64 * b),
        ("regression", "explained_variance", "y_pred", lambda b: 100 + b),
    ],
)
def test_what_a_metric_ignores_does_not_sway_its_test(task, metric, field, change):
    y, a, b = scores(5, 50, signals=(1.5, 1))
    plain, changed = (difference(task, metric, field, a, other, y_true=y) for other in (b, change(b)))
    assert 0.001 < plain["p_value"] < 0.999
    assert_matches(changed, plain)


def test_a_weighted_area_gets_delongs_interval_when_the_weights_are_equal():
    y, a, b = scores(0, 150)
    plain = difference("classification", "roc_auc", "y_score", a, b, y_true=y)
    weighted = difference("classification", "roc_auc", "y_score", a, b, y_true=y, sample_weight=np.ones(150))
    assert (plain["method"], weighted["method"]) == ("delong", "paired_t")
    assert [weighted["low"], weighted["high"]] == pytest.approx([plain["low"], plain["high"]], abs=0.005)


def test_rounding_near_zero_is_no_difference():
    y = [[0.1, 0.7], [0.4, 0.2]]
    a, b = [[0.3, 0.1], [1.9, 0.8]], [[2.3, 0.6], [7.1, 3.3]]
    found = difference("regression", "pearson_correlation", "y_pred", a, b, y_true=y, sample_weight=[0.1, 0.2])
    assert_matches(found, {"difference": 0, "p_value": 1})


def test_a_single_unit_has_no_test_of_clusterings():
    found = difference("clustering", "adjusted_mutual_info", "y_pred", [0, 1], [0, 0], y_true=[0, 1], unit=[7, 7])
    assert_matches(found, {"p_value": None, "verdict": "undefined", "warnings": [{"code": "undefined"}]})


def test_cluster_ids_are_only_names():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    a, b = (np.where(rng.random(150) < noise, rng.integers(0, 3, 150), y) for noise in (0.1, 0.5))
    plain = difference("clustering", "adjusted_rand", "y_pred", a, b, y_true=y)
    assert plain["verdict"] == "a_better"
    assert_matches(difference("clustering", "adjusted_rand", "y_pred", a, np.array(list("zxy"))[b], y_true=y), plain)


def test_many_rows_do_not_make_a_median_or_a_maximum_look_certain():
    a, b = (np.random.default_rng(ones).permutation(np.arange(1000) < ones) * 1.0 for ones in (490, 510))
    a[0] = 5
    for metric in ("median_absolute_error", "max_error"):
        found = difference("regression", metric, "y_pred", a, b, y_true=np.zeros(1000), permutations=200)
        assert found["difference"] != 0
        assert found["verdict"] == "inconclusive"


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_copies_of_a_unit_add_no_evidence(metric):
    y, a, b = (np.tile(column, 30) for column in scores(1, 12))
    shared = {"y_true": y, "threshold": 0.5}
    assert difference("classification", metric, "y_score", a, b, **shared)["p_value"] < 0.01
    linked = difference("classification", metric, "y_score", a, b, unit=np.arange(360) % 12, **shared)
    assert linked["verdict"] == "inconclusive"


def test_three_models_get_holms_adjustment_for_each_metric():
    y, *columns = scores(0, 80, (2, 1.2, 0.3))
    models = [{"name": name, "y_score": column} for name, column in zip("zyx", columns, strict=True)]
    found = ask_comparison("classification", y_true=y, models=models, threshold=0.5, metrics=["roc_auc", "f1"])
    rows = found["differences"]
    assert [(row["metric"], row["a"] + row["b"]) for row in rows] == list(
        product(["roc_auc", "f1"], ["zy", "zx", "yx"])
    )
    for family in (rows[:3], rows[3:]):
        rejected, adjusted = multipletests([row["p_value"] for row in family], method="holm")[:2]
        assert_matches([row["p_adjusted"] for row in family], adjusted)
        assert [row["verdict"] == "a_better" for row in family] == list(rejected)


def test_mcnemar_counts_the_rows_that_were_fixed_and_broken():
    truth, new, old, group = np.random.default_rng(0).integers(2, size=(4, 300))
    reply = scoreline.compare(
        "classification",
        y_true=truth,
        models={"new": {"y_pred": new}, "old": {"y_pred": old}},
        metrics=["accuracy", "zero_one_loss", "neg_zero_one_loss", "mcc"],
        group_by={"group": group},
    )
    for part, rows in zip([reply, *reply.groups], [group >= 0, group == 0, group == 1], strict=True):
        counts = np.sum(rows & (new == truth) & (old != truth)), np.sum(rows & (new != truth) & (old == truth))
        assert [(each.n_fixed, each.n_broken) for each in part.differences] == [*[counts] * 3, (None, None)]
