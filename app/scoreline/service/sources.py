"""A request that names a `source`. `datasets` imports pyarrow, so it loads when the first one comes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from scoreline.core.columns import Column, Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.threads import CORES
from scoreline.datasets.backend import MOST_THREADS, Backend
from scoreline.readers.document import validated
from scoreline.readers.fields import RequestFields, fields_of, references, slots
from scoreline.readers.filling import unused
from scoreline.readers.headers import Headers
from scoreline.readers.payload import Payload, copied
from scoreline.readers.tables import Reading, Table
from scoreline.readers.where import Where
from scoreline.schemas.requests import ScoringRequest
from scoreline.schemas.tasks import FIELDS
from scoreline.service.verb import Answer, Job, Verb

if TYPE_CHECKING:
    from scoreline.datasets.dataset import Field, Source
    from scoreline.datasets.running import Runner

Body = TypeVar("Body", bound=ScoringRequest)

LONGEST_SOURCE = 1024


@cache
def any_files() -> Backend:
    """For a caller in this process."""
    return Backend(threads=min(CORES, MOST_THREADS), is_confined=False)


def check_source(source: object, backend: Backend) -> None:
    if backend.is_confined and backend.root is None:
        detail = "This server reads no files. Send the data in the request, or have SCORELINE_DATA_ROOT set."
        raise Invalid("source_disabled", detail, "source")
    if not isinstance(source, str) or not 0 < len(source) <= LONGEST_SOURCE:
        detail = f"source takes a file, a folder or a glob of up to {LONGEST_SOURCE} characters"
        raise Invalid("invalid_type", f'{detail}, as in "runs/*.parquet".', "source")
    if backend.scheduler is not None and not find_spec("distributed"):
        detail = "A scheduler needs Dask, which is not installed here. To add it: pip install 'scoreline[cluster]'."
        raise Invalid("source_unavailable", detail, "source")


@contextmanager
def opened(name: str, backend: Backend) -> Iterator[tuple["Source", "Runner"]]:
    """The one place that knows the kinds of source, and the ways to run a pass."""
    from scoreline.datasets.parquet import ParquetFiles
    from scoreline.datasets.running import Threads

    source = ParquetFiles.named(name, backend)
    if backend.scheduler is None:
        yield source, Threads(backend)
    else:
        from scoreline.datasets.cluster import connected

        with connected(backend.scheduler, backend) as runner:
            yield source, runner


def gathering_job(verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend) -> Job[Answer] | None:
    """For a verb that cannot merge summaries, the source is a table. None for a request that names none."""
    if (name := payload.take("source")) is None:
        return None
    models = payload.fields.get("models")
    own = [model.get("data") for model in models if type(model) is dict] if type(models) is list else []
    if any(table is not None for table in (payload.table, payload.fields.get("truth"), *own)):
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    check_source(name, backend)

    def run() -> Answer:
        from scoreline.datasets.dataset import Gathered

        def table(reading: Reading) -> Table:
            kept = source.narrowed(reading.where)
            wants_all = reading.wants_all or reading.wanted is None
            names = kept.readable(kept.names, lists=True) if wants_all else kept.names
            return Gathered(names, kept, runner, verb.name, payload.account)

        with opened(name, backend) as (source, runner):
            payload.account.notices += source.warnings
            return verb.prepare(subject, replace(payload, fields=copied(payload.fields), table=table), backend).run()

    return Job(run)


def evaluate_source(
    document: dict[str, Any],
    model: type[Body],
    task: Task,
    scorers_of: Callable[[Body], list[Scorer] | None],
    payload: Payload,
    backend: Backend,
) -> Evaluation:
    from scoreline.datasets.dataset import Dataset
    from scoreline.datasets.evaluation import Asked, Scoring, Selections

    declared = fields_of(model)
    where = document.get("where")
    selected = {name: document[name] for name in declared.selections if name in document}
    document = {name: value for name, value in document.items() if name != "where" and name not in selected}

    def request(columns: dict[str, Any]) -> Asked:
        for name in columns.keys() & declared.roles.keys():
            columns[name] = replace(columns[name], origin=dataset.origin(is_implied=document.get(name) is None))
        for name in (name for name in declared.others if document.get(name) is not None):
            origin = dataset.origin(is_implied=False)
            columns[name] = {key: replace(column, origin=origin) for key, column in columns[name].items()}
        body = validated({**document, **columns}, model)
        return Asked(body.inputs(), scorers_of(body), body.analyses())

    with opened(document["source"], backend) as (whole, runner):
        source = whole.narrowed(where)
        payload.account.columns[:] = source.names
        selections = Selections(selected, whole)
        fields = _fields(document, declared, task, source, [*filter(None, [where]), *selected.values()])
        dataset = Dataset.open(source, fields + selections.fields, runner)
        evaluation = Scoring(task, dataset, request, selections).evaluate()
    return replace(evaluation, warnings=[*source.warnings, *evaluation.warnings])


def _fields(
    document: dict[str, Any], declared: RequestFields, task: Task, source: "Source", wheres: list[Where]
) -> list["Field"]:
    """Those that name columns, and those that by default take every column that is left."""
    from scoreline.datasets.dataset import Field

    found = references(document, declared, source.names)
    _refuse_data_in_body(document, declared, task, {slot.field for slot, _ in found})
    fields = []
    for slot, names in found:
        name = slot.key if slot.holder is document else f"{slot.field.partition('.')[0]}.{slot.key}"
        fields.append(Field(name, slot.role, tuple(names)))
    used = [*(name for _, names in found for name in names), *(name for where in wheres for name in where.names)]
    for field in (name for name in declared.others if document.get(name) is None):
        further = [list(document[name].get(field, ())) for name in declared.further if document.get(name)]
        if not (left := source.readable(unused(source.names, used, further))):
            detail = f"No column is left for {field}. {Headers(source.names).listing(field)}"
            raise Invalid("unknown_column", detail, field)
        fields += [Field(f"{field}.{name}", Role.KEYS, (name,)) for name in left]
    return fields


def _refuse_data_in_body(document: dict[str, Any], declared: RequestFields, task: Task, named: set[str]) -> None:
    inline = [slot.field for slot in slots(document, declared) if slot.field not in named]
    inline += [
        name
        for name in FIELDS[task.name].model_fields
        if name not in declared.keyed and isinstance(document.get(name), dict | Column)
    ]
    inline = [name for name in inline if name not in declared.apart]
    if odd := [*inline, *sorted(named & task.rows.unaligned)]:
        detail = f"With source, every column is one of its files, with a value in each row, and {odd[0]} is not."
        raise Invalid("conflict", f"{detail} Name a column, or send all the data in the request.", odd[0])
