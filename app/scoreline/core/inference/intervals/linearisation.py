"""Each kind of summary as a list of numbers, with how each row moves those numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.magnitudes import Magnitude, MeanSquare
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.engine.summaries.moments import Comoments, HigherMoments, Moments
from scoreline.core.tasks.classification.summaries.confusion import (
    Confusion,
    Counts,
    MultilabelConfusion,
    Support,
    cells_of,
    label_outcomes,
)
from scoreline.core.tasks.regression.deviance import box_cox
from scoreline.core.tasks.statistics.summaries.powers import PowerMean


@dataclass(frozen=True)
class Chart:
    point: Floats
    steps: Floats
    """The size against which a change in each number is small."""

    at: Callable[[Floats], Summary]
    """The summary with a replicate for each row of numbers."""

    pull: Callable[[Floats, Any], Floats]
    """The influence of each observation, given the derivatives by the numbers, and the rows."""


def _mean(summary: Mean, term: Term) -> Chart:
    def at(points: Floats) -> Mean:
        weight = np.broadcast_to(summary.weight, (len(points), *summary.weight.shape))
        return replace(summary, total=points.reshape(len(points), *summary.total.shape), weight=weight)

    def pull(slopes: Floats, rows: Rows[Any]) -> Floats:
        return _along([term.of(rows) - summary.mean], slopes)

    point = summary.total.ravel()
    return Chart(point, np.where(point == 0, summary.weight, np.abs(point)), at, pull)


def _support(summary: Support) -> Chart:
    def pull(slopes: Floats, rows: Any) -> Floats:
        return np.asarray(
            (rows.truth @ slopes if rows.context.multilabel else slopes[rows.truth]) - summary.shares @ slopes
        )

    return Chart(summary.classes, summary.classes, lambda at: Support(at, np.full(len(at), summary.total)), pull)


def _confusion(summary: Confusion, threshold: float | None) -> Chart:
    def pull(slopes: Floats, rows: Any) -> Floats:
        cells, codes = cells_of(rows, threshold)
        return slopes[np.searchsorted(summary.cells, cells)][codes]

    return Chart(summary.weight, summary.weight, lambda points: replace(summary, weight=points), pull)


def _multilabel(summary: MultilabelConfusion, threshold: float | None) -> Chart:
    def at(points: Floats) -> MultilabelConfusion:
        return MultilabelConfusion(Counts(*np.split(points[:, 2:], 4, axis=1)), points[:, 0], points[:, 1])

    def pull(slopes: Floats, rows: Any) -> Floats:
        outcomes = label_outcomes(rows, threshold)
        influence = np.where((outcomes[1] | outcomes[2]).any(axis=1), slopes[1], slopes[0])
        return np.asarray(influence + sum(map(np.matmul, outcomes, np.split(slopes[2:], 4))))

    counts = summary.classes
    point = np.hstack([summary.right, summary.wrong, counts.tp, counts.fp, counts.fn, counts.tn])
    return Chart(point, point, at, pull)


def _magnitude(summary: Magnitude, term: Term) -> Chart:
    def pull(slopes: Floats, rows: Rows[Any]) -> Floats:
        values = term.of(rows) / summary.scale
        return _along(
            [(values * values if summary.squared else values) - summary.scaled], slopes / summary.weight.item()
        )

    point = summary.scaled.ravel()
    return Chart(point, point, lambda at: replace(summary, scaled=at.reshape(-1, *summary.scaled.shape)), pull)


def _moments(summary: Moments, term: Term) -> Chart:
    names = ("offset", "second", "third", "fourth")[: 4 if summary.higher else 2]

    def at(points: Floats) -> Moments:
        return replace(summary, **dict(zip(names, _fields(points, len(names), summary.second), strict=True)))

    def pull(slopes: Floats, rows: Rows[Any]) -> Floats:
        away = summary.centred(term.of(rows))
        squares = away * away
        features = [away, squares - summary.second]
        if summary.higher:
            features.append(away * (squares - 3 * summary.second) - summary.third)
            features.append(squares * squares - 4 * summary.third * away - summary.fourth)
        return _along(features, slopes / summary.weight.item())

    steps = [_mean_step(summary), summary.second, summary.second**1.5, summary.second**2][: len(names)]
    return Chart(np.hstack([getattr(summary, name) for name in names]), np.hstack(steps), at, pull)


def _comoments(summary: Comoments, term: Term) -> Chart:
    """A line and the variance about it stand for the covariance, so that no step leads past a correlation of 1."""
    left, right = summary.left, summary.right
    tilt = np.where(left.second > 0, summary.covariance / left.second, 0)
    scatter = np.maximum(right.second - tilt * summary.covariance, 0)

    def at(points: Floats) -> Comoments:
        across, down, spread, tilt, scatter = _fields(points, 5, left.second)
        moved = replace(right, offset=down, second=tilt * tilt * spread + scatter)
        return Comoments(replace(left, offset=across, second=spread), moved, tilt * spread)

    def pull(slopes: Floats, rows: Rows[Any]) -> Floats:
        first, second = term.of(rows)
        across, down = left.centred(first), right.centred(second)
        residuals = down - tilt * across
        leverage = np.where(left.second > 0, across / left.second, 0)
        features = [across, down, across * across - left.second, leverage * residuals, residuals * residuals - scatter]
        return _along(features, slopes / left.weight.item())

    steps = [_mean_step(left), _mean_step(right), left.second, np.sqrt(scatter / (left.second + (left.second == 0)))]
    return Chart(
        np.hstack([left.offset, right.offset, left.second, tilt, scatter]), np.hstack([*steps, scatter]), at, pull
    )


def _power_mean(summary: PowerMean, term: Term, power: float) -> Chart:
    def pull(slopes: Floats, rows: Rows[Any]) -> Floats:
        return _along([box_cox(np.log(term.of(rows) / summary.mean), power)], slopes * summary.mean / summary.weight)

    point = np.atleast_1d(summary.mean)
    return Chart(point, point, lambda at: replace(summary, mean=at[:, 0]), pull)


def _mean_step(moments: Moments) -> Floats:
    """The deviation, unless a small part of it would be lost in rounding beside the mean."""
    return np.maximum(np.sqrt(moments.second), 1e-7 * np.abs(moments.centre))


def _fields(points: Floats, count: int, like: Floats) -> list[Floats]:
    return [part.reshape(-1, *like.shape) for part in np.split(points, count, axis=1)]


def _along(features: Sequence[Floats], slopes: Floats) -> Floats:
    """The sum of features times their slopes. Each feature has a column for each output, or is flat."""
    parts = zip(features, np.split(slopes, len(features)), strict=True)
    return np.asarray(sum(feature.reshape(len(feature), -1).dot(part) for feature, part in parts))


CHARTS: dict[type[Summary], Callable[..., Chart]] = {
    Mean: _mean,
    Magnitude: _magnitude,
    MeanSquare: _magnitude,
    Moments: _moments,
    HigherMoments: _moments,
    Comoments: _comoments,
    PowerMean: _power_mean,
    Support: _support,
    Confusion: _confusion,
    MultilabelConfusion: _multilabel,
}
