"""The fields that ask for estimates on rows with no label yet."""

from typing import Self

from pydantic import model_validator

from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.fields import AddedRows
from scoreline.core.errors import Invalid
from scoreline.core.inference.estimation.analysis import Estimates
from scoreline.schemas.analyses import AnalysisFields, IntervalOptions


class EstimateFields(AnalysisFields):
    estimate: bool = False
    """Accept rows with no truth, and add to each result an `estimate` over all rows, from calibrated scores."""

    reference_where: AddedRows = None
    """The labelled rows that calibrate the scores for `estimate`, written as `where` is. By default, all."""

    @model_validator(mode="after")
    def _calibrate_only_to_estimate(self) -> Self:
        if self.reference_where is not None and not self.estimate:
            detail = "reference_where chooses the rows that calibrate an estimate. Send estimate, or use where."
            raise Invalid("conflicting_options", detail, "reference_where")
        return self

    def analyses(self) -> list[Analysis]:
        if not self.estimate:
            return super().analyses()
        options = self.interval if isinstance(self.interval, IntervalOptions) else IntervalOptions()
        return [*super().analyses(), Estimates(options.level, options.seed)]
