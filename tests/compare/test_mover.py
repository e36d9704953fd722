import numpy as np
import pytest
from scipy.optimize import brentq
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from scoreline.core.inference.intervals.endpoints import difference_ends, ratio_ends

A, B = (
    (np.float64(12 / 40), proportion_confint(12, 40, method="wilson")),
    (np.float64(0.1), proportion_confint(3, 30, method="wilson")),
)


def test_two_wilson_intervals_give_newcombes():
    assert difference_ends(*A, *B) == pytest.approx(confint_proportions_2indep(12, 40, 3, 30, method="newcomb"))


def test_a_ratio_ends_where_the_difference_from_its_multiple_leaves_zero():
    def end(ratio, side):
        return difference_ends(*A, ratio * B[0], ratio * np.array(B[1]))[side]

    assert ratio_ends(*A, *B) == pytest.approx([brentq(end, 1e-3, 1e3, side) for side in (0, 1)])
