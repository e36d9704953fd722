"""Bands around ROC, precision-recall and calibration curves."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Options
from scoreline.core.engine.outcome import Table
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.inference.intervals.bands import BandMethod, Stretch
from scoreline.core.inference.intervals.endpoints import Ends, weighted_wilson, wilson
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.reliability import LocalLines
from scoreline.core.tasks.classification.thresholds import ThresholdCounts, counts_of

FULL_SPAN_ROWS = 500


@dataclass(frozen=True)
class Weight:
    """The weight of some rows, and the sum of the squares of their weights."""

    total: Floats
    squares: Floats

    def __sub__(self, other: Self) -> Self:
        return type(self)(np.maximum(self.total - other.total, 0), np.maximum(self.squares - other.squares, 0))

    def __getitem__(self, index: slice) -> Self:
        return type(self)(self.total[index], self.squares[index])

    def share_beside(self, other: Self, reach: float) -> Ends:
        total = self.total + other.total
        squares = self.squares + other.squares
        return weighted_wilson(self.total / total, total, self.squares / squares, squares, reach)


def _reached(counts: ThresholdCounts, thresholds: Floats) -> tuple[Floats, Floats]:
    """The positives and the negatives at or above each threshold. None reach NaN."""
    places = len(counts.scores) - counts.scores[::-1].searchsorted(thresholds) - 1
    return counts.tp[..., places] * (places >= 0), counts.fp[..., places] * (places >= 0)


def _weights_at(evidence: Evidence, code: int, thresholds: Floats) -> tuple[Weight, Weight]:
    first, second = (_reached(counts_of(evidence.powered(power), code), thresholds) for power in (1, 2))
    return Weight(first[0], second[0]), Weight(first[1], second[1])


def _along(across: Floats, up: Floats, marks: Floats, *, last: bool) -> Floats:
    """The height of a rising line from the origin. Where it is vertical, its `last` height or its first."""
    if across.ndim == 2:
        return np.array([_along(*pair, marks, last=last) for pair in zip(across, up, strict=True)])
    after = np.minimum(across.searchsorted(marks, "right" if last else "left"), len(across) - 1)
    x0, y0 = (side[after - 1] * (after > 0) for side in (across, up))
    return np.asarray(y0 + (up[after] - y0) * np.where(across[after] > x0, (marks - x0) / (across[after] - x0), last))


def _combined(heights: Floats, first: Ends, second: Ends) -> Ends:
    """The errors of two independent sources add in squares, on each side by itself (Zou and Donner 2008)."""
    below, above = (
        np.hypot(*(np.maximum(sign * (ends[side] - heights), 0) for ends in (first, second)))
        for side, sign in enumerate((-1, 1))
    )
    return heights - below, heights + above


class ClassBand(BandMethod):
    def stretches(self, curve: Table, options: Options, evidence: Evidence) -> Iterator[Stretch]:
        context: Classes = evidence.context
        labels = curve.get("label", [options["pos_label"]] * len(curve[self.column]))
        start = 0
        for label, rows in groupby(labels):
            stop = start + len(list(rows))
            code = context.code(label)
            points = {name: np.asarray(column[start:stop]) for name, column in curve.items() if name != "label"}
            yield self.stretch(points, code, options, evidence)
            start = stop

    @abstractmethod
    def stretch(self, points: dict[str, Floats], code: int, options: Options, evidence: Evidence) -> Stretch: ...


class RocBand(ClassBand):
    """The true positive rate at a false positive rate is unsure for two reasons: each rate is a share of few rows."""

    column = "tpr"

    def stretch(self, points: dict[str, Floats], code: int, options: Options, evidence: Evidence) -> Stretch:
        def independent(reach: float) -> Ends:
            counts = counts_of(evidence.powered(), code)
            (tp, fp), (positives, negatives) = (
                _weights_at(evidence, code, cuts) for cuts in (points["threshold"], np.array([-np.inf]))
            )
            left, right = fp.share_beside(negatives - fp, reach)
            moved = _along(counts.fpr, counts.tpr, left, last=False), _along(counts.fpr, counts.tpr, right, last=True)
            return _combined(points["tpr"], tp.share_beside(positives - tp, reach), moved)

        def heights(sample: Sample[Classes]) -> Floats:
            counts = counts_of(sample, code)
            return _along(counts.fpr, counts.tpr, points["fpr"], last=True)

        return Stretch(independent, heights)


class PrecisionBand(ClassBand):
    """The precision at a recall rests on the threshold that reaches it, and on the negatives above that threshold."""

    column = "precision"

    def stretch(self, points: dict[str, Floats], code: int, options: Options, evidence: Evidence) -> Stretch:
        recall = points["recall"]

        def precision(counts: ThresholdCounts, at: Floats, *, last: bool) -> Floats:
            found = recall * counts.tp[..., -1:]
            return np.asarray(found / (found + _along(counts.tpr, counts.fp, at, last=last)))

        def independent(reach: float) -> Ends:
            counts = counts_of(evidence.powered(), code)
            tp, fp = _weights_at(evidence, code, points["threshold"])
            positives = _weights_at(evidence, code, np.array([-np.inf]))[0]
            fewer, more = tp.share_beside(positives - tp, reach)
            moved = precision(counts, more, last=True), precision(counts, fewer, last=False)
            least, most = (recall * end / (recall * end + 1 - end) for end in positives.share_beside(fp, reach))
            low, high = _combined(points["precision"], (least, most), moved)
            # With nothing found, the precision is a convention.
            unknown = np.where(np.isnan(recall), np.nan, 0)
            return np.where(recall > 0, low, unknown), np.where(recall > 0, high, unknown + 1)

        return Stretch(independent, lambda sample: precision(counts_of(sample, code), recall, last=False))


class CalibrationBand(ClassBand):
    column = "fraction_positive"

    def stretch(self, points: dict[str, Floats], code: int, options: Options, evidence: Evidence) -> Stretch:
        fitted = points[self.column]
        is_smooth = options["strategy"] == "smooth" and not options["bins"]

        def lines() -> LocalLines:
            """Many rows would shrink the band below the bias of smoothing, so its window narrows as they grow."""
            narrowing = min((FULL_SPAN_ROWS / float(evidence.size.rows)) ** (1 / 3), 1)
            return LocalLines.of(counts_of(evidence.powered(), code), options["span"] * narrowing)

        def floors() -> Floats:
            """The lowest score of each point's rows, and then one that no row reaches."""
            counts = counts_of(evidence.powered(), code)
            weight = points["weight"]
            above = np.cumsum(weight[::-1])[::-1] / weight.sum()
            reached = counts.tp + counts.fp
            return np.append(counts.scores[reached.searchsorted((above - 1e-10) * reached[-1])], np.nan)

        def cells() -> list[Weight]:
            return [side[:-1] - side[1:] for side in _weights_at(evidence, code, floors())]

        def independent(reach: float) -> Ends:
            if not is_smooth and not evidence.context.weighted:
                return wilson(fitted, points["weight"], reach)
            positive, negative = cells()
            if not is_smooth:
                return positive.share_beside(negative, reach)
            # Wilson's ends hold where a window has few positives, and Wald's where the risk varies across it.
            narrow = lines()
            centre = narrow.fitted
            squares = narrow.smoother**2
            low, high = wilson(centre, 1 / (squares @ (positive.squares + negative.squares)), reach)
            errors = positive.squares * (1 - centre) ** 2 + negative.squares * centre**2
            margin = reach * np.sqrt(squares @ errors)
            return np.minimum(low, centre - margin), np.maximum(high, centre + margin)

        def heights(smoother: Floats, cuts: Floats, sample: Sample[Classes]) -> Floats:
            positive, negative = (-np.diff(side) for side in _reached(counts_of(sample, code), cuts))
            return np.asarray(fitted + (positive * (1 - fitted) - negative * fitted) @ smoother.T)

        if not evidence.has_units:
            return Stretch(independent, lambda sample: fitted)
        weight = sum(side.total for side in cells())
        return Stretch(independent, partial(heights, lines().smoother if is_smooth else np.diag(1 / weight), floors()))
