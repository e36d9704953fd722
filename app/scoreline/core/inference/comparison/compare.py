"""Scores several models on the same rows, and tests their differences overall and in each slice."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Label
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.evaluator import Evaluation, evaluate_models
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.models import Model
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.differences import Difference, Scored, Tester
from scoreline.core.limits import PERMUTATIONS, REPLY_VALUES
from scoreline.core.tasks.ranking.rows.queries import QueryRows

PERMUTED_ROWS = 5_000_000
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
    groups: Groups | None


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
    evaluations = evaluate_models(task, shared, models, scorers, analyses)
    first, pairs = evaluations[0], math.comb(len(models), 2)
    REPLY_VALUES.check((len(first.slices or ()) + 1) * len(first.results) * (pairs + len(models)) * VALUES_A_DIFFERENCE)
    tester = Tester(level, permutations or default_permutations(first.observations.rows.size, pairs, level), seed)
    PERMUTATIONS.check(tester.permutations, "permutations")
    with np.errstate(all="ignore"), first.model.blamed():
        warnings = [*first.warnings, *_unequal_judgements([each.observations for each in evaluations])]
        scored = [Scored(each.model.name, each.observations, each.results) for each in evaluations]
        seconds = (
            tester.seconds(each, first.observations, len(models), len(first.slices or ())) for each in first.results
        )
        work.expect(sum(seconds), f"{tester.permutations:,} permutations for {len(models)} models on {first.n:,} rows")
        overall = Contest(first.n, scored, tester.differences(scored))
        slices = list(_contests(evaluations, tester)) if first.slices else None
    if pairs / (tester.permutations + 1) > 1 - level:
        message = f"{tester.permutations:,} permutations are too few to reach the level {level}. Ask for more."
        warnings.append(Notice("few_permutations", message))
    groups = first.slices.groups if first.slices else None
    return Comparison(overall, first.n_dropped, first.labels, tester, warnings, slices, groups)


def default_permutations(rows: int, pairs: int, level: float) -> int:
    """Fewer on many rows or pairs, but always enough for a difference to survive Holm's adjustment."""
    affordable = min(max(PERMUTED_ROWS // (rows * pairs) // 1000, 1), 10) * 1000
    return min(max(affordable, round(DRAWS_IN_A_TAIL * pairs / (1 - level))), PERMUTATIONS.most)


def _unequal_judgements(observed: Sequence[Observations]) -> Iterator[Notice]:
    rankings = [each.rows.ranking("average", None) for each in observed if isinstance(each.rows, QueryRows)]
    if any((ranking.relevant != rankings[0].relevant).any() for ranking in rankings[1:]):
        message = (
            "The models' rows hold different relevant items, and each is scored against its own, so recall, MAP and "
            "NDCG do not count what it missed. Send qrels, and a run for each model."
        )
        yield Notice("unequal_judgements", message)


def _contests(evaluations: Sequence[Evaluation], tester: Tester) -> Iterator[tuple[dict[str, Any], Contest]]:
    sliced = [(each.slices, each.observations.split(each.slices.groups)) for each in evaluations if each.slices]
    slices, splits = zip(*sliced, strict=True)
    for parts, observed in zip(zip(*slices, strict=True), zip(*splits, strict=True), strict=True):
        names = (each.model.name for each in evaluations)
        models = list(map(Scored, names, observed, (part.results for part in parts)))
        differences = tester.differences(models)
        yield parts[0].key, Contest(parts[0].n, models, differences)
