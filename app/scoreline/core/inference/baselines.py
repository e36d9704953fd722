"""Adds to each result the value that a dummy model reaches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Label
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, when_undefined
from scoreline.core.engine.summaries.base import RowSample, Sample, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.errors import Invalid, Notice
from scoreline.core.tasks.classification.dummy import RANDOM, Dummy
from scoreline.core.tasks.ranking.rows.queries import QueryRows
from scoreline.core.tasks.ranking.rows.rearranged import all_tied
from scoreline.core.tasks.regression import rows as regression

STRATEGIES = {
    "classification": ("prior", "most_frequent", "stratified", "uniform", "constant"),
    "regression": ("mean", "median", "quantile", "constant"),
    "ranking": ("uniform",),
}
"""What each task takes. The first is its default."""

SECONDS_A_BASELINE = 2e-4


@dataclass(frozen=True)
class Baseline:
    strategy: str | None = None
    constant: Label | float | list[float] | None = None
    quantile: float | None = None

    def announce(self, results: Sequence[Result], observations: Observations, slices: int) -> None:
        task = results[0].scorer.metric.task
        if self.strategy is not None and self.strategy not in STRATEGIES.get(task, ()):
            known = f"It takes {', '.join(STRATEGIES[task])}." if task in STRATEGIES else "It has no dummy model."
            raise Invalid(
                "invalid_option", f"The baseline {self.strategy} has no meaning in {task}. {known}", "baseline"
            )
        work.expect(slices * len(results) * SECONDS_A_BASELINE, f"baselines in {slices:,} groups")

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        dummy = self._dummy(results[0].scorer.metric.task, observations)
        for result in results:
            result.analyses["baseline"] = None
            why: str | None = "Only a value has one."
            if result.value is not None or result.outcome.values is not None:
                why = self._fill(result, dummy) if dummy else f"There is no dummy model in {result.scorer.metric.task}."
            if why:
                result.explain(Notice("no_baseline", f"{result.scorer.metric.name} has no baseline. {why}"))

    def _fill(self, result: Result, dummy: Sample[Any]) -> str | None:
        """Gives the reason, if there is no baseline."""
        scorer = result.scorer.bare()
        if scorer.metric.task == "ranking":
            if "ties" not in scorer.options:
                return "Its rule for ties rules out the mean over all orders."
            scorer = replace(scorer, options={**scorer.options, "ties": "average"})
        elif self.strategy in RANDOM and scorer.options.get("average") == "samples" and "threshold" in scorer.options:
            return "Random guesses have expected counts for each label, but not for each row."
        try:
            outcome = scorer.compute(dummy)
        except Invalid as refusal:
            return f"For the dummy model: {refusal.detail}"
        if outcome.value is None:
            result.analyses["baseline_values"] = outcome.values
            return None
        result.analyses["baseline"] = value = float(outcome.value)
        if math.isfinite(value) or not math.isfinite(result.value or 0):
            return None
        return f"For the dummy model it is {when_undefined(scorer)}."

    def _dummy(self, task: str, observations: Observations) -> Sample[Any] | None:
        rows, sample = observations.rows, observations.sample
        if isinstance(rows, QueryRows):
            return RowSample(all_tied(rows), sample.weights)
        if isinstance(rows, regression.RegressionRows):
            guess = np.broadcast_to(self._amount(sample), rows.truth.shape)
            return RowSample(
                type(rows)(rows.context, rows.weight, rows.truth, np.asfortranarray(guess)), sample.weights
            )
        if task not in STRATEGIES:
            return None
        constant = self.constant
        if isinstance(constant, list) or (isinstance(constant, float) and not constant.is_integer()):
            raise Invalid("invalid_label", "In classification the baseline's constant is one class.", "baseline")
        return Dummy(sample, self.strategy or "prior", int(constant) if isinstance(constant, float) else constant)

    def _amount(self, sample: RowSample[regression.Outputs]) -> Any:
        """What scikit-learn's DummyRegressor predicts, for each output."""
        truth, outputs = Term(regression.truth), sample.context.outputs
        if self.strategy in (None, "mean"):
            return sample.summary(Moments, term=truth).mean
        if self.constant is None:
            share = 0.5 if self.quantile is None else self.quantile
            return sample.summary(Distribution, term=truth).quantiles(np.array([share]))[..., 0]
        if isinstance(self.constant, str) or np.size(self.constant) not in (1, outputs):
            detail = f"The baseline's constant must be a number, or one for each output ({outputs})."
            raise Invalid("invalid_option", detail, "baseline")
        return np.asarray(self.constant, np.float64)
