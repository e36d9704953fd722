"""How near the predicted probabilities of survival come to what happened."""

import numpy as np

from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SKEWED_T
from scoreline.core.tasks.survival.summaries.at_times import BrierScores

family = Family(
    "survival",
    columns=("duration", "event", "y_pred"),
    better="lower",
    bounds=(0, None),
    undefined="the longest duration is censored, and a time is not before it",
    interval=SKEWED_T,
    implied=lambda options, context: {"censoring_ties": context.shared.get("censoring_ties", "before")},
    example={"times": [4, 7]},
)


@family.metric(shapes=("one_time",), example={"times": [4], "y_pred": [0.5, 0.9, 0.8, 0.7, 0.95, 0.9]})
def survival_brier(scores: BrierScores) -> Outcome:
    """The mean squared error of the probability of surviving a time, with rows weighted up to allow for censoring.

    One of `times` gives a `value`, and several give `values`.
    """
    return Outcome(scores.value[..., 0]) if len(scores.times) == 1 else Outcome(values=scores.value)


@family.metric(shapes=("several_times",), aliases={"integrated_brier_score": {}, "ibs": {}})
def integrated_brier(scores: BrierScores) -> Outcome:
    """The mean of `survival_brier` from the first of `times` to the last, by the trapezoidal rule."""
    if len(scores.times) < 2:
        raise Invalid(
            "invalid_option", "integrated_brier needs at least 2 times. For one, use survival_brier.", "times"
        )
    return Outcome(np.trapezoid(scores.value, scores.times) / np.ptp(scores.times))
