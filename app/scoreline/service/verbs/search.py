"""The verb that finds where a model does worst."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, kinds
from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import Fields
from scoreline.core.engine.prepared import align
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.inference.search.search import Findings
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.fields import fields_of
from scoreline.readers.payload import Payload
from scoreline.readers.times import DATE, Calendar
from scoreline.readers.where import Where
from scoreline.schemas.search import SearchReply, SearchRequest, search_request
from scoreline.service.profiling import describe, sampled_rows
from scoreline.service.typed import typed
from scoreline.service.verb import Job, Operation, Verb
from scoreline.service.verbs import plot
from scoreline.writers.findings import NONE_FOUND, findings_document, findings_table, findings_warnings, weak_slices
from scoreline.writers.formats import Format, as_json
from scoreline.writers.plots.look import THEMES, Look
from scoreline.writers.plots.scene import frame
from scoreline.writers.tables import table_formats, with_warnings

RELATED = 0.5
TABLES = table_formats(findings_table, findings_warnings)


def names_columns(payload: Payload) -> bool:
    """Whether `over` was sent. Once the request is read, it holds columns either way."""
    return payload.fields.get("over") is not None or any(
        name.partition(".")[0] == "over" for name, _ in payload.parameters
    )


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[Findings]:
    is_named = names_columns(payload)
    request = validated(read_document(payload, model := search_request(task)), model)
    return Job(partial(run, task, request, is_named=is_named), task, request)


def run(task: Task, request: SearchRequest, *, is_named: bool) -> Findings:
    inputs = {name: value for name, value in request.inputs().items() if name != "over"}
    over, calendar = dict(request.over or {}), Calendar.of(None, request.date_order)
    outputs = [] if is_named else outputs_among(over, _scored(request))
    if not (over := {name: with_times(column, calendar) for name, column in over.items() if name not in outputs}):
        detail = 'A search needs columns to slice by: further ones in the table, or "over": {"age": [...]}.'
        raise Invalid("missing_field", detail, "over")
    findings = request.search().run(task, inputs, request.scorers(task), over)
    if outputs:
        message = f"Left out {quote_some(outputs)}, which look like the truth or a prediction. Name them in over."
        findings.evaluation.warnings.append(Notice("skipped", message))
    if findings.evaluation.n_dropped is None or not findings.slices:
        return findings
    if (lost := align(task, inputs).lost) is None:
        return replace(findings, slices=[replace(each, n_dropped=0) for each in findings.slices])
    counts = ((each, int(lost[Where.parse(each.where).mask(over)].sum())) for each in findings.slices)
    return replace(findings, slices=[replace(each, n_dropped=count) for each, count in counts])


def _scored(request: SearchRequest) -> list[Column]:
    """The truth and the predictions. A column that only mirrors the weights or a key, as a stratum does, can slice."""
    roles = fields_of(type(request)).roles
    return [
        column
        for name, column in request.inputs().items()
        if isinstance(column, Column) and roles.get(name) is not Role.KEYS and not hasattr(Fields, name)
    ]


def with_times(column: Column, calendar: Calendar) -> Column:
    """Dates in a text file are cut into ranges, as those in a typed one are."""
    if column.texts and not column.ordered and all(DATE.match(text) for text in column.texts[-3:] if text):
        with suppress(Invalid):
            return Column(calendar.instants(column, "over").view("datetime64[us]"), missing=column.missing)
    return column


def outputs_among(others: Mapping[str, Column], scored: Sequence[Column]) -> list[str]:
    """Another model's predictions, or the truth under another name, would only restate where the errors are."""
    size = min(map(len, [*others.values(), *scored]), default=0)
    rows = sampled_rows(size, len(others))
    known = [column.values[rows] for column in scored if column.is_flat and size]
    classes, outputs = {text for column in scored for text in column.texts or ()}, []
    for name, column in others.items() if size else ():
        profile = describe(name, column.take(rows), np.arange(len(rows)))[1]
        own, is_present = column.values[rows], profile.present
        if not is_present.any():
            continue
        is_copy = 1 < profile.n_distinct < len(rows) / 4 and any(
            _are_one_to_one(own[is_present], each[is_present]) for each in known
        )
        if is_copy or (
            (profile.is_output or (name in classes and column.values.dtype.kind == "f"))
            and _is_like_an_output(profile.sample[is_present], [each[is_present] for each in known], column)
        ):
            outputs.append(name)
    return outputs


def _are_one_to_one(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return len(np.unique(first)) == len(np.unique(second)) == len(kinds(first, second)[0])


def _is_like_an_output(values: Floats, known: Sequence[NDArray[Any]], column: Column) -> bool:
    """A name alone would also rule out a feature such as `credit_score`."""
    if column.texts is not None or (values.min(initial=0) >= 0 and values.max(initial=0) <= 1):
        return True
    with np.errstate(all="ignore"):
        return any(each.dtype.kind != "M" and abs(np.corrcoef(values, each)[0, 1]) > RELATED for each in known)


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
    prepare=_prepare,
    formats={
        "json": as_json(findings_document),
        **TABLES,
        "text": replace(TABLES["text"], write=_as_text),
        **{name: _drawn(picture) for name, picture in plot.FORMATS.items()},
    },
    typed=typed(SearchReply, findings_document, findings_table),
    operations=_operations,
)
