"""List the columns of a table, and propose how to score it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from scoreline.core import work
from scoreline.core.arrays import Ints
from scoreline.core.columns import Column, Role
from scoreline.core.engine.profiles import Profile
from scoreline.core.errors import Invalid, quote, suggest
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.core.proposal import propose
from scoreline.readers.document import open_table
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.payload import Payload
from scoreline.readers.tables import Pick, Table, readable
from scoreline.schemas.tables import Proposal, TableDescription
from scoreline.service.operation import Operation
from scoreline.service.profiling import MOST_SLICES, describe, sampled_rows, slices_of
from scoreline.service.verb import Job, Verb
from scoreline.writers.descriptions import description_text
from scoreline.writers.formats import Format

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
    table = open_table(payload.table, options, None, payload.limit)
    for name in options:
        raise Invalid("unknown_field", f"{quote(name)} is not a known field.{suggest(name, TABLE_OPTIONS)}", name)
    TABLE_COLUMNS.check(len(table.names))
    columns = _read(table, [name for name, count in Counter(table.names).items() if count == 1])
    rows = max(map(len, columns.values()), default=0)
    work.scored(rows)
    sample = sampled_rows(rows, len(table.names))
    described = [describe(name, columns.get(name), sample) for name in table.names]
    proposal = _proposal([profile for _, profile in described], columns, sample)
    descriptions, sheets = [description for description, _ in described], table.sheets
    return TableDescription(n=rows, columns=descriptions, sheet=table.sheet, sheets=sheets, proposal=proposal)


def _proposal(profiles: Sequence[Profile], columns: Mapping[str, Column], sample: Ints) -> Proposal:
    task, guess = propose(profiles)
    return Proposal(
        task=task,
        request=guess.request,
        unsure=list(guess.unsure),
        candidates=guess.unsure,
        models=guess.models,
        slices=list(islice(slices_of(profiles, columns, sample, guess.columns), MOST_SLICES)),
    )


def _read(table: Table, names: list[str]) -> dict[str, Column]:
    """The columns that can be read. One of an unusable type does not hide the others."""
    picks = [Pick(name, Role.KEYS, name) for name in names]
    columns = zip(names, map(readable, picks, table.load(picks)), strict=True)
    return {name: column for name, column in columns if column is not None}


VERB: Verb[str, TableDescription] = Verb(
    name="columns",
    summary="List a table's columns, with the kind, range and distinct values of each.",
    path=OPERATION.path,
    find=str,
    request=None,
    prepare=lambda _, payload, backend: Job(lambda: _describe_table(payload)),
    formats={
        "json": Format("application/json", lambda reply: reply.model_dump_json().encode()),
        "text": Format("text/plain", description_text),
    },
    typed=lambda reply: reply,
    operations=lambda: [OPERATION],
)
