"""Scores metrics on a sample, and says why a value is missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from scoreline.core.arrays import Label
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.errors import Invalid, Notice, quote_some


@dataclass
class Result:
    scorer: Scorer
    outcome: Outcome
    warnings: list[Notice]
    analyses: dict[str, Any] = field(default_factory=dict)
    """What is said about the value, by its field in the reply: `interval`, `baseline`, `p_value`, `across_groups`."""

    @property
    def value(self) -> float | None:
        """None for a metric that gives no single number, and NaN when that number is undefined."""
        return None if self.outcome.value is None else float(self.outcome.value)

    @property
    def is_ranked(self) -> bool:
        """Whether it is one number, of which more or less is better."""
        return self.value is not None and self.scorer.better is not None

    def explain(self, gap: Notice) -> None:
        """Says why an analysis is null. Nobody expects one of a matrix or table that came with the default set."""
        if self.value is not None or not self.scorer.is_default:
            self.warnings.append(gap)


class Analysis(Protocol):
    """Something that a request asks to know about each result, overall and in each slice."""

    def announce(self, results: Sequence[Result], observations: Observations, slices: int) -> None:
        """State the work for the whole request before any of it starts."""

    def add(self, results: Sequence[Result], observations: Observations) -> None: ...


def score(scorer: Scorer, sample: Sample[Any]) -> Result:
    outcome = scorer.compute(sample)
    warnings = list(outcome.warnings)
    if not any(notice.code == "undefined" for notice in warnings) and (
        where := _undefined(outcome, sample.context.labels)
    ):
        warnings.append(Notice("undefined", f"{scorer.metric.name} {where}: it is {when_undefined(scorer)}."))
    return Result(scorer, outcome, warnings)


def when_undefined(scorer: Scorer) -> str:
    return f"undefined when {scorer.metric.undefined or 'the numbers pass the range of float64'}"


def score_part(whole: Result, sample: Sample[Any]) -> Result:
    """The same metric on some of the rows. What would refuse those rows alone only makes this result undefined."""
    try:
        return score(whole.scorer, sample)
    except Invalid as refusal:
        if refusal.code == "limit_exceeded":
            raise
        return undefined(whole, refusal.detail)


def undefined(like: Result, why: str) -> Result:
    return Result(like.scorer, Outcome(None if like.value is None else math.nan), [Notice("undefined", why)])


def _undefined(outcome: Outcome, labels: list[Label] | None) -> str | None:
    if outcome.value is not None and not math.isfinite(outcome.value):
        return "has no value"
    if outcome.values is not None and (absent := np.flatnonzero(~np.isfinite(outcome.values))).size:
        if labels is not None and len(labels) == len(outcome.values):
            return f"has no value for {quote_some(labels[place] for place in absent)}"
        return "has no value in some places"
    for table in (outcome.table, outcome.curve):
        for heading, column in (table or {}).items():
            if heading != "threshold" and isinstance(column, np.ndarray) and column.dtype.kind == "f":
                gaps = ~np.isfinite(column)
                if table is outcome.curve and table and "threshold" in table and len(gaps) > 1:
                    # The point before any threshold may lack a value by nature, as the lift of no rows does.
                    gaps &= np.isfinite(table["threshold"])
                if gaps.any():
                    return f"has gaps in {heading}"
    return None
