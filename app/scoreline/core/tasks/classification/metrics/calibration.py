"""Whether predicted probabilities match observed frequencies."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats, whole
from scoreline.core.engine.declaration import Family, Options
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.limits import BINS
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.metrics.averaging import PosLabel
from scoreline.core.tasks.classification.metrics.scored import by_class, check_scored, counts_of, reported_classes
from scoreline.core.tasks.classification.summaries.calibration import CalibrationBins

family = Family("classification", columns=("y_true", "y_score"))

BinCount: TypeAlias = Annotated[int, Interval(ge=1, le=10_000), "The number of bins. Each includes its upper edge."]
Strategy: TypeAlias = Annotated[Literal["uniform", "quantile"], "Bins of equal width, or of equal weight."]
EachClass: TypeAlias = Annotated[
    Literal["binary", "none"] | None, "`binary` reports the positive class; `none` stacks all, as more than two get."
]


def _each_of_many(options: Options, context: Classes) -> Options:
    return (
        {"average": "none"} if context.score_axes == 2 and not context.binary and options["pos_label"] is None else {}
    )


def _bins(sample: Sample[Classes], code: int, n_bins: int, strategy: str) -> CalibrationBins:
    check_scored(sample.context, code)
    return sample.summary(CalibrationBins, target=code, n_bins=n_bins, strategy=strategy)


@family.metric(better="lower", bounds=(0, 1), batched=lambda options: options["strategy"] == "uniform")
def expected_calibration_error(
    sample: Sample[Classes], *, n_bins: BinCount = 10, strategy: Strategy = "uniform"
) -> Floats:
    """The weighted mean over bins of |mean probability - observed frequency|.

    It is taken of the positive class's probability, or among more than two classes, of each row's top class.
    """
    context = sample.context
    if context.binary or context.score_axes < 2:
        bins = _bins(sample, reported_classes(context, "binary", context.pos_label)[0], n_bins, strategy)
    else:
        bins = sample.summary(CalibrationBins, target="top", n_bins=n_bins, strategy=strategy)
    return np.asarray(np.abs(bins.expected - bins.observed).sum(axis=-1) / bins.weight.sum(axis=-1))


@family.metric(implied=_each_of_many)
def calibration_curve(
    sample: Sample[Classes],
    *,
    n_bins: BinCount = 5,
    strategy: Strategy = "uniform",
    average: EachClass = None,
    pos_label: PosLabel = None,
) -> Outcome:
    """mean_score, fraction_positive and weight, for each bin that holds any rows."""
    if average != "binary":
        BINS.check(n_bins * sample.context.listed, "n_bins")

    def draw(code: int) -> Table:
        bins = _bins(sample, code, n_bins, strategy)
        filled = bins.weight > 0
        weight = bins.weight[filled]
        return {
            "mean_score": bins.expected[filled] / weight,
            "fraction_positive": bins.observed[filled] / weight,
            "weight": whole(weight),
        }

    return Outcome(curve=by_class(sample.context, average, pos_label, draw))


@family.metric(implied=_each_of_many, merging=False)
def brier_decomposition(sample: Sample[Classes], *, average: EachClass = None, pos_label: PosLabel = None) -> Outcome:
    """The Brier score split in two: `refinement` is the score after isotonic recalibration, `calibration` the rest."""
    from scipy.optimize import isotonic_regression

    def split(code: int) -> Table:
        _bins(sample, code, 1, "uniform")  # Refuses scores that are not probabilities, with the first bad row.
        counts = counts_of(sample, code)
        total = counts.positives + counts.negatives
        positive, negative = counts.positive / total, counts.negative / total
        weight = np.maximum(positive + negative, np.finfo(np.float64).tiny)
        fit = isotonic_regression(positive / weight, weights=weight, increasing=False).x
        score, refinement = (positive @ (1 - guess) ** 2 + negative @ guess**2 for guess in (counts.scores, fit))
        return {"calibration": np.array([max(score - refinement, 0)]), "refinement": np.array([refinement])}

    return Outcome(table=by_class(sample.context, average, pos_label, split))
