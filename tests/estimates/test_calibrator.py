import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax

from scoreline.core.tasks.classification import unlabelled
from scoreline.core.tasks.classification.unlabelled import Calibrator


def fitted(scores, truth):
    return Calibrator.fit(scores.reshape(len(truth), -1), truth.astype(np.intp), np.ones(len(truth)))


@pytest.mark.parametrize("rows", [800, 20_000])
def test_one_segment_is_logistic_regression_with_its_standard_errors(rows, monkeypatch):
    monkeypatch.setattr(unlabelled, "MOST_SEGMENTS", 1)
    monkeypatch.setattr(unlabelled, "PSEUDO_ROWS", 0)
    rng = np.random.default_rng(0)
    scores = rng.normal(size=rows)
    truth = rng.random(rows) < expit(1.5 * scores - 1)
    ours, theirs = fitted(scores, truth), sm.GLM(truth, sm.add_constant(scores), sm.families.Binomial()).fit()
    at = np.array([-4.0, 0, 1])
    expected = theirs.get_prediction(sm.add_constant(at), which="linear")
    assert ours.probabilities(at[:, None])[1] == pytest.approx(expit(expected.predicted), rel=1e-3)
    drawn = ours.probabilities(at[:, None], ours.drawn(rng, 20_000))
    assert np.log(drawn[:, 1] / drawn[:, 0]).std(axis=0) == pytest.approx(expected.se, rel=0.03)


def test_it_follows_a_risk_that_is_no_logistic_curve():
    rng, at = np.random.default_rng(1), np.linspace(-2, 2, 9)
    scores = rng.normal(size=200_000)
    ours = fitted(scores, rng.random(len(scores)) < 0.05 + 0.7 * expit(5 * scores))
    assert ours.probabilities(at[:, None])[1] == pytest.approx(0.05 + 0.7 * expit(5 * at), abs=0.015)


def test_it_undoes_a_temperature_and_a_prior_among_several_classes():
    rng = np.random.default_rng(2)
    logits = rng.normal(size=(45_000, 4))
    true = 1.5 * logits - [0, 1, 0, 2]
    scores = np.log(softmax(3 * logits, axis=1))
    ours = fitted(scores, (true + rng.gumbel(size=true.shape)).argmax(axis=1))
    assert np.abs(ours.probabilities(scores).T - softmax(true, axis=1)).mean() < 0.008


def test_a_perfect_split_is_sure_but_not_certain():
    scores = np.linspace(-3, 3, 100)
    low, high = fitted(scores, scores > 0).probabilities(np.array([[-2.0], [2.0]]))[1]
    assert 1e-6 < low < 0.02
    assert 1e-6 < 1 - high < 0.02
