"""Scores several models on the same rows, and tests their differences overall and in each group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import NormalDist
from typing import Literal, TypeAlias, get_args

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, Slices, evaluate_models, unused_columns
from scoreline.core.engine.outcome import notices
from scoreline.core.engine.prepared import Model
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice, quote
from scoreline.core.inference.comparison.differences import is_permuted, tested, untested
from scoreline.core.inference.comparison.paired_permutation import PERMUTATION
from scoreline.core.inference.comparison.pairs import Settings
from scoreline.core.inference.dependence import serial_warnings
from scoreline.core.inference.intervals.endpoints import critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.multiplicity import holm
from scoreline.core.limits import GROUP_VALUES, PERMUTATIONS

PERMUTED_ROWS = 5_000_000
MOST_UNASKED_ROWS = 100_000_000
"""Rows times permutations: a few seconds for each metric."""

DRAWS_IN_A_TAIL = 5
VALUES_A_DIFFERENCE = 7


@dataclass(frozen=True)
class Difference:
    a: str
    b: str
    result: Result
    """Its value is a minus b, and its analyses are the interval, the test and the verdict."""


@dataclass(frozen=True)
class Comparison:
    evaluations: list[Evaluation]
    differences: list[Difference]
    """For each metric, each pair in the order sent."""

    slices: list[Difference] | None
    """The same, as columns over the groups."""

    settings: Settings
    warnings: list[Notice]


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
    folds: int | None = None,
) -> Comparison:
    """Without `scorers`, it takes those of the task's default set that can rank all the models."""
    evaluations = evaluate_models(task, shared, models, scorers, analyses)
    first, pairs = evaluations[0], math.comb(len(models), 2)
    groups, rows = len(first.slices or ()), first.observations.rows
    GROUP_VALUES.check(groups * len(first.results) * pairs * VALUES_A_DIFFERENCE, "group_by")
    settings = Settings(level, permutations or default_permutations(rows.size, pairs, level), seed)
    PERMUTATIONS.check(settings.permutations, "permutations")
    warnings = [*first.warnings, *rows.remarks_beside([each.observations.rows for each in evaluations[1:]])]
    sent = {name: column for model in models for name, column in model.inputs(task, shared).items()}
    warnings += unused_columns(task, sent, first.results, analyses, is_tested=True)
    if scorers is None and pairs * settings.permutations * (rows.size + 100 * groups) > MOST_UNASKED_ROWS:
        warnings += _leave_out_permuted(evaluations)
    with np.errstate(all="ignore"), first.model.blamed():
        strict = replace(settings, level=stricter_level(level, folds)) if folds else settings
        differences = _judged(_tested_whole(evaluations, strict), evaluations, None, level, folds)
        sliced = [each.slices for each in evaluations if each.slices]
        slices = (
            _judged(_tested_groups(evaluations, sliced, strict), evaluations, sliced, level, folds) if sliced else None
        )
        warnings += [*_serial(evaluations), *_few_permutations(differences, pairs * max(groups, 1), strict)]
    return Comparison(evaluations, differences, slices, settings, warnings)


def default_permutations(rows: int, pairs: int, level: float) -> int:
    """Fewer on many rows or pairs, but always enough for a difference to survive Holm's adjustment."""
    affordable = min(max(PERMUTED_ROWS // (rows * pairs) // 1000, 1), 10) * 1000
    return min(max(affordable, round(DRAWS_IN_A_TAIL * pairs / (1 - level))), PERMUTATIONS.most)


def _leave_out_permuted(evaluations: Sequence[Evaluation]) -> Iterator[Notice]:
    """Leaves out the metrics that are scored anew for every permutation. If there are no others, they stay."""
    slow = [result.scorer.key for result in evaluations[0].results if is_permuted(result.scorer)]
    if 0 < len(slow) < len(evaluations[0].results):
        for results in (part.results for each in evaluations for part in (each, each.slices) if part):
            results[:] = [result for result in results if result.scorer.key not in slow]
        yield Notice(
            "skipped", f"Left out {', '.join(slow)}, which would take long to test here. Name them in metrics."
        )


def _tested_whole(evaluations: Sequence[Evaluation], settings: Settings) -> list[list[Result]]:
    """For each metric, each pair's difference."""
    evidence = [Evidence(each.observations) for each in evaluations]
    return [tested(own, ..., evidence, settings) for own in zip(*(each.results for each in evaluations), strict=True)]


def _tested_groups(
    evaluations: Sequence[Evaluation], sliced: Sequence[Slices], settings: Settings
) -> list[list[Result]]:
    by_metric, groups = list(zip(*(each.results for each in sliced), strict=True)), sliced[0].groups
    found = [[untested(own[0].scorer, own[0].shape) for _ in combinations(own, 2)] for own in by_metric]
    width = max(each.observations.rows.width for each in evaluations)
    for batches in zip(*(each.observations.batches(groups, width) for each in evaluations), strict=True):
        place, evidence = batches[0][0], [Evidence(batch) for _, batch in batches]
        for own, results in zip(by_metric, found, strict=True) if batches[0][1].has_weight else ():
            for result, part in zip(results, tested(own, place, evidence, settings), strict=True):
                np.asarray(result.outcome.value)[place] = part.outcome.value
                result.absorb(place, part)
    return found


def _judged(
    found: list[list[Result]],
    evaluations: Sequence[Evaluation],
    sliced: Sequence[Slices] | None,
    level: float,
    folds: int | None,
) -> list[Difference]:
    names, differences = [each.model.name for each in evaluations], []
    by_model = [each.results for each in sliced] if sliced else [each.results for each in evaluations]
    for results, own in zip(found, zip(*by_model, strict=True), strict=True):
        for (a, b), result in zip(combinations(names, 2), results, strict=True):
            differences.append(Difference(a, b, result))
            if folds:
                result.analyses["p_value"] = corrected(result.analyses["p_value"], folds)
        judge(results, own, names, level)
    return differences


def _serial(evaluations: Sequence[Evaluation]) -> list[Notice]:
    found = (serial_warnings([result.scorer for result in each.results], each.observations) for each in evaluations)
    return next(filter(None, found), [])


def _few_permutations(differences: Sequence[Difference], family: int, settings: Settings) -> Iterator[Notice]:
    """The least p-value that drawn permutations give must survive Holm's adjustment."""
    results = (each.result for each in differences if is_permuted(each.result.scorer))
    is_drawn = any(each.analyses["method"] == PERMUTATION and np.isfinite(each.analyses["p_value"]) for each in results)
    if is_drawn and family / (settings.permutations + 1) > 1 - settings.level:
        yield Notice(
            "few_permutations", f"{settings.permutations:,} permutations are too few for a verdict. Ask for more."
        )


Verdict: TypeAlias = Literal["a_better", "b_better", "inconclusive", "undefined"]
VERDICTS = np.array(get_args(Verdict), object)


def judge(differences: Sequence[Result], own: Sequence[Result], names: Sequence[str], level: float) -> None:
    """Completes each pair's difference and gives each model its `rank`. All pairs and groups are one family."""
    scorer = own[0].scorer
    adjusted = holm(np.array([each.analyses["p_value"] for each in differences]))
    is_defined = [np.isfinite(np.nan if each.outcome.value is None else each.outcome.value) for each in own]
    beaten_by, beats = np.zeros((2, len(own), *own[0].shape), np.intp)
    for (a, b), result, p_adjusted in zip(combinations(range(len(own)), 2), differences, adjusted, strict=True):
        is_tested = np.isfinite(p_adjusted)
        is_decided = (p_adjusted <= 1 - level + 1e-15) & (scorer.better is not None)
        is_ahead = (np.asarray(result.outcome.value) > 0) == (scorer.better == "higher")
        cases = [is_decided & is_ahead, is_decided, is_tested & (scorer.better is not None)]
        said = result.analyses
        result.analyses = {
            **{name: said[name] for name in ("low", "high", "p_value")},
            "p_adjusted": p_adjusted,
            "method": said["method"],
            "verdict": VERDICTS[np.select(cases, range(3), 3)],
        }
        for winner, loser, won in ((a, b, is_decided & is_ahead), (b, a, is_decided & ~is_ahead)):
            beats[winner] += won
            beaten_by[loser] += won
        name = scorer.metric.name
        if own[0].outcome.value is None:
            result.warnings += notices(np.True_, "undefined", f"{name} gives no single value to compare.")
            continue
        for model in (a, b):
            result.warnings += notices(
                ~is_defined[model], "undefined", f"{name} is undefined for {quote(names[model])}."
            )
        overflows = is_defined[a] & is_defined[b] & ~np.isfinite(np.asarray(result.outcome.value))
        result.warnings += notices(overflows, "undefined", f"{name} is undefined for so large a difference.")
        if scorer.better is None:
            result.warnings += notices(is_tested, "no_direction", f"Neither a higher nor a lower {name} is better.")
    for result, defined, above, below in zip(own, is_defined, beaten_by, beats, strict=True):
        places = {"low": 1 + above, "high": len(own) - below}
        is_ranked = defined & result.is_ranked
        result.analyses["rank"] = {end: np.where(is_ranked, each, np.array(None)) for end, each in places.items()}


def stricter_level(level: float, folds: int) -> float:
    return min(1 - 2 * NormalDist().cdf(-_widening(folds) * critical(level)), math.nextafter(1, 0))


def corrected(p_values: Floats, folds: int) -> Floats:
    from scipy.special import ndtr, ndtri

    return np.asarray(2 * ndtr(ndtri(p_values / 2) / _widening(folds)))


def _widening(folds: int) -> float:
    return math.sqrt(1 + folds / (folds - 1))
