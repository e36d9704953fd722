"""Numbers that sum up how well scores separate the classes, over all thresholds."""

from functools import partial
from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats, mean_of_weighed
from scoreline.core.engine.declaration import Extra, Family, Formula
from scoreline.core.engine.outcome import MAX_POINTS, MaxPoints, Outcome, Table, is_thinned, thin
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SKILL
from scoreline.core.limits import CLASS_PAIRS
from scoreline.core.tasks.classification.bands import PrecisionBand, RocBand
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import Support
from scoreline.core.tasks.classification.intervals import GINI_AREA, PRECISION_AREA, ROC_AREA, SCORE_BY_CLASS
from scoreline.core.tasks.classification.metrics.averaging import (
    NO_POSITIVES,
    ONE_SIDE,
    Average,
    PosLabel,
    averaged,
    curves,
    mean_counting_zero,
    over_rows,
    over_scored_classes,
    row_term,
)
from scoreline.core.tasks.classification.metrics.curves import precision_recall_curve, roc_curve, roc_curves
from scoreline.core.tasks.classification.thresholds import PairAreas, ThresholdCounts

family = Family(
    "classification",
    columns=("y_true", "y_score"),
    apply=over_scored_classes,
    better="higher",
    bounds=(0, 1),
    undefined=ONE_SIDE,
    blind_to="order",
)

WithCurve: TypeAlias = Annotated[bool, Extra, "Add the curve to the result."]


def _roc_areas(
    formula: Formula,
    sample: Sample[Classes],
    *,
    average: Average = None,
    multi_class: Annotated[
        Literal["ovr", "ovo"], "Score each class against the rest, or each pair of classes (Hand and Till 2001)."
    ] = "ovr",
    pos_label: PosLabel = None,
    curve: WithCurve = False,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    if multi_class == "ovo" and average != "binary":
        if average not in ("macro", "weighted") or formula.options["max_fpr"] not in (None, 1) or curve:
            detail = "multi_class ovo takes the macro or the weighted average, with no max_fpr and no curve."
            raise Invalid("conflicting_options", detail, "multi_class")
        return _one_vs_one(sample, weighted=average == "weighted")
    outcome = averaged(formula.term, sample, average, pos_label)
    if curve:
        drawn = roc_curves(
            partial(roc_curve, max_points=max_points),
            sample,
            average=average,
            pos_label=pos_label,
            max_points=max_points,
        )
        outcome.curve = drawn.curve
        outcome.averages = drawn.averages
    return outcome


def _one_vs_one(sample: Sample[Classes], *, weighted: bool) -> Outcome:
    size = sample.context.listed
    CLASS_PAIRS.check(size * size, "multi_class")
    areas = sample.summary(PairAreas).areas
    shares = sample.summary(Support).shares[..., :size]
    first = shares[..., :, None]
    second = shares[..., None, :]
    pairs = ((first > 0) & (second > 0) & ~np.eye(size, dtype=np.bool_)) * (first + second if weighted else 1.0)
    flat = (*areas.shape[:-2], -1)
    return Outcome(mean_of_weighed(areas.reshape(flat), pairs.reshape(flat).astype(np.float64)))


@family.metric(
    apply=_roc_areas,
    aliases={"auroc": {}, "auc_roc": {}}
    | {
        f"roc_auc_{pairing}{suffix}": {"multi_class": pairing, "average": average}
        for pairing in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    merging=is_thinned,
    interval=ROC_AREA,
    band=RocBand(),
)
def roc_auc(
    counts: ThresholdCounts,
    *,
    max_fpr: Annotated[
        float | None, Interval(gt=0, le=1), "Take the area up to this false positive rate, standardised (McClish 1989)."
    ] = None,
) -> Floats:
    """Area under the ROC curve: P(a positive outscores a negative) + P(they tie) / 2 (Hanley and McNeil 1982)."""
    if max_fpr is None or max_fpr == 1:
        return counts.concordance
    widths = counts.negative / counts.fp[..., -1:]
    rises = counts.positive / counts.tp[..., -1:]
    starts = np.zeros_like(widths)
    starts[..., 1:] = counts.fpr[..., :-1]
    inside = np.clip(max_fpr - starts, 0, widths)
    heights = counts.tpr - rises + rises * np.where(widths > 0, inside / widths, 0) / 2
    mean_height = (inside / max_fpr * heights).sum(axis=-1)
    return np.asarray(np.minimum((1 + (mean_height - max_fpr / 2) / (1 - max_fpr / 2)) / 2, 1))


@family.metric(bounds=(-1, 1), merging=False, interval=GINI_AREA)
def gini(counts: ThresholdCounts) -> Floats:
    """Gini coefficient: 2 · roc_auc - 1. Of a scorecard it is also called the accuracy ratio, or Somers' D."""
    return 2 * counts.concordance - 1


def _precision_areas(
    formula: Formula,
    sample: Sample[Classes],
    *,
    average: Average = None,
    pos_label: PosLabel = None,
    curve: WithCurve = False,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    if average == "samples":
        outcome = over_rows(formula, sample, row_term(formula.term, sample.context), "warn")
    else:
        outcome = averaged(
            formula.term, sample, average, pos_label, partial(mean_counting_zero, formula, sample.context)
        )
    if curve:
        drawn = curves(
            partial(precision_recall_curve, max_points=max_points), sample, average=average, pos_label=pos_label
        )
        outcome.curve = drawn.curve
        outcome.averages = drawn.averages
    return outcome


@family.metric(
    apply=_precision_areas,
    undefined=NO_POSITIVES,
    aliases={"auprc": {}},
    merging=lambda options: options["interpolation"] == "none" and is_thinned(options),
    interval=PRECISION_AREA,
    band=PrecisionBand(),
)
def average_precision(
    counts: ThresholdCounts,
    *,
    interpolation: Annotated[
        Literal["none", "all_points", "eleven_points"],
        "Pascal VOC's variants replace each precision with the best at that recall or more: "
        "at every recall, or at 0, 0.1, ..., 1.",
    ] = "none",
) -> Floats:
    """Average precision: Σ (the rise in recall) · precision over thresholds, the area under their steps."""
    precision = counts.precision
    if interpolation != "none":
        precision = np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
    if interpolation == "eleven_points":
        # The slack lets a recall of 3/10 reach the level 0.3, whatever the rounding of weights.
        recall = counts.tpr + 1e-12
        firsts = np.stack([(recall >= level / 10).argmax(axis=-1) for level in range(11)], axis=-1)
        return np.where(counts.positives > 0, np.take_along_axis(precision, firsts, axis=-1).mean(axis=-1), np.nan)
    return np.asarray(np.minimum(np.einsum("...i,...i", counts.positive, precision) / counts.positives, 1))


@family.metric(aliases={"ks": {}}, merging=True)
def kolmogorov_smirnov(counts: ThresholdCounts) -> Floats:
    """Kolmogorov-Smirnov statistic: max |tpr - fpr|, the largest gap between the two classes' score distributions."""
    return np.asarray(np.abs(counts.tpr - counts.fpr).max(axis=-1))


@family.metric(better="lower", merging=True, interval=SCORE_BY_CLASS)
def equal_error_rate(counts: ThresholdCounts) -> Floats:
    """Equal error rate: the fpr at which fpr = fnr, on the ROC curve joined by straight lines."""
    fpr = counts.fpr
    return _crossing(fpr + counts.tpr, 1, fpr)


def _crossing(rising: Floats, level: float | Floats, other: Floats) -> Floats:
    """The value of `other` where `rising` first reaches `level`, with the origin and the points joined by lines."""
    after = (rising >= level).argmax(axis=-1, keepdims=True)
    x0, y0 = (np.take_along_axis(axis, after - 1, axis=-1) * (after > 0) for axis in (rising, other))
    x1, y1 = (np.take_along_axis(axis, after, axis=-1) for axis in (rising, other))
    return np.asarray((y0 + (y1 - y0) * ((level - x0) / (x1 - x0)))[..., 0])


def _gains(counts: ThresholdCounts) -> tuple[Floats, Floats, Floats]:
    """Recall gain, precision gain and threshold. Points of negative recall gain move to where it is 0."""
    tpr = counts.tpr
    fpr = counts.fpr
    prevalence = (counts.positives / (counts.positives + counts.negatives))[..., None]
    early = tpr < prevalence
    first_fpr = _crossing(tpr, prevalence, fpr)[..., None]
    fpr = np.where(early, first_fpr, fpr)
    tpr = np.maximum(tpr, prevalence)
    recall_gain = (tpr - prevalence) / ((1 - prevalence) * tpr)
    start = 1 - first_fpr / prevalence
    return (
        np.concatenate([np.zeros_like(start), recall_gain], axis=-1),
        np.concatenate([start, 1 - fpr / tpr], axis=-1),
        np.concatenate([np.full_like(start, np.nan), np.where(early, np.nan, counts.scores)], axis=-1),
    )


def _gain_area(counts: ThresholdCounts) -> Floats:
    recall_gain, precision_gain, _ = _gains(counts)
    return np.asarray(np.trapezoid(precision_gain, recall_gain, axis=-1))


def _gain_curves(
    formula: Formula, sample: Sample[Classes], *, average: Average = None, pos_label: PosLabel = None
) -> Outcome:
    outcome = averaged(Term(_gain_area), sample, average, pos_label)
    if np.asarray(outcome.value).ndim == 0:
        drawn = curves(formula, sample, average=average, pos_label=pos_label)
        outcome.curve = drawn.curve
        outcome.averages = drawn.averages
    return outcome


@family.metric(apply=_gain_curves, bounds=(None, 1), grouped=False, interval=SKILL)
def precision_recall_gain_curve(counts: ThresholdCounts, *, max_points: MaxPoints = MAX_POINTS) -> Table:
    """Precision-recall-gain curve: recall_gain (from 0 to 1), precision_gain and threshold (Flach and Kull 2015).

    Its area is the `value`. The gain of x is (x - π) / ((1 - π) x), where π is the prevalence.
    """
    recall_gain, precision_gain, thresholds = _gains(counts)
    observed = int((~np.isnan(thresholds)).argmax())
    shown = slice(observed if recall_gain[observed] == 0 else observed - 1, None)
    curve: Table = {
        "recall_gain": recall_gain[shown],
        "precision_gain": precision_gain[shown],
        "threshold": thresholds[shown],
    }
    return thin(curve, ("recall_gain", "precision_gain"), max_points)
