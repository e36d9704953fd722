"""The steps of every evaluation: of one model or several, on rows in memory or on a data set in partitions."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import Label
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.models import LONE, Model, align_together, observe
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.scoring import score
from scoreline.core.engine.slices import Slices, score_slices
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.limits import REPLY_VALUES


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


def evaluate_models(
    task: Task, shared: Inputs, models: Sequence[Model], scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis]
) -> list[Evaluation]:
    """Models on the same rows. Several take, of the default set, the metrics that can rank them all."""
    for analysis in analyses:
        if isinstance(analysis, Enclosing):
            if models[0] is not LONE:
                detail = f"{analysis.name} takes one model at a time. Send a request for each."
                raise Invalid("conflicting_options", detail, analysis.name)
            with np.errstate(all="ignore"):
                return [analysis.evaluate(task, shared, scorers, [each for each in analyses if each is not analysis])]
    aligned, models = align_together(shared, models, task.rows)
    with np.errstate(all="ignore"):
        observed = observe(task.rows, aligned.inputs, models)
        groups = aligned.groups(len(observed[0].rows))
        return score_models(task, models, observed, groups, aligned.n_dropped, scorers, analyses)


def score_models(
    task: Task,
    models: Sequence[Model],
    observed: Sequence[Observations],
    groups: Groups | None,
    n_dropped: int | None,
    scorers: Sequence[Scorer] | None,
    analyses: Sequence[Analysis],
) -> list[Evaluation]:
    """It reads observations only through their samples and batches, so they need not be rows in memory."""
    analyses = [analysis.for_task(task) for analysis in analyses]
    analyses = [analysis.for_groups(groups) for analysis in analyses] if groups else analyses
    contested = {name for model in models for name in model.own}
    evaluations, warnings = [], list(dict.fromkeys(notice for each in observed for notice in each.context.warnings))
    warnings += groups.warnings() if groups else ()
    for model, observations in zip(models, observed, strict=True):
        with model.blamed(contested):
            results, remarks = _score_all(task, scorers, observations.sample)
        evaluations.append(Evaluation(model, observations, n_dropped, warnings, results))
        warnings += [remark for remark in remarks if remark not in warnings]
    if scorers is None and len(models) > 1:
        _keep_what_ranks_all(evaluations)
    for each in evaluations if analyses or groups else ():
        with each.model.blamed():
            for analysis in analyses:
                analysis.check(each.results, each.observations)
            for analysis in analyses:
                analysis.add(each.results, each.observations)
            if groups:
                each.slices = score_slices(each.results, each.observations, groups, analyses)
                for analysis in analyses:
                    analysis.conclude(each.results, each.observations, each.slices)
    return evaluations


def _score_all(task: Task, scorers: Sequence[Scorer] | None, sample: Sample[Any]) -> tuple[list[Result], list[Notice]]:
    """The results, and warnings of options that had no effect and of defaults that the data rules out."""
    context = sample.context
    results, refusals, size = [], dict[str, Invalid](), 0
    for scorer in scorers or task.default_scorers(context):
        try:
            result = score(scorer.settled(context), sample)
        except Invalid as refusal:
            if scorers:
                raise
            refusals[scorer.key] = refusal
            continue
        overruled = {name: value for name, value in scorer.options.items() if result.scorer.options[name] is None}
        result.warnings += context.remarks(overruled, [result.scorer.options]) if overruled else ()
        results.append(result)
        size += result.outcome.size
        REPLY_VALUES.check(size)
    if not results:
        raise next(iter(refusals.values()))
    by_cause: dict[str, list[str]] = {}
    for key, cause in refusals.items():
        by_cause.setdefault(cause.detail, []).append(key)
    skipped = [Notice("skipped", f"Left out {', '.join(keys)}. {detail}") for detail, keys in by_cause.items()]
    return results, [*skipped, *context.remarks(context.shared, [result.scorer.options for result in results])]


def _keep_what_ranks_all(evaluations: Sequence[Evaluation]) -> None:
    ranking = ({result.scorer.key for result in each.results if result.is_ranked} for each in evaluations)
    if not (keys := set.intersection(*ranking)):
        raise Invalid("missing_column", "No default metric suits every model. Send them the same fields.", "models")
    for each in evaluations:
        each.results = [result for result in each.results if result.scorer.key in keys]
