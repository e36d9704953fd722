"""The dummy ranker."""

from dataclasses import replace
from typing import cast

from scoreline.core.caching import cached_property
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.inference.baselines import Dummy, NoBaseline
from scoreline.core.tasks.ranking.rows.context import Queries
from scoreline.core.tasks.ranking.rows.queries import QueryRows
from scoreline.core.tasks.ranking.rows.rearranged import all_tied


class RandomOrder(Dummy):
    """The mean over all orders of the items that each query retrieved."""

    strategies = ("uniform",)

    @cached_property
    def _sample(self) -> RowSample[Queries]:
        return RowSample(all_tied(cast(QueryRows, self.observations.rows)), self.observations.sample.weights)

    def score(self, scorer: Scorer) -> Outcome:
        if "ties" not in scorer.options:
            raise NoBaseline("Its rule for ties rules out the mean over all orders.")
        return replace(scorer, options={**scorer.options, "ties": "average"}).compute(self._sample)
