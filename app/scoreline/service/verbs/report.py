"""The verb that gives everything about a table at once, for a person to read, as its task's outline says."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Ints
from scoreline.core.catalogue import TASKS, find_scorer, find_task
from scoreline.core.columns import Column, Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.engine.task import Listing, Shown, Task
from scoreline.core.errors import Invalid
from scoreline.core.inference.baselines import Baseline
from scoreline.core.inference.comparison.compare import compare, default_permutations
from scoreline.core.inference.comparison.differences import tested
from scoreline.core.inference.comparison.pairs import PairSettings
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.search.losses import rows_sent
from scoreline.core.inference.versus import Versus
from scoreline.core.inference.worst import worst_rows
from scoreline.datasets.backend import Backend
from scoreline.readers.fields import fields_of
from scoreline.readers.json import loads
from scoreline.readers.payload import Account, Payload
from scoreline.readers.times import Calendar
from scoreline.readers.where import Where
from scoreline.roles.columns import unnamed
from scoreline.schemas import replies
from scoreline.schemas.comparison import CompareReply, CompareRequest
from scoreline.schemas.report import ModelReportRequest, ReportReply, ReportRequest, report_request
from scoreline.schemas.requests import Selection
from scoreline.schemas.search import SearchReply, WorstReply, search_request, worst_request
from scoreline.service.reporting import ReportRows, drawn, drift_fields
from scoreline.service.typed import Items
from scoreline.service.verb import Job, Operation, Verb, on_task
from scoreline.service.verbs import VERBS, search, worst
from scoreline.writers.formats import ENCODER, Format
from scoreline.writers.plots.gallery import SLICES
from scoreline.writers.plots.look import heading
from scoreline.writers.report.html import POLICY, as_html
from scoreline.writers.report.summary import Report, ReportedGroups, as_text, findings
from scoreline.writers.report.wording import Wording

HEADLINE_FIGURES = 4
SLICED_FIGURES = 3
COMPARED_FIGURES = 5
MOST_DRAWN_PERIODS = 400
HEADERS = {"Content-Security-Policy": f"{POLICY}; sandbox", "X-Content-Type-Options": "nosniff"}


def report_on(task: Task, body: ReportRequest, account: Account) -> Report:
    with np.errstate(all="ignore"):
        scoring = ReportRows(task, body)
        report = _first_model(scoring)
        if len(scoring.models) > 1:
            with scoring.optional("the comparison of the models"):
                report.comparison = _comparison(scoring, report)
        if not isinstance(body, ModelReportRequest):
            return report
        if reference := getattr(body, "reference", None):
            with scoring.optional("the comparison with the reference"):
                # A column that `where` tested must differ from the reference.
                left_out = unnamed(body.over or {}).keys() & account.filtered
                over = {name: each for name, each in (body.over or {}).items() if name not in left_out}
                drift = find_task("drift")
                request = report_request(drift).model_validate(drift_fields(scoring, over, reference))
                report.drift = report_on(drift, request, account)
        if body.over and task.losses:
            with scoring.optional("the search for weak slices"):
                report.search = _search(scoring, body.over)
        if body.worst:
            with scoring.optional("the worst rows"):
                report.worst = worst_of(scoring, body.worst, account.kept)
    return report


def _part(verb: str, answer: Any) -> Any:
    """Each part is read as a caller of its own verb gets it."""
    typed = VERBS[verb].typed
    assert typed is not None
    return typed(answer)


def _lead(scoring: ReportRows, result: Result) -> tuple[float, float] | None:
    """The interval of the model's value minus that of guessing, by the paired test, where guessing has predictions."""
    own = scoring.prepared.observed[0]
    baseline = next((each for each in scoring.analyses if isinstance(each, Baseline)), None)
    guessing = scoring.task.dummy(own, baseline).as_model() if baseline and scoring.task.dummy else None
    if guessing is None or not scoring.intervals:
        return None
    (intervals,) = scoring.intervals
    settings = PairSettings(intervals.level, default_permutations(own.rows.size, 1, intervals.level), intervals.seed)
    evidence = [Evidence(own), Evidence(guessing)]
    (difference,) = tested([result, score_alone(result, guessing.sample)], ..., evidence, settings)
    return float(difference.analyses["low"]), float(difference.analyses["high"])


def _first_model(scoring: ReportRows) -> Report:
    task = scoring.task
    body = scoring.body
    contents = task.outline.contents(scoring.prepared.observed[0].rows)
    asked = Selection.scorers(body, task)
    whole = scoring.score(asked, scoring.analyses)
    scoring.warnings += whole.warnings
    numbers = [result.scorer.key for result in whole.results if result.value is not None]
    ordered = list(dict.fromkeys([*(key for key in contents.headline if key in numbers and not asked), *numbers]))
    if (judge := body.judged_by) is not None:
        if judge not in numbers:
            raise Invalid("unknown_metric", f"judged_by takes one of {', '.join(numbers)}.", "judged_by")
        ordered = list(dict.fromkeys([judge, *ordered]))
    listings = _add_listings(scoring, whole, contents.listings)
    results = {result.scorer.key: result for result in whole.results}
    scorers = {key: _directed(result.scorer, scoring) for key, result in results.items()}
    own = scoring.models[0].inputs(task, scoring.prepared.inputs)
    columns = {name: column for name, column in own.items() if isinstance(column, Column)}
    roles = fields_of(type(body)).roles
    labels = [column for name, column in columns.items() if roles.get(name) is Role.LABELS]
    report = Report(
        title=body.title or f"{heading(task.name)} report",
        wording=Wording(task, scorers, any(each.is_flat and each.values.dtype == np.bool_ for each in labels[:1])),
        scored=_part("evaluate", whole),
        headline=ordered[:HEADLINE_FIGURES],
        others=ordered[HEADLINE_FIGURES:],
        against_guessing=next((key for key in contents.against_guessing if key in numbers), None),
        listings=listings,
        columns={name: column.headers for name, column in columns.items()},
        model=scoring.models[0].name,
        warnings=scoring.warnings,
    )
    if report.against_guessing:
        report.lead = _lead(scoring, results[report.against_guessing])
    if scoring.groups:
        # The summary may hold every group at once, each with its own copy of its key.
        report.slicing = _slicing(scoring, [scorers[key] for key in ordered[:SLICED_FIGURES]] or asked, bool(numbers))
    for shown in contents.plots:
        with scoring.optional(f"the picture of {shown.metric}"):
            report.plots[shown.metric] = scoring.plot(
                _scorer(shown, task), by_group=bool(scoring.groups and not numbers)
            )
    return report


def _directed(scorer: Scorer, scoring: ReportRows) -> Scorer:
    """Scores have a better direction only where the request gives one, or compares models as `compare` does."""
    direction = scoring.inputs.get("better", "higher" if len(scoring.models) > 1 else None)
    return replace(scorer, direction=direction) if scorer.metric.directed else scorer


def _scorer(shown: Shown, task: Task) -> Scorer:
    return find_scorer(shown.metric, task).given(shown.options, shown.key)


def _add_listings(scoring: ReportRows, whole: Evaluation, declared: Sequence[Listing]) -> list[Listing]:
    """The task's tables, whose results it adds to `whole`, and one for any other result that is no single number."""
    listings = []
    keys = {result.scorer.key for result in whole.results}
    for listing in declared:
        scorers = [_scorer(shown, scoring.task) for shown in listing.results]
        with scoring.optional(f"the table “{listing.title}”"):
            if new := [replace(scorer, is_default=True) for scorer in scorers if scorer.key not in keys]:
                whole.results += scoring.score(new, scoring.intervals * listing.has_intervals).results
            listings.append(replace(listing, results=[Shown(each.metric.name, key=each.key) for each in scorers]))
    placed = {shown.key for listing in listings for shown in listing.results}
    unplaced = (each.scorer for each in whole.results if each.value is None and each.scorer.key not in placed)
    return [*listings, *(Listing(heading(each.key), [Shown(each.metric.name, key=each.key)]) for each in unplaced)]


def _slicing(scoring: ReportRows, scorers: Sequence[Scorer] | None, are_numbers: bool) -> ReportedGroups:
    intervals = scoring.intervals * are_numbers
    buckets = scoring.body.buckets or {}
    # Scoring the rest of every slice is the dearest part of a report, so only the first metric has verdicts.
    first, others = (scorers[:1], scorers[1:]) if scorers else (None, ())
    sliced = scoring.score(first, [*intervals, *(Versus("rest", each) for each in intervals)], by_group=True)
    if others:
        more = scoring.score(others, intervals, by_group=True)
        assert sliced.slices
        assert more.slices
        sliced.results += more.results
        sliced.slices.results.extend(more.slices.results)
    scoring.warnings += scoring.groups.warnings() if scoring.groups else ()
    zone = (scoring.body.time_zone or "UTC") if any(isinstance(cut, str) for cut in buckets.values()) else None
    keys = [result.scorer.key for result in sliced.results if result.value is not None]
    slicing = ReportedGroups(_part("evaluate", sliced).groups, keys, buckets, zone)
    if keys and zone and len(slicing.groups) <= MOST_DRAWN_PERIODS:
        with scoring.optional("the picture of the slices"):
            slicing.plot = drawn(SLICES, [sliced])
    return slicing


def _comparison(scoring: ReportRows, report: Report) -> CompareReply:
    body = scoring.body
    if not (keys := [*report.headline, *report.others][:COMPARED_FIGURES]):
        raise Invalid("conflicting_options", "None of the metrics gives one number to rank them by.", "metrics")
    assert isinstance(body, CompareRequest)
    # As a default set, a metric that some model cannot give is left out instead of being refused.
    task = replace(scoring.task, defaults=lambda _: keys)
    shared = {name: value for name, value in scoring.inputs.items() if name != "group_by"}
    found = compare(task, shared, scoring.sent_models, body.scorers(task), scoring.intervals, **body.settings())
    scoring.warnings += [each for each in found.warnings if each not in scoring.warnings]
    reply: CompareReply = _part("compare", found)
    return reply


def _search(scoring: ReportRows, over: Mapping[str, Column]) -> SearchReply | None:
    """None where nothing is better or worse, or every other column is a model's."""
    task = scoring.task
    first = scoring.sent_models[0]
    if find_scorer(task.losses[0]).better is None and "better" not in scoring.inputs:
        return None
    model = search_request(task)
    fields = {name: value for name, value in first.inputs(task, scoring.inputs).items() if name in model.model_fields}
    fields["over"] = {name: each if first.origin is None else each.take(first.origin) for name, each in over.items()}
    fields |= {"baseline": False, "permutation_test": False, "metric": scoring.body.judged_by}
    try:
        reply: SearchReply = _part("search", search.run(task, model.model_construct(**fields)))
    except Invalid as refusal:
        if refusal.code != "missing_field":
            raise
        return None
    return reply


@np.errstate(all="ignore")
def worst_of(scoring: ReportRows, top: int, kept: Ints | None = None, part: str = "") -> WorstReply:
    """The first model's worst rows by the task's loss: of all, or of those behind a `part` of the report's tables."""
    task = scoring.task
    inputs = {**scoring.sent_models[0].own, **scoring.body.inputs()}
    losses = worst_request(task).model_construct(better=inputs.get("better")).scorers(task)
    for loss in losses[:-1]:
        with suppress(Invalid):
            evaluation = scoring.score([loss], [])
            break
    else:
        evaluation = scoring.score(losses[-1:], [])
    places = np.arange(rows_sent(task, inputs, evaluation)) if kept is None else kept
    columns = worst.table_columns(task, inputs) | inputs.get("over", {})
    reply: WorstReply = _part("worst", worst_rows([evaluation], columns, places, top, _behind(scoring, part)))
    return reply


def _behind(scoring: ReportRows, part: str) -> Bools | None:
    """The observations of a slice, of a weak spot, or of a cell of the matrix, as `grids` names them."""
    rows = scoring.prepared.observed[0].rows
    inputs = scoring.body.inputs()
    match part.partition(" "):
        case "slice", _, place if scoring.groups:
            return rows.by_observation(scoring.groups.codes == int(place), "group_by")
        case "where", _, conditions:
            calendar = Calendar.of(None, scoring.body.date_order)
            mask = Where.parse(loads(conditions.encode(), "part"), calendar=calendar).mask(inputs["over"])
            origin = scoring.models[0].origin
            return rows.by_observation(mask if origin is None else mask[origin], "over")
        case "cell", _, cell if matrix := scoring.task.find("confusion_matrix"):
            sides = rows.sides(matrix.metric.columns, matrix.settled(rows.context).options)
            assert sides
            true, predicted = map(int, cell.split())
            return np.asarray((sides.truth == true) & (sides.predictions == predicted))
    return None


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[Report]:
    _refuse_a_run_as_reference(payload)
    return on_task(report_request, partial(report_on, account=payload.account))(task, payload, backend)


def _refuse_a_run_as_reference(payload: Payload) -> None:
    reference = payload.fields.get("reference")
    has_columns = payload.table is not None or "over" in payload.fields
    is_run = type(reference) is dict and type(reference.get("run")) is dict
    if is_run or (reference is not None and payload.fields.get("qrels") is not None and not has_columns):
        detail = (
            "reference is a table of earlier rows, in whose columns a report looks for drift, and qrels and run are no "
            "columns. Send the queries' own columns in over, or to compare two runs, send models, each with its run."
        )
        raise Invalid("conflict", detail, "reference")


def _reply(report: Report) -> ReportReply:
    slicing = report.slicing
    drift = report.drift
    plots = {
        **report.plots,
        **(drift.plots if drift else {}),
        **({"slices": slicing.plot} if slicing and slicing.plot else {}),
    }
    parts: dict[str, Any] = {
        "groups": slicing and slicing.groups,
        "comparison": report.comparison,
        "search": report.search,
        "worst": report.worst,
        "drift": drift and drift.scored,
    }
    reply = ReportReply.model_construct(
        **{name: value for name, value in report.scored if name in report.scored.model_fields_set - {"warnings"}},
        **{name: part for name, part in parts.items() if part is not None},
        task=report.wording.task.name,
        summary=findings(report),
        warnings=[replies.Notice(code=each.code, message=each.message) for each in report.warnings],
        plots=plots,
    )
    reply._table = report.scored._table
    return reply


def _as_json(report: Report) -> bytes:
    reply = _reply(report)
    if isinstance(groups := reply.groups, Items):
        # As `evaluate` writes them: a piece at a time, and within the limit of a reply.
        return ENCODER.encode(reply.model_dump(exclude_unset=True, exclude={"groups"}) | {"groups": groups.documents})
    return ENCODER.encode(reply.model_dump(exclude_unset=True))


def _operations() -> Iterator[Operation]:
    for task in TASKS.values():
        yield Operation(
            path=f"/v1/report/{task.name}",
            id=f"report_{task.name}",
            tag="report",
            summary=f"Write a {task.name} report",
            description="A summary in plain words, with the figures, tables, plots and slices behind it.",
            task=task.name,
            request=report_request(task),
            example=task.fields.example,
            reply=ReportReply,
        )


VERB: Verb[Task, Report] = Verb(
    name="report",
    summary="Give everything about a table at once: a summary, figures, plots, slices, a comparison and drift.",
    path="/v1/report/{task}",
    find=find_task,
    request=report_request,
    prepare=_prepare,
    formats={
        "json": Format("application/json", _as_json),
        "text": Format("text/plain", as_text),
        "html": Format("text/html", as_html, HEADERS),
    },
    typed=_reply,
    operations=_operations,
)
