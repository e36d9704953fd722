"""The steps of every evaluation: of one model or several, on rows in memory or on a data set in partitions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, Label
from scoreline.core.columns import Collapsed, Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import notices
from scoreline.core.engine.prepared import LONE, Model, PreparedRows
from scoreline.core.engine.results import Place, Result, score, score_part
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import GROUP_VALUES, REPLY_VALUES
from scoreline.core.threads import in_order

LINKS = ("unit", "time")


@dataclass(frozen=True)
class Slice:
    """One group, for a reader that takes them one at a time."""

    key: dict[str, Any]
    n: int
    n_dropped: int | None
    results: list[Result]


@dataclass(frozen=True)
class Slices:
    """The results of every group, as columns."""

    groups: Groups
    n: Ints
    results: list[Result]
    n_unlabelled: Ints | None = None

    def __len__(self) -> int:
        return len(self.n)

    def __iter__(self) -> Iterator[Slice]:
        dropped = self.groups.n_dropped
        for group, key in enumerate(self.groups.keys):
            results = [result[group] for result in self.results]
            yield Slice(key, int(self.n[group]), None if dropped is None else int(dropped[group]), results)


class Analysis(ABC):
    """What a request may ask to know about each result, beyond its value."""

    name: ClassVar[str] = "analysis"
    """The field of the request that asks for it."""

    by_group: ClassVar[bool] = False
    """Whether `add` takes a batch of groups. If not, it is given them in turn."""

    reads_links: ClassVar[bool] = True
    """Whether it weighs evidence, and so allows for `unit` and `time`."""

    reads: ClassVar[tuple[str, ...]] = ()
    """Other columns that it reads, whatever the metrics."""

    @property
    def title(self) -> str:
        """What a message calls it."""
        return self.name

    def for_task(self, task: Task) -> Self:
        """Itself, with what it needs of the task's declaration."""
        return self

    def for_groups(self, groups: Groups) -> Self:
        """Itself, with what it needs to know of the groups before any of them is scored."""
        return self

    def check(self, results: Sequence[Result], observations: Observations) -> None:  # noqa: B027
        """Refuses what cannot be done for these results of all the rows, before any analysis starts."""

    @abstractmethod
    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """Fills in `analyses` and `warnings`: first for all the rows, then for the groups."""

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:  # noqa: B027
        """Fills in what needs the results of all the groups together."""

    def add_to_any(self, results: Sequence[Result], observations: Observations) -> None:
        if self.by_group or not observations.groups:
            self.add(results, observations)
        else:
            self.add_in_turn(results, observations)

    def add_in_turn(self, results: Sequence[Result], batch: Observations) -> None:
        for group, part in enumerate(batch.each if results else ()):
            alone = [Result(result.scorer, result.outcome_of(group), []) for result in results]
            self.add(alone, part)
            for result, found in zip(results, alone, strict=True):
                result.absorb(group, found)


@dataclass
class Evaluation:
    model: Model
    observations: Observations
    n_dropped: int | None
    warnings: list[Notice]
    results: list[Result]
    slices: Slices | None = None
    n_unlabelled: int | None = None

    @property
    def n(self) -> int:
        return self.observations.n

    @property
    def labels(self) -> list[Label] | None:
        labels: list[Label] | None = self.observations.context.labels
        return labels


class Enclosing(Analysis):
    """An analysis that chooses the rows to be measured, and so runs the evaluation itself, of one model."""

    @abstractmethod
    def evaluate(
        self, task: Task, inputs: Inputs, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
    ) -> Evaluation:
        """`analyses` are the others."""

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """What it adds is there when `evaluate` returns."""


def evaluate(
    task: Task, inputs: Inputs, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis] = ()
) -> Evaluation:
    """Without `scorers`, the task's default set is scored."""
    return evaluate_models(task, inputs, [LONE], scorers, analyses)[0]


@np.errstate(all="ignore")
def evaluate_models(
    task: Task, shared: Inputs, models: Sequence[Model], scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
) -> list[Evaluation]:
    """Models on the same rows. Several take, of the default set, the metrics that can rank them all."""
    for analysis in analyses:
        if isinstance(analysis, Enclosing):
            if models[0].name:
                detail = f"{analysis.name} takes one model at a time. Send a request for each."
                raise Invalid("conflicting_options", detail, analysis.name)
            return [analysis.evaluate(task, shared, scorers, [each for each in analyses if each is not analysis])]
    return score_models(PreparedRows.of(task, shared, models), scorers, analyses)


def score_models(
    prepared: PreparedRows, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
) -> list[Evaluation]:
    """It reads observations only through their samples and batches, so they need not be rows in memory."""
    groups = prepared.groups
    fitted = []
    for analysis in [*analyses, *own_analyses(scorers or (), analyses)]:
        analysis = analysis.for_task(prepared.task)
        fitted.append(analysis.for_groups(groups) if groups else analysis)
    warnings: list[Notice] = []
    for observations in prepared.observed:
        warnings += observations.context.warnings
    warnings += groups.warnings() if groups else ()
    evaluations = []
    size = 0
    for model, observations in zip(prepared.models, prepared.observed, strict=True):
        try:
            results, size = _score_all(prepared.task, scorers, observations.sample, warnings, size)
        except Invalid as refusal:
            model.blame(refusal, prepared.models)
            raise
        evaluations.append(Evaluation(model, observations, prepared.n_dropped, warnings, results))
    # The models share one list, in which each warning stands once.
    warnings[:] = dict.fromkeys(warnings)
    if scorers is None and len(evaluations) > 1:
        _keep_what_ranks_all(evaluations)
    for evaluation in evaluations if fitted or groups else ():
        try:
            _analyse(evaluation, groups, fitted)
        except Invalid as refusal:
            evaluation.model.blame(refusal)
            raise
    return evaluations


def own_analyses(scorers: Iterable[Scorer], asked: Sequence[Analysis]) -> set[Analysis]:
    """Those that the metrics themselves call for."""
    return {each.metric.analysis(each.options, asked) for each in scorers if each.metric.analysis} - {None}


def _analyse(evaluation: Evaluation, groups: Groups | None, analyses: Sequence[Analysis]) -> None:
    results = evaluation.results
    observations = evaluation.observations
    for analysis in analyses:
        analysis.check(results, observations)
    for analysis in analyses:
        analysis.add(results, observations)
    if groups:
        evaluation.slices = score_slices(results, observations, groups, analyses)
        for analysis in analyses:
            analysis.conclude(results, observations, evaluation.slices)


def _score_all(
    task: Task, scorers: Sequence[Scorer] | None, sample: Sample[Any], warnings: list[Notice], size: int
) -> tuple[list[Result], int]:
    """It adds to the `size` of the reply, and to the `warnings`: of idle options, and of skipped defaults."""
    context = sample.context
    results = []
    settled = []
    refused: list[tuple[str, Invalid]] = []
    for scorer in scorers or task.default_scorers(context):
        try:
            result = score(scorer.settled(context), sample)
        except Invalid as refusal:
            if scorers:
                raise
            refused.append((scorer.key, refusal))
            continue
        for name, value in scorer.options.items():
            if result.scorer.options[name] is None:
                result.warnings += context.remarks({name: value}, [result.scorer.options])
        results.append(result)
        settled.append(result.scorer.options)
        size += result.outcome.size
        REPLY_VALUES.check(size)
    if not results:
        raise refused[0][1]
    skipped: dict[str, list[str]] = {}
    for key, cause in refused:
        skipped.setdefault(cause.detail, []).append(key)
    for detail, keys in skipped.items():
        warnings.append(Notice("skipped", f"Left out {', '.join(keys)}. {detail}"))
    warnings += context.remarks(context.shared, settled)
    return results, size


def _keep_what_ranks_all(evaluations: Sequence[Evaluation]) -> None:
    ranking = ({result.scorer.key for result in each.results if result.is_ranked} for each in evaluations)
    if not (keys := set.intersection(*ranking)):
        raise Invalid("missing_column", "No default metric suits every model. Send them the same fields.", "models")
    for each in evaluations:
        each.results = [result for result in each.results if result.scorer.key in keys]


def score_slices(
    wholes: Sequence[Result], observations: Observations, groups: Groups, analyses: Sequence[Analysis]
) -> Slices:
    """Each group is scored as if it were sent alone, under the options that were settled for all the rows."""
    GROUP_VALUES.check(len(groups) * sum(whole.outcome.size if whole.is_regular else 1 for whole in wholes), "group_by")
    n = np.zeros(len(groups), np.intp)
    is_scored = np.zeros(len(groups), np.bool_)
    parts: list[tuple[Place, list[Result]]] = []
    size = 0

    def score_batch(part: tuple[Place, Observations]) -> tuple[Place, Observations, list[Result]]:
        place, batch = part
        results = [score_part(whole, batch) for whole in wholes if batch.has_weight]
        for analysis in analyses if results else ():
            analysis.add_to_any(results, batch)
        return place, batch, results

    for place, batch, results in in_order(score_batch, observations.batches(groups), len(groups.codes)):
        n[place] = batch.counts
        is_scored[place] = batch.has_weight
        if results:
            parts.append((place, results))
        # The size of a curve is known only once it is drawn.
        for whole, result in zip(wholes, results, strict=False):
            if not whole.is_regular:
                outcomes = result.outcomes or () if result.size else [result.outcome]
                size += sum(outcome.size - 1 for outcome in outcomes if outcome)
                REPLY_VALUES.check(size, "group_by")

    unscored = [
        *notices(~is_scored & (n > 0), "undefined", "Every row of this group has weight 0."),
        *notices(n == 0, "undefined", "Every row of this group has a missing value."),
    ]
    columns = []
    for index, whole in enumerate(wholes):
        column = Result.gathered(whole, len(groups), ((place, results[index]) for place, results in parts))
        column.warnings += unscored
        columns.append(column)
        if column.outcome.value is not None:
            whole.analyses["across_groups"] = _across(np.asarray(column.outcome.value), n)
    return Slices(groups, n, columns)


def _across(values: Floats, n: Ints) -> dict[str, float]:
    """How a result varies across the groups in which it is defined."""
    is_known = np.isfinite(values)
    known = values[is_known] if is_known.any() else np.full(1, np.nan)
    shares = n[is_known] / n[is_known].sum() if is_known.any() else np.ones(1)
    # Measured from one of them, equal values have exactly their own mean, and no spread.
    offsets = known - known[0]
    least = float(known.min())
    greatest = float(known.max())
    return {
        "mean": float(known[0] + offsets.mean()),
        "weighted_mean": float(known[0] + offsets @ shares),
        "sd": float(offsets.std(ddof=1)) if len(known) > 1 else np.nan,
        "min": least,
        "max": greatest,
        "gap": greatest - least,
        "ratio": least / greatest if greatest else np.nan,
        "n": int(is_known.sum()),
        "n_undefined": int((~is_known).sum()),
    }


def unused_columns(
    task: Task, inputs: Inputs, results: Sequence[Result], analyses: Sequence[Analysis], *, is_tested: bool = False
) -> Iterator[Notice]:
    """Warns of columns that a request sent or named and that nothing read. `is_tested` says that a test follows."""
    unread = _optional_columns(task).intersection(inputs)
    for result in results:
        # A metric's example names the columns that have no value for each row, such as the past of a series.
        unread = unread.difference(result.scorer.metric.columns, result.scorer.metric.example)
    if not unread:
        return
    analyses = [*analyses, *own_analyses((result.scorer for result in results), analyses)]
    unread = unread.difference(*(analysis.reads for analysis in analyses))
    linking = task.fields.linking or ""
    # In a long table, they say which rows are one case.
    is_long = any(isinstance(each, Collapsed) for each in inputs.values())
    if is_tested or is_long or any(analysis.reads_links for analysis in analyses):
        unread -= {*LINKS, linking}
    if not all(analysis.reads_links for analysis in analyses):
        # A dummy model may be fitted on any column but the predictions.
        unread &= {*task.fields.predictions, *LINKS}
    for name, column in inputs.items():
        if name not in unread or not isinstance(column, Column) or (column.origin and column.origin.is_implied):
            continue
        if name not in LINKS:
            yield Notice("unused_column", f"{name} has no effect: no metric asked for reads it.")
        elif column is not inputs.get(linking):
            yield Notice("unused_column", f"{name} has no effect on these values. It serves intervals and tests.")


@cache
def _optional_columns(task: Task) -> frozenset[str]:
    return frozenset({*LINKS, *(name for metric in task.metrics for name in (*metric.columns, *metric.example))})
