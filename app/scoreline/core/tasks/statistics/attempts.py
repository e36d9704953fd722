"""The chance that some of several attempts at a question succeeds."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats, Weights, factorise, kinds, mean_of_weighed, tally
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.base import Statistic
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SCORE
from scoreline.core.tasks.statistics.rows import StatisticsRows

family = Family("statistics", columns=("x", "unit"))

FEW_ATTEMPTS = 100
"""Up to here a product is quick, and keeps the digits that a difference of logarithms would lose."""


class PassRate(Statistic):
    """A question's samples are its rows with their `count`. Any weight beyond that repeats the question."""

    @classmethod
    def summarise(
        cls,
        rows: StatisticsRows,
        weights: Weights,
        *,
        k: Annotated[int, Interval(ge=1, le=10**9), "How many attempts a question gets."] = 1,
    ) -> Self:
        units = required(rows.unit, "unit", "It says which question each sample answers.")
        if (other := (rows.x != 0) & (rows.x != 1)).any():
            detail = f"pass_at_k needs x to be 1 for a sample that passed and 0 otherwise, not {rows.x[other][0]:g}."
            raise Invalid("out_of_domain", detail, "x", int(other.argmax()))
        questions, codes = rows.memo(cls, lambda: factorise(units))
        samples = tally(codes, len(questions), rows.count)
        failures = samples - tally(codes, len(questions), rows.x if rows.count is None else rows.x * rows.count)
        chances = np.where(samples >= k, 1 - _all_fail(samples, failures, k), np.nan)
        repeats = tally(codes, len(questions), weights) / samples
        value = mean_of_weighed(chances, repeats)
        return cls(np.minimum(value, 1), lambda slopes: (slopes * (chances - value) / samples / repeats.sum())[codes])


def _all_fail(samples: Floats, failures: Floats, k: int) -> Floats:
    """C(failures, k) / C(samples, k), once for each pair of numbers that occurs."""
    examples, codes = kinds(samples.astype(np.intp), failures.astype(np.intp))
    samples = samples[examples]
    failures = failures[examples]
    if k <= FEW_ATTEMPTS:
        chances = np.prod([np.maximum(failures - drawn, 0) / (samples - drawn) for drawn in range(k)], axis=0)
    else:
        from scipy.special import betaln

        chances = np.exp(betaln(samples - k + 1, k) - betaln(failures - k + 1, k))
    return np.where(failures >= k, chances, 0)[codes]


@family.metric(
    shapes=("attempts",),
    better="higher",
    bounds=(0, 1),
    undefined="a question has fewer than k samples",
    weighted=False,
    interval=SCORE,
    example={"x": [0, 1, 0, 0, 0, 0, 1, 1, 0], "unit": [1, 1, 1, 2, 2, 2, 3, 3, 3], "k": 2},
)
def pass_at_k(rate: PassRate) -> Floats:
    """pass@k: the mean over questions of 1 - C(n - c, k) / C(n, k), the chance that `k` of n samples hold a pass.

    `x` is 1 for each of the c samples that passed, and `unit` is the question. It is unbiased (Chen and others 2021).
    """
    return rate.value
