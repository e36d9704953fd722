"""The columns of descriptive statistics."""

from typing import Any, ClassVar

from scoreline.schemas.columns import Numbers
from scoreline.schemas.tasks.base import TaskFields


class StatisticsFields(TaskFields):
    example: ClassVar[dict[str, Any]] = {"x": [1, 2, 2, 3.5, 5, 9], "y": [0, 0.4, 0.5, 0.7, 0.9, 1]}
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("X", "a", "data", "values"), "x"),
        "weights": "sample_weight",
        "p": "power",
    }
    advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("y_true", "y_score"), "Statistics describe x, and auc is the area under x and y. For scores, use roc_auc."
    )

    x: Numbers = None
    """The values to describe."""

    y: Numbers = None
    """Only for `auc`: the height of the curve at each `x`."""
