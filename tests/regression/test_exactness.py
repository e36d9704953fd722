from fractions import Fraction

import numpy as np
import pytest

from tests.asking import ask
from tests.statistics.exact import (
    SHIFTS,
    WEIGHINGS,
    assert_exact,
    average,
    central,
    fractions,
    ln,
    middle,
    raised,
    root,
)

TRUTH, PREDICTION = np.array([[1, 2, 19, 4, 5, 7, 30, 3], [2, 2, 12, 7, 1, 5, 34, 9]]) / 8
WHOLE = np.array([1, 2, 1, 3, 0, 2, 3, 0])


def deviance(y, p, power):
    if power == 1:
        return 2 * (y * ln(y / p) - y + p)
    if power == 2:
        return 2 * (ln(p / y) + y / p - 1)
    one, two = 1 - Fraction(power), 2 - Fraction(power)
    return 2 * (raised(y, two) / (one * two) - y * raised(p, one) / one + raised(p, two) / two)


def exact_answers(y, p, w):
    errors, mean = p - y, average(y, w)
    squares, absolute = average(errors**2, w), average(abs(errors), w)
    covariance = average((y - mean) * (p - average(p, w)), w)
    # Below 1e-80, one plus a value needs more digits than the oracle's logarithm has, and the value is its own.
    logs = errors if max(y) < 1e-80 else ln((1 + p) / (1 + y))
    yield "mean_absolute_error", {}, absolute
    yield "mean_squared_error", {}, squares
    yield "root_mean_squared_error", {}, root(squares)
    yield "median_absolute_error", {}, middle(abs(errors), w)
    yield "max_error", {}, max(abs(errors[w > 0]))
    yield "mean_error", {}, average(errors, w)
    yield "root_mean_squared_log_error", {}, root(average(logs**2, w))
    yield "mape", {}, average(abs(errors) / y, w)
    yield "wape", {}, absolute / mean
    yield "smape", {}, average(2 * abs(errors) / (y + p), w)
    yield "cv_rmse", {}, root(squares) / mean
    yield "r2", {}, 1 - squares / central(y, w)
    yield "explained_variance", {}, 1 - central(errors, w) / central(y, w)
    yield "d2_absolute_error", {}, 1 - absolute / average(abs(y - middle(y, w)), w)
    yield "pearson_correlation", {}, covariance / root(central(y, w) * central(p, w))
    yield "concordance_correlation", {}, 2 * covariance / (central(y, w) + central(p, w) + average(errors, w) ** 2)
    for power in (-1, 1, 1 + 1e-9, 1.5, 2 - 1e-9, 2, 3):
        loss = average(deviance(y, p, power), w)
        yield "mean_tweedie_deviance", {"power": power}, loss
        yield "d2_tweedie", {"power": power}, 1 - loss / average(deviance(y, mean, power), w)


@pytest.mark.parametrize("weighing", WEIGHINGS)
@pytest.mark.parametrize("shift", SHIFTS)
def test_offsets_and_scales_cost_no_digits(shift, weighing):
    y, p, weight = SHIFTS[shift](TRUTH), SHIFTS[shift](PREDICTION), WEIGHINGS[weighing](WHOLE)
    answers = exact_answers(fractions(y), fractions(p), fractions(np.ones(8) if weight is None else WHOLE))
    if weight is not None:
        y, p = np.where(WHOLE > 0, y, -1e300), np.where(WHOLE > 0, p, 0)
    for name, options, want in answers:
        assert_exact(ask(name, y_true=y, y_pred=p, sample_weight=weight, **options)["value"], want, (name, options))


@pytest.mark.parametrize("miss", [1e-2, 1.1e-3, 9e-4, 3e-4, 1e-7])
@pytest.mark.parametrize("power", [-3, 1, 1.5, 2, 6])
def test_the_deviance_of_a_close_fit(power, miss):
    y, p = [3, 5], [3 * (1 + miss), 5 * (1 - miss)]
    want = deviance(fractions(y), fractions(p), power).sum() / 2
    assert_exact(ask("mean_tweedie_deviance", y_true=y, y_pred=p, power=power)["value"], want, miss)


def test_each_output_has_a_scale_of_its_own():
    y, p = (np.stack([shift(column) for shift in SHIFTS.values()], axis=1) for column in (TRUTH, PREDICTION))
    for place in range(len(SHIFTS)):
        for name, options, want in exact_answers(fractions(y[:, place]), fractions(p[:, place]), fractions(np.ones(8))):
            got = ask(name, y_true=y, y_pred=p, multioutput="raw_values", **options)["values"][place]
            assert_exact(got, want, (name, options, place))


def test_explained_variance_forgives_a_bias_that_rounds_the_errors():
    y, p = TRUTH + 0.01 * np.arange(8), PREDICTION + 1e15
    ones = fractions(np.ones(8))
    want = 1 - central(fractions(p) - fractions(y), ones) / central(fractions(y), ones)
    assert_exact(ask("explained_variance", y_true=y, y_pred=p)["value"], want, "bias")


@pytest.mark.parametrize("weight", [None, [0.1, 0.7, 0.3, 0.9], [0, 0.7, 0.3, 0.1]])
@pytest.mark.parametrize("value", [0.1, 1e-200 / 3, 1e200 / 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [("r2", {}), ("explained_variance", {}), ("d2_pinball", {"alpha": 0.3}), ("d2_tweedie", {"power": 1.5})],
)
def test_a_constant_target_is_undefined_unless_forced(name, options, value, weight):
    y = [5.0 if weight and not weight[0] else value] + [value] * 3
    for y_pred, forced in ([value] * 4, 1), ([value] * 3 + [value * 2], 0):
        body = {"y_true": y, "y_pred": y_pred, "sample_weight": weight, **options}
        reply = ask(name, **body)
        assert (reply["value"], reply["warnings"][0]["code"]) == (None, "undefined")
        assert ask(name, **body, force_finite=True)["value"] == forced


@pytest.mark.parametrize("name", ["pearson_correlation", "spearman_correlation"])
def test_a_constant_has_no_correlation(name):
    body = {"y_true": [1, 2, 3, 5], "y_pred": [7, 0.1, 0.1, 0.1], "sample_weight": [0, 0.1, 0.7, 0.3]}
    assert ask(name, **body)["value"] is None
