"""A data set as the formulas see it. A summary that no pass has made yet is noted, and made by the next one."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypeVar, cast

from scoreline.core import work
from scoreline.core.arrays import Floats
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.spread import POWERS, Powers
from scoreline.core.tasks.classification.intervals.areas import AreaInfluence
from scoreline.core.tasks.classification.metrics.scored import counts_of
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts
from scoreline.core.tasks.ranking.query_values import QueryValues
from scoreline.datasets import ranges
from scoreline.datasets.batches import Batch
from scoreline.datasets.condensed import Condensed, ScoreRange
from scoreline.datasets.dataset import Dataset
from scoreline.datasets.dry_run import DryRun, NeedsRows, key_of
from scoreline.datasets.files import changed
from scoreline.datasets.passes import OVERALL, Findings, Pass, Problem, Resolved, Want
from scoreline.datasets.refusals import detached
from scoreline.datasets.running import Runner

Result = TypeVar("Result")
EVIDENCE_POWERS = (0, 1, 2)
FEW_BUCKETS, RANGES_A_BUCKET = 32, 16
CASE_BYTES = 9
"""A score and its class."""


class Missing(Exception):
    """The next pass will make it."""


class SummaryCache:
    """The summaries of every group: those made, and those wanted."""

    def __init__(self, dataset: Dataset, resolved: Resolved, runner: Runner) -> None:
        self.dataset, self.resolved, self.runner = dataset, resolved, runner
        self.by_query = any(field.name == "query_id" for field in dataset.reader.fields)
        self.sizes: dict[int, Floats] = {}
        self.counts: dict[Problem, Condensed] = {}
        self._numbers: dict[Hashable, int] = {}
        self._made: dict[tuple[int, int], Summary | Invalid] = {}
        self._wanted = defaultdict[int, dict[int, Want]](dict)

    def _want(self, name: Hashable, kind: type[Summary], options: Any, power: int | None) -> Want:
        return Want(self._numbers.setdefault((name, power), len(self._numbers)), kind, options, power)

    def start(self, dry_run: DryRun, drawn: Sequence[Batch], share: float, *, with_powers: bool) -> None:
        """The pass that makes all that the dry_run asked for, in every group."""
        powers = (None, *EVIDENCE_POWERS) if with_powers and self.resolved.context.weighted else (None,)
        shared = [self._want(key, key[0], dict(key[1]), power) for key in dry_run.keys for power in powers]
        job = Pass(self.resolved, shared, {}, dry_run.readings)
        findings = self._run_by_range(job, drawn, share) if job.readings else self._run(job)
        score_ranges = defaultdict[Problem, dict[int, ScoreRange]](dict)
        for (problem, rank), score_range in findings.score_ranges.items():
            score_ranges[problem][rank] = score_range
        self.sizes = dict(findings.sizes)
        self.counts = {
            problem: Condensed.of(found, job.readings[problem[1]]) for problem, found in score_ranges.items()
        }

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

    def find(self, group: int, name: Hashable, kind: type[Summary], options: Any, powers: Sequence[int | None]) -> Any:
        """The summary under the first of `powers`. If it is missing, so are the others, which will be asked for."""
        found = self._made.get((group, self._numbers.get((name, powers[0]), -1)))
        if isinstance(found, Invalid):
            raise detached(found)
        if found is None:
            wants = (self._want(name, kind, options, power) for power in powers)
            self._wanted[group] |= {want.number: want for want in wants}
            raise Missing
        return found

    def settle(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Runs the jobs. Those that miss a summary run again after one pass that serves them all."""
        results: dict[int, Result] = {}
        while True:
            for place, job in enumerate(jobs):
                work.checkpoint()
                try:
                    results[place] = results[place] if place in results else job()
                except Missing:
                    continue
            if len(results) == len(jobs):
                return [results[place] for place in range(len(jobs))]
            own = {group: list(wants.values()) for group, wants in self._wanted.items()}
            self._wanted.clear()
            self._run(Pass(self.resolved, (), own))
            if any((group, want.number) not in self._made for group, wants in own.items() for want in wants):
                raise changed()


def _buckets_for(count: int) -> int:
    """Every batch sends a block to every bucket, so many ranges share buckets, or blocks would grow as a square."""
    return min(count, max(FEW_BUCKETS, count // RANGES_A_BUCKET))


class DatasetSample(Sample[Any]):
    def __init__(self, cache: SummaryCache, group: int = OVERALL, power: int | None = None, owner: str = "") -> None:
        """`owner` is the key of the result whose influence this may be asked for."""
        self.context, self.cache, self.group, self.owner = cache.resolved.context, cache, group, owner
        self.power = power if self.context.weighted else None

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        return cast(SummaryType, self._summary(kind, options))

    def _summary(self, kind: type[Summary], options: dict[str, Any]) -> Any:
        if kind is ThresholdCounts and (self.group, options["target"]) in self.cache.counts:
            return self.cache.counts[self.group, options["target"]]
        if isinstance(influence := options.get("influence"), AreaInfluence):
            return self._area_powers(influence)
        if not kind.merges(**options):
            raise NeedsRows
        # An influence is a new function each time that it is derived, and the same one for the same result.
        name, usual = (self.owner, POWERS) if kind is Powers else (key_of(kind, options), EVIDENCE_POWERS)
        powers = [self.power, *(() if self.power is None else usual)]
        return self.cache.find(self.group, name, kind, options, powers)

    def _area_powers(self, influence: AreaInfluence) -> Powers:
        """Under several classes a row has a case in each problem, and its influence is in no one range."""
        scorer, context = influence.scorer, cast(Any, self.context)
        if scorer.options["average"] != "binary":
            raise NeedsRows
        counts = cast(Condensed, counts_of(self, context.code(scorer.options["pos_label"])))
        return counts.powers(influence.area, float(scorer.value(self)), self.cache.resolved.max_weight, influence.side)


class DatasetEvidence(Evidence):
    def __init__(self, cache: SummaryCache, group: int, owner: str) -> None:
        self.context, self.has_units = cache.resolved.context, False
        self.cache, self.group, self.owner = cache, group, owner

    def powered(self, power: int) -> Sample[Any]:
        return DatasetSample(self.cache, self.group, power, self.owner)

    @property
    def total_weight(self) -> float:
        return float(self.cache.sizes[self.group][1])

    @property
    def observations(self) -> NoReturn:  # type: ignore[override]
        raise NeedsRows
