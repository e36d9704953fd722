"""Some rows of a data set, and how they become the inputs that a request body would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.caching import cached_property
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column, Role
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import SIDE_COLUMNS, Observations
from scoreline.core.engine.prepared import Aligned, align, original_indices
from scoreline.core.engine.rows import KEPT, Context, Inputs
from scoreline.core.errors import Invalid
from scoreline.readers.assembly import concatenate
from scoreline.schemas.requests import evaluate_request


class Field(NamedTuple):
    """A field of the request, such as `y_true` or `group_by.region`, and the columns of the files that fill it."""

    name: str
    role: Role
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Batch:
    columns: Mapping[Field, Column]
    """As they were read, before any rule or bucket."""

    places: Ints
    """The number of each row in the whole data set."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + sum(column.values.nbytes for column in self.columns.values())

    def take(self, rows: Ints) -> Self:
        taken = {field: _without_unused_texts(column.take(rows)) for field, column in self.columns.items()}
        return type(self)(taken, self.places[rows])

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        columns = {}
        for field in batches[0].columns:
            parts = [batch.columns[field] for batch in batches]
            if (whole := concatenate(parts, field.role)) is None:
                odd = next((n for n, part in enumerate(parts) if not concatenate([parts[0], part], field.role)), -1)
                detail = f"{field.name} holds another type of value here than in the rows before. Save all files alike."
                raise Invalid("mixed_types", detail, field.name, int(batches[odd].places[0]))
            wall_clock = any(part.wall_clock for part in parts)
            columns[field] = replace(whole, headers=parts[0].headers, wall_clock=wall_clock)
        return cls(columns, np.concatenate([batch.places for batch in batches]))

    def fields(self) -> dict[str, Any]:
        """The columns as the fields of a request."""
        document: dict[str, Any] = {}
        for field, column in self.columns.items():
            if column.values.shape[1:] == (0,):
                # Lists that are all empty here are no empty column.
                column = replace(column, values=column.values.ravel(), lengths=np.zeros(len(column), np.int64))
            name, dot, key = field.name.partition(".")
            if dot:
                document.setdefault(name, {})[key] = column
            else:
                document[field.name] = column
        return document


def _without_unused_texts(column: Column) -> Column:
    if column.texts is None or column.ordered or len(column.texts) <= column.values.size:
        return column
    used, codes = factorise(column.values.ravel())
    return replace(column, values=codes.reshape(column.values.shape), texts=[column.texts[n] for n in used.tolist()])


@dataclass(frozen=True)
class Checked:
    """The rows of a batch that count."""

    inputs: Inputs
    kept: Ints
    """Their places in the batch."""

    places: Ints
    aligned: Aligned

    @cached_property
    def groups(self) -> Groups | None:
        return self.aligned.groups(len(self.kept))


@dataclass(frozen=True)
class Rules:
    """What a task needs to know of the request to treat its rows as those of a body. Refusals give a row's number."""

    task: str
    options: Mapping[str, Any]

    def check(self, batch: Batch) -> Checked:
        task = TASKS[self.task]
        with original_indices(batch.places):
            inputs = evaluate_request(task).model_validate({**self.options, **batch.fields()}).inputs()
            aligned = align(task, inputs, may_empty=True)
        kept = np.arange(len(batch)) if aligned.kept is None else aligned.kept
        places = batch.places if aligned.kept is None else batch.places[kept]
        return Checked({**aligned.inputs, KEPT: places}, kept, places, aligned)

    def observations(self, checked: Checked, context: Context) -> Observations:
        """Unlike a whole request, some of its rows may have no weight at all."""
        inputs = checked.inputs
        weight, count = (inputs[name].values if name in inputs else None for name in SIDE_COLUMNS[:2])
        scaled = None if weight is None else weight / context.weight_unit
        with original_indices(checked.places):
            return Observations(TASKS[self.task].rows.build(inputs, context), scaled, count)
