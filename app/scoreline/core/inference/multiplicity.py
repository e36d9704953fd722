"""Adjusts p-values for the number of tests that were made, and says how many rows a test would need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.inference.intervals.endpoints import critical

POWER = 0.8
MOST_ROWS = 1e15


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) step-down adjustment. The family is every test that has a p-value, in an array of any shape."""
    flat = np.ravel(p_values)
    order = np.argsort(flat)[: np.isfinite(flat).sum()]
    adjusted = np.full(len(flat), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted.reshape(np.shape(p_values))


@np.errstate(all="ignore")
def rows_needed(rows: Ints | int, distance: Floats, width: Floats, level: float, tests: int) -> NDArray[Any]:
    """How many rows in all would show, with `POWER`, that a figure lies on its side of a bound `distance` away.

    The standard error falls with the root of the rows, and must come to the distance over z(level) + z(power). It is
    read from the `width` of the figure's interval, so weights and units count as they do there. The level has
    Bonferroni's adjustment for `tests`. The answer is rounded up to two digits, and None where no number would do.
    """
    errors = critical(1 - (1 - level) / max(tests, 1)) + critical(2 * POWER - 1)
    exact = np.maximum(rows * (errors * width / (2 * critical(level) * distance)) ** 2, rows + 1)
    digit = 10 ** np.maximum(np.floor(np.log10(exact)) - 1, 0)
    return counts_where(exact < MOST_ROWS, np.ceil(exact / digit) * digit)


def counts_where(is_known: Bools, counts: Floats | float) -> NDArray[Any]:
    """Whole numbers, and None elsewhere."""
    return np.where(is_known, np.where(is_known, counts, 0).astype(np.int64), np.array(None))
