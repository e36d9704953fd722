"""The influence of each row on a value: the derivative of the value by that row's weight.

Summaries are sums over rows, so the derivative of a formula by its summaries is all that is needed. It is taken
numerically, with the nudged summaries standing in for replicates, and no formula has to state its own.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.core.inference.intervals.linearisation import CHARTS, Chart

STEP = 1e-4
MOST_COORDINATES = 512
"""Derivatives cost the square of their number. Past this, the jackknife is cheaper."""

Key: TypeAlias = tuple[type[Summary], tuple[tuple[str, Any], ...]]
Influence: TypeAlias = Callable[[Any], Floats]
"""From rows to the influence of each observation."""


class Trace(Sample[Any]):
    """Notes the summaries that a formula asks for. Those already in `used` are given in place of the sample's."""

    def __init__(self, sample: Sample[Any], used: dict[Key, Summary]) -> None:
        self.context, self.sample, self.used = sample.context, sample, used

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        key = (kind, tuple(options.items()))
        if key not in self.used:
            self.used[key] = self.sample.summary(kind, **options)
        return cast(SummaryType, self.used[key])


def summaries_of(scorer: Scorer, sample: Sample[Any]) -> dict[Key, Summary]:
    trace = Trace(sample, {})
    scorer.compute(trace)
    return trace.used


def charts_of(scorer: Scorer, sample: Sample[Any]) -> dict[Key, Chart] | None:
    """None unless the value is a function of a few sums over the rows."""
    used = summaries_of(scorer, sample)
    if not all(kind in CHARTS for kind, _ in used):
        return None
    charts = {key: CHARTS[key[0]](summary, **dict(key[1])) for key, summary in used.items()}
    return charts if sum(len(chart.point) for chart in charts.values()) <= MOST_COORDINATES else None


def traced_influence(scorer: Scorer, sample: Sample[Any]) -> Influence | None:
    if not (charts := charts_of(scorer, sample)):
        return None
    point = np.concatenate([chart.point for chart in charts.values()])
    steps = STEP * np.concatenate([chart.steps for chart in charts.values()])
    cuts = np.cumsum([len(chart.point) for chart in charts.values()])[:-1]
    above, below = point + np.diag(steps), point - np.diag(steps)
    parts = np.split(np.vstack([above, below, point]), cuts, axis=1)
    nudged = {key: chart.at(part) for (key, chart), part in zip(charts.items(), parts, strict=True)}
    values = scorer.value(Trace(sample, nudged))
    rises, runs = values[:-1].reshape(2, -1) - values[-1], np.stack([above.diagonal(), below.diagonal()]) - point
    # Formulas clip at their bounds, so a step that reaches one says nothing of the slope.
    free = ~np.isin(values[:-1], [bound for bound in scorer.metric.bounds if bound]).reshape(2, -1)
    slopes = np.diff(rises * free, axis=0)[0] / np.diff(runs * free, axis=0)[0]
    # A slope is undefined only where the rows do not vary, and so have no influence.
    return partial(_pulled, list(charts.values()), np.split(np.where(np.isfinite(slopes), slopes, 0), cuts))


def _pulled(charts: Sequence[Chart], slopes: Sequence[Floats], rows: Rows[Any]) -> Floats:
    influence = np.zeros(rows.size)
    for chart, part in zip(charts, slopes, strict=True):
        if part.any():
            influence += chart.pull(part, rows)
    return influence
