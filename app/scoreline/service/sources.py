"""A request that names a `source`. `datasets` imports pyarrow, so it loads when the first one comes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic import ValidationError

from scoreline.core.columns import Column, Role
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Refusal, quote_some
from scoreline.core.threads import CORES
from scoreline.datasets.backend import MOST_THREADS, Backend, parse_databases
from scoreline.readers.document import validated
from scoreline.readers.fields import RequestFields, fields_of, references, slots
from scoreline.readers.filling import unused
from scoreline.readers.headers import Headers
from scoreline.readers.payload import Account, Payload, SentFile, copied
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.readers.where import Where
from scoreline.roles.long_tables import may_name_models
from scoreline.roles.requests import completed
from scoreline.schemas.requests import ScoringRequest
from scoreline.schemas.tasks import FIELDS
from scoreline.service.verb import Answer, Job, Verb

if TYPE_CHECKING:
    from scoreline.datasets.dataset import Field, Source
    from scoreline.datasets.running import Runner

Body = TypeVar("Body", bound=ScoringRequest)

Prepare: TypeAlias = Callable[[Payload], Job[Answer]]

DATABASES = "SCORELINE_DATABASES"
LONGEST_SOURCE = 1024
SAMPLED_ROWS = 200_000
EVIDENCE = frozenset({"interval", "versus", "permutation_test"})


@cache
def any_files() -> Backend:
    """For a caller in this process."""
    return Backend(threads=min(CORES, MOST_THREADS), is_confined=False)


def _databases(backend: Backend) -> Mapping[str, str]:
    """A caller in this process may set the variable at any time."""
    try:
        return backend.databases if backend.is_confined else parse_databases(os.environ.get(DATABASES) or "{}")
    except ValueError as complaint:
        raise Invalid("invalid_option", f"{DATABASES} is not understood: {complaint}.", "source") from None


def _is_in_a_database(source: object, backend: Backend) -> bool:
    return isinstance(source, str) and ":" in source and source.partition(":")[0] in _databases(backend)


def check_source(source: object, backend: Backend, field: str = "source") -> None:
    if not isinstance(source, str) or not 0 < len(source) <= LONGEST_SOURCE:
        detail = f"{field} takes a file, a folder, a glob or a database's table, in up to {LONGEST_SOURCE} characters"
        raise Invalid("invalid_type", f'{detail}, as in "runs/*.parquet" or "warehouse:public.runs".', field)
    if _is_in_a_database(source, backend):
        return
    if backend.is_confined and backend.root is None:
        way_out = "Send the data in the request, or have SCORELINE_DATA_ROOT set."
        if backend.databases:
            way_out = f"Name a table as in database:table. The databases are {quote_some(backend.databases, 20)}."
        raise Invalid("source_disabled", f"This server reads no files. {way_out}", field)
    if backend.scheduler is not None and not find_spec("distributed"):
        detail = "A scheduler needs Dask, which is not installed here. To add it: pip install 'scoreline[cluster]'."
        raise Invalid("source_unavailable", detail, field)


@contextmanager
def opened(name: str, backend: Backend) -> Iterator[tuple["Source", "Runner"]]:
    """The one place that knows the kinds of files, and the ways to run a pass."""
    from scoreline.datasets.delta import DeltaTable
    from scoreline.datasets.parquet import ParquetFiles
    from scoreline.datasets.running import Threads

    source = DeltaTable.named(name, backend) or ParquetFiles.named(name, backend)
    if backend.scheduler is None:
        yield source, Threads(backend)
    else:
        from scoreline.datasets.cluster import connected

        with connected(backend.scheduler, backend) as runner:
            yield source, runner


def gathering_job(verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend) -> Job[Answer] | None:
    """The job of a request whose sources serve as tables. None if it names none, or the verb merges its summaries."""
    name = payload.take("source")
    if (truth := payload.take("truth_source")) is None and name is None:
        return None
    if truth is None and verb.merges_sources and not _is_in_a_database(name, backend):
        payload.fields["source"] = name
        return None
    models = payload.fields.get("models")
    own = [model.get("data") for model in models if type(model) is dict] if type(models) is list else []
    held = [payload.fields.get("truth"), *(() if name is None else (payload.table, *own))]
    if any(table is not None for table in held):
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    if name is not None:
        check_source(name, backend)
    if truth is not None:
        check_source(truth, backend, "truth_source")
        if payload.fields.get("on") is None and all(key.partition(".")[0] != "on" for key, _ in payload.parameters):
            raise Invalid("missing_field", "The rows of a source have no fixed order, so truth_source needs on.", "on")

    def prepare(whole: Payload) -> Job[Answer]:
        return verb.prepare(subject, whole, backend)

    return Job(partial(run_gathered, verb.name, prepare, name, payload, backend, truth))


def run_gathered(
    verb: str, prepare: Prepare[Answer], name: str | None, payload: Payload, backend: Backend, truth: str | None = None
) -> Answer:
    from scoreline.datasets.connection import Connection, connected_to
    from scoreline.datasets.database import DatabaseTable
    from scoreline.datasets.dataset import Gathered

    @cache
    def connection(database: str) -> Connection:
        return stack.enter_context(connected_to(database, _databases(backend)[database], backend.query_seconds))

    def opener(name: str, field: str) -> Opener:
        if _is_in_a_database(name, backend):
            database, _, table = name.partition(":")
            return partial(DatabaseTable.open, connection(database), table, field)
        source, runner = stack.enter_context(opened(name, backend))
        payload.account.notices += source.warnings
        # A row of two joined tables lies in no one file.
        account = payload.account if truth is None else Account()
        return _opener(source, lambda names, kept: Gathered(names, kept, runner, verb, account))

    with ExitStack() as stack:
        table = payload.table if name is None else opener(name, "source")
        fields = copied(payload.fields) | ({} if truth is None else {"truth": SentFile(opener(truth, "truth_source"))})
        return prepare(replace(payload, fields=fields, table=table)).run()


def _opener(source: "Source", table_of: Callable[[Sequence[str], "Source"], Table]) -> Opener:
    def table(reading: Reading) -> Table:
        kept = source.narrowed(reading.where)
        wants_all = reading.wants_all or reading.wanted is None
        return table_of(kept.readable(kept.names, lists=True) if wants_all else kept.names, kept)

    return table


def has_dependent_rows(prepare: Prepare[Answer], document: dict[str, Any], payload: Payload, backend: Backend) -> bool:
    """Prepares the request on some rows of its source, and so also refuses a long table. `payload` has no `source`."""
    from scoreline.datasets.dataset import Gathered, Sampled

    asked = {name for name, value in document.items() if value is not None and value is not False}
    weighs_evidence = bool(asked & EVIDENCE) and not asked & {"unit", "time", "independent"}
    with opened(document["source"], replace(backend, report=lambda *_: None)) as (source, runner):
        kept_apart = [*document.get("group_by", ()), *(document["where"].names if "where" in asked else ())]
        may_be_long = "pool" not in asked and any(may_name_models(name) for name in {*source.names} - {*kept_apart})
        tables: list[Callable[[Sequence[str], Source], Table]] = []
        if may_be_long:
            # Runs of rows from different files may share no case, so all the rows are tried first.
            tables.append(lambda names, kept: Gathered(names, kept, runner, "", Account()))
        if may_be_long or weighs_evidence:
            tables.append(lambda names, kept: Sampled(names, kept, runner, SAMPLED_ROWS))
        for table_of in tables:
            trial = replace(payload, fields=copied(payload.fields), table=_opener(source, table_of), account=Account())
            try:
                prepare(trial)
            except (Refusal, ValidationError) as refusal:
                # Any other fault is left for the whole source to show, with its file and row.
                if isinstance(refusal, Invalid) and refusal.code == "long_table":
                    raise
            else:
                return any(each.code == "dependent_rows" for each in trial.account.notices)
    return False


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
    choices = Account()

    def request(columns: dict[str, Any]) -> Asked:
        for name in columns.keys() & declared.roles.keys():
            columns[name] = replace(columns[name], origin=dataset.origin(is_implied=document.get(name) is None))
        for name in declared.others.keys() & columns.keys():
            origin = replace(dataset.origin(is_implied=document.get(name) is None), names=source.names)
            columns[name] = {key: replace(column, origin=origin) for key, column in columns[name].items()}
        body = validated({**document, **columns}, model)
        if declared.others:
            # The last call has the most rows, so only its warnings stand.
            choices.notices.clear()
            body = completed(task, body, choices)
        return Asked(body.inputs(), scorers_of(body), body.analyses())

    with opened(document["source"], backend) as (whole, runner):
        source = whole.narrowed(where)
        payload.account.columns[:] = source.names
        selections = Selections(selected, whole)
        fields = _fields(document, declared, task, source, [*filter(None, [where]), *selected.values()])
        dataset = Dataset.open(source, fields + selections.fields, runner)
        evaluation = Scoring(task, dataset, request, selections).evaluate()
    return replace(evaluation, warnings=[*source.warnings, *choices.notices, *evaluation.warnings])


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
