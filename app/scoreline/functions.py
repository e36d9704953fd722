"""A Python function for each verb."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from pydantic.fields import FieldInfo

from scoreline.core.caching import Lazy
from scoreline.core.errors import DataWarning, Invalid, Refusal, quote
from scoreline.core.own_metrics import PythonMetric
from scoreline.readers.fields import fields_of
from scoreline.readers.lists import plain
from scoreline.readers.memory import reading_objects
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.upload import Upload
from scoreline.schemas.overview import warning_lines
from scoreline.schemas.replies import Tabular
from scoreline.scorers import scorer
from scoreline.service.sources import any_files
from scoreline.service.steps import as_refusal, prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS

MANUAL = """{summary}

`data` is a table: a path, a data frame, or anything else with the Arrow C stream interface. The other arguments are
the fields of the request. A column is the name of one in `data`, or a list or any array. Not every {subject} takes
every field: the command `scoreline {name} {argument}--help` explains those that it does.
With `format`, the reply is a file in that format: {formats}.
A request that is refused raises `scoreline.Invalid`."""
ROUTE = re.compile(r"/v1/(evaluate|compare)(?:/(\w+))?")


def _answer(verb: Verb[Any, Any], name: str, fields: dict[str, Any]) -> Any:
    try:
        if not isinstance(name, str):
            detail = f"The first argument of {verb.name} names the {verb.subject}. A metric of your own goes in metrics"
            raise Invalid("invalid_type", f"{detail}, as in scoreline.evaluate(task, metrics=[mine]).")
        subject = verb.find(name)
        if isinstance(fields.get("models"), Mapping):
            fields["models"] = _listed(fields["models"])
        options = fields_of(verb.request(subject)).options if verb.request else ()
        for option, value in fields.items():
            # A path is a file to read, unless it is a source.
            if option in ("metrics", "metric", "rules"):
                with reading_objects(option):
                    fields[option] = _with_items(value)
            elif option in ("source", "truth_source") or (option in options and not isinstance(value, os.PathLike)):
                with reading_objects(option):
                    fields[option] = plain(value)
        prepared = prepare(verb, subject, Upload(fields=fields), any_files())
        if verb.typed is None or fields.get("format") is not None:
            return prepared.reply()
        reply = verb.typed(prepared.run())
    except (Refusal, MemoryError) as error:
        refusal = as_refusal(error)
        # One type for every cause, with a traceback that ends at the caller's own line.
        raise Invalid(refusal.code, _without_routes(refusal.detail), refusal.field, refusal.index) from None
    if isinstance(reply, Tabular) and (notices := reply._notices()):
        for line in warning_lines(notices):
            warnings.warn(line, DataWarning, stacklevel=3)
    return reply


def _with_items(value: Any) -> Any:
    """Each `Metric` as the object that a request holds."""
    if isinstance(value, PythonMetric):
        return value.item()
    if callable(value):
        raise Invalid("invalid_type", 'Wrap a function, as in scoreline.Metric(function, better="higher").', "metrics")
    if isinstance(value, list | tuple):
        return list(map(_with_items, value))
    if isinstance(value, Mapping) and "metric" in value:
        return {**value, "metric": _with_items(value["metric"])}
    return value if isinstance(value, os.PathLike) else plain(value)


def _listed(models: Mapping[object, object]) -> list[dict[str, object]]:
    """Models by their names, as the list that a request holds."""
    listed = []
    for name, own in models.items():
        if not isinstance(own, Mapping):
            detail = f"models maps each name to its fields, as {{{quote(name)}: {{field: column}}}} does."
            raise Invalid("invalid_type", detail, "models")
        listed.append({**own, "name": name})
    return listed


def _without_routes(detail: str) -> str:
    named = ROUTE.sub(lambda route: f"scoreline.{route[1]}" + (f'("{route[2]}")' if route[2] else ""), detail)
    return named.replace("GET /v1/metrics", "The reference")


def keywords(verb: Verb[Any, Any]) -> dict[str, list[FieldInfo]]:
    """Each field that the verb takes, as each task or metric that has it declares it."""
    found: dict[str, list[FieldInfo]] = {}
    for request in (operation.request for operation in verb.operations() if operation.request):
        for name, field in request.model_fields.items():
            found.setdefault(field.alias or name, []).append(field)
    return found | {name: [] for name in (*TABLE_OPTIONS, "rows") if name not in found}


@dataclass(frozen=True)
class _LazySignature:
    """Stands as a function's `__wrapped__`, where `help` looks. The signature loads every task, and a call need not."""

    verb: Verb[Any, Any]

    def __call__(self) -> None: ...

    @property
    def __signature__(self) -> Signature:
        subject = [Parameter("name", Parameter.POSITIONAL_ONLY)] if self.verb.parameter else []
        data = Parameter("data", Parameter.POSITIONAL_OR_KEYWORD, default=None)
        named = (Parameter(name, Parameter.KEYWORD_ONLY, default=...) for name in (*keywords(self.verb), "format"))
        return Signature([*subject, data, *named])


def _function(verb: Verb[Any, Any]) -> Any:
    def on_subject(name: str, /, data: Any = None, **fields: Any) -> Any:
        return _answer(verb, name, {"data": data, **fields})

    def on_table(data: Any = None, **fields: Any) -> Any:
        return _answer(verb, "", {"data": data, **fields})

    function = on_subject if verb.parameter else on_table
    function.__module__ = "scoreline"
    function.__name__ = function.__qualname__ = verb.name
    function.__doc__ = MANUAL.format(
        summary=verb.summary,
        subject=verb.subject or "table",
        name=verb.name,
        argument=verb.subject and f"{verb.subject.upper()} ",
        formats=", ".join(verb.formats),
    )
    vars(function)["__wrapped__"] = _LazySignature(verb)
    return function


OTHERS = {"Metric": PythonMetric, "scorer": scorer}
FUNCTIONS = Lazy([*VERBS, *OTHERS], lambda name: OTHERS.get(name) or _function(VERBS[name]))
