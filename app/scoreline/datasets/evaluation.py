"""Runs the evaluator on the merged summaries of a data set, or on its gathered columns where it needs the rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.columns import Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import (
    Analysis,
    Enclosing,
    Evaluation,
    Slices,
    evaluate,
    score_models,
    unused_columns,
)
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.partitions import NeedsRows, RangeSort
from scoreline.core.engine.prepared import LONE, PreparedRows, original_indices
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.datasets.batches import Batch, Rules
from scoreline.datasets.cache import SummaryCache
from scoreline.datasets.collecting import without_full_collections
from scoreline.datasets.dataset import Dataset, can_gather
from scoreline.datasets.dry_run import DryRun
from scoreline.datasets.first_pass import FirstPass, Scanner
from scoreline.datasets.passes import OVERALL, Resolved
from scoreline.datasets.running import Runner
from scoreline.datasets.sample import DatasetObservations
from scoreline.datasets.selections import Selections
from scoreline.schemas.grouping import Quantiles

FEW_GROUPS, MANY_GROUPS, MOST_GROUPS = 64, 1_000, 20_000
"""Summaries that merge are made a group at a time, so many groups are quicker from gathered columns."""

ROW_OPTIONS = ("missing", "ignore_label", "buckets", "time_zone", "date_order")
DRAWS_A_RANGE = 256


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

    selections: Selections

    def evaluate(self) -> Evaluation:
        try:
            with np.errstate(all="ignore"):
                return self._evaluate()
        except Invalid as refusal:
            self.dataset.locate(refusal)
            raise

    def _evaluate(self) -> Evaluation:
        # One row is enough to refuse a misspelt option before all of them are read.
        asked = self.ask(self.selections.applied(self.dataset.first_row().fields()))
        try:
            for analysis in asked.analyses:
                if isinstance(analysis, Enclosing):
                    raise NeedsRows(analysis.name)
            if self.task.rows.needs_all_rows:
                raise NeedsRows(", ".join(scorer.key[:60] for scorer in asked.scorers or ()) or self.task.name)
            if asked.inputs.keys() & {"unit", "time", self.task.fields.linking} and asked.analyses:
                raise NeedsRows("time" if "time" in asked.inputs else "unit")
            with ExitStack() as stack:
                evaluation = self._merged(asked, stack)
        except NeedsRows:
            others = self.selections.datasets(self.dataset, self.runner)
            if not can_gather(self.dataset, *others):
                raise
            asked = self.ask(self.selections.joined([each.gather(self.runner) for each in (self.dataset, *others)]))
            evaluation = evaluate(self.task, asked.inputs, asked.scorers, asked.analyses)
        evaluation.warnings += unused_columns(self.task, asked.inputs, evaluation.results, asked.analyses)
        return evaluation

    def _first_pass(self, rules: Rules, share: float) -> tuple[FirstPass, Batch]:
        scanner = Scanner(self.dataset.reader, rules, share)
        first_pass = self.runner.reduce("survey", self.dataset.pieces, scanner, scanner.merge)
        if first_pass.digest is None or not len(rules.check(first_pass.digest).kept):
            raise Invalid("empty", "No row is left: every row has a missing value or a count of 0.", "source")
        return first_pass, first_pass.digest

    def _merged(self, asked: Asked, stack: ExitStack) -> Evaluation:
        task = self.task
        _require_independent_batches(self.dataset.first_row(), asked.inputs)
        rules = Rules(task.name, {name: asked.inputs[name] for name in ROW_OPTIONS if name in asked.inputs})
        is_sorted = task.range_sort and task.range_sort.applies(asked.inputs)
        share = min(DRAWS_A_RANGE / self.runner.sizes.range_cases, 1) if is_sorted else 0
        first_pass, digest = self._first_pass(rules, share)
        with original_indices(digest.places):
            prepared = PreparedRows.of(task, self.ask(digest.fields()).inputs)
        few = prepared.observed[0]
        groups = prepared.groups
        if groups and len(groups) > (FEW_GROUPS if can_gather(self.dataset) else MOST_GROUPS):
            raise NeedsRows(f"A request of more than {MOST_GROUPS:,} groups")
        if groups and len(groups) > MANY_GROUPS:
            stack.enter_context(without_full_collections())
        max_weight = 1.0 if few.weight is None else float(few.weight.max())
        sort = task.range_sort(few, max_weight) if task.range_sort else None
        dry_run = self._dry_run(few, asked, sort)

        numbers = {tuple(key.values()): number for number, key in enumerate(groups.keys if groups else ())}
        resolved = Resolved(self.dataset.reader, rules, few.context, numbers, max_weight)
        cache = SummaryCache(self.dataset, resolved, self.runner, few, sort)
        stack.callback(cache.clear)
        is_lenient = not asked.scorers and not can_gather(self.dataset)
        analyses = [WithoutRows(analysis, is_lenient) for analysis in asked.analyses]

        def run(observed: list[Observations], groups: Groups | None, n_dropped: int | None) -> list[Evaluation]:
            merged = replace(prepared, models=[LONE], observed=observed, groups=groups, n_dropped=n_dropped)
            return score_models(merged, asked.scorers, analyses)

        if asked.analyses:
            with _only_if_rows_are_needed():
                run([DatasetObservations(cache)], None, None)
        cache.start(dry_run, first_pass.drawn, share)
        if not math.isfinite(cache.sizes[OVERALL][1]):
            raise Invalid("invalid_weights", "The weights must have a finite sum. Scale them down.", "sample_weight")

        n_dropped = None if prepared.n_dropped is None else first_pass.n_dropped
        if groups and n_dropped is not None:
            groups = replace(groups, n_dropped=np.array([cache.sizes[group][2] for group in numbers.values()], np.intp))
        while True:
            try:
                (evaluation,) = run([DatasetObservations(cache)], groups, n_dropped)
                if not cache.wanted:
                    if sort:
                        sort.remark(evaluation.results)
                    return evaluation
            except Invalid as refusal:
                if isinstance(refusal, NeedsRows) or not cache.wanted:
                    raise
            cache.make_wanted()

    def _dry_run(self, few: Observations, asked: Asked, sort: RangeSort | None) -> DryRun:
        context, dry_run = few.context, DryRun(few.rows, sort)
        with_interval = any(type(analysis) in (Intervals, Versus) for analysis in asked.analyses)
        for scorer in asked.scorers or self.task.default_scorers(context):
            try:
                settled = scorer.settled(context)
                if not few.rows.keeps_its_order(settled.options, asked.inputs):
                    dry_run.gathering.append(scorer)
                dry_run.trace(settled, with_interval=with_interval)
            except Invalid:
                if asked.scorers:
                    raise
        if dry_run.gathering and (asked.scorers or can_gather(self.dataset)):
            raise NeedsRows(", ".join(scorer.key[:60] for scorer in dry_run.gathering[:10]))
        return dry_run


@dataclass(frozen=True)
class WithoutRows(Analysis):
    """An analysis that says which result needed the rows. With a default set, the others may go ahead."""

    analysis: Analysis
    is_lenient: bool

    def for_task(self, task: Task) -> Self:
        return replace(self, analysis=self.analysis.for_task(task))

    def for_groups(self, groups: Groups) -> Self:
        return replace(self, analysis=self.analysis.for_groups(groups))

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:
        with self._named():
            self.analysis.conclude(wholes, observations, slices)

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        with self._named():
            self.analysis.check(results, observations)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except NeedsRows:
            raise NeedsRows(self.analysis.name) from None

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        said, name, failed = [len(result.warnings) for result in results], self.analysis.name, 0
        with suppress(NeedsRows):
            return self.analysis.add(results, observations)
        for result, count in zip(results, said, strict=True):
            del result.warnings[count:]
            try:
                self.analysis.add([result], observations)
            except NeedsRows:
                refusal, failed = NeedsRows(f"The {self.analysis.title} of {result.scorer.key[:60]}"), failed + 1
                if not self.is_lenient or failed == len(results):
                    raise refusal from None
                result.warnings.append(Notice(f"no_{name}", refusal.detail))
        return None


@contextmanager
def _only_if_rows_are_needed() -> Iterator[None]:
    """Any other refusal of a few rows is left for all of them to repeat."""
    try:
        yield
    except NeedsRows:
        raise
    except Invalid:
        return


def _require_independent_batches(first: Batch, inputs: Inputs) -> None:
    """Each batch would find quantiles, and a list of tags, of its own."""
    if any(isinstance(cut, Quantiles) for cut in inputs.get("buckets", {}).values()):
        raise NeedsRows("A bucket of quantiles")
    for field, column in first.columns.items():
        is_text = field.role is Role.LABELS and column.texts is not None and field.name in inputs
        if is_text and not (column.is_flat and inputs[field.name].is_flat):
            raise NeedsRows("A column of tags")
