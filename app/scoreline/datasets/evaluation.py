"""Scores a data set as `core.evaluate` scores a body, and falls back on that for what needs all rows at once."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, cast

import numpy as np

from scoreline.core import work
from scoreline.core.catalogue import default_scorers
from scoreline.core.engine.alignment import original_indices
from scoreline.core.engine.evaluator import (
    Evaluation,
    Slice,
    add_spread,
    announce,
    evaluate,
    groups_of,
    score_all,
    weightless,
)
from scoreline.core.engine.observations import Observations, align
from scoreline.core.engine.results import Analysis, Result, score_part
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, TooLarge
from scoreline.core.inference.baselines import Baseline
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.limits import GATHERED_VALUES, REPLY_VALUES
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.confusion import Support
from scoreline.core.tasks.ranking.rows.queries import WholeQueries
from scoreline.datasets.batches import Batch, Rules
from scoreline.datasets.dataset import Dataset
from scoreline.datasets.dry_run import DryRun, NeedsRows
from scoreline.datasets.files import Piece, Reader
from scoreline.datasets.first_pass import FirstPass, Scanner
from scoreline.datasets.passes import OVERALL, Resolved
from scoreline.datasets.ranges import DRAWS_A_RANGE
from scoreline.datasets.running import Runner
from scoreline.datasets.sample import DatasetEvidence, DatasetSample, SummaryCache

ROW_OPTIONS = ("missing", "buckets", "time_zone")
MEAN_OF_THINNED = Notice(
    "thinned_average",
    "The macro and weighted curves are means of finely thinned class curves, so their points lie near the true ones.",
)


@dataclass(frozen=True)
class Asked:
    inputs: Inputs
    scorers: Sequence[Scorer] | None
    analyses: Sequence[Analysis]


@dataclass(frozen=True)
class Scoring:
    task: Task
    dataset: Dataset
    runner: Runner
    ask: Callable[[dict[str, Any]], Asked]
    """The request, with these as its columns."""

    def evaluate(self) -> Evaluation:
        try:
            with np.errstate(all="ignore"):
                return self._evaluate()
        except Invalid as refusal:
            self.dataset.locate(refusal)
            raise

    def _evaluate(self) -> Evaluation:
        # One row is enough to refuse a misspelt option before all of them are read.
        asked = self.ask(self.dataset.first_row().fields())
        try:
            if "unit" in asked.inputs and asked.analyses:
                raise NeedsRows("unit")
            evaluation = self._merged(asked)
        except NeedsRows:
            if not self._can_gather():
                raise
            evaluation = self._gathered()
        work.scored(self.dataset.rows)
        return evaluation

    def _can_gather(self) -> bool:
        if self.dataset.values <= GATHERED_VALUES.most:
            with suppress(TooLarge):
                work.reserve(8 * self.dataset.values, "the gathered columns")
                return True
        return False

    def _gathered(self) -> Evaluation:
        read = partial(_read, self.dataset.reader)
        asked = self.ask(Batch.join(self.runner.reduce("gathering", self.dataset.pieces, read, add)).fields())
        return evaluate(self.task, asked.inputs, asked.scorers, asked.analyses)

    def _first_pass(self, rules: Rules, share: float) -> tuple[FirstPass, Batch]:
        scanner = Scanner(self.dataset.reader, rules, share)
        first_pass = self.runner.reduce("survey", self.dataset.pieces, scanner, scanner.merge)
        if first_pass.digest is None:
            raise Invalid("empty", "No row is left: every row has a missing value or a count of 0.", "source")
        return first_pass, first_pass.digest

    def _merged(self, asked: Asked) -> Evaluation:
        task, scorers, analyses = self.task, asked.scorers, asked.analyses
        rules = Rules(task.name, {name: asked.inputs[name] for name in ROW_OPTIONS if name in asked.inputs})
        has_scores = task.rows is ClassRows and "y_score" in asked.inputs
        share = min(DRAWS_A_RANGE / self.runner.sizes.range_cases, 1) if has_scores else 0
        first_pass, digest = self._first_pass(rules, share)
        with original_indices(digest.places):
            inputs = align(self.ask(digest.fields()).inputs, task.rows.unaligned).inputs
            context = task.rows.resolve(inputs)
            few = Observations.of(task.rows.build(inputs, context), inputs)
            groups = groups_of(inputs, few)
        dry_run = self._dry_run(few, asked)

        keys = groups.keys if groups else []
        numbers = {tuple(key.values()): number for number, key in enumerate(keys)}
        max_weight = 1.0 if few.weight is None else float(few.weight.max())
        cache = SummaryCache(
            self.dataset, Resolved(self.dataset.reader, rules, context, numbers, max_weight), self.runner
        )
        cache.start(dry_run, first_pass.drawn, share, with_powers=any(type(each) is Intervals for each in analyses))
        if not math.isfinite(cache.sizes[OVERALL][1]):
            raise Invalid("invalid_weights", "The weights must have a finite sum. Scale them down.", "sample_weight")

        ((results, skipped),) = cache.settle([partial(score_all, task, scorers, DatasetSample(cache))])
        announce(results, few, groups, analyses)
        parts = cache.settle([partial(_score_group, cache, group, results) for group in range(len(keys))])
        REPLY_VALUES.check(sum(result.outcome.size for part in (results, *parts) for result in part), "group_by")
        for analysis in analyses:
            self._add(analysis, cache, dict(enumerate([results, *parts], OVERALL)), is_default=not scorers)
        slices = [Slice(key, int(cache.sizes[group][0]), parts[group]) for group, key in enumerate(keys)]
        if groups:
            add_spread(results, slices)
        if not all(score_range.is_whole for counts in cache.counts.values() for score_range in counts.score_ranges):
            for result in results:
                if "macro" in (averages := result.outcome.averages or {}).get("average", ()) and "tpr" in averages:
                    result.warnings.append(MEAN_OF_THINNED)
        n_dropped = first_pass.n_dropped if inputs.get("missing") == "drop" else None
        n, warnings = int(cache.sizes[OVERALL][0]), [*context.warnings, *skipped]
        return Evaluation(n, n_dropped, context.labels, warnings, results, slices if groups else None)

    def _dry_run(self, few: Observations, asked: Asked) -> DryRun:
        context, dry_run = few.rows.context, DryRun(few.rows)
        for analysis in asked.analyses:
            _require_summaries_serve(analysis, context)
        with_interval = any(type(analysis) is Intervals for analysis in asked.analyses)
        for scorer in asked.scorers or default_scorers(self.task, context):
            try:
                settled = scorer.settled(context)
                # Named lists are brought together by their names, which loses the order that their table has.
                if settled.options.get("per_query") and type(few.rows) is WholeQueries and "query_id" in asked.inputs:
                    dry_run.gathering.append(scorer)
                dry_run.trace(settled, with_interval=with_interval)
            except Invalid:
                if asked.scorers:
                    raise
        if dry_run.gathering and (asked.scorers or self._can_gather()):
            raise NeedsRows(", ".join(scorer.key[:60] for scorer in dry_run.gathering[:10]))
        if asked.analyses:
            dry_run.trace_totals()
        return dry_run

    def _add(
        self, analysis: Analysis, cache: SummaryCache, scored: dict[int, list[Result]], *, is_default: bool
    ) -> None:
        def with_interval(group: int, result: Result) -> Result:
            # A copy, since an attempt that misses a summary may have added a warning already.
            copy = replace(result, warnings=[*result.warnings], analyses={**result.analyses})
            try:
                cast(Intervals, analysis).add_from([copy], DatasetEvidence(cache, group, result.scorer.key))
            except NeedsRows:
                refusal = NeedsRows(f"The interval of {result.scorer.key[:60]}")
                if not is_default or self._can_gather():
                    raise refusal from None
                copy.warnings.append(Notice("no_interval", refusal.detail))
            return copy

        weighed = {group: results for group, results in scored.items() if cache.sizes[group][1] > 0}
        if isinstance(analysis, Intervals):
            jobs = [partial(with_interval, group, result) for group, results in weighed.items() for result in results]
            done = iter(cache.settle(jobs))
            for results in weighed.values():
                results[:] = [next(done) for _ in results]
            return
        for group, results in weighed.items():
            # A dummy classifier sees only the weight of each class, so one row of each stands for them all.
            support = DatasetSample(cache, group).summary(Support).classes
            rows = ClassRows(cast(Classes, cache.resolved.context), np.arange(len(support)), None, None)
            analysis.add(results, Observations(rows, support))


def _require_summaries_serve(analysis: Analysis, context: Any) -> None:
    if isinstance(analysis, Intervals):
        if analysis.method == "bootstrap":
            raise NeedsRows("The bootstrap")
    elif not isinstance(analysis, Baseline):
        raise NeedsRows("permutation_test")
    elif not isinstance(context, Classes) or context.multilabel:
        raise NeedsRows("baseline")


def _score_group(cache: SummaryCache, group: int, results: Sequence[Result]) -> list[Result]:
    if not cache.sizes[group][1] > 0:
        return weightless(results)
    return [score_part(result, DatasetSample(cache, group)) for result in results]


def _read(reader: Reader, piece: Piece) -> list[Batch]:
    return list(reader.batches(piece))
