"""The summaries of a data set. One that no pass has made yet is noted, and made by the next pass."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from scoreline.core.arrays import Floats
from scoreline.core.catalogue import TASKS
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.partitions import Extent, Problem, RangeSort
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.datasets.batches import Batch
from scoreline.datasets.dataset import Dataset
from scoreline.datasets.dry_run import DryRun, key_of
from scoreline.datasets.files import changed
from scoreline.datasets.passes import OVERALL, Findings, Pass, Resolved, Want
from scoreline.datasets.refusals import detached
from scoreline.datasets.running import Runner

FEW_BUCKETS, RANGES_A_BUCKET = 32, 16


class SummaryCache:
    """Until a summary is made, that of a few rows stands in, so that one run of the evaluator tells all it wants."""

    def __init__(
        self, dataset: Dataset, resolved: Resolved, runner: Runner, few: Observations, sort: RangeSort | None
    ) -> None:
        self.dataset, self.resolved, self.runner, self.few = dataset, resolved, runner, few
        self.sort, together = sort, TASKS[resolved.rules.task].together
        self.together = together if any(field.name == together for field in dataset.reader.fields) else None
        self.sizes: dict[int, Floats] = {}
        self.wanted = defaultdict[int, dict[int, Want]](dict)
        self._leading: dict[int, Observations | None] = {}
        self._numbers: dict[Hashable, int] = {}
        self._made: dict[tuple[int, int], Summary | Invalid] = {}
        self._influences = defaultdict[int, dict[Hashable, int]](dict)

    def leading(self, rows: int) -> Observations | None:
        """Those of the first rows that count. Rows that are scored together may lie anywhere, so those have none."""
        if not self.together and rows not in self._leading:
            checked = self.resolved.rules.check(self.dataset.first_rows(rows))
            self._leading[rows] = next((part for _, part in self.resolved.parts(checked, grouped=False)), None)
        return self._leading.get(rows)

    def _want(self, name: Hashable, kind: type[Summary], options: Any, power: int | None) -> Want:
        return Want(self._numbers.setdefault((name, power), len(self._numbers)), kind, options, power)

    def start(self, dry_run: DryRun, drawn: Sequence[Batch], share: float) -> None:
        """The first pass makes, in every group, all that the dry runs asked for."""
        shared = [self._want(key, key[0], dict(key[1]), None) for key in dry_run.keys]
        shared = list(({want.number: want for want in shared} | self.wanted[OVERALL]).values())
        job, sort = Pass(self.resolved, shared, {}), self.sort
        findings = self._run_by_range(job, sort, drawn, share) if sort and sort.targets else self._run(job)
        condensed = defaultdict[Problem, dict[int, object]](dict)
        for (problem, rank), each in findings.ranges.items():
            condensed[problem][rank] = each
        self.sizes = dict(findings.sizes)
        if sort:
            sort.join(condensed)
        self._forget_wants()

    def make_wanted(self) -> None:
        own = {group: list(wants.values()) for group, wants in self.wanted.items()}
        self._run(Pass(self.resolved, (), own))
        if any((group, want.number) not in self._made for group, wants in own.items() for want in wants):
            raise changed()
        self._forget_wants()

    def clear(self) -> None:
        """One at a time, since no other thread runs while a whole dictionary is freed."""
        while self._made:
            self._made.popitem()

    def _forget_wants(self) -> None:
        self.wanted.clear()
        self._influences.clear()

    def _run_by_range(self, job: Pass, sort: RangeSort, drawn: Sequence[Batch], share: float) -> Findings:
        dataset, sizes, groups = self.dataset, self.runner.sizes, len(self.resolved.groups)
        has_weights = any(field.name in ("sample_weight", "count") for field in dataset.reader.fields)
        rows = dataset.rows * (2 if groups else 1)
        count, size = sort.plan(Extent(rows, groups, has_weights, sizes.range_cases, sizes.curve_points))
        parts = self.resolved.parts(self.resolved.rules.check(Batch.join(drawn))) if drawn else ()
        step, buckets = max(round(share * sizes.range_cases), 1), _buckets_for(count)
        edges = {(group, target): sort.edges(part, target, step) for group, part in parts for target in sort.targets}
        job = replace(job, sort=sort, edges=edges, buckets=buckets)
        return self._kept(
            self.runner.shuffle("scores", dataset.pieces, job.by_range, job.of_ranges, Findings.merge, buckets, size)
        )

    def _run(self, job: Pass) -> Findings:
        dataset, runner = self.dataset, self.runner
        if not self.together:
            return self._kept(runner.reduce("summaries", dataset.pieces, job.of_piece, Findings.merge))
        job = replace(job, together=self.together, buckets=math.ceil(dataset.values / runner.sizes.batch_values))
        size = 8 * (dataset.values + dataset.rows)
        return self._kept(
            runner.shuffle("queries", dataset.pieces, job.by_id, job.of_ids, Findings.merge, job.buckets, size)
        )

    def _kept(self, findings: Findings) -> Findings:
        for key, summary in findings.summaries.items():
            self._made[key] = summary.by_id() if self.together and isinstance(summary, Summary) else summary
        return findings

    def find(self, group: int, power: int | None, kind: type[Summary], options: dict[str, Any]) -> Summary:
        named = options
        if influence := options.get("influence"):
            if any("influence" not in want.options for want in self.wanted.get(group, {}).values()):
                # It was derived from stand-ins.
                return self.stand_in(power, kind, options)
            # An influence is a new function in each run, but the runs ask for theirs in the same order.
            named = {
                **options,
                "influence": self._influences[group].setdefault(influence, len(self._influences[group])),
            }
        want = self._want(key_of(kind, named), kind, options, power)
        if (found := self._made.get((group, want.number))) is None:
            self.wanted[group][want.number] = want
            return self.stand_in(power, kind, options)
        if isinstance(found, Invalid):
            raise detached(found)
        return found

    def stand_in(self, power: int | None, kind: type[Summary], options: dict[str, Any]) -> Summary:
        return (self.few.sample if power is None else self.few.powered_sample(power)).summary(kind, **options)


def _buckets_for(count: int) -> int:
    """Every batch sends a block to every bucket, so many ranges share buckets, or blocks would grow as a square."""
    return min(count, max(FEW_BUCKETS, count // RANGES_A_BUCKET))
