"""Estimates the results of one set of rows, with the interval in which they should land once the labels arrive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.scoring import score_alone
from scoreline.core.engine.unlabelled import TruthModel
from scoreline.core.inference.estimation.completion import Completion
from scoreline.core.inference.resampling import sample_values

FINE_STEPS = 1 << 16
COARSE_STEPS = 256
DRAWS_IN_A_TAIL = 10
FEWEST_DRAWS = 399
MOST_DRAWS = 20_000


@dataclass(frozen=True)
class Estimated:
    result: Result
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Estimator:
    level: float
    seed: int
    drawn: Floats
    """All groups draw labels from the same models, since they share the calibration's error."""

    @classmethod
    def of(cls, model: TruthModel, level: float, seed: int) -> Self:
        draws = min(max(round(2 * DRAWS_IN_A_TAIL / (1 - level)) - 1, FEWEST_DRAWS), MOST_DRAWS)
        return cls(level, seed, model.drawn(np.random.default_rng([seed, 0]), draws))

    def estimate(self, measured: Sequence[Result], completion: Completion) -> list[Estimated]:
        """`measured` are the results on the labelled rows of the whole request."""
        widening = completion.widening
        if completion.model.is_on_a_line:
            completion = completion.gathered(FINE_STEPS)
        results = [score_alone(each, completion.sample) for each in measured]
        numbers = {place: each.value for place, each in enumerate(results) if each.value is not None}
        numbers = {place: value for place, value in numbers.items() if math.isfinite(value)}
        estimates = [Estimated(result) for result in results]
        if not numbers:
            return estimates
        # Few cells tell well enough how far a value moves. Where it lies comes from all the rows.
        scorers, coarse = [results[place].scorer for place in numbers], completion.gathered(COARSE_STEPS)
        outcomes = coarse.outcomes(scorers, self.drawn, np.random.default_rng([self.seed, 1]))
        centres = numbers.values() if coarse is completion else sample_values(scorers, coarse.sample)
        for (place, value), scorer, row, centre in zip(numbers.items(), scorers, outcomes, centres, strict=True):
            ends, (floor, ceiling) = self._ends(row), _bounds(scorer, value)
            if coarse is not completion or widening > 1:
                moved = np.clip(value + widening * (ends - centre), floor, ceiling)
                ends = np.where(np.isin(ends, (floor, ceiling)), ends, moved)
            estimates[place] = Estimated(results[place], *ends.tolist())
        return estimates

    def _ends(self, outcomes: Floats) -> Floats:
        """One more draw falls outside the k-th from each end with a chance of 2k / (draws + 1)."""
        ordered = np.sort(outcomes[np.isfinite(outcomes)])
        rank = int((len(ordered) + 1) * (1 - self.level) / 2 + 1e-9)
        return ordered[[rank - 1, -rank]] if rank else np.full(2, np.nan)


def _bounds(scorer: Scorer, value: float) -> tuple[float, float]:
    """Those declared do not hold for a sum, such as accuracy without `normalize`."""
    low, high = scorer.metric.bounds
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    low, high = (-high, -low) if scorer.negated else (low, high)
    return low if low <= value else -math.inf, high if value <= high else math.inf
