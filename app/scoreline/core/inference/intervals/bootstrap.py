"""The bootstrap. Rows that a summary cannot tell apart are drawn as one cell, which is fast and ignores order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.notices import notices_by_cause
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends, critical, percentiles, student_critical
from scoreline.core.inference.intervals.influence import Key, Trace, summaries_of
from scoreline.core.inference.intervals.method import Estimate, Method, Settings
from scoreline.core.inference.resampling import bootstrap_weights, redrawn, replicate_values


@dataclass(frozen=True)
class Bootstrap(Method):
    name = "bootstrap"
    is_drawn = True
    is_rough = True

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        scorers = [each.scorer for each in estimates]
        figures = np.full((3, len(estimates), *evidence.shape), np.nan)
        for group in np.argwhere(np.any([each.wanted for each in estimates], axis=0)):
            part = evidence.each[group[0]] if evidence.shape else evidence
            draws = bootstrapped(scorers, part, settings.draws, settings.seed)
            figures[..., *group] = *percentiles(draws, settings.level), np.count_nonzero(~np.isfinite(draws), axis=1)
        # The bootstrap takes the sample's spread for the truth, so its interval is stretched as Student's t would be.
        units, level = evidence.size.units, settings.level
        stretch = student_critical(level, units - 1) / critical(level) * np.sqrt(units / np.maximum(units - 1, 1))
        for each, low, high, undefined in zip(estimates, *figures, strict=True):
            if (metric := each.scorer.metric).interval is None:
                message = f"The bootstrap may miss the true {metric.name} far more often than it says."
                each.warn(np.True_, "unproven_interval", message)
            many = each.wanted & (undefined > settings.draws * (1 - level) / 2)
            each.warnings.extend(notices_by_cause(many, "undefined_resamples", undefined, _left_out))
            yield each.value + (low - each.value) * stretch, each.value + (high - each.value) * stretch


def _left_out(count: float) -> str:
    return f"The interval leaves out {count:,.0f} resamples that have no value."


def bootstrapped(scorers: Sequence[Scorer], evidence: Evidence, resamples: int, seed: int) -> Floats:
    """The value of each scorer (first axis) in each replicate."""
    values = np.empty((len(scorers), resamples))
    shared: dict[int, tuple[Key, Summary, list[int]]] = {}
    rest = []
    for place, scorer in enumerate(scorers):
        if counted := _counted_summary(scorer, evidence):
            shared.setdefault(id(counted[1]), (*counted, []))[2].append(place)
        else:
            rest.append(place)
    for key, summary, places in shared.values():
        cells = summary.as_cells(**dict(key[1]))
        assert cells
        width = max(len(cells[0]), len(evidence.context.labels or ()))
        samples = (
            Trace(evidence.powered(), {key: cells[1](block)}) for block in redrawn(cells[0], resamples, seed, width)
        )
        values[places] = np.hstack([[scorers[place].value(sample) for place in places] for sample in samples])
    if rest:
        others, observations = [scorers[place] for place in rest], evidence.observations
        weights = bootstrap_weights(observations, resamples, seed)
        values[rest] = np.hstack([replicate_values(others, observations.rows, block) for block in weights])
    return values


def _counted_summary(scorer: Scorer, evidence: Evidence) -> tuple[Key, Summary] | None:
    """The one summary that a scorer reads, if its cells count independent and equal rows."""
    if evidence.has_units or evidence.context.weighted or not scorer.batched:
        return None
    try:
        (key, summary), *others = summaries_of(scorer, evidence.powered()).items()
    except Invalid:
        return None
    if others or not summary.as_cells(**dict(key[1])):
        return None
    return key, scorer.metric.interval.coarsened(summary) if scorer.metric.interval else summary
