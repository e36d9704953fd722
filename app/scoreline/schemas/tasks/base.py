"""The fields that every task has."""

from typing import Any, ClassVar, Literal

from scoreline.schemas.columns import Keys, RowCounts, RowWeights
from scoreline.schemas.strict import Strict


class TaskFields(Strict):
    """The columns of a task and the options that hold for all of its metrics. The core receives them as `Inputs`."""

    example: ClassVar[dict[str, Any]]
    """Columns on which every metric of the task gives an answer."""

    predictions: ClassVar[tuple[str, ...]] = ()
    """The fields in which one model differs from another on the same rows."""

    shared_options: ClassVar[tuple[str, ...]] = ()
    """Options of metrics that a request for many metrics may also give once, at the top."""

    sample_weight: RowWeights = None
    """A weight for each row. A whole weight equals a repeated row, 0 a dropped one, and scale does not matter."""

    count: RowCounts = None
    """How many identical rows each row stands for. Unlike a weight, it counts in `n` and narrows intervals."""

    unit: Keys = None
    """What each row belongs to, such as a patient. Intervals and tests take units, not rows, as independent."""

    missing: Literal["refuse", "drop"] = "refuse"
    """What to do with rows that have a missing value. `drop` leaves them out and reports `n_dropped`."""
