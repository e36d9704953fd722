"""The fields and rows of statistics: one column of numbers, and for the area under a curve, a second."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, factorise
from scoreline.core.columns import Column
from scoreline.core.engine.fields import Fields, Numbers
from scoreline.core.engine.rows import VARIABLE, Context, Inputs, NumberRows, Pairing, required


class StatisticsFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [1, 2, 2, 3.5, 5, 9], "y": [0, 0.4, 0.5, 0.7, 0.9, 1]}
    shapes: ClassVar[tuple[str, ...]] = ("numbers", "attempts")
    predictions: ClassVar[tuple[str, ...]] = ("x",)
    operands: ClassVar[tuple[str, ...]] = ("x",)
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("X", "a", "data", "values"), "x"),
        "weights": "sample_weight",
        "p": "power",
    }
    advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("y_true", "y_score"), "Statistics describe x, and auc is the area under x and y. For scores, use roc_auc."
    )

    x: Annotated[Numbers, "The values to describe."] = None
    y: Annotated[Numbers, "Only for `auc`: the height of the curve at each `x`."] = None


FIRST_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class Values(Context):
    are_binary: bool
    """Whether every value is 0 or 1, so that a mean is a proportion."""

    are_linked: bool
    """Whether `unit` or `time` was sent."""


@dataclass(eq=False)
class StatisticsRows(NumberRows[Values]):
    sent_x: Floats | None
    y: Floats | None
    unit: Ints | None = None
    count: Floats | None = None
    time: Ints | None = None
    """These three are for a statistic of each unit, whose own rows stay as they are however the unit is weighted."""

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Values:
        columns = [each["x"].values for each in (inputs, *others) if "x" in each]
        are_binary = all(((part == 0) | (part == 1)).all() for each in columns for part in (each[:FIRST_ROWS], each))
        return Values(
            weighted="sample_weight" in inputs, are_binary=are_binary, are_linked="unit" in inputs or "time" in inputs
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Values) -> Self:
        x = cls.column(inputs, "x")
        if not any(name.startswith(VARIABLE) for name in inputs):
            required(x, "x")
        weight, y, count = (cls.column(inputs, name) for name in ("sample_weight", "y", "count"))
        unit, time = (factorise(inputs[name].values)[1] if name in inputs else None for name in ("unit", "time"))
        return cls(context, weight, x, y, unit, count, time)

    @property
    def x(self) -> Floats:
        return required(self.sent_x, "x")

    def operand(self, name: str, threshold: float | None) -> Column:
        return Column(self.x) if name == "x" else self.variable(name)

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """Scores have no truth to go with them."""
        if "y" in columns or "unit" in columns or self.sent_x is None:
            return None
        kind = type(self)
        context = self.context
        return self.memo(
            Pairing, lambda: Pairing(np.zeros(len(self)), self.x, lambda _, x: kind(context, None, x, None))
        )


def x(rows: StatisticsRows) -> Floats:
    return rows.x
