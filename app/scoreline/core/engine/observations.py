"""The rows of a request, with what weighs and links them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Index, Ints, Weights
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.alignment import check_length, refuse_missing, rows_to_keep
from scoreline.core.engine.rows import KEPT, Inputs, Rows
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Invalid

SIDE_COLUMNS = ("sample_weight", "count", "unit")


@dataclass(frozen=True, eq=False)
class Observations:
    rows: Rows[Any]
    weight: Floats | None = None
    count: Floats | None = None
    unit: Ints | None = None
    """Like `weight` and `count`, it has a value for each row as sent. Rows with one code are resampled together."""

    @classmethod
    def of(cls, rows: Rows[Any], inputs: Inputs) -> Self:
        for name in SIDE_COLUMNS:
            if name in inputs:
                check_length(name, inputs[name], "the data", len(rows))
        weight, count = (inputs[name].values if name in inputs else None for name in SIDE_COLUMNS[:2])
        observations = cls(rows, weight, count, inputs["unit"].factors[1] if "unit" in inputs else None)
        if (weights := observations.weights) is not None and not 0 < weights.sum() < np.inf:
            detail = "sample_weight is 0 in every row, so nothing is left to score."
            if weights.any():
                detail = "The sum of sample_weight passes the range of float64. Divide the weights by their greatest."
            raise Invalid("invalid_weights", detail, "sample_weight")
        return observations

    def take(self, index: Index) -> Self:
        weight, count = (None if side is None else side[index] for side in (self.weight, self.count))
        return type(self)(self.rows.take(index), weight, count, None if self.unit is None else self.unit[index])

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

    def powered(self, power: int, unit: float) -> Weights:
        """The weights, measured in `unit` and raised to a power, times the repeats as they are."""
        if (weight := self.own_weights) is None:
            return self.repeats
        raised = (weight / unit) ** power if power else (weight > 0).astype(np.float64)
        return raised if self.repeats is None else raised * self.repeats

    @property
    def n(self) -> int:
        return self.rows.size if self.repeats is None else int(self.repeats.sum())

    @cached_property
    def sample(self) -> RowSample[Any]:
        return RowSample(self.rows, self.weights)


@dataclass(frozen=True)
class Aligned:
    """The inputs of a request without the rows that do not count."""

    inputs: Inputs
    kept: Ints | None
    """The original place of each row left; None when all are."""

    n_dropped: int | None
    """How many rows had a missing value; None unless dropping was asked for."""


def align(inputs: Inputs, unaligned: frozenset[str]) -> Aligned:
    columns = {name: value for name, value in inputs.items() if isinstance(value, Column)}
    for name in unaligned & columns.keys():
        refuse_missing(name, columns.pop(name))
    groups: Mapping[str, Column] = inputs.get("group_by", {})
    keys = {f"group_by.{name}": column for name, column in groups.items()}
    drop = inputs.get("missing") == "drop"
    kept = rows_to_keep({**columns, **keys}, drop=drop, may_miss=keys)
    if kept is None:
        return Aligned(inputs, None, 0 if drop else None)

    left: dict[str, Any] = {name: column.take(kept) for name, column in columns.items()}
    if groups:
        left["group_by"] = {name: column.take(kept) for name, column in groups.items()}
    dropped = len(next(iter(columns.values()))) - len(kept)
    if "count" in columns:
        dropped = int(np.nan_to_num(np.delete(columns["count"].values, kept), nan=1).sum())
    return Aligned({**inputs, **left, KEPT: kept}, kept, dropped if drop else None)
