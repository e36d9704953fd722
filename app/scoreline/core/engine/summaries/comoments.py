"""The moments of two columns, with their covariance."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import ONE, carrying, mended, total, weight_of
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.linearisation import Linearisation, along, side_by_side, taken_apart
from scoreline.core.engine.summaries.moments import Moments, rough_mean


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
            left, right = Moments.careful(first, weights), Moments.careful(second, weights)
            share, across, down = carrying(weights, first, second)
            product = total(left.centred(across, share), share, right.centred(down, share)) / weight_of(across, share)
            return Product(product, left.scale, right.scale)

        centres = rough_mean(first, weights), rough_mean(second, weights)
        across, down = first - for_each_row(centres[0], weights), second - for_each_row(centres[1], weights)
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

    def linearised(self, axes: int, term: Term) -> Linearisation:
        """A line and the variance about it stand for the covariance, so that no step leads past a correlation of 1."""
        left, right, outputs = self.left, self.right, self.covariance.ndim > axes
        tilt = np.where(left.second > 0, self.covariance / left.second, 0)
        scatter = np.maximum(right.second - tilt * self.covariance, 0)

        def at(points: Floats) -> Comoments:
            across, down, spread, tilt, scatter = taken_apart(points, 5, outputs)
            moved = replace(right, offset=down, second=tilt * tilt * spread + scatter)
            return Comoments(replace(left, offset=across, second=spread), moved, tilt * spread)

        def pull(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            first, second = term.of(rows)
            across, down = left.centred(first, weights), right.centred(second, weights)
            residuals, spread = down - for_each_row(tilt, weights) * across, for_each_row(left.second, weights)
            features = [across, down, across * across - spread, np.where(spread > 0, across / spread, 0) * residuals]
            features.append(residuals * residuals - for_each_row(scatter, weights))
            return along(features, slopes / side_by_side(outputs, left.weight), weights)

        point = side_by_side(outputs, left.offset, right.offset, left.second, tilt, scatter)
        tilt_step = np.sqrt(scatter / (left.second + (left.second == 0)))
        steps = side_by_side(outputs, left.mean_step, right.mean_step, left.second, tilt_step, scatter)
        return Linearisation(point, steps, at, pull)
