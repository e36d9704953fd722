from fractions import Fraction

import numpy as np
import pytest

from tests.asking import ask, ask_many
from tests.statistics.exact import (
    SHIFTS,
    WEIGHINGS,
    assert_exact,
    average,
    central,
    exp,
    fractions,
    ln,
    middle,
    raised,
    root,
)


def exact_answers(x, w):
    mean, deviation, median = average(x, w), root(central(x, w)), middle(x, w)
    return [
        ({"name": "mean"}, mean),
        ({"name": "median"}, median),
        ({"name": "geometric_mean"}, exp(average(ln(x), w))),
        ({"name": "harmonic_mean"}, 1 / average(1 / x, w)),
        ({"name": "root_mean_square"}, root(average(x * x, w))),
        *(
            ({"name": "power_mean", "power": power}, raised(average(raised(x, power), w), 1 / Fraction(power)))
            for power in (-7, 1e-12, 5)
        ),
        ({"name": "variance", "ddof": 0}, central(x, w)),
        ({"name": "standard_deviation", "ddof": 0}, deviation),
        ({"name": "mean_absolute_deviation"}, average(abs(x - mean), w)),
        ({"name": "mean_absolute_deviation", "center": "median"}, average(abs(x - median), w)),
        ({"name": "median_absolute_deviation"}, middle(abs(x - median), w)),
        ({"name": "coefficient_of_variation", "ddof": 0}, deviation / mean),
        ({"name": "geometric_coefficient_of_variation", "ddof": 0}, root(exp(central(ln(x), w)) - 1)),
        ({"name": "signal_to_noise", "ddof": 0}, mean / deviation),
        ({"name": "skewness"}, central(x, w, 3) / deviation**3),
        ({"name": "kurtosis"}, central(x, w, 4) / deviation**4 - 3),
        ({"name": "pearson_skewness", "ddof": 0}, 3 * (mean - median) / deviation),
    ]


@pytest.mark.parametrize("weighing", WEIGHINGS)
@pytest.mark.parametrize("shift", SHIFTS)
def test_offsets_and_scales_cost_no_digits(shift, weighing):
    x = SHIFTS[shift](np.array([1, 2, 19, 4, 5, 7, 30, 3]) / 8)
    whole = np.array([1, 2, 1, 3, 0, 2, 3, 0])
    weight = WEIGHINGS[weighing](whole)
    w = fractions(np.ones(8) if weight is None else whole)
    answers = exact_answers(fractions(x), w)
    sent = x if weight is None else np.where(whole > 0, x, -1e300)
    for options, want in answers:
        name = options.pop("name")
        assert_exact(ask(name, x=sent, sample_weight=weight, **options)["value"], want, (name, options))
    scores = (fractions(x) - average(fractions(x), w)) / root(central(fractions(x), w))
    for got, want in zip(ask("z_scores", x=x, sample_weight=weight)["values"], scores, strict=True):
        assert_exact(got, want, "z_scores")


@pytest.mark.parametrize("value", [0.1, 1e-200 / 3, 1e15 + 0.125, 1.7e308])
@pytest.mark.parametrize("weight", [None, [0.1, 0.7, 0.3, 0.1, 0.9, 0.3, 0.2], [0, 0.7, 0.3, 0.1, 0.9, 0.3, 0.2]])
def test_a_constant_is_its_own_mean_and_has_no_spread(value, weight):
    x = [5.0 if weight and not weight[0] else value] + [value] * 6
    for name in ("mean", "median", "mode", "geometric_mean", "harmonic_mean", "root_mean_square", "maximum"):
        assert ask(name, x=x, sample_weight=weight)["value"] == value, name
    for name in ("variance", "coefficient_of_variation", "geometric_coefficient_of_variation"):
        assert ask(name, x=x, sample_weight=weight, ddof=0)["value"] == 0, name
    for name in ("skewness", "kurtosis"):
        reply = ask(name, x=x, sample_weight=weight)
        assert (reply["value"], reply["warnings"][0]["code"]) == (None, "undefined"), name
    assert ask("z_scores", x=x, sample_weight=weight)["values"] == [None] * 7


@pytest.mark.parametrize("x", [[1e16, 1, -1e16], [0.1, 0.2, -0.3], [0.1, 0.7, -0.1, -0.7], [1.5e308, 1.5e308, -1e308]])
def test_the_mean_of_values_that_cancel_or_overflow(x):
    assert_exact(ask("mean", x=x)["value"], fractions(x).sum() / len(x), x)


def test_means_of_values_400_orders_apart():
    x = [1e-200, 1e200, 8]
    assert_exact(ask("geometric_mean", x=x)["value"], 2, "geometric")
    assert_exact(ask("harmonic_mean", x=x)["value"], 3e-200, "harmonic")


@pytest.mark.parametrize("base", ["1", "1000000", "10000000"])
def test_the_numerical_accuracy_sets_of_nist(base):
    """NumAcc2 to NumAcc4 have a certified mean of base.2 and deviation of 0.1, before they become floats."""
    x = [float(f"{base}.{digit}") for digit in "2" + "13" * 500]
    reply = ask_many("statistics", x=x)["metrics"]
    assert reply["mean"]["value"] == float(f"{base}.2")
    assert reply["standard_deviation"]["value"] == pytest.approx(0.1, rel=1e-8)
    exact = root(central(fractions(x), fractions(np.ones(1001))) * Fraction(1001, 1000))
    assert_exact(reply["standard_deviation"]["value"], exact, base)
