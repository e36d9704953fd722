"""Predicted distributions, intervals and series."""

from functools import partial
from statistics import NormalDist

import numpy as np

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
DEVIATES = np.array(list(map(NormalDist().inv_cdf, LEVELS)))
SCALED = ["mase", "rmsse"]
BANDS = ["crps", "weighted_interval_score", "interval_coverage", "interval_width", "winkler_score"]
OPTIONS = {"weighted_interval_score": {"quantiles": LEVELS}, "winkler_score": {"alpha": 0.1}}
OPTIONS |= {name: {"season": 1} for name in SCALED}


def bands(generator, rows, heavy=False, unit_rows=0):
    """Quantiles that are a little too narrow, with a spread that differs from row to row."""
    spread = generator.lognormal(0, 0.7 if heavy else 0.2, (rows, 1))
    noise, units = draw.linked(generator, rows, unit_rows)
    truth, quantiles = spread[:, 0] * noise, 0.9 * spread * DEVIATES
    if heavy:
        truth, quantiles = spread[:, 0] * np.exp(noise), spread * np.exp(0.9 * DEVIATES)
    return {"y_true": truth, "y_pred": quantiles, "y_lower": quantiles[:, 0], "y_upper": quantiles[:, -1], **units}


def one_series(generator, rows):
    return draw.amounts(generator, rows) | {"y_train": [12, 15, 11, 19, 16]}


def many_series(generator, rows, ahead=6, past=24):
    """Random walks of unlike scale, some of them harder to forecast, so that the errors of a series go together."""
    count = rows // ahead
    scale, difficulty = generator.lognormal(0, [[[1.0]], [[0.3]]], (2, count, 1))
    walks = (scale * generator.normal(size=(count, past))).cumsum(axis=1)
    truth = walks[:, -1:] + (scale * difficulty * generator.normal(size=(count, ahead))).cumsum(axis=1)
    history = {"series_id": np.arange(count).repeat(past), "y_true": walks.ravel()}
    columns = {
        "y_true": truth.ravel(),
        "y_pred": walks[:, -1].repeat(ahead),
        "series_id": np.arange(count).repeat(ahead),
    }
    return columns | {"history": history}


scenario = partial(Scenario, "regression", options=OPTIONS)
SCENARIOS = [
    scenario("bands", bands, BANDS),
    scenario("bands, 30 units", partial(bands, unit_rows=10), BANDS),
    scenario("skewed bands", partial(bands, heavy=True), BANDS, ordinary=False),
    scenario("one series", one_series, SCALED),
    scenario("50 series", many_series, SCALED),
    scenario("8 series", many_series, SCALED, ordinary=False, rows=48),
]
