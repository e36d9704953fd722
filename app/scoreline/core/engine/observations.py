"""The rows of a request, with what weighs and links them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import (
    Floats,
    Index,
    Ints,
    Weights,
    factorise,
    for_each_row,
    grouping_order,
    in_groups,
    reduce_rows,
    tally,
    total_weight,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.alignment import check_length, refuse_missing, rows_to_keep
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.rows import KEPT, Inputs, Rows
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Invalid
from scoreline.core.segments import Segments, spans_of

SIDE_COLUMNS = ("sample_weight", "count", "unit", "time")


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

    @classmethod
    def of(cls, rows: Rows[Any], inputs: Inputs) -> Self:
        for name in SIDE_COLUMNS:
            if name in inputs:
                check_length(name, inputs[name], "the data", len(rows))
        weight, count = (inputs[name].values if name in inputs else None for name in SIDE_COLUMNS[:2])
        unit = inputs["unit"].factors[1] if "unit" in inputs else None
        observations = cls(rows, weight, count, unit, factorise(inputs["time"].values)[1] if "time" in inputs else None)
        if (weights := observations.weights) is not None and not 0 < weights.sum() < np.inf:
            detail = "sample_weight is 0 in every row, so nothing is left to score."
            if weights.any():
                detail = "The sum of sample_weight passes the range of float64. Divide the weights by their greatest."
            raise Invalid("invalid_weights", detail, "sample_weight")
        return observations

    def take(self, index: Index) -> Self:
        weight, count = (None if side is None else side[index] for side in (self.weight, self.count))
        unit, time = (None if side is None else side[index] for side in (self.unit, self.time))
        return type(self)(self.rows.take(index), weight, count, unit, time)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[Ints | int, Self]]:
        """The numbers of some groups, and their observations. A group that comes alone has no axis of groups.

        Observations of the same rows give the same batches under the same `width`, which is by default their own.
        """
        weightless = np.zeros(len(groups), np.bool_)
        if self.weight is not None and not self.weight.all():
            weightless = tally(groups.codes, len(groups), self.weight) == 0
        for numbers, rows in groups.batches(weightless, width or self.rows.width):
            part = self.take(rows)
            if len(numbers) == 1:
                yield int(numbers[0]), part
            else:
                spans = Segments(groups.lengths[numbers])
                apart, places = part.rows.apart(spans)
                yield numbers, replace(part, rows=apart, spans=spans, groups=places)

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
        return self.rows.size if self.repeats is None else int(self.repeats.sum())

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


@dataclass(frozen=True)
class Aligned:
    """The inputs of a request without the rows that do not count."""

    inputs: Inputs
    kept: Ints | None
    """The original place of each row left; None when all are."""

    n_dropped: int | None
    """How many rows had a missing value; None unless dropping was asked for."""

    keys: Mapping[str, Column]
    """The grouping columns as they were sent."""

    lost: Floats | None = None
    """How many dropped rows each row that was sent stands for."""

    def groups(self, size: int) -> Groups | None:
        """The groups of the rows that are left, of which there are `size`. One that lost all its rows stays."""
        if not self.keys:
            return None
        for name, column in self.inputs["group_by"].items():
            check_length(f"group_by.{name}", column, "the data", size)
        groups = Groups.crossing(self.keys)
        if self.kept is not None and self.lost is not None:
            groups = groups.without(self.kept, self.lost)
        if self.n_dropped is None:
            return replace(groups, n_dropped=None)
        return groups if self.kept is not None else replace(groups, n_dropped=np.zeros(len(groups), np.intp))


def align(inputs: Inputs, unaligned: frozenset[str], *, may_empty: bool = False) -> Aligned:
    """`may_empty` is for a part of the rows, of which none need be left."""
    columns = {name: value for name, value in inputs.items() if isinstance(value, Column)}
    for name in unaligned & columns.keys():
        refuse_missing(name, columns.pop(name))
    groups: Mapping[str, Column] = inputs.get("group_by", {})
    keys = {f"group_by.{name}": column for name, column in groups.items()}
    drop = inputs.get("missing") == "drop"
    ignored = inputs.get("ignore_label")
    kept = rows_to_keep({**columns, **keys}, drop=drop, may_miss=keys, may_empty=may_empty, ignored=ignored)
    drop |= ignored is not None
    if kept is None:
        return Aligned(inputs, None, 0 if drop else None, groups)

    left: dict[str, Any] = {name: column.take(kept) for name, column in columns.items()}
    if groups:
        left["group_by"] = {name: column.take(kept) for name, column in groups.items()}
    lost = (
        np.nan_to_num(columns["count"].values, nan=1)
        if "count" in columns
        else np.ones(len(next(iter(columns.values()))))
    )
    lost[kept] = 0
    return Aligned({**inputs, **left, KEPT: kept}, kept, int(lost.sum()) if drop else None, groups, lost)
