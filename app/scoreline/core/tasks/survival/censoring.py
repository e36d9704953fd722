"""The Kaplan-Meier estimate of staying under observation, whose inverse makes each seen row stand for censored ones.

This is inverse probability of censoring weighting (Robins and Rotnitzky 1992).
"""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, or_ones, tally
from scoreline.core.errors import Invalid
from scoreline.core.limits import Limit
from scoreline.core.tasks.survival.rows import SurvivalRows

TIMES = Limit(1_000, "times", "A hundred evenly spaced times trace a curve well.")

Times: TypeAlias = Annotated[list[float] | None, "The times to score at, ascending, in the unit of `duration`."]
CensoringTies: TypeAlias = Annotated[
    Literal["at", "before"] | None,
    "An event is weighted by the chance of being uncensored `at` its time, as in scikit-survival, or just `before` it. "
    "By default `before` in Brier scores, which `at` inflates, and `at` elsewhere.",
]


def checked_times(times: Sequence[float] | None) -> Floats:
    if not times:
        detail = "times is needed: the times to score at, in the unit of duration."
        raise Invalid("missing_option", f"{detail} concordance_index needs none, and takes risks in y_score.", "times")
    TIMES.check(len(times), "times")
    if times[0] < 0 or (np.diff(times) <= 0).any():
        raise Invalid("invalid_option", "times must ascend, and cannot be negative.", "times")
    return np.array(times, np.float64)


class Censoring:
    """Step k of each array follows the k-th distinct duration, so step 0 comes before them all."""

    def __init__(self, rows: SurvivalRows, weights: Weights, ties: str | None) -> None:
        self.rows = rows
        line = rows.timeline
        self.weights = or_ones(weights, len(rows))
        self.later = _from_each_on(line.totals(self.weights))[..., 1:]
        # Events come first, so a row that ends in one is not at risk of being censored at that time.
        self.at_risk = self.later + line.totals(self.weights * ~rows.event)
        self.observed = np.ones((*self.later.shape[:-1], self.later.shape[-1] + 1))
        np.divide(self.later, self.at_risk, out=self.observed[..., 1:], where=self.at_risk > 0)
        np.cumprod(self.observed, axis=-1, out=self.observed)
        self.event_steps = line.codes + (ties != "before")
        self.event_weights = _inverse(self.observed).take(self.event_steps, axis=-1)
        self.event_weights *= rows.event

    def steps_at(self, times: Floats) -> Ints:
        return self.rows.duration[self.rows.timeline.examples].searchsorted(times, side="right")

    def surviving(self, steps: Ints) -> Floats:
        """The Kaplan-Meier estimate of survival: those still seen, over the chance of being seen."""
        total = self.weights.sum(axis=-1, keepdims=True)
        left = np.concatenate([total, self.at_risk], axis=-1).take(steps, axis=-1)
        return np.asarray(left / total * _inverse(self.observed.take(np.maximum(steps - 1, 0), axis=-1)))

    def influence(self, of_events: Floats, steps: Ints | None = None, of_steps: Floats | None = None) -> Floats:
        """What each row changes by moving this estimate.

        It is given the derivatives by the logarithm of each event's weight, and of the inverse at some steps.
        """
        slopes = tally(self.event_steps, len(self.observed), of_events)
        if steps is not None:
            slopes += tally(steps, len(self.observed), of_steps)
        onward = _from_each_on(slopes)[1:-1]
        codes = self.rows.timeline.codes
        by_risk = onward * _inverse(self.at_risk)
        passed = np.append(0, np.cumsum(by_risk - onward * _inverse(self.later)))
        return np.asarray(passed[codes] + by_risk[codes] * ~self.rows.event)

    def influence_on_survival(self, steps: Ints, slopes: Floats) -> Floats:
        """The derivative of `slopes · surviving(steps)` by each row's weight."""
        rows = self.rows
        total = self.weights.sum()
        of_logs = slopes * self.surviving(steps)
        left = np.append(total, self.at_risk)[steps]
        # A row is among those left at every step before its own, and at its own too unless it ends in the event.
        as_left = tally(steps, len(self.observed), of_logs * _inverse(left)).cumsum()
        through_censoring = self.influence(np.zeros(len(rows)), np.maximum(steps - 1, 0), of_logs)
        return np.asarray(as_left[rows.timeline.codes + ~rows.event] - of_logs.sum() / total + through_censoring)


def _from_each_on(totals: Floats) -> Floats:
    """The sum of each and all that follow, and then 0."""
    sums = np.zeros((*totals.shape[:-1], totals.shape[-1] + 1))
    np.cumsum(totals[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
