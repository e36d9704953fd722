"""What the names of a table's columns say of the scores in them."""

import numpy as np
import pytest
from sklearn import metrics

from tests.asking import ask, ask_comparison, ask_many, codes, refusal

TRUTH = np.array([0, 0, 1, 1, 0, 1, 1, 0])
P = np.array([0.1, 0.4, 0.35, 0.8, 0.55, 0.7, 0.9, 0.2])
OTHER = np.array([0.3, 0.2, 0.6, 0.1, 0.4, 0.9, 0.7, 0.5])
AREA = metrics.roc_auc_score(TRUTH, P)


def rows(**columns):
    cells = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


PAIRS = [
    ((0, 1), "p0", "p1"),
    ((0, 1), "X0", "X1"),
    ((0, 1), "probability(0)", "probability(1)"),
    ((0, 1), "P (label=0.0)", "P (label=1.0)"),
    ((0, 1), "t_0_PREDICTION", "t_1_PREDICTION"),
    ((0, 1), "prob-0", "prob-1"),
    ((0, 1), "prob_neg", "prob_pos"),
    ((False, True), ".pred_FALSE", ".pred_TRUE"),
    ((-1, 1), "p-1", "p1"),
    ((1, 2), "p1", "p2"),
    (("cat", "dog"), ".pred_cat", ".pred_dog"),
    (("cat", "dog"), "catScore", "dogScore"),
    (("not spam", "spam"), "prob.not.spam", "prob.spam"),
    (("Class1", "Class2"), "p(Class1)", "p(Class2)"),
    (("N", "Y"), "P_badN", "P_badY"),
]


@pytest.mark.parametrize(("classes", "first", "second"), PAIRS)
def test_a_column_is_the_score_of_the_class_that_it_names(classes, first, second):
    table = {"rows": rows(t=np.array(classes)[TRUTH], **{first: 1 - P, second: P}), "y_true": "t"}
    for named in (first, second, [first, second], [second, first]):
        assert ask("log_loss", **table, y_score=named)["value"] == pytest.approx(metrics.log_loss(TRUTH, P)), named
    assert ask("roc_auc", **table, y_score=first)["value"] == pytest.approx(AREA)
    problem = refusal(ask, "roc_auc", **table, y_score=first, pos_label=classes[1])
    assert (problem.code, repr(second) in problem.detail) == ("labels_mismatch", True)


@pytest.mark.parametrize(
    ("classes", "name"),
    [((0, 1), "prob_0"), ((0, 1), ".pred_0"), (("ham", "spam"), "ham_score"), (("ham", "spam"), "p_not_spam")],
)
def test_a_plain_name_needs_no_sibling(classes, name):
    table = rows(y_true=np.array(classes)[TRUTH], **{name: 1 - P})
    assert ask("roc_auc", rows=table, y_score=name)["value"] == pytest.approx(AREA)


def test_a_reply_says_when_the_name_makes_0_the_positive_class():
    reply = ask("precision", rows=rows(y_true=TRUTH, p0=1 - P, p1=P), y_score="p0")
    assert reply["value"] == metrics.precision_score(TRUTH, P > 0.5, pos_label=0)
    assert codes(reply) == ["positive_class"]


@pytest.mark.parametrize(
    "names", [("model0", "model1"), ("p0", "p1"), ("prob_fold_0", "x"), ("score_0", "x"), ("p_0.5", "x")]
)
def test_a_numbered_model_is_no_class(names):
    table = rows(y_true=TRUTH, **dict(zip(names, (P, OTHER), strict=True)))
    assert ask("roc_auc", rows=table, y_score=names[0])["value"] == pytest.approx(AREA)


def test_y_score_is_not_named_after_the_class_y():
    table = rows(y_true=np.array(["Y", "N"])[TRUTH], y_score=P, y_prob=P)
    for name in ("y_score", "y_prob"):
        assert ask("roc_auc", rows=table, y_score=name, pos_label="N")["value"] == pytest.approx(AREA)


def test_the_confidence_in_a_prediction_is_no_score():
    columns = {"y_true": TRUTH, "prediction_label": (P > 0.5).astype(int)}
    confident = rows(**columns, prediction_score=np.maximum(P, 1 - P))
    assert "raw_score" in refusal(ask, "roc_auc", rows=confident, y_score="prediction_score").detail
    assert ask("roc_auc", rows=rows(**columns, prediction_score=P), y_score="prediction_score")["value"] == AREA


def test_labels_in_another_order_are_refused():
    table = rows(cat=TRUTH, dog=1 - TRUTH, p_cat=P, p_dog=OTHER)
    problem = refusal(ask, "roc_auc", rows=table, y_true=["cat", "dog"], y_score=["p_dog", "p_cat"])
    assert "y_score=p_cat,p_dog" in problem.detail


@pytest.mark.parametrize("size", [40, 30_000])
def test_a_score_clearly_worse_than_chance_gets_a_warning(size):
    generator = np.random.default_rng(0)
    truth = generator.integers(2, size=size)
    good = 1 / (1 + np.exp(1 - 2 * truth - generator.normal(size=size)))
    assert codes(ask("roc_auc", y_true=truth, y_score=good)) == []
    for scores in (1 - good, np.column_stack([good, 1 - good])):
        assert codes(ask("roc_auc", y_true=truth, y_score=scores)) == ["worse_than_chance"]


def test_that_warning_names_the_model():
    models = [{"name": "new", "y_score": np.tile(P, 9)}, {"name": "old", "y_score": np.tile(1 - P, 9)}]
    reply = ask_comparison("classification", y_true=np.tile(TRUTH, 9), models=models, metrics=["roc_auc"])
    assert ["'old'" in warning["message"] for warning in reply["warnings"]] == [True]


def test_noise_seldom_gets_that_warning():
    generator = np.random.default_rng(1)
    replies = (ask("roc_auc", y_true=np.arange(60) % 2, y_score=generator.random(60)) for _ in range(300))
    assert sum(bool(codes(reply)) for reply in replies) <= 9


def test_that_warning_weighs_the_rows():
    body = {"y_true": [1, 1, 0, 0], "y_score": [0.9, 0.1, 0.9, 0.1]}
    assert codes(ask("roc_auc", **body, count=[10, 90, 90, 10])) == ["worse_than_chance"]
    assert codes(ask("roc_auc", **body, count=[90, 10, 10, 90])) == []


def test_a_probability_may_be_rounded_past_its_bounds():
    body = {"y_true": [1, 0, 1, 0], "y_score": [1.00001, -1e-7, 0.8, 0.6]}
    found = ask_many("classification", **body)["metrics"]
    assert found["accuracy"]["value"] == 0.75
    assert found["brier_score_loss"]["value"] == pytest.approx(0.1, abs=1e-15)
    assert refusal(ask, "log_loss", y_true=[1, 0], y_score=[1.01, 0.2]).code == "not_probabilities"
    assert refusal(ask, "accuracy", y_true=[1, 0], y_score=[1e-5, -1e-5]).code == "threshold_needed"


def test_an_unnamed_prediction_of_another_model_is_refused_where_it_would_be_read():
    table = {"rows": rows(y_true=TRUTH, y_pred=TRUTH, new=P), "y_score": "new"}
    for asked in ({}, {"metrics": ["roc_auc", "accuracy"]}):
        problem = refusal(ask_many, "classification", **table, **asked)
        assert (problem.code, problem.field) == ("other_model", "y_pred")
    assert ask_many("classification", **table, metrics=["roc_auc"])["metrics"]["roc_auc"]["value"] == AREA
    assert ask("accuracy", **table, y_pred="y_pred")["value"] == 1
    assert ask("accuracy", **table, threshold=0.5)["value"] == 0.75


def test_an_unnamed_prediction_that_some_cut_gives_is_scored():
    table = rows(y_true=TRUTH, y_pred=(P > 0.3).astype(int), new=P)
    assert ask("recall", rows=table, y_score="new")["value"] == 1


def test_an_unnamed_prediction_must_be_the_highest_of_several_classes():
    columns = {"y_true": [0, 1, 2], "a": [0.6, 0.2, 0.5], "b": [0.3, 0.7, 0.1], "c": [0.1, 0.1, 0.4]}
    own, other = (rows(**columns, y_pred=predicted) for predicted in ([0, 1, 0], [0, 1, 2]))
    assert ask("accuracy", rows=own, y_score=["a", "b", "c"])["value"] == pytest.approx(2 / 3)
    assert refusal(ask, "accuracy", rows=other, y_score=["a", "b", "c"]).code == "other_model"


def test_a_shared_prediction_does_not_overrule_the_scores_of_models():
    body = {"y_true": TRUTH, "y_pred": TRUTH, "models": [{"y_score": P}, {"y_score": OTHER}]}
    assert refusal(ask_comparison, "classification", **body, metrics=["accuracy"]).code == "other_model"


@pytest.mark.parametrize(
    ("task", "field"), [("classification", "y_pred"), ("classification", "y_score"), ("regression", "y_pred")]
)
def test_one_column_cannot_be_both_truth_and_prediction(task, field):
    problem = refusal(ask_many, task, rows=rows(t=TRUTH), y_true="t", **{field: "T"})
    assert (problem.code, problem.field) == ("same_column", field)
