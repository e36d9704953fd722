"""Adjusts p-values for the number of tests that were made."""

import numpy as np

from scoreline.core.arrays import Floats


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) step-down adjustment. The family is every test that has a p-value, in an array of any shape."""
    flat = np.ravel(p_values)
    order, adjusted = np.argsort(flat)[: np.isfinite(flat).sum()], np.full(len(flat), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted.reshape(np.shape(p_values))
