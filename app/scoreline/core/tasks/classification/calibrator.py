"""Turns scores into calibrated probabilities, and knows its own error.

It is a multinomial logistic regression in which each class's logit is a broken line in that class's score. That holds
Platt's and temperature scaling as special cases, and gains joints as the labelled rows allow. Isotonic regression
would give no error to draw from, and is biased at the ends, where a shift puts more rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, tally
from scoreline.core.engine.summaries.distribution import quantiles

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
