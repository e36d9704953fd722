"""How much weight moves together by chance: a row's own, and that of the rows of its unit so far as they are alike."""

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, tally

FEWEST_UNITS = 30


def lumps_of(weight: Floats | None, weights: Weights, unit: Ints | None, correlation: float = 1) -> Floats | None:
    """For each row; None stands for 1. `weights` are `weight` times the rows' counts."""
    if unit is None:
        return weight
    return correlation * tally(unit, 0, weights)[unit] + (1 - correlation) * (1 if weight is None else weight)


def independent_weights(weights: Floats, lumps: Floats | None) -> Floats:
    """The weights, scaled to sum to Kish's effective size."""
    return weights if lumps is None else weights / (weights / weights.sum() @ lumps)


def correlation_within(unit: Ints, weight: Floats | None, weights: Floats, residuals: Floats) -> float:
    """An upper bound on the correlation between two rows of one unit, whose `residuals` lie along the last axis."""
    scale = weights.max()
    weights, own = weights / scale, (1 if weight is None else weight) / scale
    squares = (residuals**2).sum(axis=0)
    products = (tally(unit, 0, weights * each) ** 2 for each in residuals)
    together = sum(products) - tally(unit, 0, weights * own * squares)
    pairs = (tally(unit, 0, weights) ** 2 - tally(unit, 0, weights * own)) * np.average(squares, weights=weights)
    if np.count_nonzero(pairs > 0) < FEWEST_UNITS:
        return 1
    correlation = together.sum() / pairs.sum()
    return float(np.clip(correlation + 2 * np.linalg.norm(together - correlation * pairs) / pairs.sum(), 0, 1))
