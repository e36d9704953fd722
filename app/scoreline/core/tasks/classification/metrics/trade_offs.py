"""The best of one rate that any threshold reaches while another rate keeps a floor."""

from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.tasks.classification.intervals.methods import BEST_RATE
from scoreline.core.tasks.classification.metrics.averaging import NO_POSITIVES, ONE_SIDE
from scoreline.core.tasks.classification.metrics.operating_points import ROUNDING
from scoreline.core.tasks.classification.metrics.scored import over_scored_classes
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts

family = Family(
    "classification",
    columns=("y_true", "y_score"),
    apply=over_scored_classes,
    better="higher",
    bounds=(0, 1),
    blind_to="order",
    merging=False,
    example={"at_least": 0.6},
    interval=BEST_RATE,
)

Floor: TypeAlias = Annotated[float, Interval(ge=0, le=1), "The floor that the other rate must reach."]


def _best(rate: Floats, other: Floats, floor: float) -> Floats:
    """Where no threshold keeps the floor, nothing can be predicted positive, and the rate is 0."""
    best = np.max(rate, axis=-1, where=other >= floor - ROUNDING, initial=0)
    return np.where(np.isnan(rate[..., -1] + other[..., -1]), np.nan, best)


def _precision(counts: ThresholdCounts) -> Floats:
    predicted = counts.tp + counts.fp
    return np.divide(counts.tp, predicted, out=predicted, where=predicted > 0)


@family.metric(undefined=ONE_SIDE, aliases={"sensitivity_at_specificity": {}})
def recall_at_specificity(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """The highest recall among the observed thresholds whose specificity is `at_least` this; 0 if there is none."""
    return _best(counts.tpr, 1 - counts.fpr, at_least)


@family.metric(undefined=ONE_SIDE, aliases={"specificity_at_sensitivity": {}})
def specificity_at_recall(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """The highest specificity among the observed thresholds whose recall is `at_least` this."""
    return _best(1 - counts.fpr, np.where(counts.tp + counts.fp > 0, counts.tpr, -1), at_least)


@family.metric(undefined=NO_POSITIVES)
def recall_at_precision(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """The highest recall among the observed thresholds whose precision is `at_least` this; 0 if there is none."""
    return _best(counts.tpr, _precision(counts), at_least)


@family.metric(undefined=NO_POSITIVES)
def precision_at_recall(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """The highest precision among the observed thresholds whose recall is `at_least` this."""
    return _best(_precision(counts), counts.tpr, at_least)
