"""One column of numbers, and for the area under a curve, a second."""

from dataclasses import dataclass
from typing import Self

from scoreline.core.arrays import Floats, Index
from scoreline.core.engine.number_rows import NumberRows
from scoreline.core.engine.rows import Frame, Inputs, required


@dataclass(eq=False)
class StatisticsRows(NumberRows[Frame]):
    x: Floats
    y: Floats | None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Frame:
        return Frame(weighted="sample_weight" in inputs)

    @classmethod
    def build(cls, inputs: Inputs, frame: Frame) -> Self:
        x = required(cls.column(inputs, "x"), "x")
        return cls(frame, cls.column(inputs, "sample_weight"), x, cls.column(inputs, "y"))

    def __len__(self) -> int:
        return len(self.x)

    def take(self, index: Index) -> Self:
        return type(self)(self.frame, self.weight_of(index), self.x[index], None if self.y is None else self.y[index])


def x(rows: StatisticsRows) -> Floats:
    return rows.x
