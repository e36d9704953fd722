"""The columns of regression."""

from typing import Annotated, Any, ClassVar

from scoreline.core.engine.fields import Fields, NumbersOrMatrix


class RegressionFields(Fields):
    example: ClassVar[dict[str, Any]] = {"y_true": [3, 0.5, 2, 7, 4.5, 6], "y_pred": [2.5, 1, 2, 8, 4, 6.5]}
    predictions: ClassVar[tuple[str, ...]] = ("y_pred",)
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y", "actual", "target"), "y_true"),
        **dict.fromkeys(("y_score", "y_hat", "predicted", "prediction"), "y_pred"),
    }
    advice: ClassVar[dict[str, str]] = {"squared": "The root has its own metric, such as root_mean_squared_error."}

    y_true: Annotated[NumbersOrMatrix, "The true value of each row, or a matrix with a column for each output."] = None
    y_pred: Annotated[NumbersOrMatrix, "The predicted values, shaped like `y_true`."] = None
