"""A request that names a `source`. `datasets` imports pyarrow, so it loads when the first one comes."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import ValidationError

from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Refusal, quote_some
from scoreline.core.threads import CORES
from scoreline.datasets.backend import MOST_THREADS, Backend, parse_databases
from scoreline.readers.document import read_document, validated
from scoreline.readers.fields import Document, RequestFields, fields_of, references, slots
from scoreline.readers.headers import Headers
from scoreline.readers.memory import native
from scoreline.readers.payload import Account, Payload, SentFile
from scoreline.readers.tables import Opener
from scoreline.roles.long_tables import may_name_models
from scoreline.schemas.requests import ScoringRequest
from scoreline.schemas.tasks import FIELDS
from scoreline.service.verb import Answer, Job, Verb

if TYPE_CHECKING:
    from scoreline.datasets.parquet import Source

Body = TypeVar("Body", bound=ScoringRequest)

DATABASES = "SCORELINE_DATABASES"
LONGEST_SOURCE = 1024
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
def opened(name: str, backend: Backend) -> Iterator["Source"]:
    from scoreline.datasets.parquet import open_source
    from scoreline.datasets.running import Runner

    source = open_source(name, Runner(backend))
    if backend.scheduler is None:
        yield source
    else:
        from scoreline.datasets.cluster import connected

        with connected(backend.scheduler, backend) as runner:
            yield replace(source, runner=runner)


def _named(payload: Payload) -> set[str]:
    """The fields that a request sends, in its body or its query string."""
    sent = (name for name, value in payload.fields.items() if value is not None)
    return {*sent, *(key.partition(".")[0] for key, _ in payload.parameters)}


def gathering_job(verb: Verb[Any, Answer], subject: Any, payload: Payload, backend: Backend) -> Job[Answer] | None:
    """The job of a request whose sources serve as tables. None if it names none, or the verb may merge summaries."""
    names = {field: name for field in ("source", "truth_source") if (name := payload.take(field)) is not None}
    if not names:
        return None
    models = payload.fields.get("models")
    own = [model.get("data") for model in models if type(model) is dict] if type(models) is list else []
    held = [payload.fields.get("truth"), *((payload.table, *own) if "source" in names else ())]
    if any(table is not None for table in held):
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    for field, name in names.items():
        check_source(name, backend, field)
    if "truth_source" in names:
        if "on" not in _named(payload):
            raise Invalid("missing_field", "The rows of a source have no fixed order, so truth_source needs on.", "on")
    elif verb.merges_sources and not _is_in_a_database(names["source"], backend) and "derive" not in _named(payload):
        payload.fields |= names
        return None

    def run() -> Answer:
        from scoreline.datasets.database import Connection, DatabaseTable, connected_to
        from scoreline.datasets.dataset import Gathered, NeedsRows

        @cache
        def connection(database: str) -> Connection:
            return stack.enter_context(connected_to(database, _databases(backend)[database], backend.query_seconds))

        def opener(field: str, name: str) -> Opener:
            if _is_in_a_database(name, backend):
                database, _, table = name.partition(":")
                return partial(DatabaseTable.open, connection(database), table, field)
            source = stack.enter_context(opened(name, backend))
            payload.account.notices += source.warnings
            who = "derive or truth_source" if verb.merges_sources else f"The verb {verb.name}"
            # A row of two joined tables lies in no one file.
            return Gathered(source, NeedsRows(who), Account() if "truth_source" in names else payload.account).open

        with ExitStack() as stack:
            whole = _on_table(payload, opener("source", names["source"]) if "source" in names else payload.table)
            if "truth_source" in names:
                whole.fields["truth"] = SentFile(opener("truth_source", names["truth_source"]))
            return verb.prepare(subject, whole, backend).run()

    return Job(run)


def _on_table(payload: Payload, table: Opener | None) -> Payload:
    return replace(payload, fields=native(payload.fields), table=table)


@dataclass
class SourceRequest(Generic[Body]):
    """One model on Parquet files. Summaries of their batches merge, unless the request needs all the rows at once."""

    subject: str
    """The metric or the task, as a refusal names it."""

    task: Task
    model: type[Body]
    scorers_of: Callable[[Body], list[Scorer] | None]
    prepare: Callable[[Payload], Job[Evaluation]]
    """The same request on a table."""

    payload: Payload
    """Without its `source`."""

    def job(self, name: str, backend: Backend) -> Job[Evaluation]:
        asked = replace(self.payload, fields=native(self.payload.fields) | {"source": name})
        return Job(partial(self._run, read_document(asked, self.model), backend))

    def _run(self, document: Document, backend: Backend) -> Evaluation:
        from scoreline.datasets.dataset import Gathered, NeedsRows

        account = self.payload.account
        with opened(document["source"], backend) as source:
            account.notices += source.warnings
            try:
                return self._merged(document, source)
            except NeedsRows as need:
                table = Gathered(source, need.with_traceback(None), account)
            return self.prepare(_on_table(self.payload, table.open)).run()

    def _merged(self, document: Document, source: "Source") -> Evaluation:
        from scoreline.datasets.dataset import Dataset, NeedsRows
        from scoreline.datasets.evaluation import Asked, Scoring
        from scoreline.datasets.parquet import Field

        declared = fields_of(self.model)
        self.payload.account.columns[:] = source.names
        found = references(document, declared, source.names)
        _refuse_data_in_body(document, declared, self.task, {slot.field for slot, _ in found})
        for name in declared.selections.keys() & document.keys():
            raise NeedsRows(name)
        if self.task.rows.needs_all_rows:
            raise NeedsRows(self.subject)
        if self.task.fields.predictions and self._has_dependent_rows(document, source):
            raise NeedsRows("Without independent=true, evidence on rows that err alike")
        if where := document.pop("where", None):
            source = source.narrowed([where.among(Headers(source.names))])
        fields = []
        for slot, names in found:
            name = slot.key if slot.holder is document else f"{slot.field.partition('.')[0]}.{slot.key}"
            fields.append(Field(name, slot.role, tuple(names)))
        dataset = Dataset.open(source, fields)

        def request(columns: Document) -> Asked:
            for name in columns.keys() & declared.roles.keys():
                columns[name] = replace(columns[name], origin=dataset.origin(is_implied=document.get(name) is None))
            body = validated(document | columns, self.model)
            return Asked(body.inputs(), self.scorers_of(body), body.analyses())

        return Scoring(self.task, dataset, request).evaluate()

    def _has_dependent_rows(self, document: Document, source: "Source") -> bool:
        """Prepares the request on some rows of its source, and so also refuses a long table."""
        from scoreline.datasets.dataset import Gathered, NeedsRows, Sampled

        asked = {name for name, value in document.items() if value is not None and value is not False}
        weighs_evidence = asked & EVIDENCE and not asked & {"unit", "time", "independent"}
        kept_apart = {*document.get("group_by", ()), *(document["where"].names if "where" in asked else ())}
        may_be_long = "pool" not in asked and any(map(may_name_models, {*source.names} - kept_apart))
        silent = replace(source.runner, backend=replace(source.runner.backend, report=lambda *_: None))
        # Runs of rows from different files may share no case, so for a long table all the rows are tried first.
        for kind in [Gathered, Sampled] if may_be_long else [Sampled] if weighs_evidence else []:
            table = kind(replace(source, runner=silent), NeedsRows(), Account())
            try:
                self.prepare(replace(_on_table(self.payload, table.open), account=table.account))
            except (Refusal, ValidationError) as refusal:
                # Any other fault is left for the whole source to show, with its file and row.
                if isinstance(refusal, Invalid) and refusal.code == "long_table":
                    raise
            else:
                return any(each.code == "dependent_rows" for each in table.account.notices)
        return False


def _refuse_data_in_body(document: Document, declared: RequestFields, task: Task, named: set[str]) -> None:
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
