"""Centred moments, which keep their digits under any offset or scale, and merge across partitions."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Weights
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
from scoreline.core.engine.summaries.base import Summary, Term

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

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        return cls.of(term.of(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: Weights) -> Self:
        centre = _rough_mean(values, weights)
        quick = cls.about(centre, values - centre, weights)
        sound = quick.sound
        if weights is None or weights.ndim == 1:
            sound = sound & (quick.centre**2 >= CANCELLED * quick.second)
        return mended(quick, sound, weights, lambda weights: cls.careful(values, weights))

    @classmethod
    def about(cls, centre: Floats, deviations: Floats, weights: Weights) -> Self:
        """From the deviations from any `centre` near the mean."""
        weight = weight_of(deviations, weights)
        offset, second = total(deviations, weights) / weight, total(deviations, weights, deviations) / weight
        third = fourth = UNKNOWN
        if cls.higher:
            squares = deviations * deviations
            third, fourth = total(squares, weights, deviations) / weight, total(squares, weights, squares) / weight
            fourth = fourth - offset * (4 * third - offset * (6 * second - 3 * offset * offset))
            third = third - offset * (3 * second - 2 * offset * offset)
        return cls(weight, ONE, centre, offset, second - offset * offset, third, fourth)

    @property
    def sound(self) -> Bools:
        """Where nothing overflowed or underflowed, and the centre was near enough to the mean to cost no digits."""
        return ordinary(self.second) & ordinary(self.weight) & (self.offset * self.offset <= self.second)

    @classmethod
    def careful(cls, values: Floats, weights: Weights) -> Self:
        """For one set of weights. The centre is the float nearest to the mean, so a constant deviates by exactly 0."""
        share, kept = carrying(weights, values)
        scale, weight = scale_of(kept), weight_of(kept, share)
        kept = kept / scale
        centre = cancelling_total(kept, share) / weight
        deviations = kept - centre
        cancelled = centre**2 < CANCELLED * total(deviations, share, deviations) / weight
        centre = np.where(cancelled, centre, centre + total(deviations, share) / weight)
        moments = cls.about(centre, kept - centre, share)
        offset = np.where(cancelled, 0, moments.offset)
        return replace(moments, weight=weight_of(values, weights), scale=scale, offset=offset)

    def measured(self, scale: Floats) -> Self:
        """The same moments in another unit."""
        change = self.scale / scale
        centre, offset = self.centre * change, self.offset * change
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
        left, right = self.measured(scale), other.measured(scale)
        (own, others), gap = shares(left.weight, right.weight), left.gap(right)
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

    def centred(self, values: Floats) -> Floats:
        """The values less the mean, in `scale`."""
        deviations = values / self.scale
        deviations -= self.centre
        deviations -= self.offset
        return deviations


class HigherMoments(Moments):
    higher = True


def _rough_mean(values: Floats, weights: Weights) -> Floats:
    """Replicates share one centre, so that their sums are one matrix product."""
    first = weights if weights is None or weights.ndim == 1 else weights[0]
    return total(values, first) / weight_of(values, first)


@dataclass(frozen=True)
class Product:
    """The covariance of two columns, in the product of two units."""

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
    """Measured in the product of their units."""

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        return cls.of(*term.of(rows), weights=weights)

    @classmethod
    def of(cls, first: Floats, second: Floats, *, weights: Weights) -> Self:
        def careful(weights: Weights) -> Product:
            left, right = Moments.careful(first, weights), Moments.careful(second, weights)
            share, across, down = carrying(weights, first, second)
            product = total(left.centred(across), share, right.centred(down)) / weight_of(across, share)
            return Product(product, left.scale, right.scale)

        centres = _rough_mean(first, weights), _rough_mean(second, weights)
        across, down = first - centres[0], second - centres[1]
        left, right = Moments.about(centres[0], across, weights), Moments.about(centres[1], down, weights)
        quick = Product(total(across, weights, down) / left.weight - left.offset * right.offset, ONE, ONE)
        sound = left.sound & right.sound
        left = mended(left, sound, weights, lambda weights: Moments.careful(first, weights))
        right = mended(right, sound, weights, lambda weights: Moments.careful(second, weights))
        return cls(left, right, mended(quick, sound, weights, careful).measured(left, right))

    def merge(self, other: Self) -> Self:
        if not (self.left.weight.any() and other.left.weight.any()):
            return self if self.left.weight.any() else other
        left, right = self.left.merge(other.left), self.right.merge(other.right)
        covariance = np.zeros(())
        for part in (self, other):
            within = Product(part.covariance, part.left.scale, part.right.scale).measured(left, right)
            between = left.gap(part.left.measured(left.scale)) * right.gap(part.right.measured(right.scale))
            covariance = covariance + part.left.weight / left.weight * (within + between)
        return type(self)(left, right, covariance)
