"""The fields that ask for estimates on rows with no label yet."""

import re
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.fields import TABLE, AddedRows, FurtherTable
from scoreline.core.engine.observations import SIDE_COLUMNS
from scoreline.core.errors import Invalid, quote
from scoreline.core.inference.estimation.analysis import Estimates
from scoreline.schemas.analyses import AnalysisFields, IntervalOptions
from scoreline.schemas.strict import Strict

DELAY = re.compile(r"([0-9]{1,6})(s|m|h|d|w)")
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class EstimateOptions(Strict):
    label_delay: str | Annotated[float, Field(gt=0)] | None = None
    """How long labels take, as in `7d`, or a number if `time` holds numbers. The labels of rows younger than that,
    counted from the latest row, are set aside."""

    def delay(self) -> np.timedelta64 | float | None:
        if not isinstance(self.label_delay, str):
            return self.label_delay
        if not (match := DELAY.fullmatch(self.label_delay)):
            detail = (
                f"label_delay is {quote(self.label_delay)}. It takes a duration (30s, 15m, 12h, 7d, 2w) or a number."
            )
            raise Invalid("invalid_option", detail, "estimate")
        return np.timedelta64(int(match[1]) * SECONDS[match[2]], "s")


class EstimateFields(AnalysisFields):
    estimate: bool | EstimateOptions = False
    """Accept rows with no truth, and add to each result an `estimate` over all rows, from calibrated scores."""

    reference_where: AddedRows = None
    """The labelled rows that calibrate the scores for `estimate`, written as `where` is."""

    reference: Annotated[
        dict[str, Any] | None,
        FurtherTable("y_score", "y_pred", *SIDE_COLUMNS, either=("y_true",), stays_open=True),
        TABLE,
    ] = None
    """Or else, those rows as a table of their own. The request's own rows then need no column of truth."""

    @model_validator(mode="after")
    def _calibrate_only_to_estimate(self) -> Self:
        if self.reference_where is None and self.reference is None:
            return self
        name = "reference_where" if self.reference is None else "reference"
        if not self.estimate:
            detail = f"{name} gives the rows that calibrate an estimate. Send estimate, or leave it out."
            raise Invalid("conflicting_options", detail, name)
        if self.reference_where is not None and self.reference is not None:
            raise Invalid("conflict", "reference and reference_where both give the rows that calibrate.", name)
        return self

    def analyses(self) -> list[Analysis]:
        return [*super().analyses(), self.estimates()] if self.estimate else super().analyses()

    def estimates(self) -> Estimates:
        options = self.interval if isinstance(self.interval, IntervalOptions) else IntervalOptions()
        delay = self.estimate.delay() if isinstance(self.estimate, EstimateOptions) else None
        return Estimates(options.level, options.seed, delay)
