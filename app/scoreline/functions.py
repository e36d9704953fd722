"""A Python function for each verb."""

import os
from typing import Any, Protocol, TypeVar, overload

from scoreline.core.caching import Lazy
from scoreline.core.errors import Invalid, Refusal
from scoreline.readers.fields import fields_of
from scoreline.readers.lists import plain
from scoreline.readers.upload import Upload
from scoreline.service.sources import any_files
from scoreline.service.steps import as_refusal, prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS
from scoreline.writers.formats import File

Reply_co = TypeVar("Reply_co", covariant=True)

MANUAL = """{summary}

`data` is a table: a path, a data frame, or anything else with the Arrow C stream interface. The other arguments are
the fields of POST {path}. A column is the name of one in `data`, or a list or any array.
With `format`, the reply is a file in that format: {formats}.
A request that is refused raises `scoreline.Invalid`."""


class Function(Protocol[Reply_co]):
    @overload
    def __call__(self, name: str, /, data: Any = None, *, format: str, **fields: Any) -> File: ...
    @overload
    def __call__(self, name: str, /, data: Any = None, **fields: Any) -> Reply_co: ...


class TableFunction(Protocol[Reply_co]):
    def __call__(self, data: Any = None, **fields: Any) -> Reply_co: ...


def _answer(verb: Verb[Any, Any], name: str, fields: dict[str, Any]) -> Any:
    try:
        if not isinstance(name, str):
            raise Invalid("invalid_type", f"The first argument of {verb.name} names the {verb.subject}.")
        subject = verb.find(name)
        options = fields_of(verb.request(subject)).options if verb.request else ()
        for option, value in fields.items():
            # A path is a file to read, unless it is the source.
            if option == "source" or (option in options and not isinstance(value, os.PathLike)):
                fields[option] = plain(value)
        prepared = prepare(verb, subject, Upload(fields=fields), any_files())
        if verb.typed is None or fields.get("format") is not None:
            return prepared.reply()
        return verb.typed(prepared.run())
    except (Refusal, MemoryError) as error:
        refusal = as_refusal(error)
        # One type for every cause, with a traceback that ends at the caller's own line.
        raise Invalid(refusal.code, refusal.detail, refusal.field, refusal.index) from None


def _function(verb: Verb[Any, Any]) -> Any:
    def on_subject(name: str, /, data: Any = None, **fields: Any) -> Any:
        return _answer(verb, name, {"data": data, **fields})

    def on_table(data: Any = None, **fields: Any) -> Any:
        return _answer(verb, "", {"data": data, **fields})

    function = on_subject if verb.parameter else on_table
    function.__module__, function.__name__, function.__qualname__ = "scoreline", verb.name, verb.name
    function.__doc__ = MANUAL.format(summary=verb.summary, path=verb.path, formats=", ".join(verb.formats))
    return function


FUNCTIONS = Lazy(VERBS, lambda name: _function(VERBS[name]))
