"""The verb that holds models to rules. Rules with the same rows, groups and models are a scope, and share a scoring."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools
from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import Analysis, evaluate_models
from scoreline.core.engine.fields import FurtherTable, Selects
from scoreline.core.engine.prepared import LONE, Model, align, original_indices
from scoreline.core.engine.rows import Inputs, check_length
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.inference.checks import Among, Check, Judgement, Rule, differences_in, figures_in, judge
from scoreline.core.inference.comparison.compare import compare
from scoreline.core.inference.versus import Versus
from scoreline.schemas.check import CheckReply, CheckRequest, check_example, check_request
from scoreline.schemas.estimates import EstimateFields
from scoreline.schemas.strict import Strict
from scoreline.service.typed import typed
from scoreline.service.verb import Operation, Verb, on_task
from scoreline.writers import checks
from scoreline.writers.formats import Format, as_json
from scoreline.writers.prometheus import EXPOSITION
from scoreline.writers.tables import table_formats

Scope: TypeAlias = list[Rule]


@np.errstate(all="ignore")
def _run(task: Task, request: CheckRequest) -> Check:
    rules = request.checked_rules(task)
    judgements: dict[Rule, Judgement] = {}
    found = []
    for scope in _scopes(rules):
        kept = _kept(task, request, scope[0])
        with original_indices(None if kept is None else np.flatnonzero(kept)):
            own, warnings = _judge(task, _narrowed(task, request, scope[0], kept), scope, kept)
        judgements |= zip(scope, own, strict=True)
        found.append(warnings)
    # An option is unused only if no evaluation used it.
    notices = dict.fromkeys(notice for warnings in found for notice in warnings)
    warnings = [each for each in notices if not each.code.startswith("unused") or all(each in some for some in found)]
    return Check([judgements[rule] for rule in rules], request.intervals().level, [*warnings, *request.unused()])


def _scopes(rules: Sequence[Rule]) -> list[Scope]:
    scopes: list[Scope] = []
    for rule in sorted(rules, key=lambda each: not each.groups):
        if scope := next((each for each in scopes if _serves(each, rule)), None):
            scope.append(rule)
        else:
            scopes.append([rule])
    return scopes


def _serves(scope: Scope, rule: Rule) -> bool:
    """A rule about all its rows can also use a grouped evaluation that scores its metric anyway.

    Alarms cannot, since they allow for the number of groups.
    """
    first = scope[0]
    if first.models != rule.models or not _same(first.where, rule.where):
        return False
    if rule.versus and any(each.versus not in (None, rule.versus) for each in scope):
        return False
    if first.groups and not rule.groups:
        return not rule.scorer.metric.alarms and any(each.scorer == rule.scorer for each in scope)
    return list(first.groups) == list(rule.groups) and all(map(_same, first.groups.values(), rule.groups.values()))


def _same(one: Column | None, other: Column | None) -> bool:
    if one is None or other is None:
        return one is other
    arrays: Any = (one.values, other.values), (one.missing, other.missing)
    return one.texts == other.texts and all(a is b or np.array_equal(a, b) for a, b in arrays)


def _kept(task: Task, request: CheckRequest, rule: Rule) -> Bools | None:
    """Its rows, and any that the task holds them against. None for all."""
    kept: Bools | None = None
    if rule.where is not None:
        kept = rule.where.values
        for name, declared in type(request).model_fields.items():
            if Selects(adds_rows=True) in declared.metadata and (added := getattr(request, name)) is not None:
                kept = kept | added.values
    # Rows that the request sets aside must not count as dropped for a missing value.
    if request.sent().get("missing") == "drop" and (ignored := task.rows.ignored(request.inputs())):
        kept = ~ignored.rows if kept is None else kept & ~ignored.rows
    return kept


def _narrowed(task: Task, request: CheckRequest, rule: Rule, kept: Bools | None) -> CheckRequest:
    request = request.model_copy(update={"group_by": rule.groups})
    if kept is None:
        return request
    part: CheckRequest = _taken(request, "", kept, task.rows.unaligned | {"rules"})
    if "labels" in type(part).model_fields and "labels" not in part.sent():
        # As in a group. Otherwise rows that lack a class would be judged by the others alone.
        labels = _labels(task, request, rule)
        if len(labels) > len(_labels(task, part, rule)):
            return part.model_copy(update={"labels": list(labels)})
    return part


def _taken(value: Any, name: str, kept: Bools, left: frozenset[str]) -> Any:
    """A request, or a field of it, with only the kept rows of its columns."""
    if isinstance(value, Column):
        check_length(name, value, "The column of where", len(kept))
        return value.take(np.flatnonzero(kept))
    if isinstance(value, Strict):
        fields = type(value).model_fields
        further = {key for key in fields if any(isinstance(note, FurtherTable) for note in fields[key].metadata)}
        own = {key: _taken(each, key, kept, left) for key, each in value.sent().items() if key not in left | further}
        return value.model_copy(update=own)
    if isinstance(value, Mapping):
        return {key: _taken(each, name, kept, left) for key, each in value.items()}
    return [_taken(each, name, kept, left) for each in value] if name == "models" else value


def _labels(task: Task, request: CheckRequest, rule: Rule) -> Sequence[Any]:
    """Empty where the rows would be refused, which is left for the evaluation to say."""
    with suppress(Invalid):
        shared, models = _contenders(request, rule)
        inputs = align(task, {**models[0].inputs(task, shared), "missing": "drop"}).inputs
        return task.rows.resolve(inputs).labels or ()
    return ()


def _contenders(request: CheckRequest, rule: Rule) -> tuple[Inputs, list[Model]]:
    if not request.has_models:
        return request.inputs(), [LONE]
    shared, models = request.contenders()
    named = {model.name: model for model in models}
    for name in rule.models:
        if name not in named:
            raise rule.refusal("unknown_model", f"There is no model {quote(name)}. The models are {quote_some(named)}.")
    return shared, [named[name] for name in rule.models]


def _judge(task: Task, request: CheckRequest, scope: Scope, kept: Bools | None) -> tuple[list[Judgement], list[Notice]]:
    """Nothing of the scope's rows outlives it."""
    shared, models = _contenders(request, scope[0])
    scorers = list({rule.scorer.key: rule.scorer for rule in scope}.values())
    intervals = request.intervals()
    analyses: list[Analysis] = []
    if keys := {rule.scorer.key for rule in scope if rule.needs_an_interval and not rule.versus}:
        analyses.append(Among(keys, intervals))
    if references := {rule.scorer.key: rule.versus for rule in scope if rule.versus}:
        analyses.append(Among(references, Versus(next(iter(references.values())), intervals, adjusts_ends=True)))
    if isinstance(request, EstimateFields) and request.estimate:
        analyses.append(request.estimates())
        shared = _for_estimates(shared, scope, kept)
    if len(models) == 2:
        comparison = compare(task, shared, models, scorers, **request.settings())
        evaluation = replace(comparison.evaluations[1], warnings=comparison.warnings)
        figures = [differences_in(comparison, rule) for rule in scope]
    else:
        (evaluation,) = evaluate_models(task, shared, models, scorers, analyses)
        figures = [figures_in(evaluation, rule, intervals) for rule in scope]
    drops = shared.get("missing") == "drop"
    judged = zip(scope, figures, strict=True)
    return [judge(*each, evaluation, intervals.level, drops=drops) for each in judged], evaluation.warnings


def _for_estimates(shared: Inputs, scope: Scope, kept: Bools | None) -> Inputs:
    """The rows that were kept only to calibrate are not judged."""
    for rule in scope:
        if rule.figure != "value":
            raise rule.refusal("invalid_rule", "With estimate, a rule bounds a value: it takes min or max.")
    if (where := scope[0].where) is None or not (chosen := shared.get("reference_where")):
        return shared
    beside = ~where.values[kept] | (False if chosen.missing is None else chosen.missing)
    return {**shared, "reference_where": replace(chosen, missing=beside if beside.any() else None)}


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
    prepare=on_task(check_request, _run),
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
