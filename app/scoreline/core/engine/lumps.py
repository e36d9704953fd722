"""How much weight moves together by chance, for methods that cannot see how alike the rows of a unit are."""

from scoreline.core.arrays import Floats, Ints, Weights, tally


def lumps_of(weight: Floats | None, weights: Weights, unit: Ints | None) -> Floats | None:
    """For each row its own `weight`, or at worst all the `weights` of its unit. None stands for 1."""
    return weight if unit is None else tally(unit, 0, weights)[unit]


def independent_weights(weights: Floats, lumps: Floats | None) -> Floats:
    """The weights, scaled to sum to Kish's effective size."""
    return weights if lumps is None else weights / (weights / weights.sum() @ lumps)
