"""Runs a scorer on all the rows, on one group or on a batch of groups, and says why a value is missing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Label
from scoreline.core.engine.notices import has_code, notices, notices_by_cause
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample, Unbatched
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.limits import REPLY_VALUES


def score(scorer: Scorer, sample: Sample[Any], size: int | None = None) -> Result:
    """`size` is the number of groups in the sample."""
    outcome = scorer.compute(sample)
    result = Result(scorer, outcome, list(outcome.warnings), {**(outcome.details or {})}, size)
    if size is not None and outcome.value is not None:
        outcome.value = np.broadcast_to(outcome.value, size)
    if size is not None or outcome.size > 1 or not math.isfinite(outcome.value or 0):
        result.warnings += _undefined(result, sample.context.labels)
    return result


def _score_like(whole: Result, sample: Sample[Any], size: int | None = None) -> Result:
    scorer = whole.scorer
    if scorer.metric.handed_down is None:
        return score(scorer, sample, size)
    options = {**scorer.options, **scorer.metric.handed_down(whole.outcome)}
    return replace(score(replace(scorer, options=options), sample, size), scorer=scorer)


def score_alone(whole: Result, sample: Sample[Any]) -> Result:
    """The same metric on other rows. What would refuse those rows alone only makes this result undefined."""
    try:
        return _score_like(whole, sample)
    except Invalid as refusal:
        if refusal.code == "limit_exceeded":
            raise
        outcome = Outcome(None if whole.outcome.value is None else math.nan)
        return Result(whole.scorer, outcome, [Notice("undefined", refusal.detail)])


def score_part(whole: Result, part: Observations) -> Result:
    """The same for one group, or for a batch of them."""
    if not part.groups:
        return score_alone(whole, part.sample)
    if whole.is_regular:
        with suppress(Unbatched, Invalid):
            return _score_like(whole, part.sample, len(part.groups))
    return Result.gathered(whole, len(part.groups), _in_turn(whole, part))


def _in_turn(whole: Result, batch: Observations) -> Iterator[tuple[int, Result]]:
    size = 0
    for group, part in enumerate(batch.each):
        result = score_alone(whole, part.sample)
        size += 0 if whole.is_regular else result.outcome.size - 1
        REPLY_VALUES.check(size, "group_by")
        yield group, result


def when_undefined(scorer: Scorer) -> str:
    return f"undefined when {scorer.metric.undefined or 'the numbers pass the range of float64'}"


def _undefined(result: Result, labels: list[Label] | None) -> Iterator[Notice]:
    """One warning at most for each group, and none where the formula gave its own."""
    outcome, unexplained = result.outcome, ~has_code(result.warnings, "undefined", result.shape)

    def saying(what: str) -> str:
        return f"{result.scorer.metric.name} {what}: it is {when_undefined(result.scorer)}."

    def lacking(absent: Bools) -> str:
        if labels is None or len(labels) != len(absent):
            return saying("has no value in some places")
        return saying(f"has no value for {quote_some(labels[place] for place in np.flatnonzero(absent))}")

    if outcome.value is not None:
        yield from notices(unexplained & ~np.isfinite(outcome.value), "undefined", saying("has no value"))
        unexplained &= np.isfinite(outcome.value)
    if outcome.values is not None:
        absent = ~np.isfinite(outcome.values)
        yield from notices_by_cause(unexplained & absent.any(axis=-1), "undefined", absent, lacking)
        unexplained &= ~absent.any(axis=-1)
    for table in (outcome.table, outcome.curve):
        for heading, column in (table or {}).items():
            if heading != "threshold" and isinstance(column, np.ndarray) and column.dtype.kind == "f":
                gaps = ~np.isfinite(column)
                if table is outcome.curve and table and "threshold" in table and len(gaps) > 1:
                    # The point before any threshold may lack a value by nature, as the lift of no rows does.
                    gaps &= np.isfinite(table["threshold"])
                if gaps.any():
                    yield from notices(unexplained & gaps.any(axis=-1), "undefined", saying(f"has gaps in {heading}"))
                    unexplained &= ~gaps.any(axis=-1)
