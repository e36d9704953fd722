"""Gives each column its role: in a whole table, or beside the truth and the predictions that a request names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Floats, kinds
from scoreline.core.columns import Column
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import ColumnRole, Task
from scoreline.core.names import vocabulary
from scoreline.core.tasks.classification.plausibility import is_cut
from scoreline.roles.outputs import TELLING_ROWS
from scoreline.roles.profiles import (
    OUTCOME,
    SAMPLED_ROWS,
    Profile,
    complete,
    correlation,
    may_be_id_or_time,
    profile_of,
    sampled_rows,
)
from scoreline.roles.proposal import Guess, Interpretation, shortlisted

WEIGHT = vocabulary("weight weights wt")
OF_WEIGHT = vocabulary("sample case row sampling")
ROLE_OF_KEYS: dict[str, ColumnRole] = {"keys": "unit", "times": "time", "coordinates": "feature", "flags": "truth"}
RESTATING = 0.97
"""The rank correlation with an error from which a column restates it, but for rounding."""


def role_alone(column: Profile) -> ColumnRole | None:
    """As far as the column itself tells."""
    if column.may_order_rows:
        return "time"
    if column.is_identifier:
        return "id"
    if column.may_be_unit and column.is_named_as_key:
        return "unit"
    if column.is_numeric and column.says_only(WEIGHT | OF_WEIGHT) and column.says(WEIGHT):
        # A bare `weight` may be in kilograms.
        return "weight" if len(column.words) > 1 else None
    return None if column.kind == "other" or (column.kind == "text" and column.may_be_unit) else "feature"


def unnamed(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Those that a field took only because the table has them."""
    return {name: each for name, each in columns.items() if each.origin and each.origin.is_implied}


def steady_columns(columns: Mapping[str, Column]) -> list[str]:
    """Those that may stay alike from one table to the next, as ids and times cannot."""
    possible = ((name, column) for name, column in columns.items() if may_be_id_or_time(name, column))
    profiles = (profile_of(name, column, np.arange(min(len(column), SAMPLED_ROWS))) for name, column in possible)
    moving = {each.name for each in profiles if each.is_time or _is_plain_id(each)}
    return [name for name in columns if name not in moving]


def _is_plain_id(column: Profile) -> bool:
    """Numbers that count the rows under another name may be a measure that the table is sorted by."""
    return column.is_identifier and (column.is_named_as_key or column.kind == "text")


def roles_in_table(profiles: Sequence[Profile], guess: Guess) -> dict[str, ColumnRole | None]:
    roles = {each.name: role_alone(each) for each in profiles}
    if (reading := guess.reading) is None or not reading.outputs:
        return roles
    scored = [each for each in reading.outputs if guess.request.get(each.field) == each.names]
    own = [column for each in scored for column in each.columns]
    with np.errstate(all="ignore"):
        roles |= _roles_beside(reading, own if reading.layout.truth.field in guess.request else [])
    roles |= {each.name: "prediction" for each in own}
    for key in reading.layout.keys:
        roles |= {each.name: ROLE_OF_KEYS[key.holds] for each in reading.keys[key.field]}
    roles[reading.truth.name] = "truth"
    # `task`, `pos_label` and the like have values that are no columns.
    fields = [each.field for each in (reading.layout.truth, *reading.layout.keys)]
    fields += [each.field for each in reading.layout.outputs]
    for value in (value for name in fields for value in guess.unsure.get(name, ())):
        roles |= dict.fromkeys(value if isinstance(value, list) else [value])
    return roles


def roles_in_request(task: Task, inputs: Inputs, others: Mapping[str, Column]) -> dict[str, ColumnRole | None]:
    """The roles of the `others`, which have the rows of the request's own columns. What it names is taken as given."""
    if not others:
        return {}
    size = min(map(len, others.values()))
    rows = sampled_rows(size, len(others))

    def sampled(name: str, column: Column) -> Profile:
        return profile_of(name, column.take(rows), np.arange(len(rows)))

    profiles = [sampled(name, column) for name, column in others.items()]
    roles = {each.name: role_alone(each) for each in profiles}
    for place, each in enumerate(profiles):
        # A sample hides that a number counts the rows, or that an id repeats.
        if each.kind == "integer" and each.n_distinct > each.n_present / 2 and size > len(rows):
            profiles[place] = profile_of(each.name, others[each.name], rows)
            roles[each.name] = role_alone(profiles[place])
    layout = next(iter(task.layouts), None)
    named = {name: each for name, each in inputs.items() if isinstance(each, Column) and len(each) == size}
    if layout is None or layout.truth.field not in named:
        return roles
    truth = sampled(layout.truth.field, named[layout.truth.field])
    if not (truth.sample.ndim == 1 and replace(truth, name="y_true").holds(layout.truth.holds)):
        return roles
    own = [sampled(name, named[name]) for name in task.fields.predictions if name in named]
    keys = {key.field: [sampled(key.field, named[key.field])] for key in layout.keys if key.field in named}
    with np.errstate(all="ignore"):
        reading = Interpretation(task.name, layout, truth, keys, [*own, *profiles], [*own, *shortlisted(profiles)])
        found = _roles_beside(reading, own)
    # A feature seldom comes true as often as it says, so such a share is a model's whatever its name.
    calibrated = (each for each in reading.found if each.field == "y_score" and each.is_related and each.is_close)
    found |= {column.name: "other_model" for each in calibrated for column in each.columns}
    return {name: found.get(name, role) for name, role in roles.items()}


def _roles_beside(reading: Interpretation, predictions: Sequence[Profile]) -> dict[str, ColumnRole]:
    """The columns that other models made, and those that were computed from the truth and the predictions."""
    truth = reading.truth
    made = [each for each in reading.outputs if each.is_on_scale or each.columns[0].is_predicted]
    roles: dict[str, ColumnRole] = {column.name: "other_model" for each in made for column in each.columns}
    flat = [each for each in predictions if each.sample.ndim == 1 and each is not truth]
    errors = [error for each in flat for error in _errors(truth, each)]
    for column in reading.columns:
        if column is truth or column in predictions or column.sample.ndim > 1 or column.n_distinct < 2:
            continue
        if column.is_predicted:
            roles[column.name] = "other_model"
        elif column.name not in roles and (column in reading.shortlist or column.says(OUTCOME)):
            is_computed = any(_restates(column, error) for error in errors) or _follows_from(column, truth, flat)
            if is_computed or column.says_only(OUTCOME):
                roles[column.name] = "outcome"
    return roles


def _errors(truth: Profile, prediction: Profile) -> list[Floats]:
    """The usual ways to say how wrong a row is. Any loss that rises with one of them ranks the rows as it does."""
    if truth.labels and prediction.labels and (truth.kind == "text" or truth.n_distinct == 2):
        return [np.where(truth.present & prediction.present, truth.codes != prediction.codes_in(truth.labels), np.nan)]
    if truth.n_distinct == 2 and truth.labels:
        return [np.abs(truth.codes - prediction.sample), np.abs(1 - truth.codes - prediction.sample)]
    error = prediction.sample - truth.sample
    return [error, np.abs(error), error / truth.sample, np.abs(error / truth.sample)]


def _restates(column: Profile, error: Floats) -> bool:
    values, errors = complete(column.sample, error)
    if len(values) < TELLING_ROWS or errors.min() == errors.max():
        return False
    if column.n_distinct == 2 and (is_cut(values == values[0], errors) or is_cut(values != values[0], errors)):
        # Ties at the cut prove nothing where the error itself has two values.
        return abs(correlation(values, errors)) > (0.999 if len(np.unique(errors)) == 2 else 0.5)
    if column.kind == "text":
        return False
    ranks = (np.searchsorted(np.sort(each), each).astype(np.float64) for each in (values, errors))
    return abs(correlation(*ranks)) > (0.3 if column.says(OUTCOME) else RESTATING)


def _follows_from(column: Profile, truth: Profile, predictions: Sequence[Profile]) -> bool:
    """Whether the true and the predicted class settle it, as they do a cell of the confusion matrix or a copy."""
    if not column.labels:
        return abs(correlation(column.sample, truth.sample)) > 0.9999
    classes = [
        each.sample if each.labels else each.sample >= 0.5
        for each in predictions
        if each.labels or truth.n_distinct == 2
    ]
    cells = kinds(*(np.nan_to_num(each, nan=-1) for each in (truth.sample, *classes)))[1]
    count = cells.max(initial=0) + 1
    return (
        len(cells) >= max(TELLING_ROWS, 4 * count)
        and len(kinds(cells, np.nan_to_num(column.sample, nan=-1))[0]) == count
    )
