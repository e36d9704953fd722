"""Puts a report together, as its task's outline says."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.catalogue import find_scorer, find_task
from scoreline.core.columns import Column, Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.outline import Listing, Shown
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.inference.comparison.compare import compare
from scoreline.core.inference.versus import Versus
from scoreline.readers.fields import fields_of
from scoreline.schemas.comparison import CompareReply, CompareRequest
from scoreline.schemas.report import ModelReportRequest, ReportRequest, report_request
from scoreline.schemas.requests import Selection
from scoreline.schemas.search import SearchReply, search_request
from scoreline.service.reporting.reference import drift_fields
from scoreline.service.reporting.scoring import Scoring, drawn
from scoreline.service.verbs import VERBS, search
from scoreline.writers.plots.gallery import SLICES
from scoreline.writers.plots.look import heading
from scoreline.writers.report.summary import Report, ReportedGroups
from scoreline.writers.report.wording import Wording

HEADLINE_FIGURES, SLICED_FIGURES, COMPARED_FIGURES = 4, 3, 5
MOST_DRAWN_PERIODS = 400


def report_on(
    task: Task, body: ReportRequest, *, is_over_named: bool = False, filtered: Collection[str] = ()
) -> Report:
    """`where` tested the columns in `filtered`, and so made them differ from the reference."""
    with np.errstate(all="ignore"):
        scoring = Scoring(task, body)
        report = _first_model(scoring)
        if len(scoring.models) > 1:
            with scoring.optional("the comparison of the models"):
                report.comparison = _comparison(scoring, report)
        if isinstance(body, ModelReportRequest) and (reference := getattr(body, "reference", None)):
            with scoring.optional("the comparison with the reference"):
                over = {name: each for name, each in (body.over or {}).items() if is_over_named or name not in filtered}
                drift, fields = find_task("drift"), drift_fields(scoring, over, reference)
                report.drift = report_on(drift, report_request(drift).model_validate(fields))
        if isinstance(body, ModelReportRequest) and body.over and task.losses:
            with scoring.optional("the search for weak slices"):
                report.search = _search(scoring, body.over, is_over_named)
    return report


def _reply(verb: str, answer: Any) -> Any:
    """Each part is read as a caller of its own verb gets it."""
    typed = VERBS[verb].typed
    assert typed is not None
    return typed(answer)


def _first_model(scoring: Scoring) -> Report:
    task, body = scoring.task, scoring.body
    contents, asked = task.outline.contents(scoring.prepared.observed[0].rows), Selection.scorers(body, task)
    whole = scoring.score_within_limits(asked, scoring.analyses)
    scoring.warnings += whole.warnings
    numbers = [result.scorer.key for result in whole.results if result.value is not None]
    ordered = list(dict.fromkeys([*(key for key in contents.headline if key in numbers and not asked), *numbers]))
    listings = _add_listings(scoring, whole, contents.listings)
    scorers = {result.scorer.key: _directed(result.scorer, scoring) for result in whole.results}
    own = scoring.models[0].inputs(task, scoring.prepared.inputs)
    columns = {name: column for name, column in own.items() if isinstance(column, Column)}
    roles = fields_of(type(body)).roles
    labels = [column for name, column in columns.items() if roles.get(name) is Role.LABELS]
    report = Report(
        title=body.title or f"{heading(task.name)} report",
        wording=Wording(task, scorers, any(each.is_flat and each.values.dtype == np.bool_ for each in labels[:1])),
        scored=_reply("evaluate", whole),
        headline=ordered[:HEADLINE_FIGURES],
        others=ordered[HEADLINE_FIGURES:],
        against_guessing=next((key for key in contents.against_guessing if key in numbers), None),
        listings=listings,
        columns={name: column.headers for name, column in columns.items()},
        model=scoring.models[0].name,
        warnings=scoring.warnings,
    )
    if scoring.groups:
        # The summary may hold every group at once, each with its own copy of its key.
        report.slicing = _slicing(scoring, [scorers[key] for key in ordered[:SLICED_FIGURES]] or asked, bool(numbers))
    for shown in contents.plots:
        with scoring.optional(f"the picture of {shown.metric}"):
            report.plots[shown.metric] = scoring.plot(
                _scorer(shown, task), by_group=bool(scoring.groups and not numbers)
            )
    return report


def _directed(scorer: Scorer, scoring: Scoring) -> Scorer:
    """Scores have a better direction only where the request gives one."""
    return replace(scorer, direction=scoring.inputs.get("better")) if scorer.metric.directed else scorer


def _scorer(shown: Shown, task: Task) -> Scorer:
    return find_scorer(shown.metric, task).given(shown.options, shown.key)


def _add_listings(scoring: Scoring, whole: Evaluation, declared: Sequence[Listing]) -> list[Listing]:
    """The task's tables, whose results it adds to `whole`, and one for any other result that is no single number."""
    listings, keys = [], {result.scorer.key for result in whole.results}
    for listing in declared:
        scorers = [_scorer(shown, scoring.task) for shown in listing.results]
        with scoring.optional(f"the table “{listing.title}”"):
            if new := [replace(scorer, is_default=True) for scorer in scorers if scorer.key not in keys]:
                whole.results += scoring.score_within_limits(new, scoring.intervals * listing.has_intervals).results
            listings.append(replace(listing, results=[Shown(each.metric.name, key=each.key) for each in scorers]))
    placed = {shown.key for listing in listings for shown in listing.results}
    unplaced = (each.scorer for each in whole.results if each.value is None and each.scorer.key not in placed)
    return [*listings, *(Listing(heading(each.key), [Shown(each.metric.name, key=each.key)]) for each in unplaced)]


def _slicing(scoring: Scoring, scorers: Sequence[Scorer] | None, are_numbers: bool) -> ReportedGroups:
    intervals, buckets = scoring.intervals * are_numbers, scoring.body.buckets or {}
    # Scoring the rest of every slice is the dearest part of a report, so only the first metric has verdicts.
    first, others = (scorers[:1], scorers[1:]) if scorers else (None, ())
    sliced = scoring.score_within_limits(
        first, [*intervals, *(Versus("rest", each) for each in intervals)], by_group=True
    )
    if others:
        more = scoring.score_within_limits(others, intervals, by_group=True)
        assert sliced.slices
        assert more.slices
        sliced.results += more.results
        sliced.slices.results.extend(more.slices.results)
    scoring.warnings += scoring.groups.warnings() if scoring.groups else ()
    zone = (scoring.body.time_zone or "UTC") if any(isinstance(cut, str) for cut in buckets.values()) else None
    keys = [result.scorer.key for result in sliced.results if result.value is not None]
    slicing = ReportedGroups(_reply("evaluate", sliced).groups, keys, buckets, zone)
    if keys and zone and len(slicing.groups) <= MOST_DRAWN_PERIODS:
        with scoring.optional("the picture of the slices"):
            slicing.plot = drawn(SLICES, [sliced])
    return slicing


def _comparison(scoring: Scoring, report: Report) -> CompareReply:
    body, keys = scoring.body, [*report.headline, *report.others][:COMPARED_FIGURES]
    assert isinstance(body, CompareRequest)
    # As a default set, a metric that some model cannot give is left out instead of being refused.
    task = replace(scoring.task, defaults=lambda _: keys)
    shared = {name: value for name, value in scoring.inputs.items() if name != "group_by"}
    found = compare(task, shared, scoring.sent_models, body.scorers(task), scoring.intervals, **body.settings())
    scoring.warnings += [each for each in found.warnings if each not in scoring.warnings and each.code != "skipped"]
    reply: CompareReply = _reply("compare", found)
    return reply


def _search(scoring: Scoring, over: Mapping[str, Column], is_named: bool) -> SearchReply | None:
    """None where nothing is better or worse, or every other column is a model's."""
    task, first = scoring.task, scoring.sent_models[0]
    if find_scorer(task.losses[0]).better is None and "better" not in scoring.inputs:
        return None
    model = search_request(task)
    fields = {name: value for name, value in first.inputs(task, scoring.inputs).items() if name in model.model_fields}
    fields["over"] = {name: each if first.origin is None else each.take(first.origin) for name, each in over.items()}
    fields |= {"baseline": False, "permutation_test": False}
    try:
        reply: SearchReply = _reply("search", search.run(task, model.model_construct(**fields), is_named=is_named))
    except Invalid as refusal:
        if refusal.code != "missing_field":
            raise
        return None
    return reply
