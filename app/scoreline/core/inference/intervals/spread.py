"""The standard error and skew of a value, from its influence where that is known and from the jackknife elsewhere."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    for_each_row,
    mean_of_weighed,
    reduce_rows,
    row_weights,
    weighted_sum,
)
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import total
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.endpoints import Spread
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import Influence, influence_of
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.tails import tail_stretch
from scoreline.core.inference.resampling import left_out, replicate_values

POWERS = (2, 3, 4)
FEWEST_GROUPS = 100
JACKKNIFE_CELLS = 1 << 18


@dataclass(frozen=True)
class Powers(Summary):
    """The weighted sums of the second, third and fourth powers of influence (the last axis), over its largest size."""

    scale: Floats
    sums: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, influence: Influence) -> Self:
        return cls.of(influence(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights = None) -> Self:
        each = row_weights(weights)
        values = values if each is None else np.where(each > 0, values, 0)
        scale = reduce_rows(np.maximum, np.abs(values), weights)
        values = values / for_each_row(np.where(scale == 0, 1, scale), weights)
        squares = values * values
        sums = [total(squares, weights, times) for times in (None, values, squares)]
        return cls(scale, np.stack(sums, axis=-1))

    def merge(self, other: Self) -> Self:
        scale = np.maximum(self.scale, other.scale)
        return type(self)(scale, self.measured(scale) + other.measured(scale))

    def measured(self, scale: Floats | float) -> Floats:
        return np.asarray(self.sums * (self.scale / np.where(scale == 0, 1, scale))[..., None] ** np.array(POWERS))

    def spread(self, count: Floats | float, size: Floats, inflation: Floats | float) -> Spread:
        """`count` parts contribute, which are as good as `size` equal ones."""
        second, third, fourth = np.moveaxis(self.sums, -1, 0)
        error = np.where(second > 0, self.scale * np.sqrt(second * inflation), second)
        skew, noise = third / second / np.sqrt(second), fourth / second / second - 1 / count
        return Spread(error, np.where(second > 0, skew, 0), np.where(second > 0, noise, 0), size)


def spread_of(influence: Influence | Floats, evidence: Evidence) -> Spread:
    """Given as a function, the influence may be that of rows in partitions."""
    if not evidence.has_units:
        return _over_rows(influence, evidence)
    values = influence(evidence.observations.rows) if callable(influence) else influence
    if evidence.observations.time is None:
        return _over_units(evidence.by_unit(values), evidence)
    in_time = _over_blocks(values, *evidence.blocks)
    if evidence.observations.unit is None:
        return in_time
    in_units = _over_units(evidence.by_unit(values), evidence)
    return _either(in_time.error > in_units.error, in_time, in_units)


def _over_rows(influence: Influence | Floats, evidence: Evidence) -> Spread:
    samples = [evidence.powered(power) for power in (POWERS if evidence.context.weighted else (1,))]
    parts = [
        each.summary(Powers, influence=influence) if callable(influence) else Powers.of(influence, each.weights)
        for each in samples
    ]
    powers, size = parts[0], evidence.size.units
    if len(parts) > 1:
        sums = [part.measured(powers.scale)[..., place] for place, part in enumerate(parts)]
        powers = Powers(powers.scale, np.stack(sums, axis=-1))
    return powers.spread(evidence.count, size, size / np.maximum(size - 1, 1e-12))


def _over_units(sums: Floats, evidence: Evidence) -> Spread:
    # A heavy unit pulls the estimate towards itself, which hides its deviation (Bell and McCaffrey 2002).
    totals, among = evidence.unit_weights, evidence.among_units
    shares = totals / for_each_row(weighted_sum(totals, among), among)
    return Powers.of(sums / np.sqrt(1 - shares), among).spread(evidence.count, evidence.size.units, 1)


def _over_blocks(influence: Floats, long: Evidence, short: Evidence) -> Spread:
    """Long blocks cost precision, so short ones serve unless their neighbours correlate by a standard error."""
    sums, among = short.by_unit(influence), short.among_units
    scaled = sums / for_each_row(reduce_rows(np.maximum, np.abs(sums), among), among)
    previous = np.roll(scaled, 1)
    previous[short.units.groups.starts if short.units.groups else 0] = 0
    correlation = total(scaled, among, previous) / total(scaled, among, scaled) + 1 / short.count
    are_alike = correlation * np.sqrt(short.count) > 1
    return _either(are_alike, _over_units(long.by_unit(influence), long), _over_units(sums, short))


def _either(where: Bools, first: Spread, second: Spread) -> Spread:
    return Spread(*(np.where(where, *both) for both in zip(vars(first).values(), vars(second).values(), strict=True)))


def spreads(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[Spread]:
    """How each value varies from sample to sample. In a batch, those without an influence take the groups in turn."""
    found = evidence.spreads
    rest: dict[bool, list[Scorer]] = {}
    for scorer in (each for each in scorers if each.key not in found):
        if influence := influence_of(scorer, evidence):
            # A batch's rows are in memory, and its tails need their influence again.
            values = influence(evidence.observations.rows) if evidence.shape else influence
            found[scorer.key] = spread = spread_of(values, evidence)
            if (method := declared_method(scorer, evidence.context)) and method.may_be_heavy(scorer):
                found[scorer.key] = replace(spread, stretch=tail_stretch(values, spread.skew, evidence))
        else:
            rest.setdefault(scorer.batched, []).append(scorer)
    for own in rest.values():
        keys = [scorer.key for scorer in own]
        if evidence.shape:
            found |= zip(keys, _in_turn(own, evidence, seed), strict=True)
        else:
            jackknife = Jackknife.of(own, evidence, seed)
            found |= zip(keys, map(jackknife.spread_of, jackknife.contributions), strict=True)
    return [found[scorer.key] for scorer in scorers]


def _in_turn(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[Spread]:
    figures = np.full((len(scorers), len(fields(Spread)), *evidence.shape), np.nan)
    for group in np.flatnonzero(evidence.count >= 2):
        with suppress(Invalid):
            figures[..., group] = [[*vars(each).values()] for each in spreads(scorers, evidence.each[group], seed)]
    return [Spread(*each) for each in figures]


@dataclass(frozen=True)
class Jackknife:
    """Leaves out each unit in turn, or when there are many, each of some random sets of them. Not for a batch."""

    contributions: Floats
    """For each scorer, what each part adds to its value. NaN where there is no value without the part."""

    copies: Floats
    evidence: Evidence

    @classmethod
    def of(cls, scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> Self:
        units, rows = evidence.units, evidence.observations.rows
        parts = max(FEWEST_GROUPS, JACKKNIFE_CELLS // rows.size if scorers[0].batched else 0)
        copies, removals = left_out(units, parts, rows.size, seed)
        values = np.hstack([replicate_values(scorers, rows, units.weights(units.copies - out)) for out in removals])
        defined = copies * np.isfinite(values)
        offsets = values - np.take_along_axis(values, defined.argmax(axis=1, keepdims=True), 1)
        return cls(mean_of_weighed(offsets, defined)[:, None] - offsets, copies, evidence)

    def spread_of(self, contributions: Floats) -> Spread:
        count, powers = float(self.copies.sum()), Powers.of(contributions, self.copies * np.isfinite(contributions))
        return powers.spread(count, np.minimum(count, self.evidence.size.units), (count - 1) / count)
