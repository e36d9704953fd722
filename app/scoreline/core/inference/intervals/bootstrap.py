"""The bootstrap. Rows that a summary cannot tell apart are drawn as one cell, which is fast and ignores order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends, critical, percentiles
from scoreline.core.inference.intervals.influence import Key, Trace, summaries_of
from scoreline.core.inference.resampling import bootstrap_weights, redrawn, replicate_values
from scoreline.core.tasks.classification.summaries.confusion import Confusion
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts


def drawn_summary(scorer: Scorer, evidence: Evidence) -> tuple[Key, Confusion | ThresholdCounts] | None:
    """The one summary that a scorer reads, if its cells count independent and equal rows."""
    if evidence.has_units or evidence.context.weighted or not scorer.batched:
        return None
    (key, summary), *others = summaries_of(scorer, evidence.powered(1)).items()
    if others or ("target", "pooled") in key[1] or not isinstance(summary, Confusion | ThresholdCounts):
        return None
    return key, summary


def bootstrapped(scorers: Sequence[Scorer], evidence: Evidence, resamples: int, seed: int) -> Floats:
    """The value of each scorer (first axis) in each replicate."""
    values = np.empty((len(scorers), resamples))
    drawn = [drawn_summary(scorer, evidence) for scorer in scorers]
    for key, summary in dict(filter(None, drawn)).items():
        places = [place for place, each in enumerate(drawn) if each and each[0] == key]
        for place in [place for place in places if _reads_order_only(scorers[place])]:
            assert isinstance(summary, ThresholdCounts)
            values[place] = _over_cells([scorers[place]], key, _stretches(summary), evidence, resamples, seed)
            places.remove(place)
        if places:
            values[places] = _over_cells([scorers[place] for place in places], key, summary, evidence, resamples, seed)
    if places := [place for place, each in enumerate(drawn) if not each]:
        rest, observations = [scorers[place] for place in places], evidence.observations
        weights = bootstrap_weights(observations, resamples, seed)
        values[places] = np.hstack([replicate_values(rest, observations.rows, block) for block in weights])
    return values


def _over_cells(
    scorers: Sequence[Scorer],
    key: Key,
    summary: Confusion | ThresholdCounts,
    evidence: Evidence,
    resamples: int,
    seed: int,
) -> Floats:
    samples = (Trace(evidence.powered(1), {key: block}) for block in _redrawn(summary, resamples, seed))
    return np.hstack([[scorer.value(sample) for scorer in scorers] for sample in samples])


def _reads_order_only(scorer: Scorer) -> bool:
    return scorer.metric.interval is not None and scorer.metric.interval.ranks == "concordance"


def _stretches(counts: ThresholdCounts) -> ThresholdCounts:
    """Joins neighbouring scores that hold only one and the same class, which leaves the ROC curve as it is."""
    side = np.sign(counts.positive) - np.sign(counts.negative)
    starts = np.flatnonzero(np.concatenate([[True], (side[1:] != side[:-1]) | (side[1:] == 0)]))
    positive, negative = (np.add.reduceat(weight, starts) for weight in (counts.positive, counts.negative))
    return ThresholdCounts(counts.scores[starts], positive, negative)


def _redrawn(summary: Confusion | ThresholdCounts, resamples: int, seed: int) -> Iterator[Summary]:
    if isinstance(summary, Confusion):
        width = max(len(summary.weight), summary.size)
        return (replace(summary, weight=block) for block in redrawn(summary.weight, resamples, seed, width))
    copies, runs = np.concatenate([summary.positive, summary.negative]), len(summary.scores)
    return (
        ThresholdCounts(summary.scores, block[:, :runs], block[:, runs:])
        for block in redrawn(copies, resamples, seed, len(copies))
    )


def widened_percentiles(value: float, draws: Floats, units: float, level: float) -> Ends:
    """The bootstrap takes the sample's spread for the truth, so its interval is stretched as Student's t would be."""
    low, high = percentiles(draws, level)
    stretch = critical(level, units - 1) / critical(level) * math.sqrt(units / max(units - 1, 1))
    return value + (low - value) * stretch, value + (high - value) * stretch
