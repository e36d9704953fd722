"""Turns the columns of a request into rows to score: of equal length, with no gaps, and the same for every model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import filterfalse
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, kinds, starts_of
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import SIDE_COLUMNS, Observations, weight_unit
from scoreline.core.engine.rows import KEPT, MODEL, Ignored, Inputs, check_length
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.limits import MODELS


def refuse_missing(name: str, column: Column, way_out: str = "") -> None:
    if column.missing is not None:
        source = f" (column {quote_some(column.headers)})" if column.headers not in ((), (name,)) else ""
        detail = f"{name}{source} has a missing value. {way_out}".rstrip()
        raise Invalid("missing_value", detail, name, column.first_row(column.missing))


def rows_to_keep(
    columns: Mapping[str, Column],
    *,
    drop: bool,
    may_miss: Collection[str] = (),
    may_empty: bool = False,
    ignored: Ignored | None = None,
) -> Ints | None:
    """The rows that count, or None for all: those with no missing value or `count` of 0 that are not `ignored`."""
    # Lengths are held against the task's first column, which is its truth if it has one.
    reference = next(filterfalse(SIDE_COLUMNS.__contains__, columns), next(iter(columns), None))
    if reference is None:
        return None
    size = len(columns[reference])
    unwanted = [ignored.rows] if ignored else []
    for name, column in columns.items():
        if name != reference:
            check_length(name, column, reference, size)
        if (missing := column.missing) is None or name in may_miss:
            continue
        unwanted.append(column.rows_with(missing))
        if not drop:
            if ignored and column.lengths is None:
                gaps = (missing.T & ~ignored.rows).T
                column = replace(column, missing=gaps if gaps.any() else None)
            refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such rows out.')
    if "count" in columns:
        unwanted.append(columns["count"].values == 0)
    if not unwanted or not (is_unwanted := reduce(np.logical_or, unwanted)).any():
        return None
    if is_unwanted.all() and not may_empty:
        causes = f"{ignored.option} or a missing value" if ignored else "a missing value or a count of 0"
        raise Invalid("empty", f"No row is left: every row has {causes}.", reference)
    return np.flatnonzero(~is_unwanted)


@dataclass(frozen=True)
class Aligned:
    """The inputs of a request without the rows that do not count."""

    inputs: Inputs
    kept: Ints | None
    """The original place of each row left; None when all are."""

    n_dropped: int | None
    """How many rows had a missing value; None unless dropping was asked for."""

    keys: Mapping[str, Column]
    """The grouping columns as they were sent."""

    lost: Floats | None = None
    """How many dropped rows each row that was sent stands for."""

    def groups(self, size: int) -> Groups | None:
        """The groups of the rows that are left, of which there are `size`. One that lost all its rows stays."""
        if not self.keys:
            return None
        for name, column in self.inputs["group_by"].items():
            check_length(f"group_by.{name}", column, "the data", size)
        groups = Groups.crossing(self.keys)
        if self.kept is not None and self.lost is not None:
            groups = groups.without(self.kept, self.lost)
        if self.n_dropped is None:
            return replace(groups, n_dropped=None)
        return groups if self.kept is not None else replace(groups, n_dropped=np.zeros(len(groups), np.intp))


def align(task: Task, inputs: Inputs, *, may_empty: bool = False) -> Aligned:
    """`may_empty` is for a part of the rows, of which none need be left."""
    columns = {}
    for name, value in inputs.items():
        if not isinstance(value, Column):
            continue
        # A model's own field is called `models[0].name`.
        if name.rpartition(".")[2] in task.rows.unaligned:
            refuse_missing(name, value)
        else:
            columns[name] = value
    groups: Mapping[str, Column] = inputs.get("group_by", {})
    keys = key_fields(groups) if groups else {}
    drop = inputs.get("missing") == "drop"
    ignored = task.rows.ignored(inputs)
    kept = rows_to_keep(columns | keys, drop=drop, may_miss=keys, may_empty=may_empty, ignored=ignored)
    is_counted = drop or ignored is not None
    if kept is None:
        return Aligned(inputs, None, 0 if is_counted else None, groups)

    left: dict[str, Any] = {name: column.take(kept) for name, column in columns.items()}
    if groups:
        left["group_by"] = {name: column.take(kept) for name, column in groups.items()}
    size = len(next(iter(columns.values())))
    lost = np.ones(size)
    if "count" in columns:
        # A row whose count is missing stands for one, whatever its cell holds.
        count = columns["count"]
        np.copyto(lost, count.values, where=True if count.missing is None else ~count.missing)
    lost[kept] = 0
    return Aligned({**inputs, **left, KEPT: kept}, kept, int(lost.sum()) if is_counted else None, groups, lost)


def key_fields(groups: Mapping[str, Column]) -> dict[str, Column]:
    """The grouping columns under the names that refusals give them."""
    return {f"group_by.{name}": column for name, column in groups.items()}


def _renumber(refusal: Invalid, places: Ints | None) -> None:
    if places is not None and refusal.index is not None and refusal.index < len(places):
        refusal.index = int(places[refusal.index])


@contextmanager
def original_indices(kept: Ints | None) -> Iterator[None]:
    """Refusals raised inside name a row by its place in the request, whatever was dropped before it."""
    try:
        yield
    except Invalid as refusal:
        _renumber(refusal, kept)
        raise


@dataclass(frozen=True)
class Model:
    name: str
    own: Inputs
    """Its predictions. Every other input is shared."""

    origin: Ints | None = None
    """Where its rows stood in the request; None if they stand as they were sent."""

    def inputs(self, task: Task, shared: Inputs) -> Inputs:
        if not self.name:
            return shared
        inputs = {**shared, **self.own, MODEL: self.name}
        for option, column in task.fields.applies_to.items():
            if column not in inputs and option not in self.own:
                inputs.pop(option, None)
        return inputs

    def among(self, kept: Ints | None) -> "Model":
        """With the origin of the rows that are kept."""
        if kept is None:
            return self
        return replace(self, origin=kept if self.origin is None else self.origin[kept])

    def blame(self, refusal: Invalid, rivals: Sequence["Model"] = ()) -> None:
        """Makes a refusal name its row by the place in the request, and this model if the field is a model's own.

        Where one of its `rivals` has the field, this model is to blame for lacking it.
        """
        _renumber(refusal, self.origin)
        if any(refusal.field in model.own for model in (self, *rivals)):
            refusal.detail = f"In the model {quote(self.name)}: {refusal.detail}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Invalid as refusal:
            self.blame(refusal)
            raise


LONE = Model("", {})
"""The only model of a request, whose predictions stand among the other inputs."""


def check_names(names: Sequence[str], field: str) -> None:
    MODELS.check(len(names), field)
    if len(names) < 2:
        detail = f"A comparison needs at least 2 models, and {field} gives {len(names)}. /v1/evaluate scores one."
        raise Invalid("too_few_models", detail, field)
    for index, name in enumerate(names):
        if name in names[:index]:
            raise Invalid("repeated_key", f"Two models are called {quote(name)}. Rename one.", field, index)


@dataclass(frozen=True)
class PreparedRows:
    """What is scored: the rows of each model under one set of classes, and their groups."""

    task: Task
    inputs: Inputs
    """Those that the models share, without the rows that were dropped."""

    models: Sequence[Model]
    observed: Sequence[Observations]
    """One for each model."""

    groups: Groups | None
    n_dropped: int | None

    @classmethod
    def of(cls, task: Task, shared: Inputs, models: Sequence[Model] = (LONE,)) -> Self:
        """A row that any model misses is dropped from all."""
        if models[0].name:
            aligned, models = _align_together(task, shared, models)
        else:
            aligned = align(task, task.rows.prepare(shared))
            models = models if aligned.kept is None else [models[0].among(aligned.kept)]
        inputs = aligned.inputs
        weights: Column | None = inputs.get("sample_weight")
        unit = 1.0 if weights is None else weight_unit(weights.values)
        if weights is not None and unit != 1:
            inputs = {**inputs, "sample_weight": replace(weights, values=weights.values / unit)}
        observed = _observe(task, inputs, models, unit)
        groups = aligned.groups(len(observed[0].rows)) if aligned.keys else None
        return cls(task, inputs, models, observed, groups, aligned.n_dropped)


def _align_together(task: Task, shared: Inputs, models: Sequence[Model]) -> tuple[Aligned, list[Model]]:
    own = {f"models[{index}].{name}": each for index, model in enumerate(models) for name, each in model.own.items()}
    aligned = align(task, {**shared, **own})
    inputs = dict(aligned.inputs)
    left = [
        replace(model.among(aligned.kept), own={name: inputs.pop(f"models[{index}].{name}") for name in model.own})
        for index, model in enumerate(models)
    ]
    return replace(aligned, inputs=inputs), left


def _observe(task: Task, shared: Inputs, models: Sequence[Model], unit: float) -> list[Observations]:
    everyone = [model.inputs(task, shared) for model in models] if models[0].name else [shared]
    observed: list[Observations] = []
    for index, inputs in enumerate(everyone):
        try:
            context = task.rows.resolve(inputs, *everyone[:index], *everyone[index + 1 :])
            if unit != 1:
                context = replace(context, weight_unit=unit)
            observed.append(Observations.of(task.rows.of(inputs, context), inputs))
        except Invalid as refusal:
            models[index].blame(refusal)
            raise
        first = observed[0].rows.context
        if index and not context.agrees_with(first):
            detail = (
                f"The score columns of {quote(models[0].name)} and {quote(models[index].name)} do not name the same "
                f"classes in the same order ({quote_some(first.labels or ())}). "
                "Send labels or pos_label, and order them alike."
            )
            raise Invalid("labels_mismatch", detail, "labels")
    return observed


@dataclass(frozen=True)
class Cases:
    """A long table, in which several rows make one case: the draws of a forecast, or the ratings of an item."""

    noun: str
    """What a message calls a case."""

    field: str
    """The field that names the columns which identify one."""

    examples: Ints
    """A row of each case."""

    codes: Ints
    """The case of each row."""

    @classmethod
    def of(cls, inputs: Inputs, noun: str, field: str, further: Mapping[str, Column] | None = None) -> Self:
        """Rows are one case if they agree in the columns of `field`, in any `further` ones, and in their model."""
        keys = {f"{field}.{name}": column for name, column in inputs.get(field, {}).items()} | dict(further or {})
        if not keys:
            detail = f"A long table needs {field}: the columns that say which rows are one {noun}."
            raise Invalid("missing_column", detail, field)
        if "model_by" in inputs:
            keys["model_by"] = inputs["model_by"]
        # Models that are scored as groups have the same cases.
        keys |= {name: each for name, each in key_fields(inputs.get("group_by", {})).items() if each.missing is None}
        first = next(iter(keys))
        for name, column in keys.items():
            check_length(name, column, first, len(keys[first]))
            refuse_missing(name, column, f"Without it the row belongs to no {noun}. Leave such rows out with where.")
        return cls(noun, field, *kinds(*(column.values for column in keys.values())))

    def places(self, name: str, column: Column) -> Ints:
        """Where each row stands within its case, in the order of a column that must tell those rows apart."""
        check_length(name, column, self.field, len(self.codes))
        refuse_missing(name, column, "Leave such rows out with where.")
        order, _ = kinds(self.codes, column.values)
        if len(order) < len(self.codes):
            detail = f"Two rows of one {self.noun} have the same {name}. Add the columns that tell them apart to "
            raise Invalid("repeated_row", f"{detail}{self.field}.", self.field)
        places = np.empty(len(order), np.intp)
        places[order] = np.arange(len(order)) - starts_of(np.bincount(self.codes))[self.codes[order]]
        return places

    def matrix(self, name: str, column: Column, places: Ints, width: int) -> Floats:
        """A row for each case, with NaN where it has no value."""
        check_length(name, column, self.field, len(self.codes))
        if not column.is_flat:
            raise Invalid("shape_mismatch", f"In a long table, {name} has one value in each row.", name)
        matrix = np.full((len(self.examples), width), np.nan)
        matrix[self.codes, places] = with_gaps(column).values
        return matrix

    def shared(self, name: str, column: Column) -> Column:
        """The one value that the rows of each case have."""
        check_length(name, column, self.field, len(self.codes))
        expected = self.examples[self.codes]
        differs = column.values != column.take(expected).values
        if column.missing is not None:
            differs = (differs & ~column.missing) | (column.missing != column.missing[expected])
        if differs.any():
            detail = f"{name} differs between two rows of one {self.noun}. Check that {self.field} identifies one."
            raise Invalid("unmatched_rows", detail, name, column.first_row(differs))
        return column.take(self.examples)


def with_gaps(column: Column, name: str = "") -> Column:
    """The rule of a field whose missing values are expected. They become NaN, and cost no row its place."""
    if column.missing is None:
        return column
    return replace(column, values=np.where(column.missing, np.nan, column.values), missing=None)
