"""Rows on which a model is equally good everywhere, except that it is worse where `weak` is above 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

Population = Callable[[np.random.Generator, Any], dict[str, Any]]
ROWS_A_UNIT = 20


def errors(rate: float, more: float, positives: float = 0.5) -> Population:
    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        truth = chance.random(len(weak)) < positives
        return {"y_true": truth, "y_pred": truth ^ (chance.random(len(weak)) < rate + more * weak)}

    return draw


def scores(gap: float, less: float, positives: float) -> Population:
    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        truth = chance.random(len(weak)) < positives
        return {"y_true": truth, "y_score": (gap - less * weak) * truth + chance.normal(size=len(weak))}

    return draw


def area(gap: float) -> float:
    return stats.norm.cdf(gap / np.sqrt(2))


def probabilities(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
    """Calibrated, but for weak rows, where the odds are in truth e² times as high."""
    logit = chance.normal(-3, 2, len(weak))
    return {"y_true": chance.logistic(size=len(weak)) < logit + 2 * weak, "y_score": 1 / (1 + np.exp(-logit))}


def sizes(spread: float, more: float) -> Population:
    """Log-normal absolute errors with a mean of 1 + more x weak."""

    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        size = chance.lognormal(-(spread**2) / 2, spread, len(weak)) * (1 + more * weak)
        return {"y_true": (truth := chance.normal(size=len(weak))), "y_pred": truth + size}

    return draw


def weighted(population: Population) -> Population:
    return lambda chance, weak: population(chance, weak) | {"sample_weight": chance.lognormal(0, 1, len(weak))}


def customers(more: float) -> Population:
    """Neighbouring rows are one customer's, and share most of the size of their errors, whose mean is as in `sizes`."""

    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        unit = np.arange(len(weak)) // ROWS_A_UNIT
        own = chance.lognormal(-0.125, 0.5, unit[-1] + 1)[unit]
        rows = sizes(0.3, more)(chance, weak)
        return rows | {"y_pred": rows["y_true"] + own * (rows["y_pred"] - rows["y_true"]), "unit": unit}

    return draw


def base_rates(less: float) -> Population:
    """Each fifth of the rows has its own share of positives, and scores to match. The areas within them are alike."""

    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        odds = np.linspace(-2.5, 0.5, 5)[np.arange(len(weak)) * 5 // len(weak)]
        truth = chance.logistic(size=len(weak)) < odds
        return {"y_true": truth, "y_score": odds + (1.5 - less * weak) * truth + chance.normal(size=len(weak))}

    return draw


def panel(more: float, customers: int) -> Population:
    """Every customer has one row in each group, and most of the size of an error is the customer's."""

    def draw(chance: np.random.Generator, weak: Any) -> dict[str, Any]:
        unit = np.arange(len(weak)) % customers
        size = chance.lognormal(-0.125, 0.5, customers)[unit] * chance.lognormal(-0.045, 0.3, len(weak))
        return {"y_true": np.zeros(len(weak)), "y_pred": size * (1 + more * weak), "unit": unit}

    return draw


def is_within(errors: float, trials: int, most: float) -> bool:
    """Whether a rate of errors is no further above `most` than chance explains."""
    return stats.binom.sf(round(errors * trials) - 1, trials, most) > 0.01
