"""What a verb declares. Its route, function, subcommand and OpenAPI operations all follow from that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from scoreline.core.engine.task import Task
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.roles.requests import completed
from scoreline.schemas.requests import ScoringRequest
from scoreline.writers.formats import Format


@dataclass(frozen=True, kw_only=True)
class Operation:
    """Describes a verb, for one task or metric, in the OpenAPI document."""

    path: str
    id: str
    tag: str
    summary: str
    description: str
    request: type[BaseModel] | None
    """None when the fields depend on a path parameter."""

    example: Mapping[str, Any]
    reply: type[BaseModel] | Mapping[str, Any]
    """A model of a JSON reply, or a schema for each media type."""

    has_events: bool = False
    """Whether the reply can also come as server-sent events."""

    task: str | None = None
    parameters: Sequence[Mapping[str, Any]] = field(default_factory=tuple)
    """Those that are not fields of the request."""


def name_parameter(description: str, example: str) -> dict[str, Any]:
    schema = {"type": "string"}
    return {
        "name": "name",
        "in": "path",
        "required": True,
        "description": description,
        "schema": schema,
        "example": example,
    }


Subject = TypeVar("Subject")
Answer = TypeVar("Answer")
Request = TypeVar("Request", bound=ScoringRequest)


@dataclass(frozen=True)
class Job(Generic[Answer]):
    """The work of a request that has been decoded. `run` changes nothing, so it may be stopped and called again."""

    run: Callable[[], Answer]
    request: BaseModel | None = None
    """The validated request with its columns; None where only the run reads them."""


@dataclass(frozen=True, kw_only=True)
class Verb(Generic[Subject, Answer]):
    name: str
    summary: str
    path: str
    """Its route. The parameter in it, if any, names the subject: a task or a metric."""

    find: Callable[[str], Subject]
    request: Callable[[Subject], type[BaseModel]] | None
    prepare: Callable[[Subject, Payload, Backend], Job[Answer]]
    formats: Mapping[str, Format[Answer]]
    """The first is the default. The command line prefers one called `text`."""

    typed: Callable[[Answer], Any] | None = None
    """What the Python function returns. By default, a file in the first format."""

    has_passed: Callable[[Answer], bool] = lambda _: True
    """Whether the command exits with 0."""

    operations: Callable[[], Iterable[Operation]]
    merges_sources: bool = False
    """Whether `prepare` reads a `source` by itself. Otherwise it gets the gathered columns as a table."""

    has_events: bool = False
    """Whether it reports progress, so that its reply can also come as server-sent events."""

    @property
    def parameter(self) -> str:
        """The name of the parameter in `path`; empty for a verb with no subject."""
        return self.path.partition("{")[2].removesuffix("}")

    @property
    def subject(self) -> str:
        return {"name": "metric"}.get(self.parameter, self.parameter)


def on_task(
    request_of: Callable[[Task], type[Request]], run: Callable[[Task, Request], Any]
) -> Callable[[Task, Payload, Backend], Job[Any]]:
    """The `prepare` of a verb that reads a task's request, and then calls `run` with it."""

    def prepare(task: Task, payload: Payload, backend: Backend) -> Job[Any]:
        model = request_of(task)
        request = completed(task, validated(read_document(payload, model), model), payload.account)
        return Job(partial(run, task, request), request)

    return prepare
