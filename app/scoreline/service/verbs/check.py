"""The verb that holds models to rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.engine.evaluator import Analysis, evaluate_models
from scoreline.core.engine.prepared import Model, original_indices
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice
from scoreline.core.inference.checks import (
    Adjusted,
    Among,
    Check,
    Judgement,
    RuleFigures,
    contrasts_in,
    differences_in,
    estimated_in,
    judge,
    values_in,
)
from scoreline.core.inference.comparison.compare import compare
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.roles.requests import completed
from scoreline.schemas.check import CheckReply, CheckRequest, check_example, check_request
from scoreline.schemas.estimates import EstimateFields
from scoreline.service.scopes import Scope, scopes_of
from scoreline.service.typed import typed
from scoreline.service.verb import Job, Operation, Verb
from scoreline.writers import checks
from scoreline.writers.formats import Format, as_json
from scoreline.writers.prometheus import EXPOSITION
from scoreline.writers.tables import table_formats


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[Check]:
    model = check_request(task)
    request = completed(task, validated(read_document(payload, model), model), payload.account)
    return Job(partial(_run, task, request, scopes_of(task, request)), request)


def _run(task: Task, request: CheckRequest, scopes: Sequence[Scope]) -> Check:
    judgements: dict[int, Judgement] = {}
    found = []
    for scope in scopes:
        kept = scope.kept()
        with original_indices(None if kept is None else np.flatnonzero(kept)):
            own, warnings = _judge(task, scope, scope.request(kept))
        judgements |= zip((member.place for member in scope.rules), own, strict=True)
        found.append(warnings)
    # An option is unused only if no evaluation used it.
    notices = dict.fromkeys(notice for warnings in found for notice in warnings)
    warnings = [each for each in notices if not each.code.startswith("unused") or all(each in some for some in found)]
    in_order = [judgements[place] for place in sorted(judgements)]
    return Check(in_order, request.intervals().level, [*warnings, *request.unused()])


def _judge(task: Task, scope: Scope, request: CheckRequest) -> tuple[list[Judgement], list[Notice]]:
    """Nothing of the scope's rows outlives it."""
    shared, models = scope.contenders(request)
    intervals = request.intervals()
    if isinstance(request, EstimateFields) and request.estimate:
        figures, warnings = _estimated(task, scope, request.estimates(), shared, models, intervals)
    elif len(models) == 2:
        comparison = compare(task, shared, models, scope.scorers, **request.settings())
        warnings = comparison.warnings
        figures = [differences_in(comparison, rule, is_grouped=grouped) for _, rule, grouped in scope.rules]
    else:
        (evaluation,) = evaluate_models(task, shared, models, scope.scorers, _analyses(scope, intervals))
        warnings = evaluation.warnings
        figures = [
            values_in(evaluation, rule, intervals, is_grouped=grouped)
            if rule.figure == "value"
            else contrasts_in(evaluation, rule)
            for _, rule, grouped in scope.rules
        ]
    judgements = [
        judge(member.rule, estimates, adjusted, intervals.level, drops=scope.drops)
        for member, (estimates, adjusted) in zip(scope.rules, figures, strict=True)
    ]
    return judgements, warnings


def _estimated(
    task: Task, scope: Scope, estimates: Analysis, shared: Inputs, models: list[Model], intervals: Intervals
) -> tuple[list[tuple[RuleFigures, Adjusted]], list[Notice]]:
    for _, rule, _ in scope.rules:
        if rule.figure != "value":
            raise rule.refusal("invalid_rule", "With estimate, a rule bounds a value: it takes min or max.")
    if scope.asked.where is not None and (chosen := shared.get("reference_where")):
        # The rows that were kept only to calibrate are not judged.
        beside = ~scope.asked.where.values[scope.kept()]
        beside |= False if chosen.missing is None else chosen.missing
        shared = {**shared, "reference_where": replace(chosen, missing=beside if beside.any() else None)}
    (evaluation,) = evaluate_models(task, shared, models, scope.scorers, [*_analyses(scope, intervals), estimates])
    figures = [estimated_in(evaluation, rule, intervals.level, is_grouped=grouped) for _, rule, grouped in scope.rules]
    return figures, evaluation.warnings


def _analyses(scope: Scope, intervals: Intervals) -> list[Analysis]:
    rules = [member.rule for member in scope.rules]
    analyses: list[Analysis] = []
    if keys := {rule.scorer.key for rule in rules if rule.evidence and rule.figure == "value"}:
        analyses.append(Among(keys, intervals))
    if scope.versus:
        keys = {rule.scorer.key for rule in rules if rule.figure != "value"}
        analyses.append(Among(keys, Versus(scope.versus, intervals, adjusts_ends=True)))
    return analyses


def _operations() -> Iterator[Operation]:
    for task in TASKS.values():
        yield Operation(
            path=f"/v1/check/{task.name}",
            id=f"check_{task.name}",
            tag="check",
            summary=f"Check {task.name} rules",
            description="Whether bounds hold: overall, in each group, between groups or between two models.",
            task=task.name,
            request=check_request(task),
            example=check_example(task),
            reply=CheckReply,
            has_events=True,
        )


VERB: Verb[Task, Check] = Verb(
    name="check",
    summary="Hold a model to rules, each of which passes, fails or is inconclusive.",
    path="/v1/check/{task}",
    find=find_task,
    request=check_request,
    prepare=_prepare,
    formats={
        "json": as_json(checks.check_document),
        **table_formats(checks.check_table, checks.check_warnings),
        "text": Format("text/plain", checks.check_text),
        "markdown": Format("text/markdown", checks.check_markdown),
        "junit": Format("application/xml", checks.check_junit),
        "prometheus": Format(EXPOSITION, checks.check_gauges),
    },
    typed=typed(CheckReply, checks.check_document, checks.check_table),
    has_passed=lambda check: check.passed,
    operations=_operations,
    has_events=True,
)
