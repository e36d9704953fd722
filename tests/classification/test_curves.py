import numpy as np
import pytest
from sklearn import metrics as sk

from tests.asking import ask, assert_matches
from tests.classification.cases import make_case


def distances(points, line):
    start, step = line[:-1], np.diff(line, axis=0)
    along = (((points[:, None] - start) * step).sum(-1) / (step**2).sum(-1)).clip(0, 1)
    return np.linalg.norm(start + along[..., None] * step - points[:, None], axis=-1).min(axis=1)


@pytest.mark.parametrize("max_points", [2, 5, 20, 100])
@pytest.mark.parametrize("shape", ["smooth", "rare", "ties", "heavy weights"])
def test_a_thinned_roc_curve_is_true_points_near_the_full_one(shape, max_points):
    rng = np.random.default_rng(4)
    truth = rng.random(3000) < (0.01 if shape == "rare" else 0.4)
    scores = rng.normal(size=3000) + 2 * truth
    scores = np.where(np.abs(scores - 1) < 0.8, 1, scores) if shape == "ties" else scores
    weight = np.ceil(rng.pareto(0.8, 3000)) if shape == "heavy weights" else None
    full = np.column_stack(sk.roc_curve(truth, scores, sample_weight=weight)[:2])
    reply = ask("roc_auc", y_true=truth, y_score=scores, sample_weight=weight, curve=True, max_points=max_points)
    thinned = np.column_stack([reply["curve"]["fpr"], reply["curve"]["tpr"]])

    assert len(thinned) <= max_points
    assert thinned[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert set(map(tuple, thinned)) <= set(map(tuple, full))
    assert distances(full, thinned).max() <= 2 / max_points
    assert reply["value"] == pytest.approx(sk.roc_auc_score(truth, scores, sample_weight=weight))


@pytest.mark.parametrize("seed", range(6))
def test_each_averaged_roc_curve_has_the_averaged_area(seed):
    case = make_case("multiclass", seed)
    averages = ask("roc_curve", **case.body(case.decisions), average="weighted", max_points=0)["averages"]
    for average in ("micro", "macro", "weighted"):
        rows = np.array(averages["average"]) == average
        want = sk.roc_auc_score(case.indicator(case.truth), case.decisions, sample_weight=case.weight, average=average)
        assert sk.auc(np.array(averages["fpr"])[rows], np.array(averages["tpr"])[rows]) == pytest.approx(want)


def test_rows_of_weight_zero_add_no_points():
    reply = ask("precision_recall_curve", y_true=[0, 1, 1], y_score=[0.1, 0.9, 0.5], sample_weight=[1, 0, 1])
    assert_matches(reply["curve"], {"precision": [0.5, 1, 1], "recall": [1, 1, 0], "threshold": [0.1, 0.5, None]})


def test_the_gain_curve_starts_where_recall_equals_prevalence():
    reply = ask("precision_recall_gain_curve", y_true=[1, 0, 1, 1, 0, 0], y_score=[6, 5, 4, 3, 2, 1])
    curve = {
        "recall_gain": [0, 0.5, 1, 1, 1],
        "precision_gain": [1 / 3, 0.5, 2 / 3, 1 / 3, 0],
        "threshold": [None, 4, 3, 2, 1],
    }
    assert_matches(reply, {"curve": curve, "value": 0.5})


@pytest.mark.parametrize("name", ["roc_curve", "det_curve", "precision_recall_curve", "gain_curve"])
def test_a_curve_without_positives_has_nulls_and_a_warning(name):
    reply = ask(name, y_true=[0, 0, 0], y_score=[0.1, 0.2, 0.3])
    assert any(None in column for heading, column in reply["curve"].items() if heading != "threshold")
    assert reply["warnings"][0]["code"] == "undefined"
