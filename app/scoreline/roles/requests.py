"""Completes a request from the roles of the columns that it does not name."""

from typing import Any

from scoreline.core.columns import Column
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice, quote, quote_some
from scoreline.roles.long_tables import long_table
from scoreline.schemas.report import ModelReportRequest


def with_models(task: Task, body: ModelReportRequest) -> tuple[ModelReportRequest, list[Notice]]:
    """The request that compares the models in its table, if it holds several and does not say so."""
    if not body.over or body.model_fields_set & {"models", "model_by", "pair_by"} or "qrels" in body.model_fields_set:
        return body, []
    sent = {name: each for name, each in body.inputs().items() if isinstance(each, Column)}
    shared = [each for name, each in sent.items() if name not in {*task.fields.predictions, *task.rows.unaligned}]
    read = {each.headers[0]: each for each in shared if each.headers}
    if (long := long_table({**read, **body.over}, shared)) is None or long.model_by not in body.over:
        return body, []
    said = f"The table has a row for each {quote(long.model_by)} and {quote_some(long.pair_by)}"
    if long.model_by in (body.group_by or ()):
        message = f"{said}, so the figures of all the rows pool the models, and seem surer than they are."
        return body, [Notice("long_table", f"{message} To compare them, do not slice by that column.")]
    over = {name: each for name, each in body.over.items() if name not in (long.model_by, *long.pair_by)}
    fields: dict[str, Any] = {"model_by": body.over[long.model_by], "pair_by": long.pair_by, "over": over}
    if long.model_by in (reference := getattr(body, "reference", None) or {}).get("over", ()):
        fields["reference"] = {**reference, "model_by": reference["over"][long.model_by]}
    message = f"{said}, so its models are compared."
    if len(long.pair_by) > 1 and "unit" not in sent:
        message += " Each row of a model counts as a case of its own. If some are repeats of one, send unit."
    return body.model_copy(update=fields), [Notice("long_table", message)]
