"""Calibration by statsmodels, scikit-learn, pandas, or the definition written out."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from sklearn import calibration
from sklearn import metrics as sk

from tests.classification.oracles.standard import BINARY, PROBABILITIES, number, oracle

BINS = [{}, {"n_bins": 3, "strategy": "uniform"}, {"n_bins": 4, "strategy": "quantile"}, {"bins": [0, 0.25, 0.6, 1]}]


def binned(case, scores, n_bins=10, strategy="auto", bins=None):
    """The weight, the mean probability and the frequency of each bin that has rows. pandas makes the bins."""
    hit, score = (case.truth, scores) if case.kind == "binary" else (scores.argmax(1) == case.truth, scores.max(1))
    rows = pd.DataFrame({"score": score, "weight": case.weights, "expected": case.weights * score})
    rows["observed"] = case.weights * hit
    edges = bins or np.linspace(0, 1, n_bins + 1)
    if strategy == "quantile":
        if (case.weights % 1).any():
            return None
        method = "linear" if case.weight is None else "averaged_inverted_cdf"
        edges = [0, *np.percentile(score.repeat(case.weights.astype(int)), 100 * edges[1:-1], method=method), 1]
    keys = pd.cut(rows.score, [-1, *edges[1:-1], 2], duplicates="drop")
    if strategy == "auto" and not bins and rows.weight.groupby(keys).sum().max() > rows.weight.sum() / 2:
        # Equal weights, by the rank of each score: ties stay together, in the bin where they begin.
        tied = rows.weight.groupby(rows.score).sum()
        ranks = (tied.cumsum() - tied) / tied.sum()
        bin_of = np.floor((n_bins * ranks).round(9))
        if ((np.diff(special.logit(tied.index.to_numpy())) < 1 / 64) & (np.diff(bin_of) > 0)).any():
            return None  # The bins need only be about equal, so scores this close may share one.
        keys = rows.score.map(bin_of)
    sums = rows.groupby(keys, observed=True).sum()
    return np.array([sums.weight, sums.expected / sums.weight, sums.observed / sums.weight])


@oracle("expected_calibration_error", options=BINS, **PROBABILITIES)
def _(case, scores, **options):
    found = binned(case, scores, **options)
    return None if found is None else number(np.average(abs(found[1] - found[2]), weights=found[0]))


@oracle("maximum_calibration_error", options=BINS, **PROBABILITIES)
def _(case, scores, **options):
    found = binned(case, scores, **options)
    return None if found is None else number(max(abs(found[1] - found[2])))


@oracle("hosmer_lemeshow", kinds=BINARY, scores="probabilities", options=BINS)
def _(case, scores, strategy="quantile", **options):
    if case.weight is not None or scores.min() == 0 or scores.max() == 1:
        return None
    rows, *shares = binned(case, scores, strategy="edges" if "bins" in options else strategy, **options)
    expected, observed = (np.concatenate([rows * share, rows * (1 - share)]) for share in shares)
    statistic, p_value = stats.chisquare(observed, expected, ddof=len(rows) - 1)
    return {"value": statistic, "table": {"degrees_of_freedom": [len(rows)], "p_value": [p_value]}}


@oracle(
    "calibration_curve",
    kinds=BINARY,
    scores="probabilities",
    options=[{}, {"n_bins": 7, "strategy": "quantile"}],
)
def _(case, scores, **options):
    if case.weight is not None and (options or (case.weight % 1).any()):
        return None
    repeats = case.weights.astype(int)
    fraction, mean = calibration.calibration_curve(case.truth.repeat(repeats), scores.repeat(repeats), **options)
    return {"curve": {"mean_score": mean, "fraction_positive": fraction}}


def logistic(truth, design, weight, offset=None):
    model = sm.GLM(truth, design, sm.families.Binomial(), offset=offset, var_weights=weight)
    return model.fit(tol=1e-13).params[-1]


def against_the_rest(name, of_class):
    @oracle(name, **PROBABILITIES)
    def _(case, scores):
        if scores.min() == 0 or scores.max() == 1:
            return None
        if case.kind == "binary":
            return number(of_class(case.truth, scores, case.weights))
        return number([of_class((case.truth == c) * 1, scores[:, c], case.weights) for c in case.classes])


def slope(truth, scores, weight):
    if scores[truth == 1].min() >= scores[truth == 0].max() or scores[truth == 0].min() >= scores[truth == 1].max():
        return np.nan
    return logistic(truth, sm.add_constant(special.logit(scores)), weight)


def intercept(truth, scores, weight):
    return logistic(truth, np.ones(len(truth)), weight, special.logit(scores))


against_the_rest("calibration_slope", slope)
against_the_rest("calibration_intercept", intercept)
against_the_rest("observed_expected_ratio", lambda truth, scores, weight: (weight @ truth) / (weight @ scores))


@oracle("normalized_entropy", **PROBABILITIES)
def _(case, scores):
    prior = stats.entropy(np.bincount(case.truth, case.weights))
    return number(sk.log_loss(case.truth, scores, sample_weight=case.weight) / prior)


@oracle("ranked_probability_score", **PROBABILITIES)
def _(case, scores):
    scores = np.column_stack([1 - scores, scores]) if case.kind == "binary" else scores
    errors = ((scores.cumsum(1) - case.indicator(case.truth).cumsum(1)) ** 2).sum(1) / (len(case.classes) - 1)
    return number(np.average(errors, weights=case.weight))
