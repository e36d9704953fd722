"""The model that knows only how long the rows last as a whole."""

from dataclasses import replace
from typing import cast

import numpy as np

from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.inference.baselines import Dummy
from scoreline.core.tasks.survival.censoring import Censoring, checked_times
from scoreline.core.tasks.survival.rows import SurvivalRows


class KaplanMeier(Dummy):
    strategies = ("kaplan_meier",)
    by_group = False

    def score(self, scorer: Scorer) -> Outcome:
        rows, weights = cast(SurvivalRows, self.observations.rows), self.observations.weights
        chances = None
        if "y_pred" in scorer.metric.columns:
            times, censoring = checked_times(scorer.options["times"]), Censoring(rows, weights, None)
            chances = np.broadcast_to(
                censoring.surviving(censoring.steps_at(times)).clip(0, 1), (len(rows), len(times))
            )
        return scorer.compute(RowSample(replace(rows, y_score=np.zeros(len(rows)), y_pred=chances), weights))
