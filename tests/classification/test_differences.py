"""Where the answer differs from scikit-learn's on purpose, and the edges around those cases."""

import itertools

import numpy as np
import pytest
from sklearn import metrics as sk

from tests.asking import ask, ask_many, assert_matches, codes

UNDEFINED = [
    ("precision", {"y_true": [0, 1], "y_pred": [0, 0]}),
    ("recall", {"y_true": [0, 0], "y_pred": [0, 1]}),
    ("f1", {"y_true": [0, 0], "y_pred": [0, 0]}),
    ("jaccard", {"y_true": [0, 0], "y_pred": [0, 0]}),
    ("average_precision", {"y_true": [0, 0], "y_score": [0.1, 0.2]}),
    ("roc_auc", {"y_true": [1, 1], "y_score": [0.1, 0.2]}),
    ("roc_auc", {"y_true": [0, 1], "y_score": [0.1, 0.2], "sample_weight": [0, 1]}),
    ("roc_auc", {"y_true": [1, 1], "y_score": [0.1, 0.2], "max_fpr": 0.5}),
    ("equal_error_rate", {"y_true": [0, 0], "y_score": [0.1, 0.2]}),
    ("precision_recall_gain_curve", {"y_true": [0, 0], "y_score": [0.1, 0.2]}),
    ("matthews_corrcoef", {"y_true": [1, 1, 1], "y_pred": [1, 0, 1], "sample_weight": [0.1, 0.2, 0.7]}),
    ("cohen_kappa", {"y_true": [3, 3], "y_pred": [3, 3], "weights": "quadratic"}),
    ("d2_log_loss", {"y_true": [1, 1], "y_score": [0.9, 0.8]}),
    ("d2_brier", {"y_true": [1, 1], "y_score": [0.9, 0.8], "sample_weight": [0.1, 0.2]}),
    ("positive_likelihood_ratio", {"y_true": [0, 1], "y_pred": [0, 1]}),
    ("best_threshold", {"y_true": [0, 1], "y_score": [0.9, 0.1], "at_least": {"precision": 0.9}}),
]


@pytest.mark.parametrize(("name", "body"), UNDEFINED)
def test_undefined_is_null_with_a_reason(name, body):
    reply = ask(name, **body)
    assert reply["value"] is None
    assert codes(reply) == ["undefined"]


@pytest.mark.filterwarnings("ignore:::sklearn")
@pytest.mark.parametrize("name", ["precision", "recall", "f1", "jaccard"])
@pytest.mark.parametrize("fill", [0, 1])
def test_zero_division_gives_scikit_learns_numbers_with_absent_classes(name, fill):
    rng = np.random.default_rng(1)
    for average in ("micro", "macro", "weighted", None) * 5:
        truth, predicted = rng.integers(0, 5, (2, 5))
        labels = [int(truth[0]), *(int(label) for label in rng.permutation(7)[:4] if label != truth[0])]
        options = {"average": average, "labels": labels, "zero_division": fill}
        want = getattr(sk, f"{name}_score")(truth, predicted, **options)
        assert_matches(ask(name, y_true=truth, y_pred=predicted, **options), {"value" if average else "values": want})


def test_an_average_counts_an_undefined_class_as_zero_but_leaves_out_an_absent_one():
    body = {"y_true": [0, 1, 2], "y_pred": [0, 1, 1], "labels": [0, 1, 2, 3]}
    reply = ask("precision", **body)
    assert reply["value"] == pytest.approx((1 + 0.5 + 0) / 3)
    assert "for 2:" in reply["warnings"][0]["message"]
    assert ask("precision", **body, zero_division=0)["value"] == pytest.approx(1.5 / 4)
    assert ask("precision", **body, zero_division="nan")["value"] == pytest.approx(1.5 / 2)


@pytest.mark.parametrize("size", [3, 12])
def test_fractional_weights_leave_no_phantom_true_negatives(size):
    others = list(range(1, size))
    truth, predicted = [0] * len(others) + others, others + [0] * len(others)
    weights = np.random.default_rng(size).random(len(truth))
    table = ask("multilabel_confusion_matrix", y_true=truth, y_pred=predicted, sample_weight=weights)["table"]
    assert table["tn"][0] == 0


def test_tied_top_k_is_the_mean_over_all_orders():
    truth, scores = [2, 0, 1], np.array([[1, 1, 1, 0], [2, 2, 3, 2], [0, 5, 5, 1]])
    orders = [np.array(order) / 10 for order in itertools.permutations(range(4))]
    for k in (1, 2, 3):
        want = np.mean([sk.top_k_accuracy_score(truth, scores + order, k=k, labels=range(4)) for order in orders])
        reply = ask("top_k_accuracy", y_true=truth, y_score=scores, k=k, labels=[0, 1, 2, 3])
        assert reply["value"] == pytest.approx(want)


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_integer_ratings_are_as_far_apart_as_their_values(weights):
    truth, predicted = np.array([1, 2, 5, 5, 9]), np.array([2, 1, 5, 2, 5])
    want = sk.cohen_kappa_score(truth, predicted, weights=weights, labels=range(1, 10))
    for offset in (0, 2**60):
        reply = ask("cohen_kappa", y_true=truth + offset, y_pred=predicted + offset, weights=weights)
        assert reply["value"] == pytest.approx(want)


def test_every_finite_double_sorts_exactly():
    tiny, huge = 5e-324, np.finfo(float).max
    pool = np.array([-huge, -1, np.nextafter(-1, 0), -tiny, -0.0, 0.0, tiny, 1, np.nextafter(1, 2), 2, huge])
    rng = np.random.default_rng(2)
    for _ in range(30):
        truth, scores = np.r_[0, 1, rng.integers(0, 2, 10)], rng.choice(pool, 12)
        positives, negatives = scores[truth == 1, None], scores[truth == 0]
        want = np.mean((positives > negatives) + (positives == negatives) / 2)
        for weight in (None, [2] * 12):
            reply = ask("roc_auc", y_true=truth, y_score=scores, sample_weight=weight)
            assert reply["value"] == pytest.approx(want)
        thresholds = ask("confusion_matrix_at_thresholds", y_true=truth, y_score=scores)["curve"]["threshold"]
        assert thresholds == sorted(set(scores), reverse=True)


def test_an_entrys_own_positive_class_only_selects_what_it_reports():
    body = {"y_true": ["no", "no", "yes", "yes", "no"], "y_score": [0.1, 0.6, 0.35, 0.8, 0.2], "pos_label": "yes"}
    metrics = [{"name": name, "pos_label": "no"} for name in ("recall", "roc_auc", "average_precision")]
    is_no, no_score = [1, 1, 0, 0, 1], 1 - np.array(body["y_score"])
    want = {
        "recall": {"value": 2 / 3},
        "roc_auc": {"value": sk.roc_auc_score(is_no, no_score)},
        "average_precision": {"value": sk.average_precision_score(is_no, no_score)},
    }
    assert_matches(ask_many("classification", **body, metrics=metrics)["metrics"], want)


def test_log_loss_warns_only_when_it_clipped():
    assert ask("log_loss", y_true=[0, 1], y_score=[0.2, 0.9])["warnings"] == []
    reply = ask("log_loss", y_true=[0, 1], y_score=[0.2, 0.0])
    assert reply["value"] == pytest.approx(sk.log_loss([0, 1], [0.2, 0.0]))
    assert reply["warnings"][0]["code"] == "clipped"


def test_one_hot_truth_serves_the_probability_metrics():
    truth, scores = np.eye(3, dtype=int)[[0, 2, 1, 2]], np.array([[5, 3, 2], [1, 1, 8], [3, 3, 4], [2, 2, 6]]) / 10
    for name, function in (("log_loss", sk.log_loss), ("d2_brier", sk.d2_brier_score)):
        assert ask(name, y_true=truth, y_score=scores)["value"] == pytest.approx(function(truth, scores))


def test_multilabel_labels_select_columns():
    truth, predicted = np.random.default_rng(3).integers(0, 2, (2, 20, 4))
    want = sk.f1_score(truth, predicted, labels=[3, 1], average=None)
    assert_matches(ask("f1", y_true=truth, y_pred=predicted, labels=[3, 1], average=None), {"values": want})
