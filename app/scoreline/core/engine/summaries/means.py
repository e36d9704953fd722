"""Means and extremes of a per-row term, such as a loss."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    ONE,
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
