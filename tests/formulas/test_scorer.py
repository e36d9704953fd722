import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import scoreline

X, CODES = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
BINARY = (CODES == 1).astype(int)
WORDS = np.array(["cat", "ant", "bee"])[CODES]
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(X))
PROBLEMS = {
    "binary": (LogisticRegression(), BINARY),
    "one and two": (LogisticRegression(), BINARY + 1),
    "words": (LogisticRegression(), WORDS),
    "margins": (LinearSVC(), BINARY),
    "multilabel": (KNeighborsClassifier(), np.column_stack([BINARY, X[:, 0] > 0, X[:, 1] > 0])),
    "amounts": (PoissonRegressor(), np.exp(X[:, 0] / 2) + CODES),
}
DIFFERENT = {
    "one and two": ("positive_likelihood_ratio", "neg_negative_likelihood_ratio"),
    "multilabel": (
        "neg_log_loss",
        "neg_brier_score",
        "d2_log_loss_score",
        "d2_brier_score",
        "roc_auc_ovo",
        "roc_auc_ovo_weighted",
    ),
}
"""As docs/reference/formulas.md says."""


def is_of_regression(name):
    return metrics.get_scorer(name)._score_func.__module__.endswith("_regression")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_every_name_of_scikit_learn(name):
    compared = 0
    for problem, (model, y) in PROBLEMS.items():
        if is_of_regression(name) != (problem == "amounts") or name in DIFFERENT.get(problem, ()):
            continue
        model.fit(X[:100], y[:100])
        try:
            expected = metrics.get_scorer(name)(model, X[100:], y[100:])
        except (ValueError, AttributeError):
            continue
        assert scoreline.scorer(name)(model, X[100:], y[100:]) == pytest.approx(expected), problem
        compared += 1
    assert compared


def test_a_loss_is_negated_and_survives_pickling():
    model = LogisticRegression()
    scorer = pickle.loads(pickle.dumps(scoreline.scorer("log_loss")))
    expected = cross_val_score(model, X, WORDS, scoring="neg_log_loss")
    assert cross_val_score(model, X, WORDS, scoring=scorer, error_score="raise") == pytest.approx(expected)


def test_several_share_one_prediction():
    class Counting(LogisticRegression):
        def predict_proba(self, X):
            calls.append(len(X))
            return super().predict_proba(X)

    calls = []
    mine = scoreline.Metric(metrics.brier_score_loss, uses="y_score", better="lower", name="mine")
    scorer = scoreline.scorer(["log_loss", "f1", mine, {"name": "recall", "threshold": 0.2}])
    found = cross_validate(Counting(), X, BINARY, scoring=scorer, error_score="raise")
    assert len(calls) == 5
    expected = cross_validate(
        LogisticRegression(), X, BINARY, scoring=["neg_log_loss", "f1", "neg_brier_score", "recall"]
    )
    assert found["test_mine"] == pytest.approx(expected["test_neg_brier_score"])
    assert found["test_f1"] == pytest.approx(expected["test_f1"])
    assert found["test_recall"].mean() > expected["test_recall"].mean()


def test_a_fold_that_lacks_a_class():
    model = LogisticRegression().fit(X, WORDS)
    rows = WORDS != "ant"
    expected = metrics.log_loss(WORDS[rows], model.predict_proba(X[rows]), labels=model.classes_)
    assert scoreline.scorer("log_loss")(model, X[rows], WORDS[rows]) == pytest.approx(-expected)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_the_first_class_as_the_positive_one(model):
    y = np.where(BINARY, "fraud", "sound")
    method = ("decision_function", "predict_proba")
    expected = metrics.make_scorer(metrics.average_precision_score, response_method=method, pos_label="fraud")
    model.fit(X, y)
    assert scoreline.scorer("average_precision", pos_label="fraud")(model, X, y) == pytest.approx(expected(model, X, y))


def test_a_formula_reads_columns_of_the_frame():
    frame = pd.DataFrame(X).add_prefix("x")
    model = LogisticRegression().fit(frame, BINARY)
    scorer = scoreline.scorer({"formula": "mean(abs(x0) * (y_true != y_pred))", "better": "lower"})
    assert scorer(model, frame, BINARY) == pytest.approx(-(frame.x0.abs() * (model.predict(frame) != BINARY)).mean())


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_it(is_routed):
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = LogisticRegression()
        theirs = metrics.get_scorer("f1")
        if is_routed:
            model.set_fit_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        scoring = {"ours": scoreline.scorer("f1"), "theirs": theirs}
        search = GridSearchCV(model, {"C": [0.1, 1]}, scoring=scoring, refit=False, error_score="raise")
        found = search.fit(X, BINARY, sample_weight=WEIGHTS).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])


def test_a_misspelt_name_is_refused_at_once():
    with pytest.raises(scoreline.Invalid, match="Did you mean log_loss"):
        scoreline.scorer("log_los")
