"""An independent answer for each statistic, from SciPy, NumPy or scikit-learn."""

import math

import numpy as np
from scipy import stats
from sklearn import metrics as sk

DDOF = [{}, {"ddof": 0}, {"ddof": 2}]
BIAS = [{}, {"bias": False}]


def quantiles(x, q=(0.25, 0.5, 0.75), method="linear"):
    return {"values": np.quantile(x, q, method=method)}


def histogram(x, bins=10, range=None):
    count, edges = np.histogram(x, bins, range)
    density = np.histogram(x, bins, range, density=True)[0]
    return {"table": {"low": edges[:-1], "high": edges[1:], "count": count, "density": density}}


def pearson_skewness(x, kind="median", ddof=1):
    gap = 3 * (x.mean() - np.median(x)) if kind == "median" else x.mean() - stats.mode(x).mode
    return gap / x.std(ddof=ddof)


def z_scores(x, ddof=0, with_mean=True):
    return {"values": stats.zscore(x, ddof=ddof) if with_mean else x / x.std(ddof=ddof)}


def pass_at_k(x, unit, k):
    questions = [x[unit == question] for question in np.unique(unit)]
    return np.mean([1 - math.comb(int(sum(each == 0)), k) / math.comb(len(each), k) for each in questions])


ORACLES = {
    "mean": (np.mean, [{}]),
    "median": (np.median, [{}]),
    "mode": (lambda x: stats.mode(x).mode, [{}]),
    "minimum": (np.min, [{}]),
    "maximum": (np.max, [{}]),
    "quantiles": (quantiles, [{}, {"q": [0.9]}, {"q": [0]}, {"q": [1]}, {"q": [1, 0.37, 0, 0.5]}]),
    "histogram": (histogram, [{}, {"bins": 1}, {"bins": 4, "range": [1, 5]}, {"bins": [0.5, 2, 2.25, 6]}]),
    "geometric_mean": (stats.gmean, [{}]),
    "harmonic_mean": (stats.hmean, [{}]),
    "root_mean_square": (lambda x: stats.pmean(x, 2), [{}]),
    "power_mean": (lambda x, power: stats.pmean(x, power), [{"power": p} for p in (-2.5, -0.01, 0, 0.05, 1, 3)]),
    "variance": (lambda x, ddof=1: x.var(ddof=ddof), DDOF),
    "standard_deviation": (lambda x, ddof=1: x.std(ddof=ddof), DDOF),
    "standard_error": (stats.sem, DDOF),
    "mean_absolute_deviation": (
        lambda x, center="mean": np.abs(x - getattr(np, center)(x)).mean(),
        [{}, {"center": "median"}],
    ),
    "median_absolute_deviation": (stats.median_abs_deviation, [{}]),
    "coefficient_of_variation": (lambda x, ddof=1: stats.variation(x, ddof=ddof), DDOF),
    "geometric_coefficient_of_variation": (
        lambda x, ddof=1: stats.lognorm.std(s := np.log(stats.gstd(x, ddof=ddof))) / stats.lognorm.mean(s),
        DDOF,
    ),
    "signal_to_noise": (lambda x, ddof=1: 1 / stats.variation(x, ddof=ddof), DDOF),
    "skewness": (stats.skew, BIAS),
    "kurtosis": (stats.kurtosis, BIAS),
    "pearson_skewness": (pearson_skewness, [{}, {"kind": "mode"}, {"ddof": 0}]),
    "z_scores": (z_scores, [{}, {"ddof": 1}, {"with_mean": False}]),
    "pass_at_k": (pass_at_k, [{"k": 2}]),
    "auc": (sk.auc, [{}]),
}
"""Each metric's oracle, and the sets of options to try."""
