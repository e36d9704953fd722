"""Scores a data set from its merged summaries. The evaluator sees observations that give summaries, but no rows.

A `Trial` on a few rows notes which summaries a request reads. `Merged` then makes them for all the rows in two passes:
first those of the formulas, and then those of each row's influence, which is derived from the first.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn, Self, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.columns import Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import (
    LINKS,
    Analysis,
    Enclosing,
    Evaluation,
    Slices,
    score_models,
    unused_columns,
)
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import FAINT, Observations
from scoreline.core.engine.prepared import LONE, PreparedRows, original_indices
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import TALLIES, Context, Inputs
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.influence import TracedInfluence, traced_influence
from scoreline.core.inference.intervals.method import Influence
from scoreline.core.inference.versus import Versus
from scoreline.datasets.dataset import Batch, Dataset, NeedsRows
from scoreline.datasets.files import changed
from scoreline.datasets.passes import OVERALL, Checker, PartialSummaries, Pass, Surveyor, Wanted
from scoreline.datasets.running import without_full_collections
from scoreline.datasets.scores import ScoreSort
from scoreline.schemas.grouping import Quantiles

FEW_GROUPS = 64
MOST_GROUPS = 20_000
"""Summaries that merge are made a group at a time, so many groups are quicker from gathered columns."""

FEW_BUCKETS = 32
RANGES_A_BUCKET = 16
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


def _name(wanted: Wanted) -> Hashable:
    """An influence is another function in each group, so it goes by the scorer that it was derived from."""
    options = dict(wanted.options)
    if influence := options.get("influence"):
        if not isinstance(influence, TracedInfluence):
            raise NeedsRows
        options["influence"] = influence.scorer.key, repr(influence.scorer.options)
    if not wanted.kind.merges(**wanted.options):
        raise NeedsRows
    return wanted.kind, wanted.power, *sorted(options.items())


class Trial:
    def __init__(self, few: Observations, sort: ScoreSort) -> None:
        self.few = few
        self.sort = sort
        self.wanted: dict[Hashable, Wanted] = {}
        self.scorer: Scorer | None = None
        """The one whose formula is running. None while analyses are."""

    def find(self, group: int, wanted: Wanted) -> Summary:
        kind, options, power = wanted
        sample = self.few.sample if power is None else self.few.powered_sample(power)
        if self.sort.makes(kind, options, power):
            return self.sort.noting(self.scorer, sample, kind, options)
        self.wanted[_name(wanted)] = wanted
        return sample.summary(kind, **options)

    def size(self, group: int) -> Floats:
        return np.array([self.few.n, 1.0, 0.0])


class Merged:
    def __init__(self, dataset: Dataset, job: Pass, sort: ScoreSort) -> None:
        self.dataset = dataset
        self.job = job
        self.sort = sort
        self._groups = [OVERALL, *job.groups.values()]
        self._sizes: Mapping[int, Floats] = {}
        self._made: dict[tuple[int, Hashable], Summary | Invalid] = {}

    def summarise(self, wanted: Sequence[Wanted], drawn: Sequence[Batch]) -> None:
        """The first pass. `drawn` are the rows that the survey took at random."""
        job = replace(self.job, wanted=dict.fromkeys(self._groups, wanted))
        if self.sort.readings:
            checked = job.checker.check(Batch.join(drawn)) if drawn else None
            parts = job.parts(checked, checked.aligned.groups(len(checked.kept))) if checked else ()
            ranges = self.sort.plan(self.dataset, len(job.groups), parts)
            # Every batch sends a block to every bucket, so many ranges share one, or blocks would grow as a square.
            job = replace(job, sort=self.sort, buckets=min(ranges, max(FEW_BUCKETS, ranges // RANGES_A_BUCKET)))
        findings = self._run("queries" if job.together else "summaries", job)
        self.sort.join(findings.ranges)
        self._sizes = findings.sizes
        if not math.isfinite(self.size(OVERALL)[1]):
            raise Invalid("invalid_weights", "The weights must have a finite sum. Scale them down.", "sample_weight")
        if any(0 < weight < FAINT * job.max_weight for _, weight, _ in self._sizes.values()):
            raise NeedsRows("A group whose weights are all tiny beside the greatest")

    def add(self, wanted: Sequence[Wanted]) -> None:
        """A later pass. Each group gets the influence on its own values."""
        own = {group: list(self._in_group(group, wanted)) for group in self._groups if self.size(group)[1] > 0}
        self._run("influence" if "influence" in wanted[0].options else "summaries", replace(self.job, wanted=own))

    def _in_group(self, group: int, wanted: Sequence[Wanted]) -> Iterator[Wanted]:
        derived: dict[Influence, Influence | None] = {}
        for each in wanted:
            if not (influence := each.options.get("influence")):
                yield each
                continue
            # A group that has no value has no interval either.
            with suppress(Invalid):
                if influence not in derived:
                    derived[influence] = traced_influence(influence.scorer, SummarySample(self, group, 1))
                if derived[influence]:
                    yield each._replace(options={**each.options, "influence": derived[influence]})

    def _run(self, stage: str, job: Pass) -> PartialSummaries:
        findings = job.run(stage, self.dataset)
        is_shuffled = bool(job.together)
        for (group, place), made in findings.summaries.items():
            name = _name(job.wanted[group][place])
            self._made[group, name] = made.by_id() if is_shuffled and isinstance(made, Summary) else made
        return findings

    def find(self, group: int, wanted: Wanted) -> Summary:
        kind, options, power = wanted
        if self.sort.makes(kind, options, power):
            return self.sort.find(group, SummarySample(self, group), kind, options)
        key = group, _name(wanted)
        if key not in self._made:
            # No trial can foresee a summary that depends on another, as a histogram's bins do on the extremes.
            self.add([wanted])
        if isinstance(found := self._made.get(key) or changed(), Invalid):
            raise Invalid(found.code, found.detail, found.field, found.index)
        return found

    def size(self, group: int) -> Floats:
        """Its `n`, its weight and its `n_dropped`."""
        if group not in self._sizes:
            raise changed()
        return self._sizes[group]


@dataclass
class SummarySample(Sample[Any]):
    summaries: Trial | Merged
    group: int = OVERALL
    power: int | None = None

    def __post_init__(self) -> None:
        self.context = self.summaries.sort.context

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        wanted = Wanted(kind, options, self.power if self.context.weighted else None)
        return cast(SummaryType, self.summaries.find(self.group, wanted))


class SummaryObservations(Observations):
    def __init__(self, summaries: Trial | Merged, group: int = OVERALL) -> None:
        self.summaries = summaries
        self.group = group

    @property
    def rows(self) -> NoReturn:
        raise NeedsRows

    @property
    def context(self) -> Context:
        return cast(Context, self.summaries.sort.context)

    @property
    def counts(self) -> Floats:
        return np.asarray(self.summaries.size(self.group)[0])

    @property
    def n(self) -> int:
        return int(self.counts)

    @property
    def has_weight(self) -> bool:
        return bool(self.summaries.size(self.group)[1] > 0)

    @property
    def sample(self) -> Any:
        return SummarySample(self.summaries, self.group)

    def powered_sample(self, power: int) -> Any:
        return SummarySample(self.summaries, self.group, power)

    def leading(self, rows: int) -> Observations | None:
        """None for rows that are said to be independent, or are scored together and so may lie anywhere."""
        merged = self.summaries
        if not isinstance(merged, Merged) or merged.job.together or merged.job.checker.options.get("independent"):
            return None
        checked = merged.job.checker.check(Batch.join(merged.dataset.reader.first(merged.dataset.pieces, rows)))
        return dict(merged.job.parts(checked, None)).get(OVERALL)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[int, Self]]:
        return ((group, type(self)(self.summaries, group)) for group in range(len(groups)))


class Asked(NamedTuple):
    inputs: Inputs
    scorers: Sequence[Scorer] | None
    analyses: Sequence[Analysis]


@dataclass(frozen=True)
class Scoring:
    task: Task
    dataset: Dataset
    request: Callable[[dict[str, Any]], Asked]
    """With these as its columns."""

    @np.errstate(all="ignore")
    def evaluate(self) -> Evaluation:
        """Raises `NeedsRows` for a request whose columns must be gathered instead."""
        try:
            asked = self._mergeable()
            evaluation = self._merged(asked)
        except Invalid as refusal:
            self.dataset.locate(refusal)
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
                inputs, _, analyses = asked = self.request(example.fields())
        except Invalid as refusal:
            # These rows may hold only texts that split into no tags, where later ones have some.
            raise NeedsRows("A column of tags") if refusal.code == "empty" else refusal from None
        for analysis in analyses:
            if isinstance(analysis, Enclosing):
                raise NeedsRows(analysis.name)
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
        checker = Checker.of(self.task, dataset.reader, asked.inputs)
        surveyor = Surveyor(checker, dataset.sizes.range_draws / dataset.sizes.range_cases)
        digest, drawn, tallies = dataset.source.runner.reduce("survey", dataset.tasks, surveyor, surveyor.merge)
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
        sort = ScoreSort(few.context, max_weight, has_intervals)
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
        merged = Merged(dataset, Pass(checker, few.context, numbers, max_weight), sort)
        wanted = trial.wanted.values()
        merged.summarise([each for each in wanted if "influence" not in each.options], drawn)
        if of_influence := [each for each in wanted if "influence" in each.options]:
            merged.add(of_influence)

        n_dropped = None if prepared.n_dropped is None else int(merged.size(OVERALL)[2])
        if groups and n_dropped is not None:
            groups = replace(groups, n_dropped=np.array([merged.size(each)[2] for each in numbers.values()], np.intp))
        prepared = replace(prepared, observed=[SummaryObservations(merged)], groups=groups, n_dropped=n_dropped)
        (evaluation,) = score_models(prepared, asked.scorers, analyses)
        sort.remark(evaluation.results)
        return evaluation

    def _try_formulas(self, trial: Trial, asked: Asked) -> list[Scorer]:
        """Gives the scorers that need the rows. A bad value is left for all the rows to find, which know the first."""
        needing_rows = []
        for scorer in asked.scorers or self.task.default_scorers(trial.few.context):
            trial.scorer = None
            try:
                trial.scorer = scorer.settled(trial.few.context)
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
