import numpy as np
import pytest

import scoreline

LOWER, WIDTH = np.random.default_rng(0).random((2, 12))
BOUNDS = {"y_lower": LOWER, "y_upper": LOWER + WIDTH}


def test_the_width_of_intervals_needs_no_truth():
    assert scoreline.metric("interval_width", **BOUNDS, baseline=True).value == pytest.approx(WIDTH.mean())
    table = scoreline.evaluate("regression", **BOUNDS, group_by={"g": [0, 1] * 6}, interval=True).table()
    assert table["value"].to_pylist() == pytest.approx(WIDTH.reshape(6, 2).mean(axis=0))
    models = [BOUNDS, {"y_lower": LOWER, "y_upper": LOWER + 2 * WIDTH}]
    (found,) = scoreline.compare("regression", models=models, metrics=["interval_width"]).differences
    assert (found.difference, found.p_value) == pytest.approx((-WIDTH.mean(), 2 / 2**12))


@pytest.mark.parametrize("name", ["interval_coverage", "mean_absolute_error", "r2", "crps"])
def test_other_metrics_need_it(name):
    with pytest.raises(scoreline.Invalid, match="y_true is needed"):
        scoreline.metric(name, **BOUNDS, y_pred=LOWER)


def test_the_default_set_of_a_point_forecast_needs_it():
    with pytest.raises(scoreline.Invalid, match="y_true is needed"):
        scoreline.evaluate("regression", **BOUNDS, y_pred=LOWER)
