"""scikit-learn's DummyRegressor."""

from dataclasses import replace
from typing import cast

import numpy as np

from scoreline.core.arrays import Floats, for_each_row
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.errors import Invalid
from scoreline.core.inference.baselines import Baseline, Dummy
from scoreline.core.tasks.regression.rows import RegressionRows, truth


class DummyRegressor(Dummy):
    strategies = ("mean", "median", "quantile", "constant")

    def __init__(self, observations: Observations, asked: Baseline) -> None:
        super().__init__(observations, asked)
        rows, weights = cast(RegressionRows, observations.rows), observations.sample.weights
        guess = self._constant() if asked.constant is not None else for_each_row(self._fitted(), weights)
        self._sample = RowSample(
            replace(rows, y_pred=np.asfortranarray(np.broadcast_to(guess, rows.truth.shape))), weights
        )

    def score(self, scorer: Scorer) -> Outcome:
        return scorer.compute(self._sample)

    def _fitted(self) -> Floats:
        sample = self.observations.sample
        if self.strategy == "mean":
            return sample.summary(Moments, term=Term(truth)).mean
        share = 0.5 if self.asked.quantile is None else self.asked.quantile
        return sample.summary(Distribution, term=Term(truth)).quantiles(np.array([share]))[..., 0]

    def _constant(self) -> Floats:
        constant, outputs = self.asked.constant, self.observations.context.outputs
        if isinstance(constant, str) or np.asarray(constant).size not in (1, outputs):
            detail = f"The baseline's constant must be a number, or one for each output ({outputs})."
            raise Invalid("invalid_option", detail, "baseline")
        return np.asarray(constant, np.float64)
