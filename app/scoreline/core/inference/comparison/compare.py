"""Scores several models on the same rows, and tests their differences overall and in each slice."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Label
from scoreline.core.engine.evaluator import Evaluation, Slice, announce, complete, groups_of, score_all
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Analysis
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.differences import Difference, Scored, Tester
from scoreline.core.inference.comparison.models import Model, align_together, observe
from scoreline.core.limits import PERMUTATIONS, REPLY_VALUES
from scoreline.core.tasks.ranking.rows.queries import QueryRows

PERMUTED_ROWS = 5_000_000
MOST_UNASKED_SECONDS = 10.0
DRAWS_IN_A_TAIL = 5
VALUES_A_DIFFERENCE = 12


@dataclass
class Contest:
    """The models on all rows, or on those of one slice."""

    n: int
    models: list[Scored]
    differences: list[Difference]


@dataclass
class Comparison:
    overall: Contest
    n_dropped: int | None
    labels: list[Label] | None
    tester: Tester
    warnings: list[Notice]
    slices: list[tuple[dict[str, Any], Contest]] | None


def compare(
    task: Task,
    shared: Inputs,
    models: Sequence[Model],
    scorers: Sequence[Scorer] | None,
    analyses: Sequence[Analysis] = (),
    *,
    level: float = 0.95,
    permutations: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Without `scorers`, it takes those of the task's default set that can rank all the models."""
    aligned, models = align_together(shared, models, task.rows.unaligned)
    with np.errstate(all="ignore"):
        observed = observe(task.rows, aligned.inputs, models)
        first, pairs = observed[0], math.comb(len(models), 2)
        work.scored(len(first.rows) * len(models))
        scored, warnings = _score(task, scorers, models, observed)
        groups = groups_of(aligned.inputs, first)
        count = len(groups.keys) if groups else 0
        REPLY_VALUES.check((count + 1) * len(scored[0].results) * (pairs + len(models)) * VALUES_A_DIFFERENCE)
        tester = Tester(level, permutations or default_permutations(first.rows.size, pairs, level), seed)
        PERMUTATIONS.check(tester.permutations, "permutations")
        with models[0].blamed():
            seconds = {each.scorer.key: tester.seconds(each, first, len(models), count) for each in scored[0].results}
            if scorers is None and (slow := _too_slow(seconds)):
                message = f"Left out {', '.join(slow)}, which would take long to test here. Name them in metrics."
                warnings.append(Notice("skipped", message))
                scored = _only(seconds.keys() - slow, scored)
            what = f"{tester.permutations:,} permutations for {len(models)} models on {first.n:,} rows"
            work.expect(sum(seconds[each.scorer.key] for each in scored[0].results), what)
            sliced = _complete(scored, groups, analyses)
            overall = Contest(first.n, scored, tester.differences(scored))
            slices = list(_contests(scored, sliced, groups, tester)) if groups else None
    if pairs / (tester.permutations + 1) > 1 - level:
        message = f"{tester.permutations:,} permutations are too few to reach the level {level}. Ask for more."
        warnings.append(Notice("few_permutations", message))
    return Comparison(overall, aligned.n_dropped, first.rows.context.labels, tester, warnings, slices)


def evaluate_each(
    task: Task, shared: Inputs, models: Sequence[Model], scorers: Sequence[Scorer], analyses: Sequence[Analysis]
) -> list[Evaluation]:
    """Each model's results as a comparison gives them, with no test."""
    aligned, models = align_together(shared, models, task.rows.unaligned)
    with np.errstate(all="ignore"):
        observed = observe(task.rows, aligned.inputs, models)
        first = observed[0]
        work.scored(len(first.rows) * len(models))
        scored, warnings = _score(task, scorers, models, observed)
        with models[0].blamed():
            sliced = _complete(scored, groups_of(aligned.inputs, first), analyses)
    return [
        Evaluation(first.n, aligned.n_dropped, first.rows.context.labels, warnings, list(each.results), parts or None)
        for each, parts in zip(scored, sliced, strict=True)
    ]


def _complete(scored: Sequence[Scored], groups: Groups | None, analyses: Sequence[Analysis]) -> list[list[Slice]]:
    for each in scored:
        announce(each.results, each.observations, groups, analyses)
    sliced, size = [], 0
    for each in scored:
        sliced.append(complete(each.results, each.observations, groups, analyses) or [])
        size += sum(result.outcome.size for part in sliced[-1] for result in part.results)
        size += sum(result.outcome.size for result in each.results)
        REPLY_VALUES.check(size)
    return sliced


def default_permutations(rows: int, pairs: int, level: float) -> int:
    """Fewer on many rows or pairs, but always enough for a difference to survive Holm's adjustment."""
    affordable = min(max(PERMUTED_ROWS // (rows * pairs) // 1000, 1), 10) * 1000
    return min(max(affordable, round(DRAWS_IN_A_TAIL * pairs / (1 - level))), PERMUTATIONS.most)


def _score(
    task: Task, scorers: Sequence[Scorer] | None, models: Sequence[Model], observed: Sequence[Observations]
) -> tuple[list[Scored], list[Notice]]:
    scored, warnings = [], list(observed[0].rows.context.warnings)
    contested = {name for model in models for name in model.own}
    for model, observations in zip(models, observed, strict=True):
        with model.blamed(contested):
            found, skipped = score_all(task, scorers, observations.sample)
        scored.append(Scored(model.name, observations, found))
        warnings += skipped
    if scorers is None:
        ranking = ({each.scorer.key for each in model.results if each.is_ranked} for model in scored)
        scored = _only(set.intersection(*ranking), scored)
        if not scored[0].results:
            raise Invalid("missing_column", "No default metric suits every model. Send them the same fields.", "models")
    return scored, list(dict.fromkeys([*warnings, *_unequal_judgements(observed)]))


def _only(keys: Container[str], scored: Sequence[Scored]) -> list[Scored]:
    return [replace(model, results=[each for each in model.results if each.scorer.key in keys]) for model in scored]


def _too_slow(seconds: Mapping[str, float]) -> list[str]:
    """The quickest metric always stays."""
    most = max(MOST_UNASKED_SECONDS, min(seconds.values()))
    return [key for key, each in seconds.items() if each > most]


def _unequal_judgements(observed: Sequence[Observations]) -> Iterator[Notice]:
    rankings = [each.rows.ranking("average", None) for each in observed if isinstance(each.rows, QueryRows)]
    if any((ranking.relevant != rankings[0].relevant).any() for ranking in rankings[1:]):
        message = (
            "The models' rows hold different relevant items, and each is scored against its own, so recall, MAP and "
            "NDCG do not count what it missed. Send qrels, and a run for each model."
        )
        yield Notice("unequal_judgements", message)


def _contests(
    scored: Sequence[Scored], sliced: Sequence[Sequence[Slice]], groups: Groups, tester: Tester
) -> Iterator[tuple[dict[str, Any], Contest]]:
    splits = zip(*(groups.split(each.observations) for each in scored), strict=True)
    for parts, observed in zip(zip(*sliced, strict=True), splits, strict=True):
        models = list(map(Scored, (each.name for each in scored), observed, (part.results for part in parts)))
        differences = tester.differences(models)
        yield parts[0].key, Contest(parts[0].n, models, differences)
