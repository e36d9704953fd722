"""An independent answer for each regression metric: scikit-learn, SciPy, or the definition written out."""

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn import metrics as sk
from utilsforecast import losses

POWERS = [{"power": power} for power in (-1.5, 0, 1, 1.3, 1.7, 2, 3)]
ALPHAS = [{}, {"alpha": 0.1}, {"alpha": 0.75}]


def each_output(formula):
    """A formula of two flat columns, given scikit-learn's signature. Whole weights become repeated rows."""

    def oracle(y_true, y_pred, sample_weight=None, multioutput="uniform_average", **options):
        rows = np.arange(len(y_true)).repeat(1 if sample_weight is None else sample_weight)
        columns = (column[rows].reshape(len(rows), -1).T for column in (y_true, y_pred))
        values = np.array([formula(y, p, **options) for y, p in zip(*columns, strict=True)])
        if multioutput == "raw_values":
            return values
        return np.average(values, weights=None if multioutput == "uniform_average" else multioutput)

    return oracle


def adjusted_r2(y, p, n_features):
    return 1 - (1 - sk.r2_score(y, p)) * (len(y) - 1) / (len(y) - n_features - 1)


def concordance(y, p):
    return 2 * np.cov(y, p, ddof=0)[0, 1] / (y.var() + p.var() + (y.mean() - p.mean()) ** 2)


def prediction_error(y_true, y_pred):
    return {"actual": y_true, "predicted": y_pred, "residual": y_true - y_pred}


def normalized_gini(y, p):
    """From every pair: the gap in truth, signed by the order of the predictions."""
    gaps = y[:, None] - y
    return (gaps * np.sign(p[:, None] - p)).sum() / abs(gaps).sum()


def lorenz_curve(y_true, y_pred):
    reached = y_pred <= np.append(-np.inf, np.unique(y_pred))[:, None]
    return {"fraction": reached.mean(axis=1), "share": reached @ y_true / y_true.sum()}


def scaled(loss):
    def oracle(y_true, y_pred, y_train, season):
        past = pd.DataFrame({"unique_id": 0, "ds": range(len(y_train)), "y": y_train})
        return loss(pd.DataFrame({"unique_id": 0, "y": y_true, "p": y_pred}), ["p"], season, past)["p"].item()

    return oracle


def crps(y_true, y_pred, quantiles=None, fair=False, point_forecast=False):
    if quantiles:
        return 2 * np.mean([sk.mean_pinball_loss(y_true, p, alpha=q) for p, q in zip(y_pred.T, quantiles, strict=True)])
    members = y_pred.reshape(len(y_true), -1)
    size = members.shape[1]
    apart = abs(members[:, :, None] - members[:, None]).sum(axis=(1, 2)) / (size * (size - fair))
    return np.mean(abs(members - y_true[:, None]).mean(axis=1) - apart / 2)


def winkler_score(y_true, y_lower, y_upper, alpha):
    outside = (y_lower - y_true) * (y_true < y_lower) + (y_true - y_upper) * (y_true > y_upper)
    return np.mean(y_upper - y_lower + 2 / alpha * outside)


def weighted_interval_score(y_true, y_pred, quantiles):
    """Equation 1 of Bracher, Ray, Gneiting and Reich (2021)."""
    count = len(quantiles) // 2
    parts = [q * winkler_score(y_true, y_pred[:, k], y_pred[:, -1 - k], 2 * q) for k, q in enumerate(quantiles[:count])]
    return (abs(y_true - y_pred[:, count]).mean() / 2 + sum(parts)) / (count + 0.5)


FORECASTS = {
    "lorenz_curve": lorenz_curve,
    "mase": scaled(losses.mase),
    "rmsse": scaled(losses.rmsse),
    "crps": crps,
    "weighted_interval_score": weighted_interval_score,
    "interval_coverage": lambda y_true, y_lower, y_upper: pd.Series(y_true).between(y_lower, y_upper).mean(),
    "interval_width": lambda y_true, y_lower, y_upper: np.mean(y_upper - y_lower),
    "winkler_score": winkler_score,
}
"""These take other columns than a truth and a prediction of one shape, or only one output."""

ORACLES = {
    **{name: (oracle, []) for name, oracle in FORECASTS.items()},
    "kendall_tau": (each_output(lambda y, p: stats.kendalltau(y, p).statistic), [{}]),
    "normalized_gini": (each_output(normalized_gini), [{}]),
    "mean_absolute_error": (sk.mean_absolute_error, [{}]),
    "mean_squared_error": (sk.mean_squared_error, [{}]),
    "root_mean_squared_error": (sk.root_mean_squared_error, [{}]),
    "median_absolute_error": (sk.median_absolute_error, [{}]),
    "max_error": (each_output(sk.max_error), [{}]),
    "mean_squared_log_error": (sk.mean_squared_log_error, [{}]),
    "root_mean_squared_log_error": (sk.root_mean_squared_log_error, [{}]),
    "mean_absolute_percentage_error": (sk.mean_absolute_percentage_error, [{}]),
    "r2": (sk.r2_score, [{}, {"multioutput": "variance_weighted"}]),
    "explained_variance": (sk.explained_variance_score, [{}, {"multioutput": "variance_weighted"}]),
    "d2_tweedie": (each_output(sk.d2_tweedie_score), POWERS),
    "d2_pinball": (sk.d2_pinball_score, ALPHAS),
    "d2_absolute_error": (sk.d2_absolute_error_score, [{}]),
    "mean_tweedie_deviance": (each_output(sk.mean_tweedie_deviance), POWERS),
    "mean_poisson_deviance": (each_output(sk.mean_poisson_deviance), [{}]),
    "mean_gamma_deviance": (each_output(sk.mean_gamma_deviance), [{}]),
    "mean_pinball_loss": (sk.mean_pinball_loss, [*ALPHAS, {"alpha": 0}, {"alpha": 1}]),
    "adjusted_r2": (each_output(adjusted_r2), [{"n_features": 0}, {"n_features": 3}]),
    "cv_rmse": (each_output(lambda y, p: sk.root_mean_squared_error(y, p) / abs(y.mean())), [{}]),
    "mean_error": (each_output(lambda y, p: np.mean(p - y)), [{}]),
    "huber_loss": (each_output(lambda y, p, delta=1: special.huber(delta, p - y).mean()), [{}, {"delta": 0.3}]),
    "weighted_absolute_percentage_error": (each_output(lambda y, p: abs(p - y).sum() / abs(y).sum()), [{}]),
    "symmetric_mean_absolute_percentage_error": (
        each_output(lambda y, p: np.mean(2 * abs(p - y) / (abs(y) + abs(p)))),
        [{}],
    ),
    "pearson_correlation": (each_output(lambda y, p: stats.pearsonr(y, p).statistic), [{}]),
    "spearman_correlation": (each_output(lambda y, p: stats.spearmanr(y, p).statistic), [{}]),
    "concordance_correlation": (each_output(concordance), [{}]),
    "prediction_error": (prediction_error, [{}]),
}
"""Each metric's oracle, and the sets of options to try."""
