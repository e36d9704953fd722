"""The influence of each row on a value: the derivative of the value by that row's weight.

Summaries are sums over rows, so the derivative of a formula by its summaries is all that is needed. It is taken
numerically, with the nudged summaries standing in for replicates, and no formula has to state its own.
"""

from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, Segments, for_each_row, in_groups
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Linearisation, Sample, Summary, SummaryType, Unbatched
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import Influence, declared_method

STEP = 1e-4
CANCELLED = 1e-6
"""Slopes err by about the square of `STEP`. Less than this share of a term is only that error, and no variation."""

MOST_COORDINATES = 512
"""Derivatives cost the square of their number. Past this, the jackknife is cheaper."""

MOST_CELLS = 1 << 22

Key: TypeAlias = tuple[type[Summary], tuple[tuple[str, Any], ...]]


class Trace(Sample[Any]):
    """Notes the summaries that a formula asks for. Those already in `used` are given in place of the sample's."""

    def __init__(self, sample: Sample[Any], used: dict[Key, Summary]) -> None:
        self.context = sample.context
        self.sample = sample
        self.used = used

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        key = (kind, tuple(options.items()))
        if key not in self.used:
            self.used[key] = self.sample.summary(kind, **options)
        return cast(SummaryType, self.used[key])


def summaries_of(scorer: Scorer, sample: Sample[Any]) -> dict[Key, Summary]:
    trace = Trace(sample, {})
    scorer.compute(trace)
    return trace.used


def influence_of(scorer: Scorer, evidence: Evidence) -> Influence | None:
    """The derivative by the weights of `evidence.powered()`. None if it is not known, or not for so many groups."""
    if evidence.shape and not scorer.grouped:
        return None
    method = declared_method(scorer, evidence.context)
    try:
        stated = method.influence(scorer, evidence) if method and method.influence else None
        return stated or traced_influence(scorer, evidence.powered(), evidence.observations.groups)
    except Unbatched:
        return None


def shared_influence(scorers: Sequence[Scorer], evidence: Sequence[Evidence]) -> Floats | None:
    """The sum of the rows' influence on several values, through only the summaries that all have in common.

    Those of the truth alone, such as its variance, are common to all models. None unless some are and others are not.
    """
    first, *others = (summaries_of(scorer, each.powered()) for scorer, each in zip(scorers, evidence, strict=True))
    axes = len(evidence[0].shape)
    common = set[Key]()
    for key in set(first).intersection(*others):
        part, *rest = (used[key].linearised(axes, **dict(key[1])) for used in (first, *others))
        if part and all(each and np.array_equal(each.point, part.point, equal_nan=True) for each in rest):
            common.add(key)
    if not 0 < len(common) < len(first):
        return None
    total = np.zeros(evidence[0].observations.rows.size)
    for scorer, each in zip(scorers, evidence, strict=True):
        if not (influence := traced_influence(scorer, each.powered(), each.observations.groups, common)):
            return None
        total += influence(each.observations.rows)
    return total


def traced_influence(
    scorer: Scorer, sample: Sample[Any], groups: Segments | None = None, through: Container[Key] | None = None
) -> Influence | None:
    """None unless the value is a function of a few sums over the rows."""
    used = summaries_of(scorer, sample)
    axes = int(groups is not None)
    parts = [part for key, summary in used.items() if (part := summary.linearised(axes, **dict(key[1])))]
    if not parts or len(parts) < len(used):
        return None
    point = np.concatenate([part.point for part in parts], axis=-1)
    if (count := point.shape[-1]) > MOST_COORDINATES or count * point.size > MOST_CELLS:
        return None
    steps = STEP * np.concatenate([part.steps for part in parts], axis=-1)
    cuts = np.cumsum([part.point.shape[-1] for part in parts])[:-1]
    moved = (point + steps, point - steps)
    in_turn = np.eye(count, dtype=np.bool_).reshape(count, *[1] * axes, count)
    points = np.concatenate([*(np.where(in_turn, side, point) for side in moved), point[None]])
    nudged = {key: part.at(own) for key, part, own in zip(used, parts, np.split(points, cuts, -1), strict=True)}
    values = scorer.value(Trace(sample, nudged))
    sides = np.moveaxis(values[:-1].reshape(2, count, *values.shape[1:]), 1, -1)
    # Formulas clip at their bounds, so a step that reaches one says nothing of the slope.
    free = ~np.isin(sides, [bound for bound in scorer.metric.bounds if bound])
    rises = (sides - values[-1, ..., None]) * free
    runs = (np.stack(moved) - point) * free
    slopes = (rises[1] - rises[0]) / (runs[1] - runs[0])
    # A slope is undefined only where the rows do not vary, and so have no influence.
    slopes = np.where(np.isfinite(slopes), slopes, 0)
    own = [
        each * (through is None or key in through) for key, each in zip(used, np.split(slopes, cuts, -1), strict=True)
    ]
    return TracedInfluence(scorer, parts, own, in_groups(None, groups))


@dataclass(frozen=True, eq=False)
class TracedInfluence:
    """The chain rule: the slopes of a formula by its summaries, times what each row adds to those."""

    scorer: Scorer
    parts: Sequence[Linearisation]
    slopes: Sequence[Floats]
    weights: AnyWeights

    def __call__(self, rows: Rows[Any]) -> Floats:
        influence = np.zeros(rows.size)
        for part, slopes in zip(self.parts, self.slopes, strict=True):
            if not (has_slope := np.asarray(slopes.any(axis=-1))).any():
                continue
            added = part.influence(slopes, rows, self.weights)
            influence += added if has_slope.all() else np.where(for_each_row(has_slope, self.weights), added, 0)
            # Without groups, a first row that does not cancel shows that the value varies.
            if self.scorer.metric.may_cancel and (has_slope.ndim or abs(influence[0]) <= CANCELLED * abs(added[0])):
                influence[np.abs(influence) < CANCELLED * np.abs(added)] = 0
        return influence
