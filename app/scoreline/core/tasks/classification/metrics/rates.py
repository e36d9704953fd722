"""Ratios of the four outcomes of one class against the rest."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.tasks.classification.classes import BINARY
from scoreline.core.tasks.classification.confusion import Counts
from scoreline.core.tasks.classification.intervals import CELLS, RATIO_OF_CELLS, share_of
from scoreline.core.tasks.classification.metrics.averaging import (
    NO_POSITIVES,
    ONE_SIDE,
    macro_average,
    on_positive_class,
    over_classes,
    scorer_names,
)

family = Family(
    "classification",
    columns=("y_true", "y_pred", "y_score"),
    apply=over_classes,
    better="higher",
    bounds=(0, 1),
    interval=CELLS,
)

NO_NEGATIVES = "every row belongs to the class"
ABSENT = "the class is neither true nor predicted for any row"

Beta: TypeAlias = Annotated[float, Ge(0), "How many times as much recall counts as precision."]
Replacement: TypeAlias = Annotated[float | None, "The value to give instead of null."]


@family.metric(
    undefined="the class is never predicted",
    aliases={"ppv": {}, "positive_predictive_value": {}, **scorer_names("precision")},
    interval=share_of(lambda counts: counts.predicted, pools_to_rows=True),
)
def precision(counts: Counts) -> Floats:
    """Precision: tp / (tp + fp), the share of predicted positives that are right."""
    return counts.tp / counts.predicted


@family.metric(
    undefined=NO_POSITIVES,
    aliases={"sensitivity": {}, "tpr": {}, "true_positive_rate": {}, **scorer_names("recall")},
    interval=share_of(lambda counts: counts.positives, pools_to_rows=True),
)
def recall(counts: Counts) -> Floats:
    """Recall: tp / (tp + fn), the share of positives that are found."""
    return counts.tp / counts.positives


@family.metric(
    undefined=ABSENT,
    aliases=scorer_names("f1"),
    interval=share_of(lambda counts: counts.positives + counts.fp, "jaccard", pools_to_rows=True),
)
def f1(counts: Counts) -> Floats:
    """F1 score: 2 tp / (2 tp + fp + fn), the harmonic mean of precision and recall."""
    return fbeta(counts, beta=1)


@family.metric(undefined=ABSENT, aliases=scorer_names("fbeta"), example={"beta": 2})
def fbeta(counts: Counts, *, beta: Beta) -> Floats:
    """F-beta score: (1 + β²) tp / ((1 + β²) tp + fp + β² fn), a weighted harmonic mean of precision and recall."""
    square = min(beta, 1e150) ** 2
    return counts.tp / (counts.tp + counts.fp / (1 + square) + counts.fn * (square / (1 + square)))


@family.metric(
    undefined=ABSENT, aliases=scorer_names("jaccard"), interval=share_of(lambda counts: counts.positives + counts.fp)
)
def jaccard(counts: Counts) -> Floats:
    """Jaccard index: tp / (tp + fp + fn), the overlap of true and predicted positives."""
    return counts.tp / (counts.positives + counts.fp)


@family.metric(
    undefined=NO_NEGATIVES,
    aliases={"tnr": {}, "true_negative_rate": {}},
    interval=share_of(lambda counts: counts.negatives),
)
def specificity(counts: Counts) -> Floats:
    """Specificity: tn / (tn + fp), the share of negatives that are rejected."""
    return counts.tn / counts.negatives


@family.metric(
    undefined="the class is predicted for every row",
    aliases={"npv": {}},
    interval=share_of(lambda counts: counts.tn + counts.fn),
)
def negative_predictive_value(counts: Counts) -> Floats:
    """Negative predictive value: tn / (tn + fn), the share of predicted negatives that are right."""
    return counts.tn / (counts.tn + counts.fn)


@family.metric(
    better="lower", undefined=NO_NEGATIVES, aliases={"fpr": {}}, interval=share_of(lambda counts: counts.negatives)
)
def false_positive_rate(counts: Counts) -> Floats:
    """False positive rate: fp / (fp + tn), the share of negatives that are predicted positive."""
    return counts.fp / counts.negatives


@family.metric(
    better="lower",
    undefined=NO_POSITIVES,
    aliases={"fnr": {}},
    interval=share_of(lambda counts: counts.positives, pools_to_rows=True),
)
def false_negative_rate(counts: Counts) -> Floats:
    """False negative rate: fn / (fn + tp), the share of positives that are missed."""
    return counts.fn / counts.positives


@family.metric(
    better="lower",
    undefined="the class is never predicted",
    aliases={"fdr": {}},
    interval=share_of(lambda counts: counts.predicted, pools_to_rows=True),
)
def false_discovery_rate(counts: Counts) -> Floats:
    """False discovery rate: fp / (fp + tp), the share of predicted positives that are wrong."""
    return counts.fp / counts.predicted


@family.metric(
    better="lower",
    undefined="the class is predicted for every row",
    interval=share_of(lambda counts: counts.tn + counts.fn),
)
def false_omission_rate(counts: Counts) -> Floats:
    """False omission rate: fn / (fn + tn), the share of predicted negatives that are wrong."""
    return counts.fn / (counts.tn + counts.fn)


@family.metric(bounds=(-1, 1), undefined="the class is predicted for no row, or for all")
def markedness(counts: Counts) -> Floats:
    """Markedness: precision + negative predictive value - 1, or how much a prediction tells of the truth."""
    return precision(counts) - false_omission_rate(counts)


@family.metric(bounds=(-1, 1), undefined=ONE_SIDE)
def youden_j(counts: Counts) -> Floats:
    """Youden's index: recall + specificity - 1 (Youden 1950)."""
    return recall(counts) - false_positive_rate(counts)


@family.metric(apply=macro_average, undefined=ABSENT, interval=None)
def class_balanced_accuracy(counts: Counts) -> Floats:
    """Class balance accuracy: the mean over classes of min(precision, recall) (Mosley 2013)."""
    return counts.tp / np.maximum(counts.positives, counts.predicted)


@family.metric(apply=macro_average, undefined=ONE_SIDE)
def one_vs_rest_balanced_accuracy(counts: Counts) -> Floats:
    """One-vs-rest balanced accuracy: the mean over classes of (recall + specificity) / 2 (Urbanowicz 2015)."""
    return (recall(counts) + specificity(counts)) / 2


@family.metric(
    shapes=BINARY,
    apply=on_positive_class,
    bounds=(0, None),
    undefined="there are no false positives, or no positives",
    interval=RATIO_OF_CELLS,
)
def positive_likelihood_ratio(counts: Counts, *, replace_undefined_by: Replacement = None) -> Floats:
    """Positive likelihood ratio: recall / false positive rate, by which a positive prediction multiplies the odds."""
    return replaced(recall(counts) / false_positive_rate(counts), replace_undefined_by)


@family.metric(
    shapes=BINARY,
    apply=on_positive_class,
    better="lower",
    bounds=(0, None),
    undefined="there are no true negatives, or no positives",
    interval=RATIO_OF_CELLS,
)
def negative_likelihood_ratio(counts: Counts, *, replace_undefined_by: Replacement = None) -> Floats:
    """Negative likelihood ratio: false negative rate / specificity, by which a rejection multiplies the odds."""
    return replaced(false_negative_rate(counts) / specificity(counts), replace_undefined_by)


@family.metric(
    shapes=BINARY,
    apply=on_positive_class,
    bounds=(0, None),
    undefined="there are no false positives, or no false negatives",
    interval=RATIO_OF_CELLS,
)
def diagnostic_odds_ratio(counts: Counts, *, replace_undefined_by: Replacement = None) -> Floats:
    """Diagnostic odds ratio: (tp / fn) / (fp / tn), the positive likelihood ratio over the negative one."""
    return replaced((counts.tp / counts.fn) * (counts.tn / counts.fp), replace_undefined_by)


@family.metric(
    shapes=BINARY,
    apply=on_positive_class,
    better=None,
    undefined="that result never occurs, or only one class does",
)
def post_test_probability(
    counts: Counts,
    *,
    pre_test_probability: Annotated[
        float | None, Interval(ge=0, le=1), "The chance of the class before the test. By default its prevalence."
    ] = None,
    result: Annotated[Literal["positive", "negative"], "The prediction that was observed."] = "positive",
) -> Floats:
    """Post-test probability: odds / (1 + odds), where odds = pre-test odds · likelihood ratio, by Bayes' rule."""
    present, absent = (counts.tp, counts.fp) if result == "positive" else (counts.fn, counts.tn)
    if pre_test_probability is not None:
        present = pre_test_probability * (present / counts.positives)
        absent = (1 - pre_test_probability) * (absent / counts.negatives)
    return present / (present + absent)


def replaced(values: Floats, replacement: float | None) -> Floats:
    return np.where(np.isfinite(values), values, np.nan if replacement is None else replacement)
