"""The paired permutation test on what each unit adds to a value, for predictions that cannot be swapped.

Cluster ids mean nothing in another clustering. What a part of the rows contributes to each model's value, found by
leaving it out, can be swapped all the same. For a mean of per-row terms it is the very same test, and on many rows it
is far cheaper, since the models are scored once a part and not once a permutation and pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.classical import Test
from scoreline.core.inference.comparison.sign_flips import METHOD, Settings, Swaps
from scoreline.core.inference.permutation import magnitude
from scoreline.core.inference.resampling import Units, left_out, replicate_values

PARTS = 200


@dataclass(frozen=True, eq=False)
class LeftOut:
    """One model's value without each part of the rows. The parts are the same for every model."""

    scorer: Scorer
    copies: Floats
    shares: Floats
    values: Floats

    @classmethod
    def of_each(cls, scorers: Sequence[Scorer], observations: Observations, seed: int) -> list[Self]:
        units, rows = Units.of(observations), observations.rows
        if units.count < 2:
            return [cls(scorer, np.ones(1), np.ones(1), np.full(1, np.nan)) for scorer in scorers]
        copies, removals = left_out(units, PARTS, rows.size, seed)
        values, kept = [], []
        for removed in removals:
            weights = units.weights(units.copies - removed)
            values.append(replicate_values(scorers, rows, weights))
            kept.append(weights.sum(axis=1))
        shares = 1 - np.concatenate(kept) / units.weights(units.copies).sum()
        return [cls(scorer, copies, shares, row) for scorer, row in zip(scorers, np.hstack(values), strict=True)]


def by_contributions(a: LeftOut, b: LeftOut, values: tuple[float, float], settings: Settings) -> Test:
    difference, copies, shares = values[0] - values[1], a.copies, a.shares
    contributions = (1 - shares) * (difference - (a.values - b.values))
    contributions += shares * (difference - copies @ contributions)
    if not np.isfinite(contributions).all():
        return Test(METHOD, warnings=(Notice("undefined", "The value rests on a single unit, so it has no test."),))
    swaps = Swaps(copies, copies > 0, settings)
    sums = np.vstack([swapped @ np.column_stack([contributions, shares]) for swapped in swaps.draw(len(copies))])
    return swaps.test(difference, difference - 2 * sums[:, 0], sums[:, 1], magnitude(a.scorer, *values))
