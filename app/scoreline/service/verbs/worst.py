"""The verb that lists the rows behind a weak figure."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.columns import Column
from scoreline.core.engine.observations import FoundLink
from scoreline.core.engine.prepared import LONE
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.inference.search.losses import first_allowed, rows_sent
from scoreline.core.inference.worst import WorstRows, worst_rows
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.roles.requests import completed
from scoreline.schemas.search import WorstReply, WorstRequest, worst_request
from scoreline.service.typed import typed
from scoreline.service.verb import Job, Operation, Verb
from scoreline.service.verbs.search import names_columns
from scoreline.writers.findings import worst_counts, worst_document, worst_table, worst_warnings
from scoreline.writers.formats import as_json
from scoreline.writers.tables import table_formats


def _prepare(task: Task, payload: Payload, backend: Backend) -> Job[WorstRows]:
    is_named = names_columns(payload, "show")
    model = worst_request(task)
    request = completed(task, validated(read_document(payload, model), model), payload.account)
    return Job(partial(_run, task, request, payload.account.kept, is_named=is_named), request)


def _run(task: Task, request: WorstRequest, kept: Ints | None, *, is_named: bool) -> WorstRows:
    """`kept` are the places in the table of the rows that `where` kept."""
    if request.model_by is not None:
        raise Invalid(
            "conflict", "worst takes no long table. Choose a model with where, or give each a column.", "model_by"
        )
    shared, models = request.contenders() if "models" in request.inputs() else (request.inputs(), [LONE])
    if len(models) > 2:
        raise Invalid("invalid_option", "worst sets one model against one other. Send two.", "models")
    shared = {name: value for name, value in shared.items() if name != "show"}
    analyses = [analysis.for_task(task) for analysis in request.analyses()]
    evaluations = first_allowed(task, shared, models, request.scorers(task), analyses)
    columns = dict(request.show or {})
    if not is_named:
        own = {f"{model.name}.{name}": each for model in models for name, each in model.own.items()}
        columns |= table_columns(task, {**shared, **own})
    places = np.arange(rows_sent(task, models[0].inputs(task, shared), evaluations[0])) if kept is None else kept
    with np.errstate(all="ignore"):
        return worst_rows(evaluations, columns, places, request.top)


def table_columns(task: Task, inputs: Inputs) -> dict[str, Column]:
    """The columns that the fields read, under the table's names for them. A matrix is shown only if it has such."""
    columns: dict[str, Column] = {}
    for name, column in inputs.items():
        if (
            not isinstance(column, Column)
            or isinstance(column, FoundLink)
            or name.rpartition(".")[2] in task.rows.unaligned
        ):
            continue
        if column.is_flat:
            # A submission and its solution give their columns one name.
            header = next(iter(column.headers), name)
            is_taken = header in columns and not np.array_equal(columns[header].values, column.values)
            columns[name if is_taken else header] = column
        elif column.values.shape[1:] == (len(column.headers),):
            for place, header in enumerate(column.headers):
                missing = None if column.missing is None else column.missing[:, place]
                columns[header] = replace(column, values=column.values[:, place], missing=missing)
    return columns


def _operations() -> Iterator[Operation]:
    for task in (task for task in TASKS.values() if task.losses):
        yield Operation(
            path=f"/v1/worst/{task.name}",
            id=f"worst_{task.name}",
            tag="worst",
            summary=f"List the worst rows in {task.name}",
            description="The rows that harm a metric most, or that one model lost against another, with their columns.",
            task=task.name,
            request=worst_request(task),
            example=task.fields.example,
            reply=WorstReply,
        )


VERB: Verb[Task, WorstRows] = Verb(
    name="worst",
    summary="List the rows that harm a metric most.",
    path="/v1/worst/{task}",
    find=find_task,
    request=worst_request,
    prepare=_prepare,
    formats={"json": as_json(worst_document), **table_formats(worst_table, worst_warnings, worst_counts)},
    typed=typed(WorstReply, worst_document, worst_table),
    operations=_operations,
)
