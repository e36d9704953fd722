"""An unlabelled row counts as each class by its calibrated probability.

The calibrator is a multinomial logistic regression in which each class's logit is a broken line in that class's score.
That holds Platt's and temperature scaling as special cases, and gains joints as the labelled rows allow. Isotonic
regression would give no error to draw from, and is biased at the ends, where a shift puts more rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, tally
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.distribution import quantiles
from scoreline.core.engine.task import TruthModel
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import Limit
from scoreline.core.tasks.classification.rows import ClassRows

MOST_SEGMENTS = 20
MOST_COEFFICIENTS = 48
GRID = 4096
BLOCK_CELLS = 1 << 18
PILOT_ROWS = 20_000
BEND = 1.5
"""How far, in logits, a joint is expected to lie from the line through its neighbours before any row is seen."""

RIDGE = 1e-4
PSEUDO_ROWS = 0.5
"""Rows of each class that count as other classes, as in Platt's method, so that a perfect split has a finite fit."""


@dataclass(frozen=True)
class Calibrator:
    """Scores have a column for each class, on the scale of logits. A single column is the second of two classes."""

    knots: list[Floats]
    coefficients: Floats
    """The logit at each knot, one column of scores after another."""

    error: Floats
    """Turns standard normal draws into errors of the coefficients."""

    @classmethod
    def fit(cls, scores: Floats, truth: Ints, weights: Floats) -> Self:
        """`weights` sum to the number of independent rows that they are worth."""
        classes = max(scores.shape[1], 2)
        scores, counts = _counted(scores, truth, weights, classes)
        knots = [
            _knots(column, counts[:, code - scores.shape[1]], counts, scores.shape[1])
            for code, column in enumerate(scores.T)
        ]
        doubt = PSEUDO_ROWS / (counts.sum(axis=0) + 2 * PSEUDO_ROWS)
        counts = counts @ (np.diag(1 - doubt) + doubt[:, None] * (1 - np.eye(classes)) / (classes - 1))
        coefficients = np.zeros(sum(map(len, knots)))
        if (stride := len(scores) // PILOT_ROWS) > 1:
            coefficients = _newton(knots, scores[::stride], counts[::stride], coefficients)[0]
        coefficients, information = _newton(knots, scores, counts, coefficients)
        return cls(knots, coefficients, np.linalg.inv(np.linalg.cholesky(information)))

    def probabilities(self, scores: Floats, coefficients: Floats | None = None) -> Floats:
        """Classes by rows, after any axis of draws that `coefficients` have."""
        parts = _split(self.coefficients if coefficients is None else coefficients, self.knots)
        return _softmax([_line(*each) for each in zip(self.knots, parts, scores.T, strict=True)])

    def drawn(self, generator: np.random.Generator, draws: int) -> Floats:
        """Coefficients that the labelled rows could as well have come from."""
        return self.coefficients + generator.standard_normal((draws, len(self.coefficients))) @ self.error


def _counted(scores: Floats, truth: Ints, weights: Floats, classes: int) -> tuple[Floats, Floats]:
    """Scores, and the weight of each class at them. One column is first gathered on a fine grid."""
    if scores.shape[1] > 1 or len(scores) <= GRID:
        return scores, weights[:, None] * (truth[:, None] == np.arange(classes))
    flat = scores[:, 0]
    cells = ((flat - flat.min()) * ((GRID - 1) / (np.ptp(flat) or 1))).astype(np.intp)
    counts = tally(cells * 2 + truth, 2 * GRID, weights).reshape(GRID, 2)
    held = counts.any(axis=1)
    return (tally(cells, GRID, weights * flat)[held] / counts[held].sum(axis=1))[:, None], counts[held]


def _knots(scores: Floats, own: Floats, counts: Floats, columns: int) -> Floats:
    """At quantiles in which the class and the rest weigh alike, so that a rare class has its share of them."""
    rest = counts.sum(axis=1) - own
    rarer = min(own.sum(), rest.sum())
    segments = int(np.clip(np.cbrt(rarer) / 1.5, 1, max(min(MOST_SEGMENTS, MOST_COEFFICIENTS // columns - 1), 1)))
    balanced = own / own.sum() + rest / rest.sum() if rarer > 0 else own + rest
    knots = np.unique(quantiles(scores, balanced, np.linspace(0, 1, segments + 1), "averaged_inverted_cdf"))
    return knots if len(knots) > 1 else np.append(knots, knots + 1)


def _split(coefficients: Floats, knots: list[Floats]) -> list[Floats]:
    return np.split(coefficients, np.cumsum([len(each) for each in knots])[:-1], axis=-1)


def _line(knots: Floats, heights: Floats, scores: Floats) -> Floats:
    """The broken line through the heights at the knots, which goes straight on past both ends."""
    segments = np.zeros(len(scores), np.uint8)
    for joint in knots[1:-1]:
        segments += scores >= joint
    slopes = np.diff(heights) / np.diff(knots)
    places = segments.astype(np.intp)
    return np.asarray((heights[..., :-1] - slopes * knots[:-1]).take(places, -1) + slopes.take(places, -1) * scores)


def _softmax(logits: list[Floats]) -> Floats:
    if len(logits) == 1:
        odds = np.exp(np.minimum(logits[0], 700))
        first = 1 / (1 + odds)
        return np.stack([first, odds * first], axis=-2)
    stacked = np.stack(logits, axis=-2)
    odds = np.exp(stacked - stacked.max(axis=-2, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-2, keepdims=True))


def _prior(knots: list[Floats]) -> Floats:
    """The precision of the coefficients before any row is seen."""
    size = sum(map(len, knots))
    precision = RIDGE * np.eye(size)
    for at, own in zip(knots, _split(np.eye(size), knots), strict=True):
        widths = np.diff(at)
        bends = np.diff(np.diff(own) / widths) / (1 / widths[1:] + 1 / widths[:-1]) / BEND
        precision += bends @ bends.T
    return precision


def _newton(knots: list[Floats], scores: Floats, counts: Floats, start: Floats) -> tuple[Floats, Floats]:
    """The most probable coefficients, and their precision. A step that overshoots is halved."""
    prior = _prior(knots)
    best = start
    step = 0 * start
    least = np.inf
    information = prior
    for _ in range(100):
        tried = best + step
        parts = zip(*_derivatives(knots, scores, counts, tried), strict=True)
        loss, slope, curvature = (np.sum(part, axis=0) for part in parts)
        if not (loss := loss + tried @ prior @ tried / 2) <= least:
            step /= 2
            continue
        best = tried
        least = loss
        information = curvature + prior
        slope = slope - prior @ tried
        step = np.linalg.solve(information, slope)
        if step @ slope < 0.01:
            return best + step, information
    return best, information


def _derivatives(
    knots: list[Floats], scores: Floats, counts: Floats, coefficients: Floats
) -> Iterator[tuple[float, Floats, Floats]]:
    """For each block of rows: the log loss, the slope of the likelihood, and its curvature."""
    owners = np.repeat(np.arange(-len(knots), 0), [len(each) for each in knots])
    rows = max(BLOCK_CELLS // len(coefficients), 1)
    for start in range(0, len(scores), rows):
        block = scores[start : start + rows].T
        seen = counts[start : start + rows].T
        bases = [_line(at, np.eye(len(at)), column) for at, column in zip(knots, block, strict=True)]
        chances = _softmax([part @ basis for part, basis in zip(_split(coefficients, knots), bases, strict=True)])
        basis = np.vstack(bases)
        total = seen.sum(axis=0)
        pulled = basis * chances[owners]
        weighed = pulled * total
        curvature = (weighed @ basis.T) * (owners[:, None] == owners) - weighed @ pulled.T
        slope = np.vecdot(basis, (seen - total * chances)[owners])
        yield -float(np.vdot(seen, np.log(np.maximum(chances, 1e-300)))), slope, curvature


CLASSES = Limit(200, "classes in an estimate", "Join the rare classes into one.")
LEAST_PROBABILITY = 1e-12
BLOCK_ROWS = 1 << 15
"""Rows whose temporaries stay in the processor's cache."""

SAMPLED_ROWS = 10_000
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
        low, middle, high = np.quantile(scores[:: len(scores) // SAMPLED_ROWS + 1], [0.01, 0.5, 0.99])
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
