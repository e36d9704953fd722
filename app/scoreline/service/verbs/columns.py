"""List the columns of a table, and propose how to score it."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from scoreline.core.errors import Invalid, quote, suggest
from scoreline.readers.document import open_table
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.payload import Payload, opener_of
from scoreline.schemas.tables import TableDescription
from scoreline.service.survey import Survey, matching_ids
from scoreline.service.verb import Job, Operation, Verb
from scoreline.writers.formats import Format

KEYS: TypeAdapter[list[str] | dict[str, str]] = TypeAdapter(list[str] | dict[str, str], config={"defer_build": True})
OPERATION = Operation(
    path="/v1/columns",
    id="list_columns",
    tag="tables",
    summary="List a table's columns",
    description="Each column's kind, range and distinct values, and how to score the table. Send it as for scoring.",
    request=None,
    example={"rows": [{"truth": "cat", "score": 0.9}, {"truth": "dog", "score": 0.2}]},
    reply=TableDescription,
)


def _describe_table(payload: Payload) -> TableDescription:
    if payload.table is None:
        raise Invalid("no_table", "Send a table: a file with its content type, or JSON records.", "rows")
    options = payload.fields | dict(payload.parameters)
    truth = opener_of(options.pop("truth"), payload) if "truth" in options else None
    on = _take_on(options) if truth else None
    tables = [open_table(truth, dict(options), payload.limit)] if truth else []
    table = open_table(payload.table, options, payload.limit)
    for name in options:
        raise Invalid("unknown_field", f"{quote(name)} is not a known field.{suggest(name, TABLE_OPTIONS)}", name)
    if tables:
        on = on or matching_ids(table, tables[0])
    survey = Survey.joining(table, tables[0], on or ())[0] if tables else Survey.of(table)
    proposal, roles = survey.propose()
    proposal.request |= {"on": on if isinstance(on, dict) and list(on) != list(on.values()) else list(on)} if on else {}
    columns = [survey.describe(each, roles.get(each.name)) for each in survey.profiles]
    return TableDescription(n=survey.n, columns=columns, sheet=table.sheet, sheets=table.sheets, proposal=proposal)


def _take_on(options: dict[str, Any]) -> list[str] | dict[str, str]:
    """Names, or each key's name in `truth` by its name in the data."""
    renamed = {name[3:]: options.pop(name) for name in list(options) if name.startswith("on.")}
    on = options.pop("on", renamed)
    on = on.split(",") if isinstance(on, str) else on
    try:
        return KEYS.validate_python(on)
    except ValidationError:
        raise Invalid("invalid_type", "on takes the names of the columns that join truth to data.", "on") from None


VERB: Verb[str, TableDescription] = Verb(
    name="columns",
    summary="List a table's columns, with the kind, range and distinct values of each.",
    path=OPERATION.path,
    find=str,
    request=None,
    prepare=lambda _, payload, backend: Job(lambda: _describe_table(payload)),
    formats={
        "json": Format("application/json", lambda reply: reply.model_dump_json().encode()),
        "text": Format("text/plain", lambda reply: f"{reply}\n".encode()),
    },
    typed=lambda reply: reply,
    operations=lambda: [OPERATION],
)
