"""A pass over a data set: each batch, and each group in it, gives the summaries that are wanted, and those merge."""

import math
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, grouping_order, spans_of, total_weight
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.partitions import Range, RangeSort
from scoreline.core.engine.prepared import original_indices
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.datasets.dataset import Batch, Dataset, Piece, Reader, changed
from scoreline.datasets.running import Shipment
from scoreline.datasets.survey import CheckedBatch, Checker

OVERALL = -1
"""The number of the group that is all the rows."""

BATCHES_A_BUCKET = 8
FEW_BUCKETS = 32
RANGES_A_BUCKET = 16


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

    ranges: Mapping[Range, object] = field(default_factory=dict)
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

    reader: Reader
    checker: Checker
    context: Context
    groups: Mapping[tuple[Hashable, ...], int]
    """The number of each, by its key."""

    max_weight: float
    wanted: Mapping[int, Sequence[Wanted]] = field(default_factory=dict)
    """By group."""

    sort: RangeSort | None = None
    buckets: int = 1

    @property
    def together(self) -> str | None:
        """The field whose equal values mark rows that must meet in one batch."""
        name = TASKS[self.checker.task].partitioning.together
        return name if any(field.name == name for field in self.reader.fields) else None

    def run(self, stage: str, dataset: Dataset) -> PartialSummaries:
        """Rows that must be scored together are first shuffled by a hash of their id."""
        runner = dataset.runner
        if not self.together:
            return runner.reduce(stage, dataset.tasks, self._of_pieces, PartialSummaries.merge)
        job = replace(self, buckets=math.ceil(dataset.values / runner.backend.sizes.batch_values))
        return runner.shuffle(stage, dataset.tasks, job._by_id, job._of_ids, PartialSummaries.merge, job.buckets)

    def run_sorting(self, stage: str, dataset: Dataset, sort: RangeSort, ranges: int) -> PartialSummaries:
        # Every batch sends a block to every bucket, so many ranges share buckets, or blocks would grow as a square.
        job = replace(self, sort=sort, buckets=min(ranges, max(FEW_BUCKETS, ranges // RANGES_A_BUCKET)))
        return dataset.runner.shuffle(
            stage, dataset.tasks, job._by_range, job._of_ranges, PartialSummaries.merge, job.buckets
        )

    def parts(self, checked: CheckedBatch, groups: Groups | None) -> Iterator[tuple[int, Observations]]:
        """All the rows of a batch that count, and then those of each group that has any. They may have no weight."""
        if not len(checked.kept):
            return
        inputs = checked.inputs
        with original_indices(checked.places):
            rows = TASKS[self.checker.task].rows.of(inputs, self.context)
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

    def _weights(self, part: Observations, power: int | None) -> Weights:
        return part.weights if power is None else part.powered(power, self.max_weight)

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
                for span, cases in self.sort.cut(group, part, partial(self._weights, part)) if self.sort else ():
                    sent[sum(span) % self.buckets].append((span, cases))
        start = int(batch.places[0])
        blocks = [
            Shipment(bucket, start, held, sum(cases.nbytes for _, cases in held)) for bucket, held in sent.items()
        ]
        return PartialSummaries(sizes, summaries), blocks

    def _summary(self, wanted: Wanted, part: Observations, places: Ints | None) -> Summary | Invalid:
        """A refusal concerns only the metrics that read this summary."""
        try:
            with original_indices(places):
                return wanted.kind.summarise(part.rows, self._weights(part, wanted.power), **wanted.options)
        except Invalid as refusal:
            # The traceback would keep the batch in memory.
            return refusal.with_traceback(None)

    def _of_pieces(self, pieces: Sequence[Piece]) -> PartialSummaries:
        return reduce(
            PartialSummaries.merge,
            (self._of_batch(batch)[0] for batch in self.reader.batches(pieces)),
            PartialSummaries(),
        )

    def _by_range(self, pieces: Sequence[Piece]) -> Iterator[Shipment]:
        """The summaries travel with the cases, in buckets below 0, so that the source is read once for both."""
        findings = PartialSummaries()
        for batch in self.reader.batches(pieces):
            found, blocks = self._of_batch(batch)
            findings = findings.merge(found)
            yield from blocks
        start = pieces[0].rows.start
        yield Shipment(-1 - start // (BATCHES_A_BUCKET * self.reader.batch_rows), start, findings)

    def _of_ranges(self, bucket: int, contents: list[Any]) -> PartialSummaries:
        if bucket < 0:
            findings: PartialSummaries = reduce(PartialSummaries.merge, contents)
            return findings
        gathered = defaultdict(list)
        for content in contents:
            for span, cases in content:
                gathered[span].append(cases)
        assert self.sort
        return PartialSummaries(ranges={span: self.sort.condense(span, parts) for span, parts in gathered.items()})

    def _by_id(self, pieces: Sequence[Piece]) -> Iterator[Shipment]:
        for batch in self.reader.batches(pieces):
            buckets = _hashes(batch.fields()[self.together or ""]) % self.buckets
            order = grouping_order(buckets, self.buckets)
            for bucket, span in enumerate(spans_of(np.bincount(buckets))):
                if len(rows := order[span]):
                    part = batch.take(rows)
                    yield Shipment(bucket, int(batch.places[0]), part, part.nbytes)

    def _of_ids(self, bucket: int, contents: list[Batch]) -> PartialSummaries:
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
