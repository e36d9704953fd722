"""Means, extremes and centred moments of a per-row term. They merge, and keep their digits at any offset or scale."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    ONE,
    are_replicates,
    compensated_total,
    is_in_range,
    normalised,
    scale_of,
    shares,
    stabilised,
    total,
    weight_of,
)
from scoreline.core.engine.summaries.base import Linearisation, Summary, Term


@dataclass(frozen=True)
class Mean(Summary):
    """The weighted mean of a term: of each of its columns, if it gives several."""

    total: Floats
    weight: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        values = term.of(rows)
        return cls(weighted_sum(values, weights), weight_of(values, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.weight + other.weight)

    def linearised(self, axes: int, term: Term) -> Linearisation:
        return Linearisation.of_means(
            axes,
            [self.total],
            [np.where(self.total == 0, self.weight, np.abs(self.total))],
            ONE,
            lambda total: type(self)(total, np.broadcast_to(self.weight, (len(total), *self.weight.shape))),
            lambda rows, weights: [term.of(rows) - for_each_row(self.mean, weights)],
        )

    @property
    def mean(self) -> Floats:
        return self.total / self.weight


@dataclass(frozen=True)
class Magnitude(Summary):
    """The mean of a term that is never negative, at any scale of that term."""

    weight: Floats
    scale: Floats
    scaled: Floats
    """The mean, with the term measured in `scale`."""

    squared: ClassVar[bool] = False
    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights) -> Self:
        def stable(weights: AnyWeights) -> Any:
            share, kept = normalised(weights, values)
            scale = scale_of(kept, share)
            return cls(weight_of(values, weights), scale, cls._plain(kept / for_each_row(scale, share), share).scaled)

        quick = cls._plain(values, weights)
        return stabilised(quick, is_in_range(quick.scaled), weights, stable)

    @classmethod
    def _plain(cls, values: Floats, weights: AnyWeights) -> Self:
        weight = weight_of(values, weights)
        return cls(weight, ONE, total(values, weights, values if cls.squared else None) / weight)

    def merge(self, other: Self) -> Self:
        if not (self.weight.any() and other.weight.any()):
            return self if self.weight.any() else other
        scale = np.maximum(self.scale, other.scale)
        own, others = shares(self.weight, other.weight)
        scaled = own * self.measured(scale) + others * other.measured(scale)
        return type(self)(self.weight + other.weight, scale, scaled)

    def linearised(self, axes: int, term: Term) -> Linearisation:
        def deviations(rows: Rows[Any], weights: AnyWeights) -> list[Floats]:
            values = term.of(rows) / for_each_row(np.broadcast_to(self.scale, self.scaled.shape), weights)
            return [(values * values if self.squared else values) - for_each_row(self.scaled, weights)]

        means = [self.scaled]
        return Linearisation.of_means(
            axes, means, means, self.weight, partial(type(self), self.weight, self.scale), deviations
        )

    def measured(self, scale: Floats) -> Floats:
        """The mean, with the term measured in another unit."""
        change = self.scale / scale
        return self.scaled * change * change if self.squared else self.scaled * change

    @property
    def mean(self) -> Floats:
        return self.measured(ONE)


class MeanSquare(Magnitude):
    squared = True

    @property
    def root(self) -> Floats:
        return np.sqrt(self.scaled) * self.scale


@dataclass(frozen=True)
class Extremes(Summary):
    """Among the rows that have weight."""

    least: Floats
    greatest: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights) -> Self:
        each = row_weights(weights)
        if each is None or (each.ndim == 1 and each.all()):
            return cls(reduce_rows(np.minimum, values, weights), reduce_rows(np.maximum, values, weights))
        present = each[..., None, :] > 0 if values.ndim == 2 else each > 0
        values = np.moveaxis(np.where(present, values.T, np.nan), -1, 0)
        return cls(reduce_rows(np.fmin, values, weights), reduce_rows(np.fmax, values, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(np.fmin(self.least, other.least), np.fmax(self.greatest, other.greatest))


CANCELLED = 1e-10
"""A squared mean below this share of the variance is what is left of a sum whose leading digits cancelled."""

UNKNOWN = np.full((), np.nan)


@dataclass(frozen=True)
class Moments(Summary):
    """Everything but the weight is measured in `scale`, a power of two, so that no power overflows."""

    weight: Floats
    scale: Floats
    centre: Floats
    offset: Floats
    """The mean is `centre + offset`. Apart, they hold more digits than one float does."""

    second: Floats
    """The mean squared deviation. It is exactly 0 for a constant."""

    third: Floats
    fourth: Floats

    higher: ClassVar[bool] = False
    """Whether the third and fourth moments are computed."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights) -> Self:
        quick = cls.quick(values, weights)[0]
        is_accurate = quick.is_accurate
        if not are_replicates(weights):
            is_accurate = is_accurate & (quick.centre**2 >= CANCELLED * quick.second)
        return stabilised(quick, is_accurate, weights, partial(cls.stable, values))

    @classmethod
    def quick(cls, values: Floats, weights: AnyWeights) -> tuple[Self, Floats]:
        """With the deviations from the centre. Replicates share one, so that their sums are one matrix product."""
        first = weights[0] if are_replicates(weights) else weights
        centre = total(values, first) / weight_of(values, first)
        deviations = values - for_each_row(centre, weights)
        return cls.about(centre, deviations, weights), deviations

    @classmethod
    def about(cls, centre: Floats, deviations: Floats, weights: AnyWeights) -> Self:
        """From the deviations from any `centre` near the mean: the corrected two-pass algorithm."""
        weight = weight_of(deviations, weights)
        offset = total(deviations, weights) / weight
        second = total(deviations, weights, deviations) / weight
        third = fourth = UNKNOWN
        if cls.higher:
            squares = deviations * deviations
            third = total(squares, weights, deviations) / weight
            fourth = total(squares, weights, squares) / weight
            fourth = fourth - offset * (4 * third - offset * (6 * second - 3 * offset * offset))
            third = third - offset * (3 * second - 2 * offset * offset)
        return cls(weight, ONE, centre, offset, second - offset * offset, third, fourth)

    @property
    def is_accurate(self) -> Bools:
        """Where nothing overflowed or underflowed, and the centre was near enough to the mean to cost no digits."""
        return is_in_range(self.second) & (self.offset * self.offset <= self.second)

    @classmethod
    def stable(cls, values: Floats, weights: AnyWeights) -> Self:
        """Not for replicates. The centre is the float nearest to the mean, so a constant deviates by exactly 0."""
        share, kept = normalised(weights, values)
        scale = scale_of(kept, share)
        weight = weight_of(kept, share)
        kept = kept / for_each_row(scale, share)
        centre = compensated_total(kept, share) / weight
        deviations = kept - for_each_row(centre, share)
        cancelled = centre**2 < CANCELLED * total(deviations, share, deviations) / weight
        centre = np.where(cancelled, centre, centre + total(deviations, share) / weight)
        moments = cls.about(centre, kept - for_each_row(centre, share), share)
        offset = np.where(cancelled, 0, moments.offset)
        return replace(moments, weight=weight_of(values, weights), scale=scale, offset=offset)

    def measured(self, scale: Floats) -> Self:
        """The same moments in another unit."""
        change = self.scale / scale
        centre = self.centre * change
        offset = self.offset * change
        higher = (self.second * change * change, self.third * change**3, self.fourth * change**4)
        return type(self)(self.weight, scale, centre, offset, *higher)

    def gap(self, other: "Moments") -> Floats:
        """How far the other's mean lies above this one. Both must have the same unit."""
        return (other.centre - self.centre) + (other.offset - self.offset)

    def merge(self, other: Self) -> Self:
        """The update of Chan, Golub and LeVeque (1979), with Pébay's (2008) terms for the higher moments."""
        if not (self.weight.any() and other.weight.any()):
            return self if self.weight.any() else other
        scale = np.maximum(self.scale, other.scale)
        left = self.measured(scale)
        right = other.measured(scale)
        (own, others) = shares(left.weight, right.weight)
        gap = left.gap(right)
        second = third = fourth = np.zeros(())
        for part, share, away in ((left, own, -others * gap), (right, others, own * gap)):
            second = second + share * (part.second + away**2)
            third = third + share * (part.third + away * (3 * part.second + away**2))
            fourth = fourth + share * (part.fourth + away * (4 * part.third + away * (6 * part.second + away**2)))
        centre = np.where(own >= others, left.centre, right.centre)
        offset = np.where(own >= others, left.offset + others * gap, right.offset - own * gap)
        return type(self)(left.weight + right.weight, scale, centre, offset, second, third, fourth)

    @property
    def mean(self) -> Floats:
        return (self.centre + self.offset) * self.scale

    def scaled_variance(self, ddof: int) -> Floats:
        """The variance in `scale`. With `ddof`, the weight must be a number of rows."""
        if not ddof:
            return self.second
        return np.where(self.weight > ddof, self.second * self.weight / (self.weight - ddof), np.nan)

    def deviation(self, ddof: int) -> Floats:
        return np.sqrt(self.scaled_variance(ddof)) * self.scale

    def centred(self, values: Floats, weights: AnyWeights = None) -> Floats:
        """The values less the mean of their group, in `scale`."""
        deviations: Floats = values / (for_each_row(self.scale, weights) if self.scale.ndim else self.scale)
        deviations -= for_each_row(self.centre, weights)
        deviations -= for_each_row(self.offset, weights)
        return deviations

    @property
    def mean_step(self) -> Floats:
        """The deviation, unless a small part of it would be lost in rounding beside the mean."""
        return np.maximum(np.sqrt(self.second), 1e-7 * np.abs(self.centre))

    def linearised(self, axes: int, term: Term) -> Linearisation:
        """A row at d from the mean moves that mean too, and so the k-th moment m_k by d^k - k d m_(k-1) - m_k."""
        names = ("offset", "second", "third", "fourth")[: 4 if self.higher else 2]

        def deviations(rows: Rows[Any], weights: AnyWeights) -> list[Floats]:
            away = self.centred(term.of(rows), weights)
            squares = away * away
            second = for_each_row(self.second, weights)
            if not self.higher:
                return [away, squares - second]
            third = for_each_row(self.third, weights)
            fourth = for_each_row(self.fourth, weights)
            return [
                away,
                squares - second,
                away * (squares - 3 * second) - third,
                squares * squares - 4 * third * away - fourth,
            ]

        def rebuilt(*moments: Floats) -> Moments:
            return replace(self, **dict(zip(names, moments, strict=True)))

        steps = [self.mean_step, self.second, self.second**1.5, self.second**2][: len(names)]
        return Linearisation.of_means(
            axes, [getattr(self, name) for name in names], steps, self.weight, rebuilt, deviations
        )


class HigherMoments(Moments):
    higher = True


@dataclass(frozen=True)
class Comoments(Summary):
    """The moments of a term that gives two columns."""

    left: Moments
    right: Moments
    covariance: Floats
    """Measured in the product of their scales."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        return cls.of(*term.of(rows), weights=weights)

    @classmethod
    def of(cls, first: Floats, second: Floats, *, weights: AnyWeights) -> Self:
        def stable(weights: AnyWeights) -> Any:
            left = Moments.stable(first, weights)
            right = Moments.stable(second, weights)
            share, x, y = normalised(weights, first, second)
            return cls(left, right, total(left.centred(x, share), share, right.centred(y, share)) / weight_of(x, share))

        left, x = Moments.quick(first, weights)
        right, y = Moments.quick(second, weights)
        quick = cls(left, right, total(x, weights, y) / left.weight - left.offset * right.offset)
        return stabilised(quick, left.is_accurate & right.is_accurate, weights, stable)

    def merge(self, other: Self) -> Self:
        """The law of total covariance: that within each part, and that between their means."""
        if not (self.left.weight.any() and other.left.weight.any()):
            return self if self.left.weight.any() else other
        left = self.left.merge(other.left)
        right = self.right.merge(other.right)
        covariance = np.zeros(())
        for part in (self, other):
            within = part.covariance * (part.left.scale / left.scale) * (part.right.scale / right.scale)
            between = left.gap(part.left.measured(left.scale)) * right.gap(part.right.measured(right.scale))
            covariance = covariance + part.left.weight / left.weight * (within + between)
        return type(self)(left, right, covariance)

    def linearised(self, axes: int, term: Term) -> Linearisation:
        """The slope and the residual variance stand for the covariance, so that no step passes a correlation of 1."""
        left = self.left
        right = self.right
        slope = np.where(left.second > 0, self.covariance / left.second, 0)
        residual = np.maximum(right.second - slope * self.covariance, 0)

        def rebuilt(x: Floats, y: Floats, variance: Floats, slope: Floats, residual: Floats) -> Comoments:
            moved = replace(right, offset=y, second=slope * slope * variance + residual)
            return Comoments(replace(left, offset=x, second=variance), moved, slope * variance)

        def deviations(rows: Rows[Any], weights: AnyWeights) -> list[Floats]:
            first, second = term.of(rows)
            x = left.centred(first, weights)
            y = right.centred(second, weights)
            errors = y - for_each_row(slope, weights) * x
            variance = for_each_row(left.second, weights)
            of_slope = np.where(variance > 0, x / variance, 0) * errors
            return [x, y, x * x - variance, of_slope, errors * errors - for_each_row(residual, weights)]

        means = [left.offset, right.offset, left.second, slope, residual]
        slope_step = np.sqrt(residual / (left.second + (left.second == 0)))
        steps = [left.mean_step, right.mean_step, left.second, slope_step, residual]
        return Linearisation.of_means(axes, means, steps, left.weight, rebuilt, deviations)
