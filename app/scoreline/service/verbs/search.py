"""The verb that finds where a model does worst."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import cast

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.columns import Column
from scoreline.core.engine.prepared import align
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.inference.search.search import Findings
from scoreline.readers.payload import Payload
from scoreline.readers.times import DATE, Calendar
from scoreline.readers.where import Where
from scoreline.roles.columns import roles_in_request, unnamed
from scoreline.schemas.search import SearchReply, SearchRequest, search_request
from scoreline.service.typed import typed
from scoreline.service.verb import Operation, Verb, on_task
from scoreline.service.verbs import plot
from scoreline.writers.findings import NONE_FOUND, findings_document, findings_table, findings_warnings, weak_slices
from scoreline.writers.formats import Format, as_json
from scoreline.writers.plots.look import THEMES, Look
from scoreline.writers.plots.scene import frame
from scoreline.writers.tables import table_formats, with_warnings

NO_SLICES = ("other_model", "outcome", "id")
"""The roles of columns that would only restate where the errors are."""

TABLES = table_formats(findings_table, findings_warnings)


def names_columns(payload: Payload, field: str = "over") -> bool:
    """Whether the field was sent. Once the request is read, it holds columns either way."""
    return payload.fields.get(field) is not None or any(
        name.partition(".")[0] == field for name, _ in payload.parameters
    )


def run(task: Task, request: SearchRequest) -> Findings:
    inputs = {name: value for name, value in request.inputs().items() if name != "over"}
    over = dict(request.over or {})
    calendar = Calendar.of(None, request.date_order)
    roles = roles_in_request(task, inputs, unnamed(over))
    left_out = [name for name, role in roles.items() if role in NO_SLICES]
    if not (over := {name: with_times(column, calendar) for name, column in over.items() if name not in left_out}):
        detail = 'A search needs columns to slice by: further ones in the table, or "over": {"age": [...]}.'
        raise Invalid("missing_field", detail, "over")
    findings = request.search().run(task, inputs, request.scorers(task), over)
    if outputs := [name for name in left_out if roles[name] != "id"]:
        message = (
            f"Left out {quote_some(outputs)}, which look like predictions, or like results of them. Name them in over."
        )
        findings.warnings.append(Notice("skipped", message))
    if findings.evaluation.n_dropped is None or not findings.slices:
        return findings
    lost = align(task, inputs).lost
    slices = [
        replace(each, n_dropped=0 if lost is None else int(lost[Where.parse(each.where).mask(over)].sum()))
        for each in findings.slices
    ]
    return replace(findings, slices=slices)


def with_times(column: Column, calendar: Calendar) -> Column:
    """Dates in a text file are cut into ranges, as those in a typed one are."""
    if column.texts and not column.ordered and all(DATE.match(text) for text in column.texts[-3:] if text):
        with suppress(Invalid):
            return Column(calendar.instants(column, "over").view("datetime64[us]"), missing=column.missing)
    return column


def _as_text(findings: Findings) -> bytes:
    if findings.slices:
        return TABLES["text"].write(findings)
    return with_warnings(f"{NONE_FOUND}\n", findings_warnings(findings))


def _drawn(picture: Format[plot.Drawing]) -> Format[Findings]:
    def write(findings: Findings) -> bytes:
        return picture.write(
            plot.Drawing(frame(*weak_slices(findings, Look(THEMES["light"], None, None, None, None))), 1)
        )

    return replace(cast(Format[Findings], picture), write=write)


def _operations() -> Iterator[Operation]:
    for task in (task for task in TASKS.values() if task.losses):
        example = task.fields.example
        size = len(next(iter(example.values())))
        yield Operation(
            path=f"/v1/search/{task.name}",
            id=f"search_{task.name}",
            tag="search",
            summary=f"Find weak slices in {task.name}",
            description="The conditions under which the model does worst, with evidence that allows for the search.",
            task=task.name,
            request=search_request(task),
            example={**example, "over": {"site": [("a", "b")[row % 2] for row in range(size)]}},
            reply=SearchReply,
        )


VERB: Verb[Task, Findings] = Verb(
    name="search",
    summary="Find the slices in which a model does worst.",
    path="/v1/search/{task}",
    find=find_task,
    request=search_request,
    prepare=on_task(search_request, run),
    formats={
        "json": as_json(findings_document),
        **TABLES,
        "text": replace(TABLES["text"], write=_as_text),
        **{name: _drawn(picture) for name, picture in plot.FORMATS.items()},
    },
    typed=typed(SearchReply, findings_document, findings_table),
    operations=_operations,
)
