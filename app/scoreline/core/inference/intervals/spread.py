"""The standard error and skew of a value, from its influence where that is known and from the jackknife elsewhere."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import total
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.endpoints import SamplingError
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import Influence, declared_method
from scoreline.core.inference.resampling import left_out, replicate_values

POWERS = (2, 3, 4)
FEWEST_GROUPS = 100
JACKKNIFE_CELLS = 1 << 18

MOST_GROWTH = 3
"""Under a Pareto tail of index a, rows beyond any size are on average a / (a - 1) times as large. This is a = 3 / 2."""

SETTLED_ROWS = 50
"""A tail whose variance so many rows share has shown its size. Chosen on the working half of the real populations."""

MISSED_ROWS = math.log(40)
"""A sample lacks a kind of row of which it should have so many once in 40 times."""

NEGLIGIBLE = 0.25
"""An unseen row of fewer standard errors moves no p-value above 1e-12, so it is not worth a pass over the rows."""


@dataclass(frozen=True)
class Powers(Summary):
    """The weighted sums of the second, third and fourth powers of influence (the last axis), over its largest size."""

    scale: Floats
    sums: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, influence: Influence, positive: bool = False) -> Self:
        return cls.of(influence(rows), weights, positive=positive)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights = None, *, positive: bool = False) -> Self:
        """With `positive`, values below 0 count as 0."""
        each = row_weights(weights)
        values = np.maximum(values, 0) if positive else values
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

    def spread(self, count: Floats | float, size: Floats, inflation: Floats | float) -> SamplingError:
        """`count` parts contribute, which are as good as `size` equal ones."""
        second, third, fourth = np.moveaxis(self.sums, -1, 0)
        error = np.where(second > 0, self.scale * np.sqrt(second * inflation), second)
        skew = third / second / np.sqrt(second)
        noise = fourth / second / second - 1 / count
        return SamplingError(size, error, *np.where(second > 0, [skew, noise], 0))


@dataclass(frozen=True)
class LogSizes(Summary):
    """Of the rows whose influence is below 0, and of those above it (the first axis of `sums`)."""

    sums: Floats
    """On the last axis: their weight, and the weighted sums of their size, its logarithm and the square of that."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, influence: Influence) -> Self:
        return cls.of(influence(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights) -> Self:
        each = row_weights(weights)
        values = values if each is None else np.where(each > 0, values, 0)
        sizes = np.abs(values)
        logs = np.log(np.where(sizes > 0, sizes, 1))
        terms = (None, sizes, logs, logs * logs)
        sides = [side.astype(np.float64) for side in (values < 0, values > 0)]
        return cls(np.stack([np.stack([total(side, weights, term) for term in terms], axis=-1) for side in sides]))

    def merge(self, other: Self) -> Self:
        return type(self)(self.sums + other.sums)

    def unseen_total(self, rows: Floats) -> Floats:
        """What rows too rare for the sample would add to each side, if its tail goes on as a log-normal one.

        The tail starts at the mean loss. Its index is the moment estimate of Dekkers, Einmahl and de Haan (1989),
        from the mean and the deviation of log(loss / mean loss). Those are read off two rows, one deviation to either
        side of the typical size, since the mean loss is not known while partitions are summed.
        """
        from scipy.special import ndtr, ndtri

        weight, size, logs, squares = np.moveaxis(self.sums, -1, 0)
        typical = logs / weight
        deviation = np.sqrt(np.maximum(squares / weight - typical**2, 0))
        mean_loss = (size / weight)[::-1]
        small, large = (np.logaddexp(0, typical + step - np.log(mean_loss)) for step in (-deviation, deviation))
        index = np.maximum((large + small + 1 - ((large + small) / (large - small)) ** 2) / 2, 0)
        # The index is sigma times the mean excess of a normal value over the point where the tail starts.
        share = weight / weight.sum(axis=0)
        start = -ndtri(share)
        sigma = index / (np.exp(-(start**2) / 2) / math.sqrt(2 * math.pi) / share - start)
        seen = ndtr(-ndtri(MISSED_ROWS / rows) - sigma)
        return np.asarray(size * (1 / seen - 1))


def spread_of(influence: Influence | Floats, evidence: Evidence, usual_kurtosis: float | None = None) -> SamplingError:
    """Given as a function, the influence may be that of rows in partitions.

    With `usual_kurtosis`, that of the influence under normal errors, it allows for a tail that is heavier.
    """
    if evidence.has_units:
        influence = influence(evidence.observations.rows) if callable(influence) else influence
        spread = _over_linked_rows(influence, evidence)
        powers = _powers(influence, evidence) if usual_kurtosis else None
    else:
        powers = _powers(influence, evidence)
        size = evidence.size.units
        spread = powers.spread(evidence.count, size, size / np.maximum(size - 1, 1e-12))
    if not (powers and usual_kurtosis):
        return spread
    below, above = _unseen_rows(influence, powers, usual_kurtosis, NEGLIGIBLE * spread.error, evidence)
    return spread._replace(unseen_below=below, unseen_above=above)


def _powers(influence: Influence | Floats, evidence: Evidence, **options: bool) -> Powers:
    """Of what each row contributes: its influence times its weight."""
    samples = [evidence.powered(power) for power in (POWERS if evidence.context.weighted else (1,))]
    parts = [
        each.summary(Powers, influence=influence, **options)
        if callable(influence)
        else Powers.of(influence, each.weights, **options)
        for each in samples
    ]
    if len(parts) == 1:
        return parts[0]
    sums = [part.measured(parts[0].scale)[..., place] for place, part in enumerate(parts)]
    return Powers(parts[0].scale, np.stack(sums, axis=-1))


def _unseen_rows(
    influence: Influence | Floats, powers: Powers, usual_kurtosis: float, negligible: Floats, evidence: Evidence
) -> Floats:
    """How far a row beyond the sample's extremes could lower the value, and raise it (the first axis).

    Gaffke's (2005) bound for a mean adds one row at the limit of the range, and Fay and Feuer's (1997) for a weighted
    count adds one as large as the largest seen. A loss has no limit, so the row is a multiple of the largest on its
    side. That multiple is the kurtosis over the usual one, up to `MOST_GROWTH`, and falls again as more rows share in
    the tail. On light tails, such a row moves the value less than Student's interval allows for anyway.
    Only a tail that spans many orders of size, as squared claims do, takes the multiple past `MOST_GROWTH`.

    The 4-norm stands for the largest row: it is close above it, and unlike a maximum it honours weights and repeats.
    """
    second, _, fourth = np.moveaxis(powers.sums, -1, 0)
    kurtosis = evidence.size.rows * fourth / second**2
    excess = kurtosis / usual_kurtosis
    growth = np.minimum(excess, MOST_GROWTH)
    matters = growth * powers.scale * fourth**0.25 > negligible
    if not matters.any():
        return np.zeros((2, *evidence.shape))
    above = _powers(influence, evidence, positive=True).measured(powers.scale)
    second, third, fourth = np.abs(np.moveaxis(np.stack([powers.sums - above, above]), -1, 0))
    largest = powers.scale * np.minimum(fourth**0.25, np.sqrt(second))
    sharing = second**3 / third**2
    unseen = largest * np.minimum(growth, SETTLED_ROWS / sharing)
    if (is_heavy := excess > MOST_GROWTH).any():
        sample = evidence.powered()
        sizes = (
            sample.summary(LogSizes, influence=influence)
            if callable(influence)
            else LogSizes.of(influence, sample.weights)
        )
        extrapolated = np.minimum(sizes.unseen_total(evidence.size.rows) / MISSED_ROWS, largest * excess)
        unseen = np.where(is_heavy, np.fmax(unseen, extrapolated), unseen)
    return np.where(matters, np.nan_to_num(unseen), 0)


def _over_linked_rows(influence: Floats, evidence: Evidence) -> SamplingError:
    """With both `unit` and `time`, the greater error counts."""
    if evidence.observations.time is None:
        return _over_units(evidence.by_unit(influence), evidence)
    in_time = _over_blocks(influence, *evidence.blocks)
    if evidence.observations.unit is None:
        return in_time
    in_units = _over_units(evidence.by_unit(influence), evidence)
    return _either(in_time.error > in_units.error, in_time, in_units)


def _over_units(sums: Floats, evidence: Evidence) -> SamplingError:
    # A heavy unit pulls the estimate towards itself, which hides its deviation (Bell and McCaffrey 2002).
    totals = evidence.unit_weights
    among = evidence.among_units
    shares = totals / for_each_row(weighted_sum(totals, among), among)
    return Powers.of(sums / np.sqrt(1 - shares), among).spread(evidence.count, evidence.size.units, 1)


def _over_blocks(influence: Floats, long: Evidence, short: Evidence) -> SamplingError:
    """Long blocks cost precision, so short ones serve unless their neighbours correlate by a standard error."""
    sums = short.by_unit(influence)
    among = short.among_units
    scaled = sums / for_each_row(reduce_rows(np.maximum, np.abs(sums), among), among)
    previous = np.roll(scaled, 1)
    previous[short.units.groups.starts if short.units.groups else 0] = 0
    correlation = total(scaled, among, previous) / total(scaled, among, scaled) + 1 / short.count
    are_alike = correlation * np.sqrt(short.count) > 1
    return _either(are_alike, _over_units(long.by_unit(influence), long), _over_units(sums, short))


def _either(where: Bools, first: SamplingError, second: SamplingError) -> SamplingError:
    return SamplingError._make(np.where(where, *both) for both in zip(first, second, strict=True))


def spreads(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[SamplingError]:
    """How each value varies from sample to sample. In a batch, those without an influence take the groups in turn."""
    found = evidence.spreads
    rest: dict[bool, list[Scorer]] = {}
    for scorer in (each for each in scorers if each.key not in found):
        if influence := influence_of(scorer, evidence):
            # A batch's rows are in memory, and its tails need their influence again.
            values = influence(evidence.observations.rows) if evidence.shape else influence
            method = declared_method(scorer, evidence.context)
            found[scorer.key] = spread_of(values, evidence, method.usual_kurtosis(scorer) if method else None)
        else:
            rest.setdefault(scorer.batched, []).append(scorer)
    for own in rest.values():
        errors = (
            _in_turn(own, evidence, seed)
            if evidence.shape
            else (each.spread for each in jackknife(own, evidence, seed))
        )
        found |= zip((scorer.key for scorer in own), errors, strict=True)
    return [found[scorer.key] for scorer in scorers]


def _in_turn(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> Iterable[SamplingError]:
    figures = np.full((len(scorers), len(SamplingError._fields), *evidence.shape), np.nan)
    for group in np.flatnonzero(evidence.count >= 2):
        with suppress(Invalid):
            figures[..., group] = spreads(scorers, evidence.each[group], seed)
    return map(SamplingError._make, figures)


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each row adds to a value, or where that is not known, what each part of a jackknife does."""

    values: Floats
    spread_of: Callable[[Floats], SamplingError]
    """It takes any sum of several models' values, since the rows or parts are the same for all."""

    by_row: bool

    @classmethod
    def of_rows(cls, influence: Floats, evidence: Evidence) -> Self:
        return cls(influence, partial(spread_of, evidence=evidence), by_row=True)

    @cached_property
    def spread(self) -> SamplingError:
        return self.spread_of(self.values)

    def correlation(self, other: Self) -> Floats:
        """From the standard errors of the two sums and of their difference."""
        across = self.spread.error
        down = other.spread.error
        apart = self.spread_of(self.values - other.values).error
        return np.asarray(np.nan_to_num((across**2 + down**2 - apart**2) / (2 * across * down)).clip(-1, 1))


def jackknife(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[Contributions]:
    """Leaves out each unit in turn, or when there are many, each of some random sets of them. Not for a batch.

    A contribution is NaN where there is no value without the part.
    """
    units = evidence.units
    rows = evidence.observations.rows
    parts = max(FEWEST_GROUPS, JACKKNIFE_CELLS // rows.size if scorers[0].batched else 0)
    copies, removals = left_out(units, parts, rows.size, seed)
    count = copies.sum()

    def over_parts(contributions: Floats) -> SamplingError:
        powers = Powers.of(contributions, copies * np.isfinite(contributions))
        return powers.spread(count, np.minimum(count, evidence.size.units), (count - 1) / count)

    values = np.hstack([replicate_values(scorers, rows, units.weights(units.copies - out)) for out in removals])
    defined = copies * np.isfinite(values)
    offsets = values - np.take_along_axis(values, defined.argmax(axis=1, keepdims=True), 1)
    return [Contributions(each, over_parts, False) for each in mean_of_weighed(offsets, defined)[:, None] - offsets]
