"""Curves traced by moving the threshold, with scikit-learn's points in scikit-learn's order."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import MAX_POINTS, MaxPoints, Outcome, Table, is_thinned, stack, thin
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.tasks.classification.bands import PrecisionBand, RocBand
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.metrics.averaging import (
    NO_POSITIVES,
    ONE_SIDE,
    Average,
    PosLabel,
    curves,
)
from scoreline.core.tasks.classification.thresholds import ThresholdCounts, counts_of

family = Family(
    "classification",
    columns=("y_true", "y_score"),
    apply=curves,
    undefined=ONE_SIDE,
    merging=is_thinned,
)

DropIntermediate: TypeAlias = Annotated[bool, "Leave out points that do not change the drawn line."]


def roc_curves(
    draw: Callable[[ThresholdCounts], Table],
    sample: Sample[Classes],
    *,
    average: Average = None,
    pos_label: PosLabel = None,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    outcome = curves(draw, sample, average=average, pos_label=pos_label)
    if outcome.averages is not None:
        classes = [counts_of(sample, code) for code in range(sample.context.listed)]
        shares = {"macro": np.ones(len(classes))}
        if average == "weighted":
            shares["weighted"] = np.array([counts.positives for counts in classes])
        micro = {name: column for name, column in outcome.averages.items() if name != "average"}
        means = [thin(_mean_roc(classes, share / share.sum()), ("fpr", "tpr"), max_points) for share in shares.values()]
        outcome.averages = stack("average", ["micro", *shares], [micro, *means])
    return outcome


@family.metric(apply=roc_curves, band=RocBand())
def roc_curve(
    counts: ThresholdCounts, *, drop_intermediate: DropIntermediate = True, max_points: MaxPoints = MAX_POINTS
) -> Table:
    """ROC curve: fpr = fp / negatives, tpr = tp / positives and threshold, from the highest threshold down.

    Several classes also get `averages`: micro pools them, and macro is their mean tpr at each fpr.
    """
    kept = np.flatnonzero(_where_line_turns(counts.positive, counts.negative)) if drop_intermediate else ...
    tp = _after(0, counts.tp[kept])
    fp = _after(0, counts.fp[kept])
    curve: Table = {"fpr": fp / fp[-1], "tpr": tp / tp[-1], "threshold": _after(np.nan, counts.scores[kept])}
    return thin(curve, ("fpr", "tpr"), max_points)


@family.metric(undefined=NO_POSITIVES, band=PrecisionBand())
def precision_recall_curve(
    counts: ThresholdCounts, *, drop_intermediate: DropIntermediate = False, max_points: MaxPoints = MAX_POINTS
) -> Table:
    """Precision-recall curve: precision, recall and threshold, from the lowest up.

    It ends at precision 1 and recall 0.
    """
    kept = _where_recall_moves(counts.positive) if drop_intermediate else ...
    tp = counts.tp[kept]
    curve: Table = {
        "precision": _after(1, tp / (tp + counts.fp[kept])),
        "recall": _after(0, tp / tp[-1]),
        "threshold": _after(np.nan, counts.scores[kept]),
    }
    return _reversed(thin(curve, ("recall", "precision"), max_points))


@family.metric()
def det_curve(
    counts: ThresholdCounts, *, drop_intermediate: DropIntermediate = False, max_points: MaxPoints = MAX_POINTS
) -> Table:
    """Detection error trade-off curve: fpr, fnr and threshold, from the lowest useful threshold up."""
    kept = _where_recall_moves(_after(0, counts.positive)) if drop_intermediate else ...
    fp = _after(0, counts.fp)[kept]
    fn = _after(counts.positives, counts.fn)[kept]
    scores = _after(np.nan, counts.scores)[kept]
    # From the last point with no false positive to the first with no false negative.
    first = fp.searchsorted(0, side="right") - 1
    last = int((fn == 0).argmax())
    useful = slice(min(int(first), last), last + 1)
    curve: Table = {"fpr": fp[useful] / fp[-1], "fnr": fn[useful] / fn[0], "threshold": scores[useful]}
    return _reversed(thin(curve, ("fpr", "fnr"), max_points))


@family.metric(undefined=NO_POSITIVES)
def gain_curve(counts: ThresholdCounts, *, max_points: MaxPoints = MAX_POINTS) -> Table:
    """Cumulative gain curve: the `fraction` of rows at or above each threshold, and their `gain` = tp / positives.

    `lift` is gain / fraction.
    """
    selected = counts.tp + counts.fp
    fraction = _after(0, selected / selected[-1])
    gain = _after(0, counts.tp) / counts.positives
    curve = thin(
        {"fraction": fraction, "gain": gain, "threshold": _after(np.nan, counts.scores)},
        ("fraction", "gain"),
        max_points,
    )
    lift = np.divide(curve["gain"], curve["fraction"])
    return {"fraction": curve["fraction"], "gain": curve["gain"], "lift": lift, "threshold": curve["threshold"]}


def _after(first: float | Floats, values: Floats) -> Floats:
    return np.concatenate([[first], values])


def _with_ends(inner: Bools, size: int) -> Bools:
    kept = np.ones(size, np.bool_)
    kept[1:-1] = inner
    return kept


def _where_line_turns(positive: Floats, negative: Floats) -> Bools:
    return _with_ends((positive[1:-1] != positive[2:]) | (negative[1:-1] != negative[2:]), len(positive))


def _where_recall_moves(positive: Floats) -> Bools:
    return _with_ends((positive[1:-1] > 0) | (positive[2:] > 0), len(positive))


def _reversed(curve: Table) -> Table:
    return {name: column[::-1] for name, column in curve.items()}


def _mean_roc(classes: Sequence[ThresholdCounts], shares: Floats) -> Table:
    """The mean tpr on both sides of every fpr where some class turns, so that its area is the mean area exactly."""
    corners = []
    for counts, share in zip(classes, shares, strict=True):
        if share > 0:
            kept = _where_recall_moves(_after(0, counts.positive))
            corners.append((_after(0, counts.fpr)[kept], _after(0, counts.tpr)[kept] * share))
    if not corners or any(np.isnan(fpr[-1] + tpr[-1]) for fpr, tpr in corners):
        return {name: np.array([np.nan]) for name in ("fpr", "tpr", "threshold")}
    grid = np.unique(np.concatenate([fpr for fpr, _ in corners]))
    sides = np.zeros((2, len(grid)))
    for fpr, tpr in corners:
        # At a repeated x, interp takes the last y. Mirroring both axes makes that the first.
        sides[0] += np.interp(-grid, -fpr[::-1], tpr[::-1])
        sides[1] += np.interp(grid, fpr, tpr)
    kept = np.stack([sides[0] < sides[1], np.ones(len(grid), np.bool_)]).T
    tpr = sides.T[kept]
    return {"fpr": np.repeat(grid, kept.sum(axis=1)), "tpr": tpr / tpr[-1], "threshold": np.full(len(tpr), np.nan)}
