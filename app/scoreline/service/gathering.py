"""Gives a `source` to a verb that cannot merge summaries: the columns that it names are gathered into a table."""

from dataclasses import replace
from functools import partial
from typing import Any

from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.readers.parameters import only_value
from scoreline.readers.payload import Payload, copied
from scoreline.service.sources import check_source, located
from scoreline.service.verb import Answer, Job, Verb


def gathering_job(verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend) -> Job[Answer] | None:
    """None for a request that names no source."""
    named = [value for name, value in payload.parameters if name == "source"]
    if not (named := named + [each for each in [payload.fields.pop("source", None)] if each is not None]):
        return None
    models = payload.fields.get("models")
    own = [model.get("data") for model in models if type(model) is dict] if type(models) is list else []
    if any(table is not None for table in (payload.table, payload.fields.get("truth"), *own)):
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    source, backend = located(only_value("source", named), backend)
    check_source(source, backend)

    def run() -> Answer:
        from scoreline.datasets.gathered import Gathered

        table = partial(Gathered, verb.name, source, backend, payload.account)
        parameters = [pair for pair in payload.parameters if pair[0] != "source"]
        whole = replace(payload, fields=copied(payload.fields), table=table, parameters=parameters)
        return verb.prepare(subject, whole, backend).run()

    return Job(run, reads_files=True)
