"""The influence of each row on a value: the derivative of the value by that row's weight.

Summaries are sums over rows, so the derivative of a formula by its summaries is all that is needed. It is taken
numerically, with the nudged summaries standing in for replicates, and no formula has to state its own.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from app.core.arrays import Floats
from app.core.metrics.calls import Call
from app.core.rows.base import Rows
from app.core.summaries.base import Sample, Summary, SummaryType, Term
from app.core.summaries.confusion import Confusion, Counts, MultilabelConfusion, Support, cells_of, label_outcomes
from app.core.summaries.means import Mean

STEP = 1e-4
MOST_COORDINATES = 512
"""Derivatives cost the square of their number. Past this, the jackknife is cheaper."""

Key: TypeAlias = tuple[type[Summary], tuple[tuple[str, Any], ...]]
Influence: TypeAlias = Callable[[Any], Floats]
"""From rows to the influence of each observation."""


class Trace(Sample[Any]):
    """Notes the summaries that a formula asks for. Those already in `used` are given in place of the sample's."""

    def __init__(self, sample: Sample[Any], used: dict[Key, Summary]) -> None:
        self.frame, self.sample, self.used = sample.frame, sample, used

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        key = (kind, tuple(options.items()))
        if key not in self.used:
            self.used[key] = self.sample.summary(kind, **options)
        return cast(SummaryType, self.used[key])


def summaries_of(call: Call, sample: Sample[Any]) -> dict[Key, Summary]:
    trace = Trace(sample, {})
    call.compute(trace)
    return trace.used


@dataclass(frozen=True)
class Chart:
    """A summary as a list of numbers."""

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
        return np.asarray((term.of(rows) - summary.mean).reshape(rows.size, -1).dot(slopes))

    point = summary.total.ravel()
    return Chart(point, np.where(point == 0, summary.weight, np.abs(point)), at, pull)


def _support(summary: Support) -> Chart:
    def pull(slopes: Floats, rows: Any) -> Floats:
        return np.asarray(
            (rows.truth @ slopes if rows.frame.multilabel else slopes[rows.truth]) - summary.shares @ slopes
        )

    return Chart(summary.classes, summary.classes, lambda at: Support(at, np.full(len(at), summary.total)), pull)


def _confusion(summary: Confusion, threshold: float | None) -> Chart:
    def pull(slopes: Floats, rows: Any) -> Floats:
        cells, codes = cells_of(rows, threshold)
        return slopes[np.searchsorted(summary.true * summary.size + summary.predicted, cells)][codes]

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


CHARTS: dict[type[Summary], Callable[..., Chart]] = {
    Mean: _mean,
    Support: _support,
    Confusion: _confusion,
    MultilabelConfusion: _multilabel,
}


def charts_of(call: Call, sample: Sample[Any]) -> dict[Key, Chart] | None:
    """None unless the value is a function of a few sums over the rows."""
    used = summaries_of(call, sample)
    if not call.batched or not all(kind in CHARTS for kind, _ in used):
        return None
    charts = {key: CHARTS[key[0]](summary, **dict(key[1])) for key, summary in used.items()}
    return charts if sum(len(chart.point) for chart in charts.values()) <= MOST_COORDINATES else None


def traced_influence(call: Call, sample: Sample[Any]) -> Influence | None:
    if not (charts := charts_of(call, sample)):
        return None
    point = np.concatenate([chart.point for chart in charts.values()])
    steps = STEP * np.concatenate([chart.steps for chart in charts.values()])
    cuts = np.cumsum([len(chart.point) for chart in charts.values()])[:-1]
    above, below = point + np.diag(steps), point - np.diag(steps)
    parts = np.split(np.vstack([above, below]), cuts, axis=1)
    nudged = {key: chart.at(part) for (key, chart), part in zip(charts.items(), parts, strict=True)}
    values = call.value(Trace(sample, nudged))
    slopes = (values[: len(point)] - values[len(point) :]) / (above.diagonal() - below.diagonal())
    # A derivative is undefined only at a sum of 0, to which no row adds anything.
    return partial(_pulled, list(charts.values()), np.split(np.where(np.isfinite(slopes), slopes, 0), cuts))


def _pulled(charts: Sequence[Chart], slopes: Sequence[Floats], rows: Rows[Any]) -> Floats:
    influence = np.zeros(rows.size)
    for chart, part in zip(charts, slopes, strict=True):
        if part.any():
            influence += chart.pull(part, rows)
    return influence
