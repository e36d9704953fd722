"""The summaries of a data set. One that no pass has made yet is noted, and made by the next pass."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

from scoreline.core.arrays import Floats
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.spread import POWERS
from scoreline.core.tasks.classification.partitions import ranges
from scoreline.core.tasks.classification.partitions.condensed import Condensed, ScoreRange
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.ranking.query_values import QueryValues
from scoreline.datasets.batches import Batch
from scoreline.datasets.dataset import Dataset
from scoreline.datasets.dry_run import DryRun, key_of
from scoreline.datasets.files import changed
from scoreline.datasets.passes import OVERALL, Findings, Pass, Problem, Resolved, Want
from scoreline.datasets.refusals import detached
from scoreline.datasets.running import Runner

FEW_BUCKETS, RANGES_A_BUCKET = 32, 16
CASE_BYTES = 9
"""A score and its class."""


class SummaryCache:
    """Until a summary is made, that of a few rows stands in, so that one run of the evaluator tells all it wants."""

    def __init__(self, dataset: Dataset, resolved: Resolved, runner: Runner, few: Observations) -> None:
        self.dataset, self.resolved, self.runner, self.few = dataset, resolved, runner, few
        self.by_query = any(field.name == "query_id" for field in dataset.reader.fields)
        self.sizes: dict[int, Floats] = {}
        self.counts: dict[Problem, Condensed] = {}
        self.wanted = defaultdict[int, dict[int, Want]](dict)
        self._numbers: dict[Hashable, int] = {}
        self._made: dict[tuple[int, int], Summary | Invalid] = {}
        self._influences = defaultdict[int, dict[Hashable, int]](dict)

    def _want(self, name: Hashable, kind: type[Summary], options: Any, power: int | None) -> Want:
        return Want(self._numbers.setdefault((name, power), len(self._numbers)), kind, options, power)

    def start(self, dry_run: DryRun, drawn: Sequence[Batch], share: float) -> None:
        """The first pass makes, in every group, all that the dry runs asked for."""
        shared = [self._want(key, key[0], dict(key[1]), None) for key in dry_run.keys]
        shared = list(({want.number: want for want in shared} | self.wanted[OVERALL]).values())
        job = Pass(self.resolved, shared, {}, dry_run.readings)
        findings = self._run_by_range(job, drawn, share) if job.readings else self._run(job)
        score_ranges = defaultdict[Problem, dict[int, ScoreRange]](dict)
        for (problem, rank), score_range in findings.score_ranges.items():
            score_ranges[problem][rank] = score_range
        self.sizes = dict(findings.sizes)
        self.counts = {key: Condensed.of(found, job.readings[key[1]]) for key, found in score_ranges.items()}
        self._forget_wants()

    def make_wanted(self) -> None:
        own = {group: list(wants.values()) for group, wants in self.wanted.items()}
        self._run(Pass(self.resolved, (), own))
        if any((group, want.number) not in self._made for group, wants in own.items() for want in wants):
            raise changed()
        self._forget_wants()

    def _forget_wants(self) -> None:
        self.wanted.clear()
        self._influences.clear()

    def _run_by_range(self, job: Pass, drawn: Sequence[Batch], share: float) -> Findings:
        readings, dataset = job.readings, self.dataset
        sizes, context, copies = self.runner.sizes, cast(Any, self.resolved.context), 2 if self.resolved.groups else 1
        cases = copies * dataset.rows * sum(context.listed if target == "pooled" else 1 for target in readings)
        count, problems = math.ceil(cases / sizes.range_cases), len(readings) * (len(self.resolved.groups) + 1)
        for reading in (reading for reading in readings.values() if reading.points):
            reading.whole = cases if cases <= sizes.curve_points else sizes.curve_points // (count + problems)
        weights = any(field.name in ("sample_weight", "count") for field in dataset.reader.fields)
        powers = len(POWERS) if context.weighted and any(reading.influences for reading in readings.values()) else 0
        size = cases * (CASE_BYTES + 8 * (weights + powers))
        edges = self._edges(list(readings), drawn, max(round(share * sizes.range_cases), 1))
        buckets = _buckets_for(count)
        job = replace(job, edges=edges, buckets=buckets)
        return self._kept(
            self.runner.shuffle("scores", dataset.pieces, job.by_range, job.of_ranges, Findings.merge, buckets, size)
        )

    def _edges(self, targets: Sequence[Target], drawn: Sequence[Batch], step: int) -> dict[Problem, Floats]:
        edges = {}
        for group, part in self.resolved.parts(self.resolved.rules.check(Batch.join(drawn))) if drawn else ():
            for target in targets:
                if len(scores := cast(ClassRows, part.rows).problem(target)[1]) > step:
                    edges[group, target] = ranges.edges_of(scores, step)
        return edges

    def _run(self, job: Pass) -> Findings:
        dataset, runner = self.dataset, self.runner
        if not self.by_query:
            return self._kept(runner.reduce("summaries", dataset.pieces, job.of_piece, Findings.merge))
        job = replace(job, buckets=math.ceil(dataset.values / runner.sizes.batch_values))
        size = 8 * (dataset.values + dataset.rows)
        return self._kept(
            runner.shuffle("queries", dataset.pieces, job.by_query, job.of_queries, Findings.merge, job.buckets, size)
        )

    def _kept(self, findings: Findings) -> Findings:
        for key, summary in findings.summaries.items():
            self._made[key] = summary.by_id() if self.by_query and isinstance(summary, QueryValues) else summary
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
