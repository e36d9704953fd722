"""The columns of regression."""

from typing import Annotated, Any, ClassVar

from annotated_types import Ge

from scoreline.core.engine.fields import Fields, Keys, Numbers, NumbersOrMatrix
from scoreline.core.engine.table_fields import TABLE, FurtherTable
from scoreline.core.tasks.regression.rows import SHARED_OPTIONS


class RegressionFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "y_true": [3, 0.5, 2, 7, 4.5, 6],
        "y_pred": [2.5, 1, 2, 8, 4, 6.5],
        "y_lower": [1.5, 0.6, 1, 6, 3, 5],
        "y_upper": [3.5, 2, 3, 10, 5, 8],
    }
    shapes: ClassVar[tuple[str, ...]] = ("flat", "matrix")
    predictions: ClassVar[tuple[str, ...]] = ("y_pred", "y_lower", "y_upper")
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    linking: ClassVar[str | None] = "series_id"
    named_only: ClassVar[frozenset[str]] = frozenset({"y_train"})
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y", "actual", "target"), "y_true"),
        **dict.fromkeys(("y_score", "y_hat", "predicted", "prediction"), "y_pred"),
        **dict.fromkeys(("lower", "yhat_lower"), "y_lower"),
        **dict.fromkeys(("upper", "yhat_upper"), "y_upper"),
        **dict.fromkeys(("seasonality", "sp", "m"), "season"),
        "unique_id": "series_id",
        "train_df": "history",
    }
    advice: ClassVar[dict[str, str]] = {"squared": "The root has its own metric, such as root_mean_squared_error."}

    y_true: Annotated[NumbersOrMatrix, "The true value of each row, or a matrix with a column for each output."] = None
    y_pred: Annotated[
        NumbersOrMatrix,
        "The predicted values, shaped like `y_true`; or a matrix of quantiles, or of an ensemble's members.",
    ] = None
    y_lower: Annotated[Numbers, "The lower end of each row's prediction interval."] = None
    y_upper: Annotated[Numbers, "The upper end of each row's prediction interval."] = None
    y_train: Annotated[Numbers, "The values of the series before the forecast, oldest first."] = None
    series_id: Annotated[
        Keys,
        "The series that each row belongs to, when many are forecast. It also serves as `unit`, unless that is sent.",
    ] = None
    history: Annotated[
        dict[str, Any] | None,
        FurtherTable("y_true", "series_id", "time", own=("y_train",)),
        TABLE,
        "A table of the past of many series, with the columns that `y_true`, `series_id` and `time` name.",
    ] = None
    season: Annotated[int | None, Ge(1), "How many steps make a season, such as 7 for daily data. By default 1."] = None
