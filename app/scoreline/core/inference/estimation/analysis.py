"""Measures the labelled rows as any request does, and adds an estimate over all rows to each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Ints, grouping_order, spans_of, tally, total_weight
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Enclosing, Evaluation, Slices, score_models, score_slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import FEWEST_UNITS, Observations, time_blocks
from scoreline.core.engine.outcome import GroupNotice, Outcome, notices
from scoreline.core.engine.prepared import LONE, PreparedRows, rows_to_keep
from scoreline.core.engine.results import Result, put_fields
from scoreline.core.engine.rows import Inputs, required
from scoreline.core.engine.task import Task
from scoreline.core.engine.unlabelled import UNLABELLED
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.estimation.completion import Completion
from scoreline.core.inference.estimation.estimator import TABLES, Estimator, fields_of
from scoreline.core.limits import REPLY_VALUES

CALIBRATING, BESIDE = "reference_where", "beside"
"""The second marks the rows that `where` leaves out, and which only calibrate."""

DOUBTED_ROWS = 10_000
BLOCK_PARTS = 3
WITHOUT_TIME = Notice(
    "unused_column",
    "The range of an estimate allows for time only without unit, and where the labelled rows span enough times. "
    "Here it may be too narrow if neighbouring rows turn out alike.",
)
NO_LABEL = Notice("undefined", "No row here has a label yet, so there is only an estimate.")


@dataclass(frozen=True)
class Estimates(Enclosing):
    level: float = 0.95
    seed: int = 0

    name = "estimate"

    def evaluate(
        self, task: Task, inputs: Inputs, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
    ) -> Evaluation:
        kind = task.truth_model
        assert kind
        prepared = PreparedRows.of(task, _marked(task, inputs, kind.field))
        inputs = prepared.inputs
        unlabelled = inputs[UNLABELLED].values
        everyone = prepared.observed[0]
        groups = prepared.groups

        labelled = np.flatnonzero(~unlabelled & inputs[CALIBRATING].values if CALIBRATING in inputs else ~unlabelled)
        measured = reference = everyone.take(labelled)
        if not len(labelled) or not reference.has_weight:
            raise _no_labels(CALIBRATING if CALIBRATING in inputs else kind.field)
        linked = _in_blocks(everyone, labelled)
        learned_from = reference if linked is everyone else linked.take(labelled)
        estimator = Estimator.fit(kind, learned_from, self.level, self.seed)
        whole = Completion(estimator.model, linked, unlabelled)
        if BESIDE in inputs:
            if not len(own := np.flatnonzero(~inputs[BESIDE].values)):
                raise Invalid("empty", "Every row that where keeps has a missing value or a count of 0.", "where")
            whole, groups = whole.take(own), _only(groups, own) if groups else None
        if CALIBRATING in inputs:
            labelled = own[whole.places[0]] if BESIDE in inputs else whole.places[0]
            measured = everyone.take(labelled)

        among = replace(groups, codes=groups.codes.take(whole.places[0])) if groups else None
        if has_labels := len(labelled) > 0 and measured.has_weight:
            part = replace(prepared, models=[prepared.models[0].among(labelled)], observed=[measured], groups=among)
            (evaluation,) = score_models(part, scorers, analyses)
        else:
            # Other rows settle the options and the shape of each result.
            (evaluation,) = score_models(
                replace(prepared, models=[LONE], observed=[reference], groups=None), scorers, []
            )
            slices = score_slices(evaluation.results, measured, among, []) if among else None
            evaluation = replace(evaluation, observations=measured, slices=slices)

        _add_to_whole(evaluation, whole, estimator)
        if everyone.time is not None and linked is everyone:
            evaluation.warnings.append(WITHOUT_TIME)
        if groups and evaluation.slices:
            evaluation.slices = _with_estimates(evaluation.slices, evaluation.results, whole, groups, estimator)
        for result in () if has_labels else evaluation.results:
            result.outcome, result.warnings = Outcome(None if result.value is None else np.nan), [NO_LABEL]
        return evaluation


def _in_blocks(everyone: Observations, labelled: Ints) -> Observations:
    """With neighbours in time as units, where the labelled rows can tell how alike those are."""
    if everyone.time is None or everyone.unit is not None:
        return everyone
    blocks = time_blocks(everyone.time, parts=BLOCK_PARTS)
    has_enough = np.count_nonzero(np.bincount(blocks[labelled]) > 1) >= FEWEST_UNITS
    return replace(everyone, unit=blocks) if has_enough else everyone


def _add_to_whole(evaluation: Evaluation, whole: Completion, estimator: Estimator) -> None:
    evaluation.n_unlabelled = int(total_weight(len(whole.places[1]), whole.awaited))
    if len(places := whole.places[1]):
        some = whole.observations.rows.take(places[:: len(places) // DOUBTED_ROWS + 1])
        evaluation.warnings += whole.model.doubts(some)
    for result, found in zip(evaluation.results, estimator.estimate(evaluation.results, whole), strict=True):
        result.analyses["estimate"] = found or None


def _with_estimates(
    slices: Slices, wholes: Sequence[Result], whole: Completion, groups: Groups, estimator: Estimator
) -> Slices:
    """The estimate of a group that has all its labels is what was measured."""
    n_unlabelled = tally(groups.codes.take(whole.places[1]), len(groups), whole.awaited).astype(np.intp)
    estimates, numbers = list(map(_as_measured, slices.results)), np.flatnonzero(n_unlabelled)
    for figures in (figures for estimate in estimates for figures in estimate.values()):
        figures[numbers] = np.nan
    members, size = np.flatnonzero((n_unlabelled > 0).take(groups.codes)), 0
    if len(numbers) > 1:
        members = members.take(grouping_order(groups.codes.take(members), len(groups)))
    for group, span in zip(numbers.tolist(), spans_of(groups.lengths[numbers]), strict=False):
        for estimate, found in zip(estimates, estimator.estimate(wholes, whole.take(members[span])), strict=True):
            size += sum(len(each) for name in TABLES if name in found for each in found[name].item().values())
            REPLY_VALUES.check(size, "group_by")
            put_fields(estimate, found, group, len(groups))
    for column, estimate in zip(slices.results, estimates, strict=True):
        column.analyses["estimate"] = estimate or np.full(len(groups), None)
        _explain(column, (slices.n == 0) & (n_unlabelled > 0))
    return replace(slices, n_unlabelled=n_unlabelled)


def _as_measured(column: Result) -> dict[str, Any]:
    """Curves and tables differ in length, so each group has its own."""
    estimate = {name: figures for name, figures in fields_of(column.outcome).items() if name not in TABLES}
    assert column.size is not None
    for group in range(column.size if column.outcomes or column.outcome.table else 0):
        put_fields(estimate, fields_of(column.outcome_of(group)), group, column.size)
    return estimate


def _marked(task: Task, inputs: Inputs, field: str) -> Inputs:
    """An unlabelled row borrows a truth, so that it passes every check, and a column of booleans tells it apart."""
    truth: Column = required(inputs.get(field), field, "An estimate needs labelled rows to learn from.")
    unlabelled = np.zeros(len(truth), np.bool_) if truth.missing is None else truth.rows_with(truth.missing)
    counted = {name: inputs[name] for name in (field, "count", "sample_weight") if name in inputs}
    lenders = rows_to_keep(counted, drop=True, may_empty=True, ignored=task.rows.ignored(inputs))
    if lenders is not None and not len(lenders):
        raise _no_labels(field)
    marked = {**inputs, UNLABELLED: Column(unlabelled)}
    if truth.missing is not None and lenders is not None:
        # The label of a row without weight may be padding, and no class.
        lender = lenders[counted["sample_weight"].values[lenders].argmax() if "sample_weight" in counted else 0]
        values = np.where(unlabelled if truth.is_flat else unlabelled[:, None], truth.values[lender], truth.values)
        marked[field] = replace(truth, values=values, missing=None)
    if (chosen := inputs.get(CALIBRATING)) and chosen.missing is not None:
        marked |= {CALIBRATING: Column(chosen.values), BESIDE: Column(chosen.missing)}
    return marked


def _no_labels(field: str) -> Invalid:
    return Invalid("empty", f"{field} leaves no labelled row with weight, from which an estimate could learn.", field)


def _only(groups: Groups, rows: Ints) -> Groups:
    """Without the groups that hold none of these rows."""
    left = groups.without(rows, np.zeros(len(groups.codes)))
    if groups.n_dropped is None:
        return replace(left, n_dropped=None)
    return replace(left, n_dropped=groups.n_dropped[np.unique(groups.codes[rows])])


def _explain(column: Result, where: Bools) -> None:
    """The evaluator takes a group with no labelled row for one that lost its rows to missing values."""
    column.warnings = [
        replace(each, groups=each.groups[~where[each.groups]]) if isinstance(each, GroupNotice) else each
        for each in column.warnings
    ]
    column.warnings += notices(where, NO_LABEL.code, NO_LABEL.message)
