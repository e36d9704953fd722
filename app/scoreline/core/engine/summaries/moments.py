"""Centred moments of one column or two, which keep their digits under any offset or scale, and merge."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeGuard

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, for_each_row
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    ONE,
    cancelling_total,
    carrying,
    mended,
    ordinary,
    scale_of,
    shares,
    total,
    weight_of,
)
from scoreline.core.engine.summaries.base import Linearisation, Summary, Term, along, side_by_side, taken_apart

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
        centre = rough_mean(values, weights)
        quick = cls.about(centre, values - for_each_row(centre, weights), weights)
        sound = quick.sound
        if not _are_replicates(weights):
            sound = sound & (quick.centre**2 >= CANCELLED * quick.second)
        return mended(quick, sound, weights, lambda weights: cls.careful(values, weights))

    @classmethod
    def about(cls, centre: Floats, deviations: Floats, weights: AnyWeights) -> Self:
        """From the deviations from any `centre` near the mean."""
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
    def sound(self) -> Bools:
        """Where nothing overflowed or underflowed, and the centre was near enough to the mean to cost no digits."""
        return ordinary(self.second) & (self.offset * self.offset <= self.second)

    @classmethod
    def careful(cls, values: Floats, weights: AnyWeights) -> Self:
        """Not for replicates. The centre is the float nearest to the mean, so a constant deviates by exactly 0."""
        share, kept = carrying(weights, values)
        scale = scale_of(kept, share)
        weight = weight_of(kept, share)
        kept = kept / for_each_row(scale, share)
        centre = cancelling_total(kept, share) / weight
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
        """The update of Chan, Golub and LeVeque, with Pébay's terms for the higher moments."""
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
        names = ("offset", "second", "third", "fourth")[: 4 if self.higher else 2]
        outputs = self.second.ndim > axes

        def at(points: Floats) -> Moments:
            return replace(self, **dict(zip(names, taken_apart(points, len(names), outputs), strict=True)))

        def pull(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            away = self.centred(term.of(rows), weights)
            second = for_each_row(self.second, weights)
            squares = away * away
            features = [away, squares - second]
            if self.higher:
                third = for_each_row(self.third, weights)
                fourth = for_each_row(self.fourth, weights)
                features += [away * (squares - 3 * second) - third, squares * squares - 4 * third * away - fourth]
            return along(features, slopes / side_by_side(outputs, self.weight), weights)

        point = side_by_side(outputs, *(getattr(self, name) for name in names))
        steps = [self.mean_step, self.second, self.second**1.5, self.second**2][: len(names)]
        return Linearisation(point, side_by_side(outputs, *steps), at, pull)


class HigherMoments(Moments):
    higher = True


def _are_replicates(weights: AnyWeights) -> TypeGuard[Floats]:
    return isinstance(weights, np.ndarray) and weights.ndim == 2


def rough_mean(values: Floats, weights: AnyWeights) -> Floats:
    """Replicates share one centre, so that their sums are one matrix product."""
    first = weights[0] if _are_replicates(weights) else weights
    return total(values, first) / weight_of(values, first)


@dataclass(frozen=True)
class Product:
    """The covariance of two columns, in the product of two scales."""

    scaled: Floats
    left_scale: Floats
    right_scale: Floats

    def measured(self, left: Moments, right: Moments) -> Floats:
        return self.scaled * (self.left_scale / left.scale) * (self.right_scale / right.scale)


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
        def careful(weights: AnyWeights) -> Product:
            left = Moments.careful(first, weights)
            right = Moments.careful(second, weights)
            share, across, down = carrying(weights, first, second)
            product = total(left.centred(across, share), share, right.centred(down, share)) / weight_of(across, share)
            return Product(product, left.scale, right.scale)

        centres = rough_mean(first, weights), rough_mean(second, weights)
        across = first - for_each_row(centres[0], weights)
        down = second - for_each_row(centres[1], weights)
        left = Moments.about(centres[0], across, weights)
        right = Moments.about(centres[1], down, weights)
        quick = Product(total(across, weights, down) / left.weight - left.offset * right.offset, ONE, ONE)
        sound = left.sound & right.sound
        left = mended(left, sound, weights, lambda weights: Moments.careful(first, weights))
        right = mended(right, sound, weights, lambda weights: Moments.careful(second, weights))
        return cls(left, right, mended(quick, sound, weights, careful).measured(left, right))

    def merge(self, other: Self) -> Self:
        if not (self.left.weight.any() and other.left.weight.any()):
            return self if self.left.weight.any() else other
        left = self.left.merge(other.left)
        right = self.right.merge(other.right)
        covariance = np.zeros(())
        for part in (self, other):
            within = Product(part.covariance, part.left.scale, part.right.scale).measured(left, right)
            between = left.gap(part.left.measured(left.scale)) * right.gap(part.right.measured(right.scale))
            covariance = covariance + part.left.weight / left.weight * (within + between)
        return type(self)(left, right, covariance)

    def linearised(self, axes: int, term: Term) -> Linearisation:
        """A line and the variance about it stand for the covariance, so that no step leads past a correlation of 1."""
        left = self.left
        right = self.right
        outputs = self.covariance.ndim > axes
        tilt = np.where(left.second > 0, self.covariance / left.second, 0)
        scatter = np.maximum(right.second - tilt * self.covariance, 0)

        def at(points: Floats) -> Comoments:
            across, down, spread, tilt, scatter = taken_apart(points, 5, outputs)
            moved = replace(right, offset=down, second=tilt * tilt * spread + scatter)
            return Comoments(replace(left, offset=across, second=spread), moved, tilt * spread)

        def pull(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            first, second = term.of(rows)
            across = left.centred(first, weights)
            down = right.centred(second, weights)
            residuals = down - for_each_row(tilt, weights) * across
            spread = for_each_row(left.second, weights)
            features = [across, down, across * across - spread, np.where(spread > 0, across / spread, 0) * residuals]
            features.append(residuals * residuals - for_each_row(scatter, weights))
            return along(features, slopes / side_by_side(outputs, left.weight), weights)

        point = side_by_side(outputs, left.offset, right.offset, left.second, tilt, scatter)
        tilt_step = np.sqrt(scatter / (left.second + (left.second == 0)))
        steps = side_by_side(outputs, left.mean_step, right.mean_step, left.second, tilt_step, scatter)
        return Linearisation(point, steps, at, pull)
