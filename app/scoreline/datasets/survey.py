"""Checks every row as that of a body is checked, and keeps the few that decide the context and the groups of all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Role
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.prepared import Aligned, align, original_indices
from scoreline.core.engine.rows import KEPT, Inputs
from scoreline.core.limits import CLASSES
from scoreline.datasets.dataset import Batch, Piece, Reader
from scoreline.schemas.grouping import Slicing
from scoreline.schemas.requests import evaluate_request

FIRST_ROWS = 256
TRIAL_ROWS = 2000
"""Enough to judge whether scores are plausible, and for a trial to take the course that all the rows would."""


class CheckedBatch(NamedTuple):
    """The rows of a batch that count."""

    inputs: Inputs
    kept: Ints
    """Their places in the batch."""

    places: Ints
    """And in the source."""

    aligned: Aligned


@dataclass(frozen=True)
class Checker:
    """What a task needs of the request to treat its rows as those of a body. Refusals give a row's number."""

    task: str
    slicing: Mapping[str, Any]
    options: Inputs

    @classmethod
    def of(cls, task: str, inputs: Inputs) -> Self:
        slicing = {name: inputs[name] for name in Slicing.model_fields if name in inputs and name != "group_by"}
        return cls(task, slicing, {name: each for name, each in inputs.items() if isinstance(each, str | int | float)})

    def check(self, batch: Batch) -> CheckedBatch:
        task = TASKS[self.task]
        with original_indices(batch.places):
            columns = evaluate_request(task).model_validate({**self.slicing, **batch.fields()}).inputs()
            aligned = align(task, {**self.options, **columns}, may_empty=True)
        kept = np.arange(len(batch)) if aligned.kept is None else aligned.kept
        places = batch.places if aligned.kept is None else batch.places[kept]
        return CheckedBatch({**aligned.inputs, KEPT: places}, kept, places, aligned)


class RowSurvey(NamedTuple):
    digest: Batch | None = None
    """The first rows, one of each label and of each group, the heaviest, and those that the task asks for."""

    drawn: tuple[Batch, ...] = ()
    """Rows taken at random, which show where to cut a sort into ranges."""

    tallies: Ints | int = 0


@dataclass(frozen=True)
class Surveyor:
    reader: Reader
    checker: Checker
    share: float
    """Of the rows, to draw."""

    def __call__(self, pieces: Sequence[Piece]) -> RowSurvey:
        return reduce(self.merge, map(self._of, self.reader.batches(pieces)), RowSurvey())

    def _of(self, batch: Batch) -> RowSurvey:
        checked = self.checker.check(batch)
        generator = np.random.default_rng(batch.places[0])
        drawn = generator.choice(checked.kept, generator.binomial(len(checked.kept), self.share))
        tallies = np.array(TASKS[self.checker.task].rows.tallies(checked.inputs), np.intp)
        return RowSurvey(self._digest(batch, checked), (batch.take(drawn),) if len(drawn) else (), tallies)

    def merge(self, first: RowSurvey, second: RowSurvey) -> RowSurvey:
        digest = first.digest or second.digest
        if first.digest and second.digest:
            both = Batch.join([first.digest, second.digest])
            digest = self._digest(both, self.checker.check(both))
        return RowSurvey(digest, first.drawn + second.drawn, first.tallies + second.tallies)

    def _digest(self, batch: Batch, checked: CheckedBatch) -> Batch:
        rows = [np.zeros(1, np.intp)]
        if len(checked.kept):
            rows += [checked.kept[places] for places in self._deciding_rows(checked)]
        aligned = checked.aligned
        if aligned.keys and aligned.n_dropped and aligned.lost is not None:
            # A group stays in the reply even if it loses every row.
            rows.append(_one_of_each_among(Groups.crossing(aligned.keys).codes, np.flatnonzero(aligned.lost)))
        return batch.take(np.unique(np.concatenate(rows)))

    def _deciding_rows(self, checked: CheckedBatch) -> Iterator[Ints]:
        inputs = checked.inputs
        yield np.arange(min(TRIAL_ROWS, len(checked.kept)))
        yield np.fromiter(TASKS[self.checker.task].partitioning.deciding_rows(inputs), np.intp)
        weights = inputs["sample_weight"].values if "sample_weight" in inputs else None
        if weights is not None:
            yield weights.argmax(keepdims=True)
        for field in self.reader.fields:
            if field.role is Role.LABELS and field.name in inputs and inputs[field.name].is_flat:
                labels, codes = inputs[field.name].distinct
                CLASSES.check(len(labels), field.name)
                yield (firsts := _one_of_each(codes, len(labels)))
                if weights is not None and not weights[firsts].all():
                    # A label that no row with weight has is taken for padding.
                    yield _one_of_each_among(codes, np.flatnonzero(weights))
        if inputs.get("group_by"):
            groups = Groups.crossing(inputs["group_by"])
            yield _one_of_each(groups.codes, len(groups))


def _one_of_each(codes: Ints, count: int) -> Ints:
    """The first row of each code. When they are few, the first rows nearly always show them all."""
    found, firsts = np.unique(codes[:FIRST_ROWS], return_index=True)
    if len(found) < count:
        firsts = np.empty(count, np.intp)
        firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    return firsts


def _one_of_each_among(codes: Ints, rows: Ints) -> Ints:
    return rows[np.unique(codes[rows], return_index=True)[1]]
