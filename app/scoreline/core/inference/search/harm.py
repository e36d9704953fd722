"""How much each row harms a value, and how unlikely a set of rows is to harm it so much by chance."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, row_weights
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.inference.intervals.analysis import plain_scorer
from scoreline.core.inference.intervals.endpoints import effective
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of

TILTS = np.geomspace(1e-4, 30, 60)
BINS_AN_OCTAVE = 16


@dataclass(frozen=True)
class Harm:
    """Arrays with a number for each observation."""

    each: Floats
    """Its influence, signed so that more is worse, in standard deviations."""

    weight: Floats
    """0 also where it has no influence, as a negative has none on recall."""

    squares: Floats
    """The sum of the squared weights of its repeats."""

    units: Ints | None

    @classmethod
    def of(cls, scorer: Scorer, observations: Observations) -> Self | None:
        evidence = Evidence(observations)
        if not (influence := influence_of(plain_scorer(scorer), evidence)):
            return None
        ones = np.ones(observations.rows.size)
        weight, squares = (
            ones if each is None else each
            for each in (row_weights(evidence.powered(power).weights) for power in (1, 2))
        )
        pulls = np.nan_to_num(np.where(weight > 0, influence(observations.rows), 0), posinf=0, neginf=0)
        pulls *= (-1 if (scorer.better == "higher") != scorer.negated else 1) / (np.abs(pulls).max() or 1)
        # Numerical derivatives leave a trace of rounding where there is no influence.
        counts = np.abs(pulls) > 1e-9
        deviation = math.sqrt((weight @ pulls**2) / max(weight @ counts, 1e-300)) or 1
        return cls(
            pulls / deviation, weight * counts, squares * counts, evidence.units.codes if evidence.has_units else None
        )

    def surprise(self, inside: Bools, among: Bools) -> float:
        """Minus the logarithm of a bound on the chance that rows from `among` do as much harm as those `inside`."""
        rate, total = Rate.of(self.each[among], self.weight[among]), 0.0
        for side, sign in ((inside & among, 1), (among & ~inside, -1)):
            weight = self.weight * side
            mean = weight @ self.each / weight.sum()
            if not sign * (mean - rate.mean) > 0:
                return 0
            total += float(rate(mean) * effective(weight.sum(), self.squares @ side)) / self._design_effect(weight)
        return total

    def _design_effect(self, weight: Floats) -> float:
        """Kish's: how many of these rows say as much as one independent row."""
        return 1 if self.units is None else 1 + self._correlation * (self._unit_size(weight) - 1)

    def _unit_size(self, weight: Floats) -> float:
        assert self.units is not None
        totals = np.bincount(self.units, weight)
        return float(totals @ totals / (self.squares @ (weight > 0)))

    @cached_property
    def _correlation(self) -> float:
        """Of the harm of two rows of one unit."""
        assert self.units is not None
        totals = np.bincount(self.units, self.weight * self.each)
        inflation, size = totals @ totals / (self.squares @ self.each**2), self._unit_size(self.weight)
        return float(np.clip((inflation - 1) / (size - 1), 0, 1)) if size > 1 else 0


@dataclass(frozen=True)
class Rate:
    """Chernoff's rate: the mean of n rows gets to m with a chance of at most exp(-n rate(m)), however skewed."""

    mean: float
    means: Floats
    roots: Floats
    """The signed square root of the rate at each of `means`, which is nearly a straight line."""

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        codes = (np.arcsinh(4 * values) * BINS_AN_OCTAVE).astype(np.intp)
        codes -= codes.min()
        shares = np.bincount(codes, weights)
        points = (np.bincount(codes, weights * values) / shares)[shares > 0]
        shares = shares[shares > 0] / shares.sum()
        if not len(shares):
            return cls(0, np.zeros(1), np.zeros(1))
        mean, tilts = float(shares @ points), np.concatenate([-TILTS[::-1], [0], TILTS])
        exponents = tilts[:, None] * (points - mean)
        tilted = shares * np.exp(exponents - (greatest := exponents.max(axis=1, keepdims=True)))
        away = tilted @ (points - mean) / tilted.sum(axis=1)
        rates = tilts * away - greatest[:, 0] - np.log(tilted.sum(axis=1))
        return cls(mean, mean + np.maximum.accumulate(away), np.sign(tilts) * np.sqrt(np.maximum(rates, 0)))

    def __call__(self, means: Floats) -> Floats:
        return np.asarray(np.interp(means, self.means, self.roots) ** 2)
