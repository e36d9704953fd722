"""Calibration by statsmodels, scikit-learn, or the definition written out."""

import numpy as np
import statsmodels.api as sm
from scipy import special, stats
from sklearn import calibration
from sklearn import metrics as sk

from tests.classification.oracles.standard import BINARY, PROBABILITIES, number, oracle

BINS = [{}, {"n_bins": 3, "strategy": "uniform"}, {"n_bins": 4, "strategy": "quantile"}, {"bins": [0, 0.25, 0.6, 1]}]


def binned(case, scores, n_bins=10, strategy="auto", bins=None):
    """The weight, the mean probability and the frequency of each bin that has rows."""
    hit, confidence = (case.truth, scores) if case.kind == "binary" else (scores.argmax(1) == case.truth, scores.max(1))
    edges = np.array(bins or np.linspace(0, 1, n_bins + 1))[1:-1]
    crowded = np.bincount(np.digitize(confidence, edges, right=True), case.weights).max() > case.weights.sum() / 2
    if strategy == "quantile":
        if (case.weights % 1).any():
            return None
        method = "linear" if case.weight is None else "averaged_inverted_cdf"
        edges = np.percentile(confidence.repeat(case.weights.astype(int)), edges * 100, method=method)
    codes = np.digitize(confidence, edges, right=True)
    if strategy == "auto" and crowded and not bins:
        # Rows whose odds agree to 7 binary digits stay together.
        fraction, exponent = np.frexp(np.clip(confidence / np.maximum(1 - confidence, 1e-99), 2.0**-32, 2.0**32))
        odds = np.ldexp(np.floor(128 * fraction), exponent)
        codes = np.floor([n_bins * np.average(odds < each, weights=case.weights) + 1e-9 for each in odds])
    members = [case.weights * (codes == code) for code in np.unique(codes)]
    return np.array([[w.sum(), np.average(confidence, weights=w), np.average(hit, weights=w)] for w in members]).T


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


def smoothed(case, scores, span):
    """A weighted least-squares line for each cell, on the rows themselves."""
    weights, distinct = case.weights, np.unique(scores)
    share = (weights * scores / (weights @ scores) + weights * (1 - scores) / (weights @ (1 - scores))) / 2
    middles = np.array([share[scores < each].sum() + share[scores == each].sum() / 2 for each in distinct])
    cells = np.unique(np.floor(100 * middles + 1e-10), return_inverse=True)[1][distinct.searchsorted(scores)]
    places = np.array([share[cells < cell].sum() + share[cells == cell].sum() / 2 for cell in np.unique(cells)])
    means = np.array([np.average(scores, weights=weights * (cells == cell)) for cell in np.unique(cells)])
    fitted = []
    for place, mean in zip(places, means, strict=True):
        reach = max(span / 2, span - place, span - (1 - place))
        near = weights * np.clip(1 - abs((places[cells] - place) / reach) ** 3, 0, 1) ** 3
        design = np.column_stack([np.ones(len(scores)), means[cells] - mean])
        fitted.append(sm.WLS(case.truth, design, weights=near).fit().params[0])
    return {"curve": {"mean_score": means, "fraction_positive": np.clip(fitted, 0, 1)}}


@oracle(
    "calibration_curve",
    kinds=BINARY,
    scores="probabilities",
    options=[{}, {"n_bins": 7, "strategy": "quantile"}, {"strategy": "smooth", "span": 0.7}],
)
def _(case, scores, **options):
    if "span" in options:
        return smoothed(case, scores, options["span"])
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
