"""The verb that gives everything about a table at once, for a person to read."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.readers.payload import Payload
from scoreline.schemas import replies
from scoreline.schemas.report import ReportReply, report_request
from scoreline.service.reporting.gathering import report_on
from scoreline.service.typed import Items
from scoreline.service.verb import Job, Operation, Verb, on_task
from scoreline.service.verbs.search import names_columns
from scoreline.writers.formats import ENCODER, Format
from scoreline.writers.report.html import POLICY, as_html
from scoreline.writers.report.summary import Report, as_text, findings

HEADERS = {"Content-Security-Policy": f"{POLICY}; sandbox", "X-Content-Type-Options": "nosniff"}


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[Report]:
    _refuse_a_run_as_reference(payload)
    run = partial(report_on, is_over_named=names_columns(payload), filtered=payload.account.filtered)
    return on_task(report_request, run)(task, payload, backend)


def _refuse_a_run_as_reference(payload: Payload) -> None:
    reference, has_columns = payload.fields.get("reference"), payload.table is not None or names_columns(payload)
    is_run = type(reference) is dict and type(reference.get("run")) is dict
    if is_run or (reference is not None and payload.fields.get("qrels") is not None and not has_columns):
        detail = (
            "reference is a table of earlier rows, in whose columns a report looks for drift, and qrels and run are no "
            "columns. Send the queries' own columns in over, or to compare two runs, send models, each with its run."
        )
        raise Invalid("conflict", detail, "reference")


def _reply(report: Report) -> ReportReply:
    slicing, drift = report.slicing, report.drift
    plots = {
        **report.plots,
        **(drift.plots if drift else {}),
        **({"slices": slicing.plot} if slicing and slicing.plot else {}),
    }
    parts: dict[str, Any] = {
        "groups": slicing and slicing.groups,
        "comparison": report.comparison,
        "search": report.search,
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
