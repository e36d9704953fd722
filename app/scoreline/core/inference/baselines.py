"""Adds to each result the value that a model which ignores its input would reach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, when_undefined
from scoreline.core.engine.summaries.base import Unbatched
from scoreline.core.engine.task import Dummy, DummyChoice, Task
from scoreline.core.errors import Invalid


class NoBaseline(Exception):
    """Its argument is a sentence that says why."""


@dataclass(frozen=True)
class Baseline(DummyChoice, Analysis):
    dummy: type[Dummy] | None = None

    name = "baseline"
    reads_links = False
    by_group = True

    def for_task(self, task: Task) -> Self:
        if self.strategy is not None and not (task.dummy and self.strategy in task.dummy.strategies):
            known = f"It takes {', '.join(task.dummy.strategies)}." if task.dummy else "It has no dummy model."
            detail = f"The baseline {self.strategy} has no meaning in {task.name}. {known}"
            raise Invalid("invalid_option", detail, "baseline")
        return replace(self, dummy=task.dummy)

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        if observations.groups and self.dummy and not self.dummy.by_group:
            return self.add_in_turn(results, observations)
        dummy = self.dummy(observations, self) if self.dummy else None
        unbatched = []
        for result in results:
            try:
                self._fill(result, dummy)
            except Unbatched:
                unbatched.append(result)
            except NoBaseline as why:
                result.explain("no_baseline", f"{result.scorer.metric.name} has no baseline. {why}")
        return self.add_in_turn(unbatched, observations)

    def _fill(self, result: Result, dummy: Dummy | None) -> None:
        scorer = result.scorer.bare()
        value = result.outcome.value
        result.analyses["baseline"] = np.full(result.shape, np.nan)
        if result.size and (not scorer.grouped or (value is None and result.outcomes)):
            raise Unbatched
        if value is None and result.outcome.values is None:
            raise NoBaseline("Only a value has one.")
        if dummy is None:
            raise NoBaseline(f"There is no dummy model in {scorer.metric.task}.")
        try:
            outcome = dummy.score(scorer)
        except Invalid as refusal:
            if refusal.code == "limit_exceeded":
                raise
            raise Unbatched if result.size else NoBaseline(f"For the dummy model: {refusal.detail}") from None
        if outcome.value is None or value is None:
            result.analyses["baseline_values"] = outcome.values
            return
        result.analyses["baseline"] = np.broadcast_to(outcome.value, result.shape)
        why = f"{scorer.metric.name} has no baseline. For the dummy model it is {when_undefined(scorer)}."
        result.explain("no_baseline", why, np.isfinite(value) & ~np.isfinite(outcome.value))
