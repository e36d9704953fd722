"""The columns of descriptive statistics."""

from typing import Annotated, Any, ClassVar

from scoreline.core.engine.fields import Fields, Numbers


class StatisticsFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [1, 2, 2, 3.5, 5, 9], "y": [0, 0.4, 0.5, 0.7, 0.9, 1]}
    shapes: ClassVar[tuple[str, ...]] = ("numbers", "attempts")
    predictions: ClassVar[tuple[str, ...]] = ("x",)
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
