"""The logistic regression of outcomes on the logits of their predicted probabilities (Cox 1958)."""

from typing import Self, cast

import numpy as np

from scoreline.core.arrays import Bools, Floats, Weights
from scoreline.core.engine.summaries.arithmetic import BLOCK_CELLS, blockwise, normalised, total
from scoreline.core.engine.summaries.base import Statistic
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.calibration import forecasts

EPSILON = float(np.finfo(np.float64).eps)
PILOT_ROWS = 1 << 15
MOST_STEPS = 200
SETTLED = 1e-5
"""Newton's method squares its error, so one step this small leaves about 1e-10."""

LONGEST_STEP = 2.0
"""In logits, and then as much again as has been travelled. Far from the maximum a full step may overshoot it."""


class Recalibration(Statistic):
    """The slope, or with `fixed_slope` the intercept, under one set of weights. NaN if no fit is best."""

    @classmethod
    def summarise(cls, rows: ClassRows, weights: Weights, target: int, fixed_slope: bool) -> Self:
        outcomes, logits = _logits(rows, target)
        scaled, *weighed = normalised(weights, cast(Floats, outcomes), logits)
        intercept, slope = _fit(weighed[0], weighed[1], scaled, fixed_slope)

        def influence(slopes: Floats) -> Floats:
            fitted = 1 / (1 + np.exp(-intercept - slope * logits))
            variance = fitted * (1 - fitted) * (1 if weights is None else weights)
            away = np.ones(len(logits)) if fixed_slope else logits - variance @ logits / variance.sum()
            return np.asarray(slopes * (outcomes - fitted) * away / (variance @ (away * away)))

        return cls(np.asarray(intercept if fixed_slope else slope), influence)


def has_certain(rows: ClassRows, target: int) -> bool:
    """Whether any probability is too near 0 or 1 to have a logit."""

    def check() -> bool:
        probabilities = forecasts(rows, target)[1]
        return bool(probabilities.min() < EPSILON or probabilities.max() > 1 - EPSILON)

    return rows.memo((has_certain, target), check)


def _logits(rows: ClassRows, target: int) -> tuple[Bools, Floats]:
    def logit(probabilities: Floats) -> Floats:
        odds = np.subtract(1, probabilities)
        return np.asarray(np.log(np.divide(probabilities, odds, out=odds), out=odds))

    def logits() -> Floats:
        return blockwise(
            logit, probabilities.clip(EPSILON, 1 - EPSILON) if has_certain(rows, target) else probabilities
        )

    outcomes, probabilities = forecasts(rows, target)
    return outcomes, rows.memo((_logits, target), logits)


def _fit(outcomes: Bools, logits: Floats, weights: Weights, fixed_slope: bool) -> Floats:
    """The intercept and the slope. A fit to some of many rows starts near the end, and shows that there is one."""
    line = np.full(2, np.nan)
    if len(logits) > 4 * PILOT_ROWS:
        # An odd stride does not fall in step with rows that alternate between the classes.
        some = slice(None, None, len(logits) // PILOT_ROWS | 1)
        line = _fit(outcomes[some], logits[some].copy(), None if weights is None else weights[some], fixed_slope)
    if np.isnan(line).any() and not _has_maximum(outcomes, logits, fixed_slope):
        return line
    weight = float(len(logits) if weights is None else weights.sum())
    positives = float(np.count_nonzero(outcomes) if weights is None else weights @ outcomes)
    centre = float(total(logits, weights)) / weight
    if np.isnan(line).any():
        line = np.array([np.log(positives / (weight - positives)) - centre * fixed_slope, float(fixed_slope)])
    if fixed_slope:
        return _newton(line, np.array([positives, 0]), logits, weights, np.array([1.0, 0]))
    # Logits that lie close together, and far from 0, would lose their digits in the curvature.
    away = logits - centre
    observed = np.array([positives, total(outcomes.astype(np.float64), weights, away)])
    reach = np.array([1, np.sqrt(total(away, weights, away) / weight)])
    level, slope = _newton(line + np.array([line[1] * centre, 0]), observed, away, weights, reach)
    return np.array([level - slope * centre, slope])


def _has_maximum(outcomes: Bools, logits: Floats, fixed_slope: bool) -> bool:
    """Both classes must occur, and for a slope their scores must overlap (Albert and Anderson 1984)."""
    positive, negative = logits[outcomes], logits[~outcomes]
    if not (len(positive) and len(negative)):
        return False
    return fixed_slope or bool(positive.min() < negative.max() and negative.min() < positive.max())


def _newton(line: Floats, observed: Floats, logits: Floats, weights: Weights, reach: Floats) -> Floats:
    """`reach` is how far a unit of each coefficient moves a typical logit, and 0 for a slope that is held."""
    step, rise, travelled = np.zeros(2), 0.0, 0.0
    for _ in range(MOST_STEPS):
        expected, (flat, mixed, steep) = _moments(line, logits, weights, with_slope=reach[1] > 0)
        gradient = observed - expected
        if gradient @ step < -rise / 2:
            # The likelihood falls steeply here, so the last step went well past its maximum.
            step, rise = step / 2, rise / 2
            line = line - step
            continue
        tilt = (flat * gradient[1] - mixed * gradient[0]) / (flat * steep - mixed * mixed) if reach[1] else 0.0
        step = np.array([(gradient[0] - mixed * tilt) / flat, tilt])
        length = float(np.abs(step) @ reach)
        if not length > SETTLED:
            return line + step
        step *= min((LONGEST_STEP + travelled) / length, 1)
        line, rise, travelled = line + step, float(gradient @ step), travelled + float(np.abs(step) @ reach)
    return np.full(2, np.nan)


def _moments(line: Floats, logits: Floats, weights: Weights, *, with_slope: bool) -> tuple[Floats, Floats]:
    """Σ p and Σ p x, then Σ p (1 - p) times 1, x and x². Each block stays in the processor's cache."""
    sums = np.zeros(5)
    for start in range(0, len(logits), BLOCK_CELLS):
        block = slice(start, start + BLOCK_CELLS)
        x = logits[block]
        fitted = -line[0] - (x * line[1] if with_slope else x)
        np.exp(fitted, out=fitted)
        fitted += 1
        np.reciprocal(fitted, out=fitted)
        rest = 1 - fitted
        if weights is not None:
            fitted *= weights[block]
        sums[[0, 2]] += fitted.sum(), fitted @ rest
        if with_slope:
            rest *= fitted
            rest *= x
            sums[[1, 3, 4]] += fitted @ x, rest.sum(), rest @ x
    return sums[:2], sums[2:]
