"""One column of numbers, and for the area under a curve, a second."""

from dataclasses import dataclass
from typing import Self

from scoreline.core.arrays import Floats, Index
from scoreline.core.engine.number_rows import NumberRows
from scoreline.core.engine.rows import Context, Inputs, required


@dataclass(eq=False)
class StatisticsRows(NumberRows[Context]):
    x: Floats
    y: Floats | None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Context:
        return Context(weighted="sample_weight" in inputs)

    @classmethod
    def build(cls, inputs: Inputs, context: Context) -> Self:
        x = required(cls.column(inputs, "x"), "x")
        return cls(context, cls.column(inputs, "sample_weight"), x, cls.column(inputs, "y"))

    def __len__(self) -> int:
        return len(self.x)

    def take(self, index: Index) -> Self:
        return type(self)(self.context, self.weight_of(index), self.x[index], None if self.y is None else self.y[index])


def x(rows: StatisticsRows) -> Floats:
    return rows.x
