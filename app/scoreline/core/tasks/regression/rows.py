"""True and predicted amounts, for one output or several."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Index
from scoreline.core.engine.number_rows import NumberRows
from scoreline.core.engine.rows import Context, Inputs, Sides, required
from scoreline.core.errors import Invalid
from scoreline.core.limits import OUTPUTS


@dataclass(frozen=True, kw_only=True)
class Outputs(Context):
    outputs: int
    """With one output, columns are flat and summaries have no axis of outputs. With more, it is their last."""


@dataclass(eq=False)
class RegressionRows(NumberRows[Outputs]):
    truth: Floats
    prediction: Floats

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Outputs:
        outputs = _width(required(cls.column(inputs, "y_true"), "y_true"))
        OUTPUTS.check(outputs, "y_true")
        return Outputs(weighted="sample_weight" in inputs, outputs=outputs)

    @classmethod
    def build(cls, inputs: Inputs, context: Outputs) -> Self:
        truth, prediction = (required(cls.column(inputs, name), name) for name in ("y_true", "y_pred"))
        if _width(prediction) != context.outputs:
            detail = f"y_true has {context.outputs} values in a row but y_pred has {_width(prediction)}."
            raise Invalid("shape_mismatch", detail, "y_pred")
        # With each output contiguous, sums over rows are pairwise, and many times faster.
        return cls(
            context, cls.column(inputs, "sample_weight"), np.asfortranarray(truth), np.asfortranarray(prediction)
        )

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, index: Index) -> Self:
        truth, prediction = (np.asfortranarray(column[index]) for column in (self.truth, self.prediction))
        return type(self)(self.context, self.weight_of(index), truth, prediction)

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Sides:
        context = self.context

        def join(truth: Floats, prediction: Floats) -> RegressionRows:
            return RegressionRows(context, None, np.asfortranarray(truth), np.asfortranarray(prediction))

        return self.memo(Sides, lambda: Sides(self.truth, self.prediction, join))


def _width(values: Floats) -> int:
    return 1 if values.ndim == 1 else int(values.shape[1])


def truth(rows: RegressionRows) -> Floats:
    return rows.truth


def prediction(rows: RegressionRows) -> Floats:
    return rows.prediction


def pairs(rows: RegressionRows) -> tuple[Floats, Floats]:
    return rows.truth, rows.prediction


def error(rows: RegressionRows) -> Floats:
    """Predicted minus true."""
    return rows.memo(error, lambda: rows.prediction - rows.truth)


def absolute_error(rows: RegressionRows) -> Floats:
    def compute() -> Floats:
        errors = rows.prediction - rows.truth
        return np.abs(errors, out=errors)

    return rows.memo(absolute_error, compute)


def absolute_truth(rows: RegressionRows) -> Floats:
    return rows.memo(absolute_truth, lambda: np.abs(rows.truth))
