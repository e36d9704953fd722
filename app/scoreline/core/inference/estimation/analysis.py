"""Measures the labelled rows as any request does, and adds an estimate over all rows to each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Ints, tally, total_weight
from scoreline.core.columns import Column, Role, concatenate
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Enclosing, Evaluation, score_models, score_slices
from scoreline.core.engine.fields import SIDE_RULES, checked, classes, numbers, rectangular
from scoreline.core.engine.groups import Buckets, Groups, keys_in
from scoreline.core.engine.outcome import GroupNotice, Outcome, notices
from scoreline.core.engine.prepared import PreparedRows, rows_to_keep
from scoreline.core.engine.results import Result, put_fields
from scoreline.core.engine.rows import UNLABELLED, VARIABLE, Inputs, check_length, required
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.estimation.completion import TABLES, Estimator, draws_for, fields_of, members
from scoreline.core.inference.estimation.partial_labels import Readings, read_labels
from scoreline.core.limits import REPLY_VALUES

CALIBRATING = "reference_where"
BESIDE = "beside"
"""Marks the rows that only calibrate: those of `reference`, or those that `where` leaves out."""

RULES = {
    "y_true": (rectangular, classes),
    "y_pred": (rectangular, classes),
    "y_score": (rectangular, numbers),
    **SIDE_RULES,
}
DOUBTED_ROWS = 10_000
WITHOUT_TIME = Notice(
    "unused_column",
    "The range of an estimate allows for time only without unit, and where the labelled rows span enough times. "
    "Here it may be too narrow if neighbouring rows turn out alike.",
)
NO_LABEL = Notice("undefined", "No row here has a label yet, so there is only an estimate.")
EARLY = Notice(
    "early_labels",
    "The labels so far are not what the scores lead one to expect, and one class may be labelled sooner than another. "
    "If so, value is biased. The estimate allows for that.",
)


@dataclass(frozen=True)
class Estimates(Enclosing):
    level: float = 0.95
    seed: int = 0
    label_delay: np.timedelta64 | float | None = None

    name = "estimate"
    reads = ("y_score",)

    def evaluate(
        self, task: Task, inputs: Inputs, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
    ) -> Evaluation:
        if any(name.startswith(VARIABLE) for name in inputs):
            detail = (
                "An estimate takes no formula or Metric that reads further columns than y_true, y_pred and y_score."
            )
            raise Invalid("conflicting_options", detail, "estimate")
        kind = task.truth_model
        assert kind
        if self.label_delay is not None:
            inputs = _without_recent_labels(inputs, kind.field, self.label_delay)
        if "reference" in inputs:
            inputs = _with_reference(inputs, kind.field)
        prepared = PreparedRows.of(task, _marked(task, inputs, kind.field))
        everyone = prepared.observed[0]
        groups = prepared.groups
        unlabelled = prepared.inputs[UNLABELLED].values
        chosen = prepared.inputs[CALIBRATING].values if CALIBRATING in inputs else None

        is_teaching = ~unlabelled if chosen is None else ~unlabelled & chosen
        if not (is_teaching if everyone.weight is None else everyone.weight[is_teaching]).any():
            raise _no_labels(kind.field if chosen is None else "reference" if "reference" in inputs else CALIBRATING)
        readings = read_labels(kind, everyone, unlabelled, groups, chosen, draws_for(self.level), self.seed)
        labelled = np.flatnonzero(~unlabelled)
        if BESIDE in prepared.inputs:
            if not len(own := np.flatnonzero(~prepared.inputs[BESIDE].values)):
                raise Invalid("empty", "Every row that is to be scored has a missing value or a count of 0.", "where")
            readings = readings.take(own)
            groups = groups and _only(groups, own)
            labelled = own[~readings.unlabelled]

        measured = everyone.take(labelled)
        among = groups and replace(groups, codes=groups.codes[~readings.unlabelled])
        if has_labels := len(labelled) > 0 and measured.has_weight:
            part = replace(prepared, models=[prepared.models[0].among(labelled)], observed=[measured], groups=among)
            (evaluation,) = score_models(part, scorers, analyses)
        else:
            # Other rows settle the options and the shape of each result.
            others = replace(prepared, observed=[everyone.take(np.flatnonzero(is_teaching))], groups=None)
            (evaluation,) = score_models(others, scorers, [])
            evaluation.observations = measured
            evaluation.slices = score_slices(evaluation.results, measured, among, []) if among else None

        self._add_estimates(evaluation, readings, groups)
        lacks_blocks = readings.completions[0].observations.unit is everyone.unit
        if everyone.time is not None and lacks_blocks and self.label_delay is None:
            evaluation.warnings.append(WITHOUT_TIME)
        for result in () if has_labels else evaluation.results:
            result.outcome = Outcome(None if result.value is None else np.nan)
            result.warnings = [NO_LABEL]
        return evaluation

    def _add_estimates(self, evaluation: Evaluation, readings: Readings, groups: Groups | None) -> None:
        """To all the rows, and to each group. That of a group with all its labels is what was measured."""
        estimator = Estimator(evaluation.results, self.level, self.seed)
        likeliest = readings.completions[0]
        waiting = np.flatnonzero(readings.unlabelled)
        counts = None if (count := likeliest.observations.count) is None else count[waiting]
        evaluation.n_unlabelled = int(total_weight(len(waiting), counts))
        if len(waiting):
            some = likeliest.observations.rows.take(waiting[:: len(waiting) // DOUBTED_ROWS + 1])
            evaluation.warnings += likeliest.model.doubts(some)
        for result, found in zip(evaluation.results, estimator.estimate(readings.completions), strict=True):
            result.analyses["estimate"] = found or None
            result.warnings += [EARLY] if readings.is_early.any() else []
        if not (groups and (slices := evaluation.slices)):
            return

        n_unlabelled = tally(groups.codes.take(waiting), len(groups), counts).astype(np.intp)
        is_waiting = n_unlabelled > 0
        estimates = list(map(_as_measured, slices.results))
        for figures in (figures for estimate in estimates for figures in estimate.values()):
            figures[is_waiting] = np.nan
        size = 0
        for group, rows in members(groups.codes, is_waiting):
            for estimate, found in zip(estimates, estimator.estimate(readings.take(rows).completions), strict=True):
                size += sum(len(each) for name in TABLES if name in found for each in found[name].item().values())
                REPLY_VALUES.check(size, "group_by")
                put_fields(estimate, found, group, len(groups))
        is_marked = tally(groups.codes[readings.is_early], len(groups), None) > 0
        for column, estimate in zip(slices.results, estimates, strict=True):
            column.analyses["estimate"] = estimate or np.full(len(groups), None)
            _explain(column, (slices.n == 0) & is_waiting)
            column.warnings += notices(is_marked, EARLY.code, EARLY.message)
        evaluation.slices = replace(slices, n_unlabelled=n_unlabelled)


def _without_recent_labels(inputs: Inputs, field: str, delay: np.timedelta64 | float) -> Inputs:
    time: Column = required(inputs.get("time"), "time", "label_delay counts back from its latest value.")
    if (time.values.dtype.kind == "M") != isinstance(delay, np.timedelta64):
        detail = "label_delay is a duration such as 7d where time holds dates, and a number where it holds numbers."
        raise Invalid("invalid_option", detail, "estimate")
    known = time.values if time.missing is None else time.values[~time.missing]
    if field not in inputs or not len(known):
        return inputs
    truth: Column = inputs[field]
    check_length("time", time, field, len(truth))
    is_recent = np.broadcast_to((known.max() - time.values < delay).T, truth.values.T.shape).T
    return {**inputs, field: replace(truth, missing=is_recent if truth.missing is None else is_recent | truth.missing)}


def _with_reference(inputs: Inputs, field: str) -> Inputs:
    """The rows of the reference follow the request's own, as rows that only calibrate."""
    table = dict(inputs["reference"])
    for name in table.keys() & RULES.keys():
        table[name] = checked(table[name], f"reference.{name}", *RULES[name])
    columns = {name: value for name, value in inputs.items() if isinstance(value, Column)}
    for name in {field, "y_score", *columns.keys() & {"y_pred", "unit", "time"}} - table.keys():
        raise Invalid("unknown_column", f"reference has no column for {name}.", "reference")
    size = len(required(columns.get("y_score"), "y_score"))
    added = len(table[field])
    columns.setdefault(field, _blank(table[field], size))
    joined: dict[str, Any] = {}
    columns |= {name: Column(np.ones(size)) for name in table.keys() & {"sample_weight", "count"} - columns.keys()}
    for name, column in columns.items():
        check_length(name, column, "y_score", size)
        joined[name] = _end_to_end(name, column, table.get(name, Column(np.ones(added))))
    if keys := inputs.get("group_by"):
        earlier = keys_in(table["table"], keys)
        joined["group_by"] = {
            name: _end_to_end(f"group_by.{name}", key, earlier.get(name) or _blank(key, added))
            for name, key in keys.items()
        }
    is_added = np.arange(size + added) >= size
    return {**inputs, **joined, CALIBRATING: Column(is_added, missing=is_added)}


def _blank(like: Column, size: int) -> Column:
    values = np.repeat(like.values[:1], size, axis=0)
    return replace(like, values=values, missing=np.ones(values.shape, np.bool_))


def _end_to_end(name: str, first: Column, second: Column) -> Column:
    both = concatenate([first, second], Role.KEYS)
    if both is None or both.lengths is not None:
        raise Invalid("mixed_types", f"{name} has another type or shape in the reference.", "reference")
    texts = both.texts or (first.texts if isinstance(first, Buckets) else None)
    return replace(first, values=both.values, texts=texts, missing=both.missing)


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
    n_dropped = None if groups.n_dropped is None else groups.n_dropped[np.unique(groups.codes[rows])]
    return replace(groups.without(rows, np.zeros(len(groups.codes))), n_dropped=n_dropped)


def _explain(column: Result, where: Bools) -> None:
    """The evaluator takes a group with no labelled row for one that lost its rows to missing values."""
    column.warnings = [
        replace(each, groups=each.groups[~where[each.groups]]) if isinstance(each, GroupNotice) else each
        for each in column.warnings
    ]
    column.warnings += notices(where, NO_LABEL.code, NO_LABEL.message)
