"""Scores one model: resolves classes and options once, then runs the metrics overall and in each slice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Label
from scoreline.core.catalogue import default_scorers
from scoreline.core.engine.alignment import check_length, original_indices
from scoreline.core.engine.groups import Groups, spread
from scoreline.core.engine.observations import Observations, align
from scoreline.core.engine.outcome import CHARACTERS_A_VALUE
from scoreline.core.engine.results import Analysis, Result, score, score_part, undefined
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import REPLY_VALUES

SECONDS_A_RESULT = 1e-4
VALUES_A_RESULT = 10
"""What a result's options and field names add to a reply, counted as values."""


@dataclass
class Slice:
    key: dict[str, Any]
    n: int
    results: list[Result]


@dataclass
class Evaluation:
    n: int
    n_dropped: int | None
    labels: list[Label] | None
    warnings: list[Notice]
    results: list[Result]
    slices: list[Slice] | None = None


def evaluate(
    task: Task, inputs: Inputs, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis] = ()
) -> Evaluation:
    """Without `scorers`, the task's default set is scored."""
    aligned = align(task.rows.prepare(inputs), task.rows.unaligned)
    inputs = aligned.inputs
    with np.errstate(all="ignore"), original_indices(aligned.kept):
        context = task.rows.resolve(inputs)
        observations = Observations.of(task.rows.build(inputs, context), inputs)
        work.scored(len(observations.rows))
        results, notices = score_all(task, scorers, observations.sample)
        groups = groups_of(inputs, observations)
        announce(results, observations, groups, analyses)
        slices = complete(results, observations, groups, analyses)
    return Evaluation(observations.n, aligned.n_dropped, context.labels, [*context.warnings, *notices], results, slices)


def announce(
    results: Sequence[Result], observations: Observations, groups: Groups | None, analyses: Sequence[Analysis]
) -> None:
    """States the work that `complete` will do."""
    slices = len(groups.keys) if groups else 0
    if slices:
        # Each slice echoes the options, which a long label or list can make large.
        echoes = (len(repr(result.scorer.options)) // CHARACTERS_A_VALUE for result in results)
        REPLY_VALUES.check(slices * sum(max(echo, VALUES_A_RESULT) for echo in echoes), "group_by")
        work.expect(slices * len(results) * SECONDS_A_RESULT, f"{len(results)} metrics in each of {slices:,} groups")
    for analysis in analyses:
        analysis.announce(results, observations, slices)


def complete(
    results: Sequence[Result], observations: Observations, groups: Groups | None, analyses: Sequence[Analysis]
) -> list[Slice] | None:
    """Makes the analyses to the overall results, and scores the slices."""
    for analysis in analyses:
        analysis.add(results, observations)
    return score_slices(results, groups, observations, analyses) if groups else None


def score_all(task: Task, scorers: Sequence[Scorer] | None, sample: Sample[Any]) -> tuple[list[Result], list[Notice]]:
    """The results, and warnings of options that had no effect and of defaults that the data rules out."""
    context = sample.context
    results, refusals, size = [], dict[str, Invalid](), 0
    for scorer in scorers or default_scorers(task, context):
        work.checkpoint()
        try:
            result = score(scorer.settled(context), sample)
        except Invalid as refusal:
            if scorers:
                raise
            refusals[scorer.key] = refusal
            continue
        overruled = {name: value for name, value in scorer.options.items() if result.scorer.options[name] is None}
        result.warnings += context.remarks(overruled, [result.scorer.options]) if overruled else ()
        results.append(result)
        size += result.outcome.size
        REPLY_VALUES.check(size)
    if not results:
        raise next(iter(refusals.values()))
    by_cause: dict[str, list[str]] = {}
    for key, cause in refusals.items():
        by_cause.setdefault(cause.detail, []).append(key)
    skipped = [Notice("skipped", f"Left out {', '.join(keys)}. {detail}") for detail, keys in by_cause.items()]
    return results, [*skipped, *context.remarks(context.shared, [result.scorer.options for result in results])]


def groups_of(inputs: Inputs, observations: Observations) -> Groups | None:
    if not (columns := inputs.get("group_by")):
        return None
    for name, column in columns.items():
        check_length(f"group_by.{name}", column, "the data", len(observations.rows))
    return Groups.crossing(columns)


def score_slices(
    results: Sequence[Result], groups: Groups, observations: Observations, analyses: Sequence[Analysis]
) -> list[Slice]:
    slices, size = [], _size(results) + len(groups.keys) * len(results) * VALUES_A_RESULT
    for key, part in zip(groups.keys, groups.split(observations), strict=True):
        work.checkpoint()
        if part.weights is not None and not part.weights.any():
            scored = weightless(results)
        else:
            scored = [score_part(result, part.sample) for result in results]
            for analysis in analyses:
                analysis.add(scored, part)
        size += _size(scored)
        REPLY_VALUES.check(size, "group_by")
        slices.append(Slice(key, part.n, scored))
    add_spread(results, slices)
    return slices


def weightless(results: Sequence[Result]) -> list[Result]:
    return [undefined(result, "Every row of this group has weight 0.") for result in results]


def add_spread(results: Sequence[Result], slices: Sequence[Slice]) -> None:
    for place, result in enumerate(results):
        if result.value is not None:
            values = (part.results[place].value for part in slices)
            result.analyses["across_groups"] = spread([value for value in values if value is not None])


def _size(results: Iterable[Result]) -> int:
    return sum(result.outcome.size for result in results)
