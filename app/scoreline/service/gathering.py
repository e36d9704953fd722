"""Gives a `source` to a verb that cannot merge summaries: the columns that it names are gathered into a table."""

from dataclasses import replace
from functools import partial
from typing import Any

from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.readers.payload import Payload, copied
from scoreline.service.sources import check_source, located
from scoreline.service.verb import Answer, Job, Verb


def gathering_job(verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend) -> Job[Answer] | None:
    """None for a request that names no source."""
    if (named := payload.take("source")) is None:
        return None
    models = payload.fields.get("models")
    own = [model.get("data") for model in models if type(model) is dict] if type(models) is list else []
    if any(table is not None for table in (payload.table, payload.fields.get("truth"), *own)):
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    source, backend = located(named, backend)
    check_source(source, backend)

    def run() -> Answer:
        from scoreline.datasets.gathered import Gathered

        table = partial(Gathered, verb.name, source, backend, payload.account)
        whole = replace(payload, fields=copied(payload.fields), table=table)
        return verb.prepare(subject, whole, backend).run()

    return Job(run, reads_files=True)
