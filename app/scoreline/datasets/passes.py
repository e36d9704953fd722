"""A pass that summarises: each batch, and each group in it, gives what is wanted, and the parts merge."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import compress, pairwise
from typing import Any, Self, cast

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, total_weight
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.partitions import Problem, RangeSort, Sent
from scoreline.core.engine.prepared import original_indices
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.datasets.batches import Batch, Checked, Rules
from scoreline.datasets.files import Piece, Reader, changed
from scoreline.datasets.refusals import detached, first_refusal
from scoreline.datasets.running import Block

OVERALL = -1
"""The number of the group that is all the rows."""

PIECES_A_BUCKET = 8
NO_EDGES = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Want:
    number: int
    """Its name in a result, since functions that come back from a worker need not equal those that were sent."""

    kind: type[Summary]
    options: Mapping[str, Any]
    power: int | None
    """What the weights are raised to, as in `Evidence.powered`; None leaves them as sent."""


@dataclass(frozen=True)
class Findings:
    """What some of the rows gave. Merging changes neither side, because a cluster may run a task twice."""

    sizes: Mapping[int, Floats] = field(default_factory=dict)
    """The `n`, the weight and the `n_dropped` of each group."""

    summaries: Mapping[tuple[int, int], Summary | Invalid] = field(default_factory=dict)
    """By the numbers of the group and of the want."""

    ranges: Mapping[tuple[Problem, int], object] = field(default_factory=dict)
    """Condensed, by their problems and places."""

    def merge(self, other: Self) -> Self:
        sizes, summaries = dict(self.sizes), dict(self.summaries)
        for group, size in other.sizes.items():
            sizes[group] = sizes.get(group, 0) + size
        for key, summary in other.summaries.items():
            summaries[key] = _merged(summaries[key], summary) if key in summaries else summary
        return type(self)(sizes, summaries, {**self.ranges, **other.ranges})


def _merged(first: Any, second: Any) -> Any:
    return first_refusal((first, second)) or first.merge(second)


@dataclass(frozen=True)
class Resolved:
    """What was resolved for the whole data set."""

    reader: Reader
    rules: Rules
    context: Context
    groups: Mapping[tuple[Any, ...], int]
    max_weight: float
    """The greatest weight."""

    def parts(self, checked: Checked, *, grouped: bool = True) -> Iterator[tuple[int, Observations]]:
        """All the rows of a batch that count, and then those of each group that has any."""
        if not len(checked.kept):
            return
        observations = self.rules.observations(checked, self.context)
        yield OVERALL, observations
        if grouped and checked.groups:
            parts = zip(self.numbers(checked.groups), observations.split(checked.groups), strict=True)
            yield from compress(parts, checked.groups.lengths)

    def numbers(self, groups: Groups) -> list[int]:
        try:
            return [self.groups[tuple(key.values())] for key in groups.keys]
        except KeyError:
            raise changed() from None

    def weights(self, observations: Observations, power: int | None) -> Weights:
        return observations.weights if power is None else observations.powered(power, self.max_weight)


@dataclass(frozen=True)
class Pass:
    resolved: Resolved
    shared: Sequence[Want]
    """Wanted of every group."""

    own: Mapping[int, Sequence[Want]]
    sort: RangeSort | None = None
    edges: Mapping[Problem, Floats] = field(default_factory=dict)
    together: str = ""
    buckets: int = 1

    @property
    def is_first(self) -> bool:
        return not self.own

    def of_piece(self, piece: Piece) -> Findings:
        found = (self._of_batch(batch)[0] for batch in self.resolved.reader.batches(piece))
        return reduce(Findings.merge, found, Findings())

    def _of_batch(self, batch: Batch) -> tuple[Findings, list[Block]]:
        sizes, summaries = dict[int, Floats](), dict[tuple[int, int], Summary | Invalid]()
        sent = defaultdict[int, list[tuple[Problem, int, Sent]]](list)
        checked = self.resolved.rules.check(batch)
        grouped = self.is_first or bool(self.own.keys() - {OVERALL})
        for group, part in self.resolved.parts(checked, grouped=grouped):
            places = checked.places if group == OVERALL else None
            with original_indices(places):
                sizes[group] = np.array([part.n, total_weight(part.rows.size, part.weights), 0])
            if sizes[group][1] > 0:
                for want in (*self.shared, *self.own.get(group, ())):
                    summaries[group, want.number] = self._summary(want, part, places)
                for bucket, problem, rank, cases in self._cases(group, part):
                    sent[bucket].append((problem, rank, cases))
        if checked.aligned.n_dropped and (groups := checked.groups) and groups.n_dropped is not None:
            for group, dropped in zip(self.resolved.numbers(groups), groups.n_dropped, strict=True):
                sizes[group] = sizes.get(group, 0) + np.array([0, 0, dropped], np.float64)
        start = int(batch.places[0])
        blocks = [Block(bucket, start, held, sum(each[2].nbytes for each in held)) for bucket, held in sent.items()]
        return Findings(sizes, summaries), blocks

    def _summary(self, want: Want, part: Observations, places: Ints | None) -> Summary | Invalid:
        try:
            with original_indices(places):
                return want.kind.summarise(part.rows, self.resolved.weights(part, want.power), **want.options)
        except Invalid as refusal:
            return detached(refusal)

    def _cases(self, group: int, part: Observations) -> Iterator[tuple[int, Problem, int, Sent]]:
        if not (sort := self.sort):
            return
        for place, target in enumerate(sort.targets):
            edges = self.edges.get((group, target), NO_EDGES)
            for rank, cases in enumerate(sort.cut(part, partial(self.resolved.weights, part), target, edges)):
                yield (group * len(sort.targets) + place + rank) % self.buckets, (group, target), rank, cases

    def by_range(self, piece: Piece) -> Iterator[Block]:
        """The summaries travel with the cases, in buckets of their own, so that the files are read once for both."""
        findings, start = Findings(), piece.spans[0].rows.start
        for batch in self.resolved.reader.batches(piece):
            found, blocks = self._of_batch(batch)
            findings = findings.merge(found)
            yield from blocks
        yield Block(-1 - start // (PIECES_A_BUCKET * self.resolved.reader.batch_rows), start, findings)

    def of_ranges(self, bucket: int, contents: list[Any]) -> Findings:
        if bucket < 0:
            return reduce(Findings.merge, cast(list[Findings], contents))
        gathered = defaultdict[tuple[Problem, int], list[Sent]](list)
        for problem, rank, cases in (each for content in contents for each in content):
            gathered[problem, rank].append(cases)
        assert self.sort
        ranges = {}
        for (problem, rank), parts in gathered.items():
            if (condensed := self.sort.condense(problem[1], parts)) is not None:
                ranges[problem, rank] = condensed
        return Findings(ranges=ranges)

    def by_id(self, piece: Piece) -> Iterator[Block]:
        for batch in self.resolved.reader.batches(piece):
            buckets = _hashes(batch.fields()[self.together]) % np.uint64(self.buckets)
            # A stable sort of 16-bit keys is a radix sort.
            order = np.argsort(buckets.astype(np.min_scalar_type(self.buckets)), kind="stable")
            bounds = np.concatenate([[0], np.cumsum(np.bincount(buckets.astype(np.intp)))]).tolist()
            for bucket, (first, last) in enumerate(pairwise(bounds)):
                if first < last:
                    part = batch.take(order[first:last])
                    yield Block(bucket, int(batch.places[0]), part, part.nbytes)

    def of_ids(self, bucket: int, contents: list[Batch]) -> Findings:
        return self._of_batch(Batch.join(contents))[0]


def _hashes(ids: Column) -> Any:
    """The same for one id in every process, and whichever type of number or unit of time a file saved it as."""
    if ids.texts is not None:
        return np.array([zlib.crc32(text.encode(errors="replace")) for text in ids.texts], np.uint64)[ids.values]
    values = ids.values.astype("datetime64[s]").view(np.int64) if ids.values.dtype.kind == "M" else ids.values
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
