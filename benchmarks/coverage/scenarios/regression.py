"""Amounts with normal, heavy-tailed and linked errors."""

from functools import partial

import numpy as np

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared
from benchmarks.coverage.scenarios.forecasts import BANDS, SCALED

OPTIONS = {
    "adjusted_r2": {"n_features": 0},
    "mean_tweedie_deviance": {"power": 1.5},
    "d2_tweedie": {"power": 1.5},
    "d2_pinball": {"alpha": 0.9},
    "mean_pinball_loss": {"alpha": 0.9},
    "r2, variance_weighted": {"name": "r2", "multioutput": "variance_weighted"},
}
ERRORS = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2", "median_absolute_error"]
ERRORS += ["weighted_absolute_percentage_error", "mean_absolute_percentage_error", "mean_error"]
POINTS = [name for name in declared("regression") if name not in (*BANDS, *SCALED)]
ORDERS = ["kendall_tau", "normalized_gini"]

scenario = partial(Scenario, "regression", options=OPTIONS)


def squares(title, population, mean, rows=2000):
    """No sample shows the true mean square of a heavy tail, so it is worked out."""
    truths = {"mean_squared_error": mean, "root_mean_squared_error": mean**0.5}
    return scenario(title, population, ["mean_absolute_error", *truths], rows=rows, truths=truths)


SCENARIOS = [
    scenario("normal", draw.amounts, POINTS),
    scenario("weighted", draw.weighted(draw.amounts, 17), [*ERRORS, *ORDERS]),
    scenario("2 outputs", partial(draw.amounts, outputs=(2,)), [*ERRORS, "r2, variance_weighted"]),
    scenario("30 units", partial(draw.amounts, unit_rows=10), [*ERRORS, *ORDERS]),
    scenario("6 units", partial(draw.amounts, unit_rows=50), ERRORS, ordinary=False),
    scenario("heavy tails", draw.heavy_amounts, POINTS, ordinary=False),
    scenario("30 rows", draw.amounts, [*ERRORS, *ORDERS], ordinary=False, rows=30),
    scenario("serial, with time", partial(draw.days, correlation=0.8), ERRORS, rows=365),
    scenario("independent, with time", partial(draw.days, correlation=0), ERRORS, rows=365),
    squares("claims 1.5", partial(draw.claims, sigma=1.5), 0.05 * np.exp(4.5) - 0.05**2 * np.exp(2.25)),
    squares("claims 2", partial(draw.claims, sigma=2), 0.05 * np.exp(8) - 0.05**2 * np.exp(4)),
    squares("sales", draw.sales, np.exp(0.72) + 2 * np.exp(2.88)),
    squares("Laplace", partial(draw.with_errors, errors=lambda generator, rows: generator.laplace(size=rows)), 2, 300),
    squares(
        "gamma", partial(draw.with_errors, errors=lambda generator, rows: generator.gamma(2, size=rows) - 2), 2, 300
    ),
]
