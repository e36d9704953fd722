"""One column of numbers, and for the area under a curve, a second."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Index, Ints
from scoreline.core.engine.number_rows import NumberRows
from scoreline.core.engine.rows import Context, Inputs, Sides, required


@dataclass(eq=False)
class StatisticsRows(NumberRows[Context]):
    x: Floats
    y: Floats | None
    unit: Ints | None = None
    count: Floats | None = None
    """These two are for a statistic of each unit, whose own rows stay as they are however the unit is weighted."""

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Context:
        return Context(weighted="sample_weight" in inputs)

    @classmethod
    def build(cls, inputs: Inputs, context: Context) -> Self:
        x = required(cls.column(inputs, "x"), "x")
        weight, y, count = (cls.column(inputs, name) for name in ("sample_weight", "y", "count"))
        return cls(context, weight, x, y, inputs["unit"].factors[1] if "unit" in inputs else None, count)

    def __len__(self) -> int:
        return len(self.x)

    def take(self, index: Index) -> Self:
        y, count = (None if each is None else each[index] for each in (self.y, self.count))
        unit = None if self.unit is None else self.unit[index]
        return type(self)(self.context, self.weight_of(index), self.x[index], y, unit, count)

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Sides | None:
        """Scores have no truth to go with them."""
        if "y" in columns or "unit" in columns:
            return None
        kind, context = type(self), self.context
        return self.memo(Sides, lambda: Sides(np.zeros(len(self)), self.x, lambda _, x: kind(context, None, x, None)))


def x(rows: StatisticsRows) -> Floats:
    return rows.x
