"""The passes over a data set, each of which gives what merges.

The survey checks every row as that of a body is checked, and keeps the few that decide the context and the groups of
all. In each later pass, every batch, and every group in it, gives the summaries that are wanted.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, grouping_order, spans_of, total_weight
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column, Role
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.prepared import Aligned, align, original_indices
from scoreline.core.engine.rows import KEPT, Context, Inputs
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.limits import CLASSES
from scoreline.datasets.dataset import Batch, Dataset, Reader
from scoreline.datasets.files import changed
from scoreline.datasets.parquet import Piece
from scoreline.datasets.running import Shipment, Shuffle
from scoreline.datasets.scores import Range, ScoreRange, ScoreSort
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

    task_name: str
    reader: Reader
    slicing: Mapping[str, Any]
    options: Inputs

    @classmethod
    def of(cls, task: Task, reader: Reader, inputs: Inputs) -> Self:
        slicing = {name: inputs[name] for name in Slicing.model_fields if name in inputs and name != "group_by"}
        options = {name: each for name, each in inputs.items() if isinstance(each, str | int | float)}
        return cls(task.name, reader, slicing, options)

    @property
    def task(self) -> Task:
        return TASKS[self.task_name]

    def check(self, batch: Batch) -> CheckedBatch:
        task = self.task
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
    checker: Checker
    share: float
    """Of the rows, to draw."""

    def __call__(self, pieces: Sequence[Piece]) -> RowSurvey:
        return reduce(self.merge, map(self._of, self.checker.reader.batches(pieces)), RowSurvey())

    def _of(self, batch: Batch) -> RowSurvey:
        checked = self.checker.check(batch)
        generator = np.random.default_rng(batch.places[0])
        drawn = generator.choice(checked.kept, generator.binomial(len(checked.kept), self.share))
        tallies = np.array(self.checker.task.rows.tallies(checked.inputs), np.intp)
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
        yield np.fromiter(self.checker.task.deciding_rows(inputs), np.intp)
        weights = inputs["sample_weight"].values if "sample_weight" in inputs else None
        if weights is not None:
            yield weights.argmax(keepdims=True)
        for name, role, _ in self.checker.reader.fields:
            if role is Role.LABELS and name in inputs and inputs[name].is_flat:
                labels, codes = inputs[name].distinct
                CLASSES.check(len(labels), name)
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


OVERALL = -1
"""The number of the group that is all the rows."""

BATCHES_A_BUCKET = 8


class Wanted(NamedTuple):
    kind: type[Summary]
    options: Mapping[str, Any]
    power: int | None
    """What the weights are raised to, as in `Observations.powered`; None leaves them as sent."""


@dataclass(frozen=True)
class PartialSummaries:
    """What some of the rows gave. Merging changes neither side, because a cluster may run a task twice."""

    sizes: Mapping[int, Floats] = field(default_factory=dict)
    """The `n`, the weight and the `n_dropped` of each group."""

    summaries: Mapping[tuple[int, int], Summary | Invalid] = field(default_factory=dict)
    """By the group, and the place among what was wanted of it."""

    ranges: Mapping[Range, ScoreRange | None] = field(default_factory=dict)
    """Those of a sort, condensed."""

    def merge(self, other: Self) -> Self:
        sizes = dict(self.sizes)
        for group, size in other.sizes.items():
            sizes[group] = sizes.get(group, 0) + size
        summaries = dict(self.summaries)
        for key, summary in other.summaries.items():
            summaries[key] = _merged(summaries[key], summary) if key in summaries else summary
        return type(self)(sizes, summaries, {**self.ranges, **other.ranges})


def _merged(first: Any, second: Any) -> Any:
    refusals = [each for each in (first, second) if isinstance(each, Invalid)]
    return min(refusals, key=lambda refusal: refusal.index or 0) if refusals else first.merge(second)


@dataclass(frozen=True)
class Pass:
    """It travels to every task, with what the survey settled for all the rows."""

    checker: Checker
    context: Context
    groups: Mapping[tuple[Hashable, ...], int]
    """The number of each, by its key."""

    max_weight: float
    sort: ScoreSort | None = None
    wanted: Mapping[int, Sequence[Wanted]] = field(default_factory=dict)
    """By group."""

    buckets: int = 1

    @property
    def together(self) -> str | None:
        """The field whose equal values mark rows that must meet in one batch."""
        name = self.checker.task.together
        return name if any(field.name == name for field in self.checker.reader.fields) else None

    def run(self, stage: str, dataset: Dataset) -> PartialSummaries:
        """Rows that must be scored together are first shuffled by a hash of their id."""
        runner = dataset.source.runner
        if self.sort:
            shuffle = Shuffle(self._by_range, self._of_ranges, self.buckets)
            return runner.shuffle("scores", dataset.tasks, shuffle, PartialSummaries.merge)
        if self.together:
            job = replace(self, buckets=math.ceil(dataset.values / dataset.sizes.batch_values))
            shuffle = Shuffle(job._by_id, job._of_ids, job.buckets)
            return runner.shuffle(stage, dataset.tasks, shuffle, PartialSummaries.merge)
        return runner.reduce(stage, dataset.tasks, self._of_pieces, PartialSummaries.merge)

    def parts(self, checked: CheckedBatch, groups: Groups | None) -> Iterator[tuple[int, Observations]]:
        """All the rows of a batch that count, and then those of each group that has any. They may have no weight."""
        if not len(checked.kept):
            return
        inputs = checked.inputs
        with original_indices(checked.places):
            rows = self.checker.task.rows.of(inputs, self.context)
        weight, count = (inputs[name].values if name in inputs else None for name in ("sample_weight", "count"))
        observations = Observations(rows, None if weight is None else weight / self.context.weight_unit, count)
        yield OVERALL, observations
        if groups:
            yield from compress(zip(self._numbers(groups), observations.split(groups), strict=True), groups.lengths)

    def _numbers(self, groups: Groups) -> list[int]:
        try:
            return [self.groups[tuple(key.values())] for key in groups.keys]
        except KeyError:
            raise changed() from None

    def _of_batch(self, batch: Batch) -> tuple[PartialSummaries, list[Shipment]]:
        checked = self.checker.check(batch)
        groups = checked.aligned.groups(len(checked.kept))
        dropped = {OVERALL: checked.aligned.n_dropped or 0}
        if groups and groups.n_dropped is not None:
            dropped.update(zip(self._numbers(groups), groups.n_dropped.tolist(), strict=True))
        sizes = {group: np.array([0.0, 0.0, count]) for group, count in dropped.items()}
        summaries = {}
        sent = defaultdict(list)
        for group, part in self.parts(checked, groups):
            places = checked.places if group == OVERALL else None
            with original_indices(places):
                weight = total_weight(part.rows.size, part.weights)
            sizes[group] = np.array([part.n, weight, dropped.get(group, 0)])
            if weight > 0:
                for place, wanted in enumerate(self.wanted.get(group, ())):
                    summaries[group, place] = self._summary(wanted, part, places)
                for span, cases in self.sort.cut(group, part) if self.sort else ():
                    sent[sum(span) % self.buckets].append((span, cases))
        start = int(batch.places[0])
        blocks = [
            Shipment(bucket, start, held, sum(cases.nbytes for _, cases in held)) for bucket, held in sent.items()
        ]
        return PartialSummaries(sizes, summaries), blocks

    def _summary(self, wanted: Wanted, part: Observations, places: Ints | None) -> Summary | Invalid:
        """A refusal concerns only the metrics that read this summary."""
        weights = part.weights if wanted.power is None else part.powered(wanted.power, self.max_weight)
        try:
            with original_indices(places):
                return wanted.kind.summarise(part.rows, weights, **wanted.options)
        except Invalid as refusal:
            # The traceback would keep the batch in memory.
            return refusal.with_traceback(None)

    def _of_pieces(self, pieces: Sequence[Piece]) -> PartialSummaries:
        return reduce(
            PartialSummaries.merge,
            (self._of_batch(batch)[0] for batch in self.checker.reader.batches(pieces)),
            PartialSummaries(),
        )

    def _by_range(self, pieces: Sequence[Piece]) -> Iterator[Shipment]:
        """The summaries travel with the cases, in buckets below 0, so that the source is read once for both."""
        findings = PartialSummaries()
        for batch in self.checker.reader.batches(pieces):
            found, blocks = self._of_batch(batch)
            findings = findings.merge(found)
            yield from blocks
        start = pieces[0].rows.start
        yield Shipment(-1 - start // (BATCHES_A_BUCKET * self.checker.reader.batch_rows), start, findings)

    def _of_ranges(self, contents: list[Any]) -> PartialSummaries:
        if isinstance(contents[0], PartialSummaries):
            findings: PartialSummaries = reduce(PartialSummaries.merge, contents)
            return findings
        gathered = defaultdict(list)
        for content in contents:
            for span, cases in content:
                gathered[span].append(cases)
        assert self.sort
        return PartialSummaries(ranges={span: self.sort.condense(span, parts) for span, parts in gathered.items()})

    def _by_id(self, pieces: Sequence[Piece]) -> Iterator[Shipment]:
        for batch in self.checker.reader.batches(pieces):
            buckets = _hashes(batch.fields()[self.together or ""]) % self.buckets
            order = grouping_order(buckets, self.buckets)
            for bucket, span in enumerate(spans_of(np.bincount(buckets))):
                if len(rows := order[span]):
                    part = batch.take(rows)
                    yield Shipment(bucket, int(batch.places[0]), part, part.nbytes)

    def _of_ids(self, contents: list[Batch]) -> PartialSummaries:
        return self._of_batch(Batch.join(contents))[0]


def _hashes(ids: Column) -> Ints:
    """The same for one id in every process, and whichever type of number or unit of time a file saved it as.

    Numbers are hashed by multiplying with 2⁶⁴ over the golden ratio (Knuth, The Art of Computer Programming, 6.4).
    """
    if ids.texts is not None:
        return np.array([zlib.crc32(text.encode(errors="replace")) for text in ids.texts], np.intp).take(ids.values)
    values = ids.values.astype("datetime64[s]").view(np.int64) if ids.values.dtype.kind == "M" else ids.values
    bits: Any = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> 32
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits >>= 32
    return np.asarray(bits.view(np.int64))
