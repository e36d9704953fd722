"""The rows of a request, with what weighs and links them."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import (
    Floats,
    Index,
    Ints,
    Segments,
    Weights,
    factorise,
    for_each_row,
    grouping_order,
    in_groups,
    kinds,
    reduce_rows,
    rows_of,
    spans_of,
    starts_of,
    tally,
    total_weight,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.rows import Inputs, Rows, check_length
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Invalid

SIDE_COLUMNS = ("sample_weight", "count", "unit", "time")

ORDINARY_EXPONENT = 60
"""With the greatest weight within 2 to this power of 1, a product of eight sums of weights stays in range."""

FAINT = 2.0**-ORDINARY_EXPONENT
"""A group with less weight than this is scored alone, in a unit of its own."""


def weight_unit(weights: Floats) -> float:
    """1 for ordinary weights, and else a power of two near the greatest, by which division is exact."""
    exponent = math.frexp(weights.max())[1] - 1
    return 1.0 if abs(exponent) <= ORDINARY_EXPONENT else math.ldexp(1, exponent)


class FoundLink(Column):
    """A `unit` or `time` that the request did not name."""


@dataclass(frozen=True, eq=False)
class Observations:
    rows: Rows[Any]
    weight: Floats | None = None
    count: Floats | None = None
    unit: Ints | None = None
    """Like `weight` and `count`, it has a value for each row as sent. Rows with one code are resampled together."""

    time: Ints | None = None
    """The rank of each row's time."""

    spans: Segments | None = None
    """In a batch of groups, where the rows of each lie."""

    groups: Segments | None = None
    """The same for its observations. Every summary and result then has a leading axis of groups."""

    are_links_found: bool = False
    is_independent: bool = False
    """Whether the request says so."""

    @classmethod
    def of(cls, rows: Rows[Any], inputs: Inputs) -> Self:
        is_independent = inputs.get("independent", False)
        if inputs.keys().isdisjoint(SIDE_COLUMNS):
            return cls(rows, is_independent=is_independent)
        for name in SIDE_COLUMNS:
            if name in inputs:
                check_length(name, inputs[name], "the data", len(rows))
        weight = inputs["sample_weight"].values if "sample_weight" in inputs else None
        count = inputs["count"].values if "count" in inputs else None
        unit = inputs["unit"].factors[1] if "unit" in inputs else None
        time = factorise(inputs["time"].values)[1] if "time" in inputs else None
        are_found = isinstance(inputs.get("unit", inputs.get("time")), FoundLink)
        observations = cls(rows, weight, count, unit, time, are_links_found=are_found, is_independent=is_independent)
        if (weights := observations.weights) is not None and not weights.any():
            detail = "sample_weight is 0 in every row, so nothing is left to score."
            raise Invalid("invalid_weights", detail, "sample_weight")
        return observations

    def take(self, index: Index) -> Self:
        weight, count = (None if side is None else side[index] for side in (self.weight, self.count))
        unit, time = (None if side is None else side[index] for side in (self.unit, self.time))
        rows = self.rows.take(index)
        rows.variables = {
            name: replace(column, values=rows_of(column.values, index)) for name, column in self.rows.variables.items()
        }
        return type(self)(rows, weight, count, unit, time)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[Ints | int, Self]]:
        """The numbers of some groups, and their observations. A group that comes alone has no axis of groups.

        Observations of the same rows give the same batches under the same `width`, which is by default their own.
        """
        totals = np.ones(len(groups))
        if self.weight is not None and self.weight.min() < FAINT:
            totals = tally(groups.codes, len(groups), self.weight)
        whole = self.within(groups)
        for numbers, rows in groups.batches(totals < FAINT, width or self.rows.width):
            part = whole.take(rows)
            if 0 < totals[numbers].max() < FAINT:
                for number, span in zip(numbers.tolist(), spans_of(groups.lengths[numbers]), strict=True):
                    yield number, part.take(span)._in_own_unit()
            elif len(numbers) == 1:
                yield int(numbers[0]), part
            else:
                spans = Segments(groups.lengths[numbers])
                apart, places = part.rows.apart(spans)
                yield numbers, replace(part, rows=apart, spans=spans, groups=places)

    def _in_own_unit(self) -> Self:
        assert self.weight is not None
        unit = weight_unit(self.weight)
        rows = copy(self.rows)
        rows.context = replace(rows.context, weight_unit=rows.context.weight_unit * unit)
        return replace(self, rows=rows, weight=self.weight / unit)

    def within(self, groups: Groups) -> Self:
        """A link that was found ties nothing within groups that each have one value of it, as a date within days."""
        if not self.are_links_found:
            return self
        unit, time = (
            None if link is None or len(kinds(groups.codes, link)[0]) <= len(groups) else link
            for link in (self.unit, self.time)
        )
        return replace(self, unit=unit, time=time)

    def split(self, groups: Groups) -> Iterator[Self]:
        """Each group by itself, in order, for work that cannot batch."""
        return map(self.take(grouping_order(groups.codes, len(groups))).take, spans_of(groups.lengths))

    @cached_property
    def each(self) -> list[Self]:
        """Each group of a batch by itself."""
        assert self.spans
        return [self.take(span) for span in spans_of(self.spans.lengths)]

    @property
    def context(self) -> Any:
        return self.rows.context

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a result's value."""
        return (len(self.groups),) if self.groups else ()

    @property
    def is_linked(self) -> bool:
        """Whether the request says that some rows depend on others."""
        return self.unit is not None or self.time is not None

    @property
    def has_weight(self) -> bool:
        return self.weight is None or bool(self.weight.any())

    @cached_property
    def repeats(self) -> Floats | None:
        """How many identical observations each stands for."""
        return None if self.count is None else self.rows.by_observation(self.count, "count")

    @property
    def own_weights(self) -> Weights:
        """The weight of each observation, without its repeats."""
        return None if self.weight is None else self.rows.by_observation(self.weight, "sample_weight")

    @cached_property
    def weights(self) -> Weights:
        """The weight of each observation, its repeats included."""
        if self.weight is None and self.count is None:
            return None
        if (weights := self.own_weights) is None:
            return self.repeats
        return weights if self.repeats is None else weights * self.repeats

    def powered(self, power: int, scale: float | Floats) -> Weights:
        """The weights, divided by `scale` and raised to a power, times the repeats as they are."""
        if (weight := self.own_weights) is None:
            return self.repeats
        raised = (weight / scale) ** power if power else (weight > 0).astype(np.float64)
        return raised if self.repeats is None else raised * self.repeats

    @property
    def n(self) -> int:
        return self.rows.size if self.count is None else int(self.counts.sum())

    @property
    def counts(self) -> Floats:
        """`n` for each group."""
        return total_weight(self.rows.size, in_groups(self.repeats, self.groups))

    @cached_property
    def sample(self) -> RowSample[Any]:
        return RowSample(self.rows, in_groups(self.weights, self.groups))

    def leading(self, rows: int) -> "Observations | None":
        """Observations in memory that start as these do, with so many rows if there are. None while that is unknown."""
        return self

    def powered_sample(self, power: int) -> RowSample[Any]:
        """The sample with each weight raised to a power, and its count as it is. Weights have an arbitrary scale."""
        if (weight := self.own_weights) is None:
            return self.sample
        if power not in self._powered:
            apart = in_groups(None, self.groups)
            raised = self.powered(power, for_each_row(reduce_rows(np.maximum, weight, apart), apart))
            self._powered[power] = RowSample(self.rows, in_groups(raised, self.groups))
        return self._powered[power]

    @cached_property
    def _powered(self) -> dict[int, RowSample[Any]]:
        return {}


GROWTH = 0.42
"""T distinct times make T to this power blocks, so that both their number and their length grow: 12 in 365 days."""

FEWEST_BLOCKS = 4


def time_blocks(time: Ints, groups: Segments | None = None, parts: int = 1) -> Ints:
    """Cuts time into blocks that are long enough for their errors to be nearly independent.

    Gives the block of each row within its group, given the rank of its time. `parts` makes so many times as many.
    """
    stride = int(time.max()) + 1
    distinct, codes = factorise(groups.owners * stride + time if groups else time)
    lengths = np.bincount(distinct // stride)
    blocks = np.minimum(parts * np.maximum((lengths**GROWTH).round().astype(np.intp), FEWEST_BLOCKS), lengths)
    ranks = np.arange(len(distinct)) - starts_of(lengths).repeat(lengths)
    return np.asarray((ranks * blocks.repeat(lengths) // lengths.repeat(lengths))[codes])


FEWEST_UNITS = 30


def cluster_weights(weight: Floats | None, weights: Weights, unit: Ints | None, correlation: float = 1) -> Weights:
    """The weight that chance moves together with each row: its own, and its unit's so far as those rows are alike.

    None stands for 1. `weights` are `weight` times the rows' counts.
    """
    if unit is None:
        return weight
    return correlation * tally(unit, 0, weights)[unit] + (1 - correlation) * (1 if weight is None else weight)


def independent_weights(weights: Floats, clusters: Floats | None) -> Floats:
    """The weights, scaled to sum to Kish's effective size, given their `cluster_weights`."""
    return weights if clusters is None else weights / (weights / weights.sum() @ clusters)


def correlation_within(unit: Ints, weight: Floats | None, weights: Floats, residuals: Floats) -> float:
    """An upper bound on the correlation between two rows of one unit, whose `residuals` lie along the last axis."""
    scale = weights.max()
    weights = weights / scale
    own = (1 if weight is None else weight) / scale
    squares = (residuals**2).sum(axis=0)
    products = (tally(unit, 0, weights * each) ** 2 for each in residuals)
    together = sum(products) - tally(unit, 0, weights * own * squares)
    pairs = (tally(unit, 0, weights) ** 2 - tally(unit, 0, weights * own)) * np.average(squares, weights=weights)
    if np.count_nonzero(pairs > 0) < FEWEST_UNITS:
        return 1
    correlation = together.sum() / pairs.sum()
    return float(np.clip(correlation + 2 * np.linalg.norm(together - correlation * pairs) / pairs.sum(), 0, 1))
