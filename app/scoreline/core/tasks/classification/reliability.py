"""Predicted probabilities against outcomes: in bins, by a smooth curve, and by a logistic regression."""

from dataclasses import dataclass
from typing import Any, Literal, Self, cast

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, Ints, Segments, Weights, count_leading, groups_in, tally
from scoreline.core.engine.summaries.arithmetic import BLOCK_CELLS, blockwise, normalised, total
from scoreline.core.engine.summaries.base import Statistic, Summary
from scoreline.core.engine.summaries.distribution import QuantileMethod, quantiles
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.thresholds import ThresholdCounts

TABLE_CELLS = 1 << 12
ODDS_BINS = 64 * 64
"""Odds from 2^-32 to 2^32, with 64 bins to each doubling. They are narrow wherever scores crowd, and they merge."""


@dataclass(frozen=True)
class CalibrationBins(Summary):
    """A bin includes its upper edge, as in scikit-learn."""

    weight: Floats
    expected: Floats
    """The weighted sum of the probabilities."""

    observed: Floats
    """The weight of the positives."""

    by_group = True

    @classmethod
    def summarise(
        cls,
        rows: ClassRows,
        weights: AnyWeights,
        target: Target,
        bins: int | tuple[float, ...],
        strategy: Literal["uniform", "quantile", "edges", "odds"],
    ) -> Self:
        """`bins` is their number, or the edges between them."""
        is_positive, scores = forecasts(rows, target)
        edges = np.linspace(0, 1, bins + 1)[1:-1] if isinstance(bins, int) else np.array(bins)
        if strategy == "quantile":
            method: QuantileMethod = (
                "averaged_inverted_cdf" if weights is not None and rows.context.weighted else "linear"
            )
            # The round trip through percentages gives scikit-learn's edges to the last bit.
            edges = quantiles(scores, weights, edges * 100 / 100, method)
            codes = _bins_between(scores, edges, groups_in(weights))
        else:
            find = {"uniform": _uniform_bins, "edges": _bins_between, "odds": _bins_of_odds}[strategy]
            codes = rows.memo((cls, target, bins, strategy), lambda: find(scores, edges))
        size = edges.shape[-1] + 1
        outcomes = tally(2 * codes + is_positive, 2 * size, weights)
        expected = tally(codes, size, scores if weights is None else weights * scores)
        return cls(outcomes[..., ::2] + outcomes[..., 1::2], expected, outcomes[..., 1::2])

    @classmethod
    def merges(cls, **options: Any) -> bool:
        return options.get("strategy") != "quantile"

    def merge(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.expected + other.expected, self.observed + other.observed)

    def filled(self) -> list[Floats]:
        """`weight`, `expected` and `observed` of the bins that have rows."""
        return [side[self.weight > 0] for side in (self.weight, self.expected, self.observed)]

    def joined(self, n_bins: int) -> Self:
        """Neighbours pooled into bins of nearly equal weight. Each goes where its first row would."""
        before = (self.weight.cumsum() - self.weight) / self.weight.sum()
        codes = np.minimum(before * n_bins + 1e-9, n_bins - 1).astype(np.intp)
        return type(self)(*(tally(codes, n_bins, side) for side in (self.weight, self.expected, self.observed)))


def forecasts(rows: ClassRows, target: Target) -> tuple[Bools, Floats]:
    """The outcomes of a binary problem and their probabilities, refused unless they are such."""
    whole_rows = rows.scores.ndim == 2 and not rows.context.multilabel
    checked = rows.distributions if whole_rows else rows.probabilities
    is_positive, scores = rows.problem(target)
    scores = scores.clip(0, 1) if rows.context.overshoots else scores
    if checked.ndim == 1 and target != rows.context.code(rows.context.pos_label):
        return ~is_positive, 1 - scores
    return is_positive, scores


def _bins_between(scores: Floats, edges: Floats, groups: Segments | None = None) -> Ints:
    """A search mispredicts its branches, so a table settles the scores that are not close to an edge."""
    if groups:
        count = edges.shape[1]
        return count_leading(edges.ravel(), groups.owners * count, np.full(len(scores), count), np.less, scores)
    if len(scores) < 4 * TABLE_CELLS:
        return edges.searchsorted(scores)
    below = edges.searchsorted(np.arange(TABLE_CELLS + 2) / TABLE_CELLS)
    codes = np.where(below[:-1] == below[1:], below[:-1], -1).take((scores * TABLE_CELLS).astype(np.intp))
    near = np.flatnonzero(codes < 0)
    codes[near] = edges.searchsorted(scores[near])
    return codes


def _bins_of_odds(scores: Floats, edges: Floats) -> Ints:
    """A double's leading bits are its exponent and the start of its fraction, and rise with it."""
    codes = (scores / (1 - scores)).view(np.int64) >> (52 - 6)
    codes -= (1023 - 32) << 6
    return np.asarray(codes.clip(0, len(edges), out=codes))


def _uniform_bins(scores: Floats, edges: Floats) -> Ints:
    """Multiplying finds the nearest edge far faster than a search; one comparison with that edge makes it exact."""
    nearest = (scores * (len(edges) + 1) + 0.5).astype(np.intp)
    return np.asarray(nearest - (scores <= np.concatenate([[-1], edges, [2]])[nearest]))


CELLS = 100


@dataclass(frozen=True)
class LocalLines:
    """A local linear regression of outcomes on probabilities, with tricube weights (Cleveland 1979).

    Neighbouring scores are pooled into cells, and each cell gets a line fitted to those around it.
    Distance is the mean of two shares that lie between the cells: of the expected positives, and of the expected
    negatives. Distance by score would leave a rare class in one window, and by rank would blur its few high risks.
    """

    starts: Ints
    """Where each cell starts among the distinct scores, ascending."""

    scores: Floats
    weight: Floats
    observed: Floats
    smoother: Floats
    """A row for each cell: what a positive of weight 1 in each other cell adds to its fitted frequency."""

    @classmethod
    def of(cls, counts: ThresholdCounts, span: float) -> Self:
        scores = counts.scores[::-1]
        positive = counts.positive[::-1]
        weight = positive + counts.negative[::-1]
        expected = weight * scores
        sides = [side / side.sum() for side in (expected, weight - expected) if side.any()]
        shares = sum(sides[1:], sides[0]) / len(sides)
        middles = shares.cumsum() - shares / 2
        # The slack keeps a score that lies exactly on a boundary in one cell, whatever the rounding.
        starts = np.unique(middles.searchsorted(np.arange(CELLS) / CELLS - 1e-12))
        starts = starts[starts < len(scores)]
        shares, weight, expected, observed = (
            np.add.reduceat(each, starts) for each in (shares, weight, expected, positive)
        )
        places = shares.cumsum() - shares / 2
        scores = expected / weight
        return cls(starts, scores, weight, observed, _smoother(places, scores, weight, span))

    @property
    def fitted(self) -> Floats:
        return np.asarray(np.clip(self.smoother @ self.observed, 0, 1))


def _smoother(places: Floats, scores: Floats, weight: Floats, span: float) -> Floats:
    # Near an end the window keeps its width and grows to the other side, as in Cleveland's lowess.
    reach = np.maximum(span / 2, span - np.minimum(places, 1 - places))
    kernel = np.maximum(1 - np.abs((places - places[:, None]) / reach[:, None]) ** 3, 0) ** 3
    kernel /= (kernel @ weight)[:, None]
    offsets = scores - scores[:, None]
    centre = (kernel * offsets) @ weight
    away = offsets - centre[:, None]
    variance = (kernel * away * away) @ weight
    tilt = np.divide(centre, variance, out=np.zeros_like(centre), where=variance > 0)
    return np.asarray(kernel * (1 - tilt[:, None] * away))


EPSILON = float(np.finfo(np.float64).eps)
PILOT_ROWS = 1 << 15
MOST_STEPS = 200
SETTLED = 1e-5
"""Newton's method squares its error, so one step this small leaves about 1e-10."""

LONGEST_STEP = 2.0
"""In logits, and then as much again as has been travelled. Far from the maximum a full step may overshoot it."""


class Recalibration(Statistic):
    """The logistic regression of outcomes on the logits of their probabilities (Cox 1958), by Newton's method.

    It holds the slope, or with `fixed_slope` the intercept, under one set of weights. NaN if no fit is best.
    """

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
    positive = logits[outcomes]
    negative = logits[~outcomes]
    if not (len(positive) and len(negative)):
        return False
    return fixed_slope or bool(positive.min() < negative.max() and negative.min() < positive.max())


def _newton(line: Floats, observed: Floats, logits: Floats, weights: Weights, reach: Floats) -> Floats:
    """`reach` is how far a unit of each coefficient moves a typical logit, and 0 for a slope that is held."""
    step = np.zeros(2)
    rise = 0.0
    travelled = 0.0
    for _ in range(MOST_STEPS):
        expected, (flat, mixed, steep) = _moments(line, logits, weights, with_slope=reach[1] > 0)
        gradient = observed - expected
        if gradient @ step < -rise / 2:
            # The likelihood falls steeply here, so the last step went well past its maximum.
            step = step / 2
            rise = rise / 2
            line = line - step
            continue
        tilt = (flat * gradient[1] - mixed * gradient[0]) / (flat * steep - mixed * mixed) if reach[1] else 0.0
        step = np.array([(gradient[0] - mixed * tilt) / flat, tilt])
        length = float(np.abs(step) @ reach)
        if not length > SETTLED:
            return line + step
        step *= min((LONGEST_STEP + travelled) / length, 1)
        line = line + step
        rise = float(gradient @ step)
        travelled = travelled + float(np.abs(step) @ reach)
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
