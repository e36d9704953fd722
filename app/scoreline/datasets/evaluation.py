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
from scoreline.core.catalogue import default_calls
from scoreline.core.engine.alignment import original_indices
from scoreline.core.engine.declaration import Task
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
from scoreline.core.engine.results import Addition, Result, score_part
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Call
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
from scoreline.datasets.dry_run import NeedsRows, Rehearsal
from scoreline.datasets.files import Piece, Reader
from scoreline.datasets.first_pass import Survey, Surveyor
from scoreline.datasets.passes import OVERALL, Layout
from scoreline.datasets.ranges import DRAWS_A_RANGE
from scoreline.datasets.running import Runner
from scoreline.datasets.sample import DatasetEvidence, DatasetSample, Ledger

ROW_OPTIONS = ("missing", "buckets", "time_zone")
MEAN_OF_THINNED = Notice(
    "thinned_average",
    "The macro and weighted curves are means of finely thinned class curves, so their points lie near the true ones.",
)


@dataclass(frozen=True)
class Asked:
    inputs: Inputs
    calls: Sequence[Call] | None
    additions: Sequence[Addition]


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
            if "unit" in asked.inputs and asked.additions:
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
        return evaluate(self.task, asked.inputs, asked.calls, asked.additions)

    def _survey(self, rules: Rules, share: float) -> tuple[Survey, Batch]:
        surveyor = Surveyor(self.dataset.reader, rules, share)
        survey = self.runner.reduce("survey", self.dataset.pieces, surveyor, surveyor.merge)
        if survey.digest is None:
            raise Invalid("empty", "No row is left: every row has a missing value or a count of 0.", "source")
        return survey, survey.digest

    def _merged(self, asked: Asked) -> Evaluation:
        task, calls, additions = self.task, asked.calls, asked.additions
        rules = Rules(task.name, {name: asked.inputs[name] for name in ROW_OPTIONS if name in asked.inputs})
        has_scores = task.rows is ClassRows and "y_score" in asked.inputs
        share = min(DRAWS_A_RANGE / self.runner.sizes.range_cases, 1) if has_scores else 0
        survey, digest = self._survey(rules, share)
        with original_indices(digest.places):
            inputs = align(self.ask(digest.fields()).inputs, task.rows.unaligned).inputs
            frame = task.rows.resolve(inputs)
            few = Observations.of(task.rows.build(inputs, frame), inputs)
            groups = groups_of(inputs, few)
        rehearsal = self._rehearse(few, asked)

        keys = groups.keys if groups else []
        numbers = {tuple(key.values()): number for number, key in enumerate(keys)}
        unit = 1.0 if few.weight is None else float(few.weight.max())
        ledger = Ledger(self.dataset, Layout(self.dataset.reader, rules, frame, numbers, unit), self.runner)
        ledger.start(rehearsal, survey.drawn, share, with_powers=any(type(each) is Intervals for each in additions))
        if not math.isfinite(ledger.sizes[OVERALL][1]):
            raise Invalid("invalid_weights", "The weights must have a finite sum. Scale them down.", "sample_weight")

        ((results, skipped),) = ledger.settle([partial(score_all, task, calls, DatasetSample(ledger))])
        announce(results, few, groups, additions)
        parts = ledger.settle([partial(_score_group, ledger, group, results) for group in range(len(keys))])
        REPLY_VALUES.check(sum(result.outcome.size for part in (results, *parts) for result in part), "group_by")
        for addition in additions:
            self._add(addition, ledger, dict(enumerate([results, *parts], OVERALL)), is_default=not calls)
        slices = [Slice(key, int(ledger.sizes[group][0]), parts[group]) for group, key in enumerate(keys)]
        if groups:
            add_spread(results, slices)
        if not all(stretch.is_whole for counts in ledger.counts.values() for stretch in counts.stretches):
            for result in results:
                if "macro" in (averages := result.outcome.averages or {}).get("average", ()) and "tpr" in averages:
                    result.warnings.append(MEAN_OF_THINNED)
        n_dropped = survey.n_dropped if inputs.get("missing") == "drop" else None
        n, warnings = int(ledger.sizes[OVERALL][0]), [*frame.warnings, *skipped]
        return Evaluation(n, n_dropped, frame.labels, warnings, results, slices if groups else None)

    def _rehearse(self, few: Observations, asked: Asked) -> Rehearsal:
        frame, rehearsal = few.rows.frame, Rehearsal(few.rows)
        for addition in asked.additions:
            _require_summaries_serve(addition, frame)
        with_interval = any(type(addition) is Intervals for addition in asked.additions)
        for call in asked.calls or default_calls(self.task, frame):
            try:
                settled = call.settled(frame)
                # Named lists are brought together by their names, which loses the order that their table has.
                if settled.options.get("per_query") and type(few.rows) is WholeQueries and "query_id" in asked.inputs:
                    rehearsal.gathering.append(call)
                rehearsal.rehearse(settled, with_interval=with_interval)
            except Invalid:
                if asked.calls:
                    raise
        if rehearsal.gathering and (asked.calls or self._can_gather()):
            raise NeedsRows(", ".join(call.key[:60] for call in rehearsal.gathering[:10]))
        if asked.additions:
            rehearsal.rehearse_totals()
        return rehearsal

    def _add(self, addition: Addition, ledger: Ledger, scored: dict[int, list[Result]], *, is_default: bool) -> None:
        def with_interval(group: int, result: Result) -> Result:
            # A copy, since an attempt that misses a summary may have added a warning already.
            copy = replace(result, warnings=[*result.warnings], additions={**result.additions})
            try:
                cast(Intervals, addition).add_from([copy], DatasetEvidence(ledger, group, result.call.key))
            except NeedsRows:
                refusal = NeedsRows(f"The interval of {result.call.key[:60]}")
                if not is_default or self._can_gather():
                    raise refusal from None
                copy.warnings.append(Notice("no_interval", refusal.detail))
            return copy

        weighed = {group: results for group, results in scored.items() if ledger.sizes[group][1] > 0}
        if isinstance(addition, Intervals):
            jobs = [partial(with_interval, group, result) for group, results in weighed.items() for result in results]
            done = iter(ledger.settle(jobs))
            for results in weighed.values():
                results[:] = [next(done) for _ in results]
            return
        for group, results in weighed.items():
            # A dummy classifier sees only the weight of each class, so one row of each stands for them all.
            support = DatasetSample(ledger, group).summary(Support).classes
            rows = ClassRows(cast(Classes, ledger.layout.frame), np.arange(len(support)), None, None)
            addition.add(results, Observations(rows, support))


def _require_summaries_serve(addition: Addition, frame: Any) -> None:
    if isinstance(addition, Intervals):
        if addition.method == "bootstrap":
            raise NeedsRows("The bootstrap")
    elif not isinstance(addition, Baseline):
        raise NeedsRows("permutation_test")
    elif not isinstance(frame, Classes) or frame.multilabel:
        raise NeedsRows("baseline")


def _score_group(ledger: Ledger, group: int, results: Sequence[Result]) -> list[Result]:
    if not ledger.sizes[group][1] > 0:
        return weightless(results)
    return [score_part(result, DatasetSample(ledger, group)) for result in results]


def _read(reader: Reader, piece: Piece) -> list[Batch]:
    return list(reader.batches(piece))
