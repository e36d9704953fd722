"""Exact arithmetic for oracles: fractions, with roots and logarithms taken to 80 digits."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

SHIFTS = {
    "plain": lambda values: values,
    "offset": lambda values: values + 1e15,
    "milder offset": lambda values: values / 10 + 1e9,
    "tiny": lambda values: values * 1e-200,
    "huge": lambda values: values * 1e200,
}
"""Ways to move ordinary positive values to where plain arithmetic loses them."""

WEIGHINGS = {
    "none": lambda whole: None,
    "normalised": lambda whole: whole / whole.sum(),
    "tiny": lambda whole: whole * 1e-200,
    "huge": lambda whole: whole * 1e200,
}


def fractions(values):
    return np.array([Fraction(value) for value in np.asarray(values).tolist()], dtype=object)


def _to_80_digits(function):
    def apply(*arguments):
        with localcontext(prec=80):
            return Fraction(
                function(*(Decimal(each.numerator) / each.denominator for each in map(Fraction, arguments)))
            )

    return apply


root, exp = _to_80_digits(Decimal.sqrt), _to_80_digits(Decimal.exp)
ln = np.frompyfunc(_to_80_digits(Decimal.ln), 1, 1)
raised = np.frompyfunc(_to_80_digits(pow), 2, 1)


def average(values, weights):
    return (values * weights).sum() / weights.sum()


def central(values, weights, order=2):
    return average((values - average(values, weights)) ** order, weights)


def middle(values, weights, q=Fraction(1, 2)):
    """The averaged inverted CDF at q."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    return (values[order][reached >= q][0] + values[order][reached > q][0]) / 2


def assert_exact(got, want, where):
    """To 1e-11 of the value however small it is, and null where float64 cannot hold it."""
    if abs(want) > np.finfo(float).max:
        assert got is None, where
    else:
        assert got == pytest.approx(float(want), rel=1e-11, abs=0), where
