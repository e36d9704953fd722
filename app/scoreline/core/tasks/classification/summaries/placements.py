"""Where each case stands among the other class's scores, from which the error of a ROC AUC follows."""

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts, cases_in, ordered


def run_placements(positive: Floats, negative: Floats) -> tuple[Floats, Floats]:
    """DeLong's placement value of a positive, and of a negative, at each distinct score.

    For a positive it is the share of negatives that it outscores, and for a negative the share of positives that
    outscore it, a tie counting half. Their mean over either class is the area under the ROC curve.
    """
    above = (positive.cumsum(axis=-1) - positive / 2) / positive.sum(axis=-1, keepdims=True)
    below = (negative[..., ::-1].cumsum(axis=-1)[..., ::-1] - negative / 2) / negative.sum(axis=-1, keepdims=True)
    return below, above


def run_weights(rows: ClassRows, weights: AnyWeights, target: Target) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives at each distinct score, highest first, 0 included."""
    counts = ThresholdCounts.along(ordered(rows, weights, target), rows, weights, target)
    return counts.positive, counts.negative


def by_case(
    rows: ClassRows, weights: AnyWeights, target: Target, for_positives: Floats, for_negatives: Floats
) -> Floats:
    """Hands each case the value for its class at its score."""
    ordering = ordered(rows, weights, target)
    if groups := cases_in(rows, weights, target):
        for_positives, for_negatives = map(ordering.runs_of(groups).unpadded, (for_positives, for_negatives))
    values = np.empty(len(ordering.is_positive))
    if ordering.starts is not None:
        lengths = np.diff(ordering.starts, append=len(values))
        for_positives = np.repeat(for_positives, lengths)
        for_negatives = np.repeat(for_negatives, lengths)
    values[ordering.order] = np.where(ordering.is_positive, for_positives, for_negatives)
    return values
