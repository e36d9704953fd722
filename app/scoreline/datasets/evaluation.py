"""Scores a data set from its merged summaries, or from its gathered columns where a request needs the rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.columns import Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import (
    LINKS,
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
from scoreline.core.engine.partitions import NeedsRows
from scoreline.core.engine.prepared import LONE, PreparedRows, original_indices
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import TALLIES, Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.datasets.dataset import Batch, Dataset, Field, Source, can_gather, changed
from scoreline.datasets.passes import OVERALL, Pass
from scoreline.datasets.running import without_full_collections
from scoreline.datasets.summaries import Merged, SummaryObservations, SummarySample, Trial
from scoreline.datasets.survey import Checker, Surveyor
from scoreline.readers.headers import Headers
from scoreline.readers.where import Where
from scoreline.schemas.grouping import Quantiles

FEW_GROUPS = 64
MOST_GROUPS = 20_000
"""Summaries that merge are made a group at a time, so many groups are quicker from gathered columns."""

DRAWS_A_RANGE = 256
TESTED = "tested"
WHATEVER_THE_ROWS = frozenset(
    {
        "missing_column",
        "invalid_option",
        "conflicting_options",
        "no_positive_class",
        "threshold_needed",
        "limit_exceeded",
    }
)
"""Refusals that all the rows would get if a few do."""


class Asked(NamedTuple):
    inputs: Inputs
    scorers: Sequence[Scorer] | None
    analyses: Sequence[Analysis]


@dataclass(frozen=True)
class Selections:
    """Fields that select rows of a source, such as a reference, within those of `where` or beside them."""

    wheres: Mapping[str, Where]
    source: Source
    """Before `where` narrowed it."""

    @property
    def fields(self) -> list[Field]:
        """The columns that they test."""
        headers = Headers(self.source.names)
        named = (zip(where.names, where.picks(headers), strict=True) for where in self.wheres.values())
        picks = {name: pick for pairs in named for name, pick in pairs}
        return [Field(f"{TESTED}.{name}", Role.KEYS, (pick.name,)) for name, pick in picks.items()]

    def applied(self, batch: Batch) -> dict[str, Any]:
        columns = batch.fields()
        tested = columns.pop(TESTED, {})
        return columns | {name: where.select(tested) for name, where in self.wheres.items()}

    def gathered(self, dataset: Dataset) -> Batch | None:
        """The rows of `dataset`, and then those that lie beside them. None if they are too many."""
        added = []
        for where in (where for where in self.wheres.values() if where.beside):
            with _selecting(where):
                added.append(
                    (where, Dataset.open(self.source.narrowed(where.alone), dataset.reader.fields, dataset.runner))
                )
        if not can_gather(dataset, *(other for _, other in added)):
            return None
        parts = [dataset.gather()]
        for where, other in added:
            with _selecting(where):
                batch = other.gather()
            if (is_outside := where.select(batch.fields()[TESTED]).missing) is not None:
                parts.append(batch.take(np.flatnonzero(is_outside)))
        return Batch.join(parts)


@contextmanager
def _selecting(where: Where) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        if refusal.code != "empty":
            raise
        raise Invalid("empty", f"{where.field} selects no row of source.", where.field) from None


@dataclass(frozen=True)
class Scoring:
    task: Task
    dataset: Dataset
    request: Callable[[dict[str, Any]], Asked]
    """With these as its columns."""

    selections: Selections

    @np.errstate(all="ignore")
    def evaluate(self) -> Evaluation:
        places = None
        try:
            try:
                asked = self._mergeable()
                evaluation = self._merged(asked)
            except NeedsRows:
                if (batch := self.selections.gathered(self.dataset)) is None:
                    raise
                places = batch.places
                asked = self.request(self.selections.applied(batch))
                evaluation = evaluate(self.task, *asked)
        except Invalid as refusal:
            self.dataset.locate(refusal, places)
            raise
        evaluation.warnings += unused_columns(self.task, asked.inputs, evaluation.results, asked.analyses)
        return evaluation

    def _mergeable(self) -> Asked:
        """The request on a few rows, which are enough to refuse a misspelt option before all are read."""
        task = self.task
        for field in self.dataset.reader.fields:
            if field.name in task.fields.long_keys:
                raise NeedsRows(field.name)
        example = self.dataset.example()
        try:
            with original_indices(example.places):
                inputs, scorers, analyses = asked = self.request(self.selections.applied(example))
        except Invalid as refusal:
            # These rows may hold only texts that split into no tags, where later ones have some.
            raise NeedsRows("A column of tags") if refusal.code == "empty" else refusal from None
        for analysis in analyses:
            if isinstance(analysis, Enclosing):
                raise NeedsRows(analysis.name)
        if task.rows.needs_all_rows:
            raise NeedsRows(_keys(scorers or ()) or task.name)
        if analyses and inputs.keys() & {*LINKS, task.fields.linking}:
            raise NeedsRows("time" if "time" in inputs else "unit")
        # Each batch would find quantiles of its own.
        if any(isinstance(cut, Quantiles) for cut in inputs.get("buckets", {}).values()):
            raise NeedsRows("A bucket of quantiles")
        _require_no_tags(example, inputs)
        return asked

    @without_full_collections()
    def _merged(self, asked: Asked) -> Evaluation:
        dataset = self.dataset
        partitioning = self.task.partitioning
        share = min(DRAWS_A_RANGE / dataset.runner.backend.sizes.range_cases, 1) if partitioning.sort else 0
        surveyor = Surveyor(dataset.reader, Checker.of(self.task.name, asked.inputs), share)
        digest, drawn, tallies = dataset.runner.reduce("survey", dataset.tasks, surveyor, surveyor.merge)
        if digest is None:
            raise changed()
        with original_indices(digest.places):
            inputs = self.request(digest.fields()).inputs
            # The example may have held only one tag, which passes for a class.
            _require_no_tags(digest, inputs)
            prepared = PreparedRows.of(self.task, {**inputs, TALLIES: tallies})
        (few,) = prepared.observed
        groups = prepared.groups
        if groups and len(groups) > (FEW_GROUPS if dataset.fits else MOST_GROUPS):
            raise NeedsRows(f"A request of more than {MOST_GROUPS:,} groups")
        is_lenient = not asked.scorers and not dataset.fits
        analyses = [WithoutRows(analysis, is_lenient) for analysis in asked.analyses]

        max_weight = 1.0 if few.weight is None else float(few.weight.max())
        has_intervals = any(isinstance(analysis, Intervals | Versus) for analysis in asked.analyses)
        sort = partitioning.sort(few.context, max_weight, has_intervals) if partitioning.sort else None
        trial = Trial(few, sort)
        if (needing_rows := self._try_formulas(trial, asked)) and not is_lenient:
            raise NeedsRows(_keys(needing_rows))
        prepared = replace(prepared, models=[LONE], observed=[SummaryObservations(trial)], groups=None)
        try:
            if analyses:
                score_models(prepared, asked.scorers, analyses)
        except Invalid as refusal:
            # Any other refusal of a few rows is left for all of them to repeat.
            if isinstance(refusal, NeedsRows):
                raise

        numbers = {tuple(key.values()): number for number, key in enumerate(groups.keys if groups else ())}
        merged = Merged(dataset, Pass(dataset.reader, surveyor.checker, few.context, numbers, max_weight), sort)
        wanted = trial.wanted.values()
        merged.summarise([each for each in wanted if "influence" not in each.options], partitioning.stage, drawn, share)
        if of_influence := [each for each in wanted if "influence" in each.options]:
            merged.add(of_influence)

        n_dropped = None if prepared.n_dropped is None else int(merged.size(OVERALL)[2])
        if groups and n_dropped is not None:
            groups = replace(groups, n_dropped=np.array([merged.size(each)[2] for each in numbers.values()], np.intp))
        prepared = replace(prepared, observed=[SummaryObservations(merged)], groups=groups, n_dropped=n_dropped)
        (evaluation,) = score_models(prepared, asked.scorers, analyses)
        if sort:
            sort.remark(evaluation.results)
        return evaluation

    def _try_formulas(self, trial: Trial, asked: Asked) -> list[Scorer]:
        """Gives the scorers that need the rows. A bad value is left for all the rows to find, which know the first."""
        needing_rows = []
        for scorer in asked.scorers or self.task.default_scorers(trial.context):
            trial.scorer = None
            try:
                trial.scorer = scorer.settled(trial.context)
                if not trial.few.rows.keeps_its_order(trial.scorer.options, asked.inputs):
                    raise NeedsRows
                trial.scorer.compute(SummarySample(trial))
            except NeedsRows:
                needing_rows.append(scorer)
            except Invalid as refusal:
                is_final = trial.scorer is None or (refusal.index is None and refusal.code in WHATEVER_THE_ROWS)
                if asked.scorers and is_final:
                    raise
        trial.scorer = None
        return needing_rows


def _require_no_tags(batch: Batch, inputs: Inputs) -> None:
    """Each batch would find a list of tags of its own. `inputs` are its columns, validated."""
    for field, column in batch.columns.items():
        if field.role is Role.LABELS and field.name in inputs:
            is_reshaped = inputs[field.name].values.shape != column.values.shape
            if is_reshaped or (column.texts is not None and not column.is_flat):
                raise NeedsRows("A column of tags")


def _keys(scorers: Sequence[Scorer]) -> str:
    return ", ".join(scorer.key[:60] for scorer in scorers[:10])


@dataclass(frozen=True)
class WithoutRows(Analysis):
    """An analysis that says which result needed the rows. If it `is_lenient`, the others go ahead."""

    analysis: Analysis
    is_lenient: bool

    def for_task(self, task: Task) -> Self:
        return replace(self, analysis=self.analysis.for_task(task))

    def for_groups(self, groups: Groups) -> Self:
        return replace(self, analysis=self.analysis.for_groups(groups))

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        with suppress(NeedsRows):
            return self.analysis.check(results, observations)
        raise NeedsRows(self.analysis.name)

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:
        with suppress(NeedsRows):
            return self.analysis.conclude(wholes, observations, slices)
        raise NeedsRows(self.analysis.name)

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        warned = [len(result.warnings) for result in results]
        with suppress(NeedsRows):
            return self.analysis.add(results, observations)
        failed = 0
        for result, count in zip(results, warned, strict=True):
            del result.warnings[count:]
            try:
                self.analysis.add([result], observations)
            except NeedsRows:
                refusal = NeedsRows(f"The {self.analysis.title} of {_keys([result.scorer])}")
                failed += 1
                if not self.is_lenient or failed == len(results):
                    raise refusal from None
                result.warnings.append(Notice(f"no_{self.analysis.name}", refusal.detail))
        return None
