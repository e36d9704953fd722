import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from scoreline.core.inference.intervals.endpoints import difference_ends

A, B = (
    (np.float64(12 / 40), proportion_confint(12, 40, method="wilson")),
    (np.float64(0.1), proportion_confint(3, 30, method="wilson")),
)


def test_two_wilson_intervals_give_newcombes():
    assert difference_ends(*A, *B) == pytest.approx(confint_proportions_2indep(12, 40, 3, 30, method="newcomb"))
