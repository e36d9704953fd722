"""No option passes without effect in silence, and the echo holds what was in force."""

import math

import pytest
from sklearn import metrics as oracle

from tests.asking import ask, ask_many, assert_matches, codes, refusal

BINARY = {"y_true": [0, 1, 1, 0, 1], "y_pred": [0, 1, 0, 0, 1]}
SCORED = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}
THREE = {"y_true": [0, 1, 2, 2], "y_pred": [0, 2, 2, 1]}
MATRIX = {"y_true": [0, 1, 2, 2], "y_score": [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.1, 0.2, 0.7], [0.3, 0.4, 0.3]]}
MULTILABEL = {"y_true": [[1, 0, 1], [0, 1, 0], [1, 1, 1]], "y_pred": [[1, 0, 0], [0, 1, 1], [0, 1, 1]]}
ONE_HOT = {"y_true": [[1, 0, 0], [0, 1, 0]], "y_score": [[0.4, 0.3, 0.3], [0.3, 0.4, 0.3]]}


@pytest.mark.parametrize(
    ("name", "body", "option"),
    [
        ("roc_auc", {**SCORED, "threshold": 0.3}, "threshold"),
        ("roc_auc", {**SCORED, "y_pred": [0, 0, 1, 1], "threshold": 0.3}, "threshold"),
        ("top_k_accuracy", {**SCORED, "k": 1, "threshold": 0.3}, "threshold"),
        ("f1", {**THREE, "pos_label": 2}, "pos_label"),
        ("f1_macro", {**BINARY, "pos_label": 0}, "pos_label"),
        ("accuracy", {**BINARY, "pos_label": 0}, "pos_label"),
        ("roc_auc", {**MATRIX, "pos_label": 2}, "pos_label"),
        ("log_loss", {**MATRIX, "pos_label": 2}, "pos_label"),
        ("accuracy", {**THREE, "labels": [0, 1]}, "labels"),
        ("matthews_corrcoef", {**THREE, "labels": [0, 1]}, "labels"),
        ("f1", {**BINARY, "labels": [0]}, "labels"),
    ],
)
def test_an_option_without_effect_warns_and_is_not_echoed(name, body, option):
    reply = ask(name, **body)
    assert codes(reply) == ["unused_option", *["unused_column"] * (name == "roc_auc" and "y_pred" in body)]
    assert option in reply["warnings"][0]["message"]
    assert reply["options"].get(option) is None
    assert reply["value"] == ask(name, **{field: body[field] for field in body.keys() - {option}})["value"]


@pytest.mark.parametrize(
    ("name", "body", "pos_label"),
    [
        ("f1_macro", SCORED, 0),
        ("accuracy", SCORED, 0),
        ("log_loss", SCORED, 0),
        ("f1", {**THREE, "average": "binary"}, 2),
        ("prevalence", {"y_true": THREE["y_true"]}, 2),
        ("best_threshold", MATRIX, 2),
        ("calibration_curve", {**MATRIX, "average": "binary"}, 2),
    ],
)
def test_a_positive_class_in_force_is_echoed(name, body, pos_label):
    assert_matches(ask(name, **body, pos_label=pos_label), {"options": {"pos_label": pos_label}, "warnings": []})


def test_among_many_metrics_one_that_takes_an_option_is_enough():
    assert codes(ask_many("classification", **SCORED, threshold=0.3, metrics=["roc_auc", "f1"])) == []
    assert codes(ask_many("classification", **BINARY, pos_label=0, metrics=["accuracy", "f1"])) == []
    own = [{"name": "f1", "threshold": 0.7}]
    assert codes(ask_many("classification", **SCORED, threshold=0.3, metrics=own)) == ["unused_option"]
    reply = ask_many("classification", **SCORED, metrics=[{"name": "f1_macro", "pos_label": 0}])
    assert codes(reply["metrics"]["f1_macro"]) == ["unused_option"]


def test_a_threshold_that_overrules_y_pred_warns_in_multilabel_data_too():
    assert codes(ask("hamming_loss", **ONE_HOT, y_pred=ONE_HOT["y_true"], threshold=0.35)) == ["unused_column"]


def test_one_hot_rows_cut_at_a_half_warn():
    assert codes(ask("accuracy", **ONE_HOT)) == ["one_hot"]
    assert codes(ask("accuracy", **ONE_HOT, threshold=0.5)) == codes(ask("log_loss", **ONE_HOT)) == []


def test_labels_that_no_row_has_warn():
    assert codes(ask("confusion_matrix", **THREE, labels=[7, 8])) == ["absent_labels"]


def test_defaults_that_depend_on_the_request_are_echoed():
    assert ask("best_threshold", **SCORED)["options"]["maximize"] == "youden_j"
    assert ask("best_threshold", **SCORED, cost_fp=1, cost_fn=2)["options"]["maximize"] is None
    assert ask("calibration_curve", **MATRIX)["options"]["average"] == "none"


def test_options_are_read_as_other_tools_write_them():
    never = {"y_true": [0, 1, 2], "y_pred": [0, 1, 1], "average": "macro", "zero_division": math.nan}
    assert_matches(ask("precision", **never), {"value": oracle.precision_score(**never)})
    assert ask("positive_likelihood_ratio", **BINARY, replace_undefined_by=math.nan)["value"] is None
    assert ask("top_k_accuracy", **MATRIX, k=1.0)["value"] == 0.75
    assert refusal(ask, "top_k_accuracy", **MATRIX, k=1.5).field == "k"
    reply = ask_many("classification", **SCORED, metrics=[{"name": "roc_auc", "threshold": None}])
    assert reply["metrics"]["roc_auc"]["value"] == 0.75


@pytest.mark.parametrize("cell", ["NA", "#N/A", ""])
def test_a_marker_among_numbers_is_a_missing_value(cell):
    body = {"y_true": [0, cell, 0, 1, 1, 1], "y_score": [0.1, 0.9, 0.4, cell, 0.35, 0.8]}
    assert_matches(ask("roc_auc", **body, missing="drop"), {"value": 0.75, "n_dropped": 2})
    problem = refusal(ask, "roc_auc", **body)
    assert (problem.code, problem.field, problem.index) == ("missing_value", "y_true", 1)


@pytest.mark.parametrize(
    ("name", "body"),
    [("f1", BINARY), ("positive_likelihood_ratio", THREE | {"y_true": [0, 1, 1, 0], "y_pred": [0, 1, 0, 1]})]
    + [(name, SCORED) for name in ("f1", "roc_auc", "log_loss", "accuracy")],
)
def test_padding_of_weight_zero_leaves_two_classes_binary(name, body):
    padded = {field: [*column, 0.5 if field == "y_score" else -100] for field, column in body.items()}
    weights = [1] * len(body["y_true"]) + [0]
    assert_matches(ask(name, **padded, sample_weight=weights), {"value": ask(name, **body)["value"], "warnings": []})


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("f1", {**THREE, "average": "binary"}, "macro"),
        ("roc_auc", {"y_true": [0, 1, 2], "y_score": [0.1, 0.2, 0.3]}, "matrix"),
        ("f1", {**MULTILABEL, "average": "binary"}, "Select it with labels"),
        ("f1", {**MULTILABEL, "pos_label": 2}, "select them with labels"),
        ("best_threshold", {**SCORED, "maximize": "fbeta"}, "metric_params"),
        ("best_threshold", {**SCORED, "cost_fp": 1, "cost_fn": 1, "metric_params": {"beta": 2}}, "not with costs"),
        ("variance", {"x": [1, 2], "sample_weight": [1, 2]}, "unless ddof is 0"),
        ("auc", SCORED, "roc_auc"),
    ],
)
def test_a_refusal_gives_the_way_out(name, body, words):
    assert words in refusal(ask, name, **body).detail


def test_an_option_of_a_metric_at_the_top_is_told_where_it_goes():
    assert '"average": ...}' in refusal(ask_many, "classification", **THREE, average="micro").detail


def test_labels_selects_the_one_label_to_report_in_multilabel_data():
    want = oracle.f1_score(**MULTILABEL, average=None)[2]
    assert_matches(ask("f1", **MULTILABEL, labels=[2], average="binary"), {"value": want})


def test_an_undefined_average_names_the_class():
    reply = ask("roc_auc", y_true=["a", "b", "b", "a"], y_score=MATRIX["y_score"], labels=["a", "b", "rare"])
    assert reply["value"] is None
    assert "'rare'" in reply["warnings"][0]["message"]


def test_one_undefined_point_warns_unless_it_has_no_threshold():
    assert codes(ask("metric_at_thresholds", **SCORED, metric="precision", thresholds=[0.9, 0.2])) == ["undefined"]
    assert codes(ask("gain_curve", **SCORED)) == []


@pytest.mark.parametrize("labels", [None, [0, 1, 2]])
def test_padding_of_weight_zero_needs_no_column_and_no_probabilities(labels):
    padded = {"y_true": [-100, *MATRIX["y_true"]], "y_score": [[0, 0, 0], *MATRIX["y_score"]], "labels": labels}
    reply = ask("log_loss", **padded, sample_weight=[0, 1, 1, 1, 1])
    assert_matches(reply, {"value": oracle.log_loss(*MATRIX.values()), "labels": [0, 1, 2]})
