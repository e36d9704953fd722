"""How classes, options and default sets are resolved, and what is refused."""

from functools import wraps

import numpy as np
import pytest

from scoreline.core.tasks.classification import confusion, thresholds
from tests.asking import ask, ask_many, refusal

PAIR = {"y_true": [0, 1], "y_pred": [0, 1]}
SCORED = {"y_true": [0, 1], "y_score": [0.2, 0.7]}
REFUSED = [
    ("accuracy", {"y_pred": [0, 1]}, "y_true", None),
    ("accuracy", {"y_true": [0, 1]}, "y_pred", None),
    ("roc_auc", PAIR, "y_score", None),
    ("accuracy", {"y_true": [], "y_pred": []}, "y_true", None),
    ("accuracy", {"y_true": [[], []], "y_pred": [0, 1]}, "y_true", None),
    ("accuracy", {**PAIR, "sample_weight": [1]}, "sample_weight", None),
    ("accuracy", {**PAIR, "sample_weight": [1, -1]}, "sample_weight", 1),
    ("accuracy", {**PAIR, "sample_weight": [0, 0]}, "sample_weight", None),
    ("accuracy", {**PAIR, "count": [1, 1.5]}, "count", 1),
    ("accuracy", {"y_true": [0, 1], "y_pred": ["0", "1"]}, "y_pred", None),
    ("accuracy", {"y_true": [0, 1], "y_pred": [0, 0.5]}, "y_pred", 1),
    ("accuracy", {"y_true": [0, 1], "y_pred": [[0, 1], [1, 0]]}, "y_pred", None),
    ("accuracy", {"y_true": [[0, 1], [2, 0]], "y_pred": [[0, 1], [1, 0]]}, "y_true", 1),
    ("accuracy", {"y_true": [0, None], "y_pred": [0, 1]}, "y_true", 1),
    ("accuracy", {"y_true": [0, 1], "y_score": [-2, 3]}, "threshold", None),
    ("accuracy", {**PAIR, "threshold": 0.5}, "y_score", None),
    ("accuracy", {**PAIR, "labels": [0, 0]}, "labels", 1),
    ("accuracy", {**PAIR, "labels": ["0", "1"]}, "labels", None),
    ("accuracy", {**PAIR, "normalize": "no"}, "normalize", None),
    ("f1", {**PAIR, "pos_label": 2}, "pos_label", None),
    ("f1", {**PAIR, "pos_label": "1"}, "pos_label", None),
    ("f1", {"y_true": [1, 2], "y_pred": [1, 2]}, "pos_label", None),
    ("f1", {**PAIR, "average": "samples"}, "average", None),
    ("f1", {"y_true": [0, 1, 2], "y_pred": [0, 1, 2], "average": "binary"}, "pos_label", None),
    ("f1_macro", {**PAIR, "average": "micro"}, "average", None),
    ("fbeta", PAIR, "beta", None),
    ("roc_auc", {"y_true": [0, 1], "y_score": ["0.2", "0.7"]}, "y_score", 0),
    ("roc_auc", {"y_true": [0, 1], "y_score": [0.2, float("inf")]}, "y_score", 1),
    ("roc_auc", {"y_true": [0, 1, 2], "y_score": [0.1, 0.2, 0.3]}, "pos_label", None),
    ("roc_auc", {"y_true": [0, 1, 2], "y_score": [[1, 2]] * 3}, "y_score", None),
    ("roc_auc", {"y_true": [0, 1, 2], "y_score": [[1, 2]] * 3, "labels": [0, 1]}, "labels", None),
    ("roc_auc", {"y_true": ["a", "b"], "y_score": [[1, 2]] * 2}, "labels", None),
    ("roc_auc", {"y_true": [0, 1], "y_proba": [0.2, 0.7]}, "y_proba", None),
    ("roc_curve", {**SCORED, "max_points": 1}, "max_points", None),
    ("log_loss", {"y_true": [None, 0, 1], "y_score": [0.5, 0.5, 1.5], "missing": "drop"}, "y_score", 2),
    ("log_loss", {"y_true": [0, 1], "y_score": [[0.5, 0.5], [0.5, 0.6]]}, "y_score", 1),
    ("brier_decomposition", {"y_true": [0, 1], "y_score": [0.5, 2]}, "y_score", 1),
    ("cohen_kappa", {"y_true": ["lo", "hi"], "y_pred": ["lo", "hi"], "weights": "linear"}, "labels", None),
    ("matthews_corrcoef", {"y_true": [[0, 1]], "y_pred": [[0, 1]]}, "y_true", None),
    ("metric_at_thresholds", {**SCORED, "metric": "roc_auc"}, "metric", None),
    ("best_threshold", {**SCORED, "maximize": "hamming_loss"}, "maximize", None),
    ("confusion_matrix", {"y_true": np.arange(50_000), "y_pred": np.arange(50_000)}, "labels", None),
]


@pytest.mark.parametrize(("name", "body", "field", "index"), REFUSED)
def test_a_refusal_names_the_field_and_row(name, body, field, index):
    problem = refusal(ask, name, **body)
    assert (problem.status, problem.field, problem.index) == (422, field, index)


@pytest.mark.parametrize(
    ("metrics", "status", "words"),
    [
        (["f1", "f1"], 422, "key"),
        (["acuracy"], 404, "accuracy"),
        ([{"beta": 2}], 422, "name"),
        ([{"name": "fbeta", "betta": 2}], 422, "beta"),
        ([{"name": "f1", "labels": [0]}], 422, "top"),
        ([{"name": "f1", "key": str(key)} for key in range(201)], 422, "200"),
    ],
)
def test_a_bad_list_of_metrics_is_refused(metrics, status, words):
    problem = refusal(ask_many, "classification", **PAIR, metrics=metrics)
    assert problem.status == status
    assert words in problem.detail


def test_options_in_force_are_echoed_and_a_null_one_is_absent():
    reply = ask("f1", **SCORED, zero_division=None, labels=None)
    assert reply["options"] == {"average": "binary", "pos_label": 1, "threshold": 0.5, "zero_division": "warn"}


def test_fifty_thousand_classes_are_scored():
    truth = np.arange(50_000) * 1_000_003
    predicted = np.r_[truth[:25_000], np.roll(truth[25_000:], 1)]
    reply = ask_many("classification", y_true=truth, y_pred=predicted, metrics=["f1_macro", "cohen_kappa"])
    assert reply["metrics"]["f1_macro"]["value"] == 0.5
    assert reply["metrics"]["cohen_kappa"]["value"] == pytest.approx((0.5 - 2e-5) / (1 - 2e-5))


@pytest.mark.parametrize(
    ("body", "present", "absent"),
    [
        (SCORED, "log_loss", "hamming_loss"),
        ({"y_true": ["a", "b"], "y_pred": ["a", "a"]}, "f1_macro", "f1"),
        ({"y_true": [0, 1], "y_score": [-2, 3]}, "roc_auc", "accuracy"),
        ({"y_true": [0, 1, 2], "y_score": [[0.9] * 3] * 3}, "roc_auc", "log_loss"),
        ({"y_true": [[0, 1], [1, 1]], "y_score": [[0.2, 0.9], [0.8, 0.7]]}, "hamming_loss", "confusion_matrix"),
        ({"y_true": np.arange(5000), "y_pred": np.arange(5000)}, "f1", "confusion_matrix"),
    ],
)
def test_the_default_set_suits_the_columns(body, present, absent):
    metrics = ask_many("classification", **body)["metrics"]
    assert present in metrics
    assert absent not in metrics


def test_classes_that_differ_by_case_stay_distinct_with_a_warning():
    reply = ask("accuracy", y_true=["Cat", "cat"], y_pred=["cat", "cat"])
    assert (reply["value"], reply["labels"]) == (0.5, ["Cat", "cat"])
    assert "'Cat', 'cat'" in reply["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("truth", "headers", "labels"),
    [
        (["b", "a"], ["b", "a", "c"], ["b", "a", "c"]),
        (["b", "a"], ["prob_b", "prob_a"], ["b", "a"]),
        ([1, 0], ["p_1", "p_0"], [1, 0]),
        ([0, 1], ["first", "second"], [0, 1]),
    ],
)
def test_score_columns_named_after_classes_supply_labels(truth, headers, labels):
    rows = [{"y_true": label, **{h: float(row == c) for c, h in enumerate(headers)}} for row, label in enumerate(truth)]
    reply = ask("accuracy", rows=rows, y_score=headers)
    assert (reply["value"], reply["labels"]) == (1, labels)
    if headers[0] != "first":
        assert refusal(ask, "accuracy", rows=rows, y_score=headers, labels=labels[::-1]).field == "labels"


@pytest.mark.parametrize("weight", [None, [1, 2, 3, 4]])
def test_a_request_sorts_and_counts_once(monkeypatch, weight):
    calls = []

    def counted(name, function):
        return wraps(function)(lambda *arguments, **options: calls.append(name) or function(*arguments, **options))

    monkeypatch.setattr(thresholds, "sort_cases", counted("sort", thresholds.sort_cases))
    monkeypatch.setattr(thresholds, "order_cases", counted("sort", thresholds.order_cases))
    monkeypatch.setattr(confusion.Confusion, "summarise", counted("count", confusion.Confusion.summarise))
    on_scores = ["roc_auc", "average_precision", "roc_curve", "precision_recall_curve", "det_curve", "best_threshold"]
    on_labels = ["accuracy", "f1", "f1_macro", "mcc", "cohen_kappa", "classification_report", "confusion_matrix"]
    body = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8], "sample_weight": weight}
    ask_many("classification", **body, metrics=on_scores + on_labels)
    assert sorted(calls) == ["count", "sort"]


def test_a_small_body_cannot_ask_for_gigabytes():
    wide = {"y_true": [0, 1], "y_score": np.full((2, 5000), 1 / 5000), "labels": np.arange(5000)}
    assert refusal(ask, "calibration_curve", **wide, n_bins=10_000).field == "n_bins"
    assert refusal(ask, "roc_auc_ovo", **wide).field == "multi_class"
    long, rows = "x" * 100_000, np.arange(2000)
    body = {"y_true": [long, *"a" * 1999], "y_score": rows, "pos_label": long}
    assert refusal(ask, "precision_recall_curve", **body, average="none", max_points=0).code == "limit_exceeded"
    assert refusal(ask_many, "classification", **body, metrics="roc_auc", group_by={"row": rows}).field == "group_by"
