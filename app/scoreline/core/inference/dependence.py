"""Tests whether rows that share a value, or stand next to each other, err alike."""

import math
from collections.abc import Sequence
from contextlib import suppress
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.errors import Invalid, Notice

FEWEST_ROWS = 30
ROWS_READ = 10_000
LONG_BLOCKS = 30
SHORT_BLOCK = 4
"""In distinct times."""

CLIP = 4
"""In mean absolute values. A few huge errors would otherwise hide what all the others have in common."""


class Inflation(NamedTuple):
    factor: float
    """The variance of a sum over clusters, over that of independent rows: Kish's design effect."""

    p_value: float


class Errors:
    """A number for each row, such as its influence on a metric, that is ready to be summed within clusters."""

    def __init__(self, values: Floats, repeats: Weights = None) -> None:
        values = values - np.average(values, weights=repeats)
        limit = CLIP * float(np.abs(values).mean())
        values *= 1 / (limit or 1)
        np.clip(values, -1, 1, out=values)
        values -= np.average(values, weights=repeats)
        self.sums = values if repeats is None else values * repeats
        self.squares = self.sums * values
        self.single_squares = self.squares if repeats is None else values * values

    def inflation(self, clusters: Ints, *, but_worst: bool = False) -> Inflation:
        """The squared sums of the clusters, over the sum of the rows' squares, which for independent rows is about 1.

        The excess is the sum of the products of two rows of one cluster. Under independence its variance is twice the
        sum of their squares, whatever each row's own variance. The ratio is held against the chi-square with that
        variance (Satterthwaite), by Wilson and Hilferty's cube root. Where `clusters` is short, only the first
        rows count. `but_worst` leaves out the cluster that stands out most.
        """
        rows = slice(len(clusters))
        sums = np.bincount(clusters, self.sums[rows])
        squares = np.bincount(clusters, self.squares[rows])
        fourth_powers = self.squares[rows] @ self.single_squares[rows]
        if but_worst and len(sums) > 1:
            worst = np.argmax(sums * sums / np.where(squares > 0, squares, 1))
            fourth_powers -= (self.squares[rows] * (clusters == worst)) @ self.single_squares[rows]
            sums, squares, sizes = (np.delete(each, worst) for each in (sums, squares, np.bincount(clusters)))
            sums -= sizes * sums.sum() / sizes.sum()
        total = float(squares.sum())
        variance = 2 * float(squares @ squares - fourth_powers) / (total**2 or 1)
        if not variance > 1e-12:
            return Inflation(1, 1)
        factor = float(sums @ sums) / total
        deviate = (math.cbrt(factor) - 1 + variance / 9) / math.sqrt(variance / 9)
        return Inflation(factor, NormalDist().cdf(-deviate))


def blocks_in_time(ranks: Ints) -> list[Ints]:
    """Long blocks show slow swings, and short ones show what passes quickly. `ranks` number the distinct times."""
    count = int(ranks.max()) + 1
    short = ranks if 2 * count <= len(ranks) else ranks // SHORT_BLOCK
    return [short] if count <= 2 * LONG_BLOCKS else [ranks * LONG_BLOCKS // count, short]


def serial_warnings(results: Sequence[Result], observations: Observations) -> list[Notice]:
    """For rows with no `unit` or `time`, the order in which they were sent stands in for time."""
    if not results or observations.is_linked or observations.is_independent:
        return []
    if (first := observations.leading(ROWS_READ)) is None or first.rows.size < FEWEST_ROWS:
        return []
    sides = None
    for result in results:
        # A metric of the truth alone, or of the predictions alone, has no errors.
        with suppress(Invalid):
            sides = first.rows.swappable(result.scorer.metric.columns, result.scorer.options)
            break
    if sides is None or sides.truth.ndim > 1 or sides.predictions.ndim > 1:
        return []
    truth, predictions = (side[:ROWS_READ].astype(np.float64) for side in (sides.truth, sides.predictions))
    errors = predictions - truth if sides.predictions.dtype.kind == "f" else 1.0 * (predictions != truth)
    blocks = blocks_in_time(np.arange(len(errors)))
    if _is_sorted(truth) or _is_sorted(predictions):
        # Sorting makes long blocks differ, though the rows are independent. Only what is left within them counts.
        if len(blocks) == 1:
            return []
        long = blocks.pop(0)
        errors = errors - (np.bincount(long, errors) / np.bincount(long))[long]
    found = map(Errors(errors).inflation, blocks)
    if (factor := max((each.factor for each in found if each.p_value < 0.0005), default=1)) <= 1.5:
        return []
    message = (
        f"Neighbouring rows err alike, so intervals should be at least {math.sqrt(factor):.1f} times as wide, "
        "and p-values are too small. If the rows follow one another, name the column that orders them in time; if they "
        "share a source, name it in unit."
    )
    return [Notice("serial_errors", message)]


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
