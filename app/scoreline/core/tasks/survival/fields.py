"""The columns of survival."""

from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import Fields, NumbersOrMatrix, column_of, holding
from scoreline.core.engine.rules import flat, numbers, refuse_cells
from scoreline.core.tasks.survival.rows import SHARED_OPTIONS, Days


def _in_days(column: Column, name: str) -> Column:
    if column.values.dtype.kind != "m":
        return column
    # NumPy divides neither months nor years by days, but converts them by their mean length.
    spans = column.values.astype("m8[s]") if np.datetime_data(column.values.dtype)[0] in ("Y", "M") else column.values
    return Days(spans / np.timedelta64(1, "D"), missing=column.missing, headers=column.headers)


def _elapsed(column: Column, name: str) -> Column:
    refuse_cells(column, name, column.values < 0, "out_of_domain", "A time under observation cannot be negative.")
    return column


def _indicator(column: Column, name: str) -> Column:
    why = "It is 1 where the event was seen and 0 where the row is censored. Recode any other scheme, such as 1 and 2."
    refuse_cells(column, name, (column.values != 0) & (column.values != 1), "invalid_value", why)
    return column


Durations: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number"), flat, _in_days, numbers, _elapsed)
]
Events: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("integer", "boolean"), flat, numbers, _indicator)
]


class SurvivalFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "duration": [2, 3, 5, 6, 8, 9],
        "event": [1, 0, 1, 1, 0, 1],
        "y_score": [2.1, 0.4, 0.7, 1.2, -0.3, 0.1],
        "y_pred": [[0.5, 0.1], [0.9, 0.6], [0.8, 0.5], [0.7, 0.3], [0.95, 0.8], [0.9, 0.7]],
    }
    shapes: ClassVar[tuple[str, ...]] = ("one_time", "several_times")
    predictions: ClassVar[tuple[str, ...]] = ("y_score", "y_pred")
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y_true", "durations", "event_time", "event_times"), "duration"),
        **dict.fromkeys(("status", "event_observed", "event_indicator"), "event"),
        **dict.fromkeys(("risk", "risk_score", "estimate"), "y_score"),
        **dict.fromkeys(("eval_time", "time_points"), "times"),
        "tau": "horizon",
    }
    advice: ClassVar[dict[str, str]] = {
        "predicted_scores": "Use y_score, in which higher means a higher risk: negate predicted times.",
        "censored": "Use event, which is the reverse: 1 where the event was seen.",
    }

    duration: Annotated[Durations, "How long each row was observed: until its event, or until it was censored."] = None
    event: Annotated[Events, "1 where the event was seen at `duration`, and 0 where the row is censored."] = None
    y_score: Annotated[
        NumbersOrMatrix,
        "The predicted risk: higher means an earlier event. `time_dependent_auc` also takes a column for each time.",
    ] = None
    y_pred: Annotated[NumbersOrMatrix, "The predicted probability of surviving past each of `times`."] = None
