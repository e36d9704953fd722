"""The verb that holds models to rules."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.engine.evaluator import Analysis, evaluate_models
from scoreline.core.engine.prepared import original_indices
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice
from scoreline.core.inference.checks import (
    Among,
    Check,
    Estimates,
    Sizes,
    contrasts_in,
    differences_in,
    judge,
    values_in,
)
from scoreline.core.inference.comparison.compare import compare
from scoreline.core.inference.versus import Versus
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.roles.requests import completed
from scoreline.schemas.check import CheckReply, CheckRequest, check_example, check_request
from scoreline.service.scopes import Scope, scopes_of
from scoreline.service.typed import typed
from scoreline.service.verb import Job, Operation, Verb
from scoreline.writers import checks
from scoreline.writers.formats import Format, as_json
from scoreline.writers.tables import table_formats


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[Check]:
    model = check_request(task)
    request = completed(task, validated(read_document(payload, model), model), payload.account)
    return Job(partial(_run, task, request, scopes_of(task, request)), task, request)


def _run(task: Task, request: CheckRequest, scopes: Sequence[Scope]) -> Check:
    level, judgements, found = request.intervals().level, {}, []
    for scope in scopes:
        with original_indices(None if scope.kept is None else np.flatnonzero(scope.kept)):
            estimates, warnings = _estimate(task, scope)
        found.append(warnings)
        for (place, rule, _), each in zip(scope.rules, estimates, strict=True):
            judgements[place] = judge(rule, each, level)
    # An option is unused only if no evaluation used it.
    notices = dict.fromkeys(notice for warnings in found for notice in warnings)
    kept = [each for each in notices if not each.code.startswith("unused") or all(each in some for some in found)]
    return Check([judgements[place] for place in sorted(judgements)], level, [*kept, *request.unused()])


def _estimate(task: Task, scope: Scope) -> tuple[list[Estimates], list[Notice]]:
    request, scorers = scope.request(), scope.scorers
    shared, models = scope.contenders(request)
    if len(models) == 2:
        comparison = compare(task, shared, models, scorers, [Sizes()], **request.settings())
        differences = [differences_in(comparison, rule, is_grouped=grouped) for _, rule, grouped in scope.rules]
        return differences, comparison.warnings
    rules, intervals = [rule for _, rule, _ in scope.rules], request.intervals()
    analyses: list[Analysis] = [Sizes()] if any(rule.evidence for rule in rules) else []
    if keys := {rule.scorer.key for rule in rules if rule.evidence and rule.figure == "value"}:
        analyses.append(Among(keys, intervals))
    if scope.versus:
        keys = {rule.scorer.key for rule in rules if rule.figure != "value"}
        analyses.append(Among(keys, Versus(scope.versus, intervals, adjusts_ends=True)))
    (evaluation,) = evaluate_models(task, shared, models, scorers, analyses)
    estimates = [
        values_in(evaluation, rule, is_grouped=grouped) if rule.figure == "value" else contrasts_in(evaluation, rule)
        for _, rule, grouped in scope.rules
    ]
    return estimates, evaluation.warnings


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
    },
    typed=typed(CheckReply, checks.check_document, checks.check_table),
    has_passed=lambda check: check.passed,
    operations=_operations,
    has_events=True,
)
