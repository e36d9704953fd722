from functools import partial
from itertools import permutations, product

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from tests.asking import ask, ask_many, assert_matches, refusal
from tests.catalogue.shapes import ROWS, shapes

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")

ON_LABELS = {
    "accuracy": metrics.accuracy_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "recall_weighted": partial(metrics.recall_score, average="weighted"),
    "hamming_loss": metrics.hamming_loss,
}
ON_CLASSES = {"balanced_accuracy": metrics.balanced_accuracy_score, "matthews_corrcoef": metrics.matthews_corrcoef}
ON_SCORES = {
    "roc_auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "average_precision": metrics.average_precision_score,
}
ON_PROBABILITIES = {
    "neg_log_loss": lambda *columns, **options: -metrics.log_loss(*columns, **options),
    "brier_score_loss": metrics.brier_score_loss,
    "roc_auc_ovo": partial(metrics.roc_auc_score, multi_class="ovr"),
}
WEIGHT = np.random.default_rng(5).random(ROWS)


def baselines(task, names, **body):
    return {name: result["baseline"] for name, result in ask_many(task, metrics=names, **body)["metrics"].items()}


def oracles(y, guesses, scores, weight):
    on_labels, on_scores = (
        (ON_LABELS, ON_SCORES) if y.ndim == 2 else (ON_LABELS | ON_CLASSES, ON_SCORES | ON_PROBABILITIES)
    )
    scores = scores[:, 1] if scores.shape[1] == 2 else scores
    return {
        name: oracle(y, predicted, sample_weight=weight)
        for group, predicted in ((on_labels, guesses), (on_scores, scores))
        for name, oracle in group.items()
    }


@pytest.mark.parametrize("strategy", ["prior", "most_frequent", "constant"])
@pytest.mark.parametrize("columns", shapes("classification", 0), ids=["binary", "multiclass", "multilabel"])
def test_fixed_guesses_agree_with_dummy_classifier(columns, strategy):
    y = columns["y_true"]
    dummy = DummyClassifier(strategy=strategy, constant=np.ones(y[0].size, int)).fit(y, y, sample_weight=WEIGHT)
    scores = dummy.predict_proba(y) if y.ndim == 1 else np.array(dummy.predict_proba(y))[..., 1].T
    expected = oracles(y, dummy.predict(y), scores, WEIGHT)
    baseline = {"constant": 1} if strategy == "constant" else strategy
    assert_matches(
        baselines("classification", list(expected), baseline=baseline, sample_weight=WEIGHT, **columns), expected
    )


@pytest.mark.parametrize("strategy", ["stratified", "uniform"])
@pytest.mark.parametrize("columns", shapes("classification", 0)[:2], ids=["binary", "multiclass"])
def test_random_guesses_give_the_value_of_their_expected_counts(columns, strategy):
    y = columns["y_true"]
    size = y.max() + 1
    chances = np.bincount(y, WEIGHT) / WEIGHT.sum() if strategy == "stratified" else np.full(size, 1 / size)
    guesses, weight = np.tile(np.arange(size), ROWS), np.outer(WEIGHT, chances).ravel()
    scores = np.eye(size)[guesses] if strategy == "stratified" else np.tile(chances, (len(guesses), 1))
    expected = oracles(y.repeat(size), guesses, scores, weight)
    names = [*expected, {"name": "cohen_kappa", "weights": "quadratic"}]
    found = baselines("classification", names, baseline=strategy, sample_weight=WEIGHT, **columns)
    assert_matches(found, expected | {"cohen_kappa": 0})


def test_random_labels_give_the_value_of_their_expected_counts():
    columns = shapes("classification", 0)[2]
    y, guesses = columns["y_true"], np.array(list(product([0, 1], repeat=4)))
    chances = np.where(guesses, y.mean(axis=0), 1 - y.mean(axis=0)).prod(axis=1)
    crossed = y.repeat(16, axis=0), np.tile(guesses, (ROWS, 1))
    expected = {name: oracle(*crossed, sample_weight=np.tile(chances, ROWS)) for name, oracle in ON_LABELS.items()}
    found = baselines("classification", [*expected, "f1_samples"], baseline="stratified", **columns)
    assert_matches(found, expected | {"f1_samples": None})


def test_many_classes_need_no_table_of_pairs():
    y = np.arange(50_000)
    assert ask("accuracy", y_true=y, y_pred=y, baseline="stratified")["baseline"] == pytest.approx(1 / 50_000)


def test_the_dummy_ignores_the_threshold_and_the_order_of_labels():
    body = {"y_true": list("bbaa"), "y_score": [3, 1, -2, 0], "labels": ["b", "a"], "pos_label": "b", "threshold": -5}
    assert ask("recall", average="none", baseline=True, **body)["baseline_values"] == [0, 1]


def test_each_slice_has_its_own_dummy():
    body = {
        "y_true": [0, 0, 1, 1, 1, 0],
        "y_pred": [0] * 6,
        "count": [1, 1, 1, 2, 2, 1],
        "group_by": {"g": list("aaabbb")},
    }
    groups = ask_many("classification", metrics="accuracy", baseline=True, **body)["groups"]
    assert_matches([group["metrics"]["accuracy"]["baseline"] for group in groups], [2 / 3, 4 / 5])


@pytest.mark.parametrize(
    "options",
    [{"strategy": "mean"}, {"strategy": "median"}, {"strategy": "quantile", "quantile": 0.3}, {"strategy": "constant"}],
)
@pytest.mark.parametrize("columns", shapes("regression", 0), ids=["flat", "outputs"])
@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_amounts_agree_with_dummy_regressor(columns, options, weight):
    y = columns["y_true"]
    options = options | {"constant": np.atleast_1d(y[0]).tolist()} if options["strategy"] == "constant" else options
    guesses = DummyRegressor(**options).fit(y, y, sample_weight=weight).predict(y)
    named = {"mae": metrics.mean_absolute_error, "rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score}
    expected = {name: oracle(y, guesses, sample_weight=weight) for name, oracle in named.items()}
    assert_matches(baselines("regression", list(named), baseline=options, sample_weight=weight, **columns), expected)


def test_a_ranking_is_set_beside_the_mean_over_all_orders():
    orders = np.array(list(permutations([2, 0, 1, 0])))
    expected = {
        "ndcg@2": metrics.ndcg_score(orders, np.tile([4, 3, 2, 1], (24, 1)), k=2),
        "mrr": np.mean(1 / ((orders > 0).argmax(axis=1) + 1)),
    }
    for body in (
        {"y_true": [[2, 0, 1, 0]], "y_score": [[1, 2, 3, 4]]},
        {"qrels": {"q": {"a": 2, "c": 1}}, "run": {"q": list("abcd")}},
    ):
        assert_matches(baselines("ranking", list(expected), baseline=True, **body), expected)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("precision", {"y_true": [0, 0, 1], "y_pred": [0, 1, 1]}),
        ("confusion_matrix", {"y_true": [0, 0, 1], "y_pred": [0, 1, 1]}),
        ("pearson_correlation", {"y_true": [0.1, 0.2, 0.4], "y_pred": [0, 1, 1]}),
        ("adjusted_rand", {"y_true": [0, 0, 1], "y_pred": [0, 1, 1]}),
        ("mean", {"x": [1, 2]}),
    ],
)
def test_no_baseline_is_null_with_the_reason(name, body):
    assert_matches(ask(name, baseline=True, **body), {"baseline": None, "warnings": [{"code": "no_baseline"}]})


@pytest.mark.parametrize(
    ("name", "baseline", "code"),
    [
        ("accuracy", "mean", "invalid_option"),
        ("mae", "prior", "invalid_option"),
        ("accuracy", "constant", "missing_option"),
        ("accuracy", "commonest", "invalid_value"),
        ("accuracy", {"constant": 7}, "unknown_label"),
        ("accuracy", {"constant": 0.5}, "invalid_label"),
        ("mae", {"constant": "x"}, "invalid_option"),
        ("mae", {"constant": [1, 2]}, "invalid_option"),
        ("mae", {"strategy": "mean", "quantile": 0.5}, "conflicting_options"),
    ],
)
def test_a_strategy_that_does_not_fit_is_refused(name, baseline, code):
    assert refusal(ask, name, y_true=[0, 1], y_pred=[0, 1], baseline=baseline).code == code
