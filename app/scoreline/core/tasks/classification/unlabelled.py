"""An unlabelled row counts as each class by its calibrated probability."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, tally
from scoreline.core.engine.rows import required
from scoreline.core.engine.unlabelled import TruthModel
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import Limit
from scoreline.core.tasks.classification.calibrator import Calibrator
from scoreline.core.tasks.classification.rows import ClassRows

CLASSES = Limit(200, "classes in an estimate", "Join the rare classes into one.")
LEAST_PROBABILITY = 1e-12
BLOCK_ROWS = 1 << 15
"""Rows whose temporaries stay in the processor's cache."""

PILOT_ROWS = 10_000
MOST_BEYOND = 0.1


@dataclass(frozen=True)
class Scale:
    """Brings scores to where calibration is nearly a straight line: logits, or logarithms if there are several."""

    floor: float | None
    """Stands for a probability of 0, just beyond the least one seen. None if the scores are no probabilities."""

    centre: float
    width: float

    @classmethod
    def of(cls, rows: ClassRows) -> Self:
        scores = _scores(rows)
        if rows.context.unit_scores:
            gaps = np.minimum(scores, 1 - scores) if scores.shape[1] == 1 else scores
            return cls(max(gaps.min(where=gaps > 0, initial=0.01) / 2, LEAST_PROBABILITY), 0, 1)
        low, middle, high = np.quantile(scores[:: len(scores) // PILOT_ROWS + 1], [0.01, 0.5, 0.99])
        return cls(None, middle, (high - low) or 1)

    def __call__(self, rows: ClassRows) -> Floats:
        return rows.memo(self, lambda: self._applied(_scores(rows)))

    def _applied(self, scores: Floats) -> Floats:
        if self.floor is None:
            # Nearly linear where the scores lie, but an outlier cannot take all the room.
            return np.asarray(np.arcsinh((scores - self.centre) / self.width))
        scores = scores.clip(self.floor, 1 - self.floor)
        if scores.shape[1] == 1:
            scores /= 1 - scores
        return np.log(scores, out=scores)


def _scores(rows: ClassRows) -> Floats:
    scores = rows.scores.reshape(len(rows), -1)
    if scores.shape[1] != 2:
        return scores
    return scores[:, 1:] if rows.context.unit_scores else np.diff(scores)


@dataclass(frozen=True)
class CalibratedScores(TruthModel):
    scale: Scale
    calibrator: Calibrator
    priors: Floats

    field = "y_true"

    @classmethod
    def fit(cls, rows: ClassRows, weights: Floats) -> Self:
        scores = required(rows.sent_scores, "y_score", "An estimate comes from the model's scores.")
        if rows.context.multilabel:
            detail = "An estimate needs one class a row, and y_true is multilabel. Send each label by itself."
            raise Invalid("not_multilabel", detail, "estimate")
        if scores.ndim == 1:
            rows.require_two_classes()
        CLASSES.check(classes := max(scores[0].size, 2), "estimate")
        support = tally(rows.truth, classes, weights)
        if np.count_nonzero(support) < 2:
            detail = "The rows that calibrate the scores all have one class. An estimate needs labels of at least two."
            raise Invalid("one_class", detail, "estimate")
        scale = Scale.of(rows)
        return cls(scale, Calibrator.fit(scale(rows), rows.truth, weights), (support + 1) / (support + 1).sum())

    def drawn(self, generator: np.random.Generator, draws: int) -> Floats:
        return self.calibrator.drawn(generator, draws)

    def chances(self, rows: ClassRows, drawn: Floats | None = None) -> Floats:
        return self.calibrator.probabilities(self.scale(rows), drawn)

    def happened(self, rows: ClassRows) -> Floats:
        return np.asarray(rows.truth == np.arange(len(self.priors))[:, None], np.float64)

    def expand(self, rows: ClassRows, labelled: Ints, unlabelled: Ints) -> ClassRows:
        classes = len(self.priors)
        truth = np.concatenate([rows.truth[labelled], np.arange(classes).repeat(len(unlabelled))])
        return replace(rows.take(np.concatenate([labelled, np.tile(unlabelled, classes)])), sent_truth=truth)

    def cells(self, rows: ClassRows, steps: int) -> Ints:
        classes = len(self.priors)
        said = rows.sent_predictions
        leading = None
        if self.is_on_a_line:
            along = self.scale(rows)[:, 0]
        else:
            # The class that a row most stands out for, so that the likely rows of a rare class keep cells of their own.
            chances = self.chances(rows)
            leading = (chances / self.priors[:, None]).argmax(axis=0)
            along = chances[leading, np.arange(len(rows))]
            steps = max(steps // classes, 8)
        low = along.min()
        high = along.max()
        cells = np.empty(len(rows), np.intp)
        for start in range(0, len(rows), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            cells[block] = (along[block] - low) * ((steps - 1) / ((high - low) or 1))
            kind = rows.truth[block] * len(rows.context.known) + (0 if said is None else said[block])
            cells[block] += (kind if leading is None else kind * classes + leading[block]) * steps
        return cells

    @property
    def is_on_a_line(self) -> bool:
        return len(self.priors) == 2

    def doubts(self, rows: ClassRows) -> list[Notice]:
        scores = self.scale(rows)
        low, high = np.array([knots[[0, -1]] for knots in self.calibrator.knots]).T
        if (beyond := ((scores < low) | (scores > high)).mean(axis=0).max()) <= MOST_BEYOND:
            return []
        message = f"{beyond:.0%} of the unlabelled rows score beyond all rows that calibrate, so estimates extrapolate."
        return [Notice("extrapolated", message)]
