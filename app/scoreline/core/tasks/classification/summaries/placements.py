"""Where each case stands among the other class's scores, from which the error of a ROC AUC follows."""

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts, ordered


def placements(rows: ClassRows, weights: Weights, target: Target) -> Floats:
    """DeLong's placement value of each case of `rows.problem(target)`, under one set of weights.

    For a positive it is the share of negatives that it outscores, and for a negative the share of positives that
    outscore it, a tie counting half. Their mean over either class is the area under the ROC curve.
    """
    return by_case(rows, target, *run_placements(*run_weights(rows, weights, target)))


def run_placements(positive: Floats, negative: Floats) -> tuple[Floats, Floats]:
    """The placement of a positive, and of a negative, at each distinct score."""
    above = (np.cumsum(positive) - positive / 2) / positive.sum()
    below = (np.cumsum(negative[::-1])[::-1] - negative / 2) / negative.sum()
    return below, above


def run_weights(rows: ClassRows, weights: Weights, target: Target) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives at each distinct score, highest first, 0 included."""
    counts = ThresholdCounts.summarise(rows, (np.ones(len(rows)) if weights is None else weights)[None], target)
    return counts.positive[0], counts.negative[0]


def by_case(rows: ClassRows, target: Target, for_positives: Floats, for_negatives: Floats) -> Floats:
    """Hands each case the value for its class at its score."""
    ordering = ordered(rows, target)
    values = np.empty(len(ordering.is_positive))
    if ordering.starts is not None:
        lengths = np.diff(ordering.starts, append=len(values))
        for_positives, for_negatives = np.repeat(for_positives, lengths), np.repeat(for_negatives, lengths)
    values[ordering.order] = np.where(ordering.is_positive, for_positives, for_negatives)
    return values
