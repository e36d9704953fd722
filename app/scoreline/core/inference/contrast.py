"""Sets a value against that of other rows: the difference and the ratio, with intervals and a p-value.

It combines each side's own interval, so it is as sound on skewed or scarce rows as those are. A normal tail
would be too bold for many tests, so each interval is also carried out to the level that they need.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.inference.far_ends import Kind, far_ends
from scoreline.core.inference.intervals.analysis import Intervals, plain_scorer
from scoreline.core.inference.intervals.endpoints import Ends, critical, difference_ends, ratio_ends
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.spread import spread_of

LEAST_P = 1e-300
LEAST_TAIL = 1e-15
USUAL, FAR = range(2)


@dataclass(frozen=True)
class Bracketed:
    """Values with their intervals. The last axis of `low` and `high` holds the usual level, and then the far one."""

    value: Floats
    low: Floats
    high: Floats

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.value[index], self.low[index], self.high[index])


@dataclass(frozen=True)
class Contrasts:
    intervals: Intervals
    tests: float
    """How many are judged together."""

    @property
    def far_level(self) -> float:
        return 1 - max((1 - self.intervals.level) / self.tests, LEAST_TAIL)

    def bracketed(self, results: Sequence[Result], observations: Observations) -> list[Bracketed]:
        """For results that are one number, or one for each group."""
        copies = [Result(each.scorer, Outcome(each.outcome.value), [], {}, each.size) for each in results]
        self.intervals.add(copies, observations)
        evidence = Evidence(observations)
        kind: Kind = "weighted" if observations.context.weighted else "plain"
        return [self._bracketed(each, _units_behind(each, evidence), kind) for each in copies]

    def _bracketed(self, result: Result, units: Floats, kind: Kind) -> Bracketed:
        value, interval = np.asarray(result.outcome.value), result.analyses["interval"]
        near = np.array([interval["low"], interval["high"]], np.float64).reshape(2, -1)
        tail = (1 - self.far_level) / 2
        far = far_ends(value.ravel(), (near[0], near[1]), units, result.scorer.range, self.intervals.level, tail, kind)
        return Bracketed(value, *np.stack([near, far], axis=-1).reshape(2, *value.shape, 2))

    def between(self, own: Bracketed, other: Bracketed) -> dict[str, Floats]:
        a, b = own.value[..., None], other.value[..., None]
        low, high = difference_ends(a, (own.low, own.high), b, (other.low, other.high))
        difference = own.value - other.value
        reaches = np.where(a > b, a - b - low, high - (a - b))
        ratio_low, ratio_high = ends_of_ratio(own, other, USUAL)
        return {
            "difference": difference,
            "low": low[..., 0],
            "high": high[..., 0],
            "ratio": np.where(other.value == 0, np.nan, own.value / other.value),
            "ratio_low": ratio_low,
            "ratio_high": ratio_high,
            "p_value": self._p_value(np.abs(difference), reaches[..., 0], reaches[..., 1]),
        }

    def _p_value(self, distance: Floats, near: Floats, far: Floats) -> Floats:
        """The level at which the interval would just reach 0, read off a line through its reach at two levels."""
        from scipy.special import ndtr

        usual, furthest = critical(self.intervals.level), critical(self.far_level)
        between = usual + (furthest - usual) * (distance - near) / (far - near)
        z = np.where(
            distance <= near, usual * distance / near, np.where(distance <= far, between, furthest * distance / far)
        )
        return np.asarray(np.maximum(2 * ndtr(-np.where((distance == 0) & (near >= 0), 0, z)), LEAST_P))


def _units_behind(result: Result, evidence: Evidence) -> Floats:
    """Where time alone links the rows, an interval rests on long blocks or on many short ones, as its errors allow."""
    units, scorer = evidence.size.units, plain_scorer(result.scorer)
    if evidence.finest is not evidence and scorer.metric.interval and (influence := influence_of(scorer, evidence)):
        units = spread_of(influence, evidence).units
    return np.broadcast_to(np.asarray(units, np.float64), evidence.shape).ravel()


def ends_of_ratio(own: Bracketed, other: Bracketed, level: int) -> Ends:
    """A ratio has an interval only where both values lie on one side of 0."""
    sign = np.where(other.value < 0, -1.0, 1.0)
    sides = [
        (
            sign * each.value,
            *np.sort(sign[..., None] * np.stack([each.low[..., level], each.high[..., level]], axis=-1)).T,
        )
        for each in (own, other)
    ]
    (a, a_low, a_high), (b, b_low, b_high) = sides
    low, high = ratio_ends(a, (a_low, a_high), b, (b_low, b_high))
    is_known = (a >= 0) & (b > 0) & ~np.isnan([a_low, a_high, b_low, b_high]).any(axis=0)
    return np.where(is_known, low, np.nan), np.where(is_known, high, np.nan)


def without(observations: Observations, rows: Bools) -> Observations:
    """All but some rows. Where it can, it only counts them 0 times, so that what was sorted for all rows serves."""
    if observations.rows.size != len(rows):
        return observations.take(np.flatnonzero(~rows))
    return replace(observations, count=np.where(rows, 0.0, 1.0 if observations.count is None else observations.count))
