"""Scores several models on the same rows, and tests their differences overall and in each group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias, get_args

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, evaluate_models, unused_columns
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.prepared import Model
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.inference.comparison.differences import is_permuted, tested, untested
from scoreline.core.inference.comparison.paired_permutation import PERMUTATION
from scoreline.core.inference.comparison.pairs import PairSettings
from scoreline.core.inference.dependence import serial_warnings
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.multiplicity import counts_where, holm, rows_needed
from scoreline.core.limits import GROUP_VALUES, PERMUTATIONS

Verdict: TypeAlias = Literal["a_better", "b_better", "inconclusive", "undefined"]
VERDICTS = np.array(get_args(Verdict), object)
FIELDS = ("low", "high", "p_value", "p_adjusted", "method", "verdict", "rows_needed", "n_fixed", "n_broken")
"""Those of a difference, in the order of the reply."""

PERMUTED_ROWS = 5_000_000
MOST_UNASKED_ROWS = 100_000_000
"""Rows times permutations: a few seconds for each metric."""

DRAWS_IN_A_TAIL = 5
VALUES_A_DIFFERENCE = 8


@dataclass(frozen=True)
class PairDifference:
    a: str
    b: str
    result: Result
    """Its value is a minus b, and its analyses are the interval, the test and the verdict."""


@dataclass(frozen=True)
class Comparison:
    evaluations: list[Evaluation]
    differences: list[PairDifference]
    """For each metric, each pair in the order sent."""

    slices: list[PairDifference]
    """The same, as columns over the groups, if there are any."""

    settings: PairSettings
    warnings: list[Notice]

    @property
    def n(self) -> int:
        return self.evaluations[0].n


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
    repeats: int | None = None,
) -> Comparison:
    """Without `scorers`, it takes those of the task's default set that can rank all the models."""
    evaluations = evaluate_models(task, shared, models, scorers, analyses)
    first = evaluations[0]
    pairs = math.comb(len(models), 2)
    groups = len(first.slices or ())
    rows = first.observations.rows
    GROUP_VALUES.check(groups * len(first.results) * pairs * VALUES_A_DIFFERENCE, "group_by")
    settings = PairSettings(level, permutations or default_permutations(rows.size, pairs, level), seed, folds, repeats)
    if folds and repeats:
        _check_scores_of_folds(first, folds, repeats)
    PERMUTATIONS.check(settings.permutations, "permutations")
    warnings = [*first.warnings, *rows.remarks_beside([each.observations.rows for each in evaluations[1:]])]
    sent = {name: column for model in models for name, column in model.inputs(task, shared).items()}
    warnings += unused_columns(task, sent, first.results, analyses, is_tested=True)
    if scorers is None and pairs * settings.permutations * (rows.size + 100 * groups) > MOST_UNASKED_ROWS:
        warnings += _leave_out_permuted(evaluations)
    names = [each.model.name for each in evaluations]
    observed = [each.observations for each in evaluations]
    with np.errstate(all="ignore"), first.model.blamed():
        evidence = list(map(Evidence, observed))
        differences: list[PairDifference] = []
        for own in zip(*(each.results for each in evaluations), strict=True):
            differences += _judged(tested(own, ..., evidence, settings), own, names, first.n, level)
        slices: list[PairDifference] = []
        if first.slices:
            by_metric = list(zip(*(each.slices.results for each in evaluations if each.slices), strict=True))
            found = tested_groups(by_metric, observed, first.slices.groups, settings)
            for results, own in zip(found, by_metric, strict=True):
                slices += _judged(results, own, names, first.slices.n, level)
        serial = (serial_warnings(each.results, each.observations) for each in evaluations)
        warnings += next(filter(None, serial), [])
    # The least p-value that drawn permutations give must survive Holm's adjustment.
    if pairs * max(groups, 1) / (settings.permutations + 1) > 1 - settings.strict.level and any(
        map(_is_drawn, differences)
    ):
        message = f"{settings.permutations:,} permutations are too few for a verdict. Ask for more."
        warnings.append(Notice("few_permutations", message))
    return Comparison(evaluations, differences, slices, settings, warnings)


def _is_drawn(difference: PairDifference) -> bool:
    said = difference.result.analyses
    return is_permuted(difference.result.scorer) and said["method"] == PERMUTATION and np.isfinite(said["p_value"])


def _check_scores_of_folds(evaluation: Evaluation, folds: int, repeats: int) -> None:
    """All the rows are one cross-validation, or each group is."""
    sent = evaluation.n + (evaluation.n_dropped or 0)
    slices = evaluation.slices
    if sent == folds * repeats or (slices and slices.n.max() == folds * repeats):
        return
    detail = (
        f"{folds:,} folds with repeats of {repeats:,} give {folds * repeats:,} scores, but there are {sent:,}. Send "
        "repeats if the rows are the scores of folds. If they are those of single cases, name the case in unit."
    )
    raise Invalid("conflicting_options", detail, "repeats")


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


def tested_groups(
    by_metric: Sequence[Sequence[Result]], observed: Sequence[Observations], groups: Groups, settings: PairSettings
) -> list[list[Result]]:
    """For each metric, each pair's difference in each group, given each model's results and rows."""
    found = [[untested(own[0].scorer, own[0].shape) for _ in combinations(own, 2)] for own in by_metric]
    width = max(each.rows.width for each in observed)
    for batches in zip(*(each.batches(groups, width) for each in observed), strict=True):
        place, first = batches[0]
        if not first.has_weight:
            continue
        evidence = [Evidence(batch) for _, batch in batches]
        for own, results in zip(by_metric, found, strict=True):
            for result, part in zip(results, tested(own, place, evidence, settings), strict=True):
                np.asarray(result.outcome.value)[place] = part.outcome.value
                result.absorb(place, part)
    return found


def _judged(
    differences: Sequence[Result], own: Sequence[Result], names: Sequence[str], n: Ints | int, level: float
) -> Iterator[PairDifference]:
    """Completes each pair's difference and gives each model its `rank`. All pairs and groups are one family."""
    scorer = own[0].scorer
    name = scorer.metric.name
    adjusted = holm(np.array([each.analyses["p_value"] for each in differences]))
    family = int(np.isfinite(adjusted).sum())
    is_defined = [np.isfinite(np.array(each.outcome.value, float)) for each in own]
    beats = np.zeros((len(own), len(own), *own[0].shape), np.bool_)
    for (a, b), result, p_adjusted in zip(combinations(range(len(own)), 2), differences, adjusted, strict=True):
        difference = np.asarray(result.outcome.value)
        is_judged = np.isfinite(p_adjusted) & (scorer.better is not None)
        is_decided = is_judged & (p_adjusted <= 1 - level + 1e-15)
        beats[a, b] = is_decided & ((difference > 0) == (scorer.better == "higher"))
        beats[b, a] = is_decided & ~beats[a, b]
        said = result.analyses
        said["p_adjusted"] = p_adjusted
        said["verdict"] = VERDICTS[np.select([beats[a, b], beats[b, a], is_judged], range(3), 3)]
        # A metric with no interval, such as a maximum, does not settle as the rows grow.
        distance = difference * (is_judged & ~is_decided & bool(scorer.metric.interval))
        said["rows_needed"] = rows_needed(n, distance, said["high"] - said["low"], level, family)
        result.analyses = {field: said[field] for field in FIELDS}
        if own[0].outcome.value is None:
            result.explain("undefined", f"{name} gives no single value to compare.")
        else:
            for model in (a, b):
                result.explain("undefined", f"{name} is undefined for {quote(names[model])}.", ~is_defined[model])
            overflows = is_defined[a] & is_defined[b] & ~np.isfinite(difference)
            result.explain("undefined", f"{name} is undefined for so large a difference.", overflows)
            is_aimless = np.isfinite(p_adjusted) & ~is_judged
            result.explain("no_direction", f"Neither a higher nor a lower {name} is better.", is_aimless)
        yield PairDifference(names[a], names[b], result)
    for model, result in enumerate(own):
        places = {"low": 1 + beats[:, model].sum(axis=0), "high": len(own) - beats[model].sum(axis=0)}
        is_ranked = is_defined[model] & result.is_ranked
        result.analyses["rank"] = {end: counts_where(is_ranked, each) for end, each in places.items()}
