"""A request that names a `source`: its columns are those of Parquet files under the data root."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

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
from scoreline.readers.payload import Payload
from scoreline.schemas.requests import ScoringRequest
from scoreline.schemas.tasks import FIELDS

Body = TypeVar("Body", bound=ScoringRequest)

LONGEST_SOURCE = 1024
ADDRESS = re.compile(r"(?P<root>\w+://[^/]*/?)(?P<path>.*)")
NEEDED = ("dask", "distributed", "fsspec")


@cache
def any_files() -> Backend:
    """For a caller in this process."""
    return Backend(threads=min(CORES, MOST_THREADS), is_confined=False)


def located(source: Any, backend: Backend) -> tuple[Any, Backend]:
    """A source as a path from the root. Where none confines it, that is the root of its own disk or bucket."""
    if backend.is_confined:
        return source, backend
    if not isinstance(source, str) or not source:
        return source, replace(backend, root=os.curdir)
    if address := ADDRESS.fullmatch(source):
        return address["path"] or ".", replace(backend, root=address["root"])
    path = Path(os.path.abspath(os.path.expanduser(source)))
    return path.relative_to(path.anchor).as_posix(), replace(backend, root=path.anchor)


def check_source(source: Any, backend: Backend) -> None:
    if backend.root is None:
        detail = "This server reads no files. Send the data in the request, or have SCORELINE_DATA_ROOT set."
        raise Invalid("source_disabled", detail, "source")
    if not isinstance(source, str) or not 0 < len(source) <= LONGEST_SOURCE:
        detail = (
            f'source takes a file, a folder or a glob of up to {LONGEST_SOURCE} characters, as in "runs/*.parquet".'
        )
        raise Invalid("invalid_type", detail, "source")
    if not all(map(find_spec, NEEDED)):
        detail = "source needs Dask, which is not installed here. To add it: pip install 'scoreline[cluster]'."
        raise Invalid("source_unavailable", detail, "source")


def evaluate_source(
    document: dict[str, Any],
    model: type[Body],
    task: Task,
    scorers_of: Callable[[Body], list[Scorer] | None],
    payload: Payload,
    backend: Backend,
) -> Evaluation:
    source, declared = document["source"], fields_of(model)
    assert backend.root is not None
    from scoreline.datasets.batches import Field
    from scoreline.datasets.dataset import Dataset, Listing
    from scoreline.datasets.evaluation import Asked, Scoring
    from scoreline.datasets.paths import Root
    from scoreline.datasets.running import runner_at
    from scoreline.datasets.selections import Selections

    listing = Listing.of(Root(backend.root), source, document.get("where"))
    selections = Selections({name: document[name] for name in declared.selections if name in document}, listing, source)
    wheres = [each for each in (document.get("where"), *selections.wheres.values()) if each]
    document = {name: value for name, value in document.items() if name != "where" and name not in selections.wheres}
    payload.account.columns[:] = listing.names
    found = references(document, declared, listing.names)
    _refuse_data_in_body(document, declared, task, {slot.field for slot, _ in found})
    fields = [
        Field(
            slot.key if slot.holder is document else f"{slot.field.partition('.')[0]}.{slot.key}",
            slot.role,
            tuple(names),
        )
        for slot, names in found
    ]
    used = [*(name for _, names in found for name in names), *(name for each in wheres for name in each.names)]
    for field in (name for name in declared.others if document.get(name) is None):
        further = [list(document[name].get(field, ())) for name in declared.further if document.get(name)]
        names = listing.of_kinds(unused(listing.names, used, further))
        if not names:
            raise Invalid(
                "unknown_column", f"No column is left for {field}. {Headers(listing.names).listing(field)}", field
            )
        fields += [Field(f"{field}.{name}", Role.KEYS, (name,)) for name in names]

    def ask(columns: dict[str, Any]) -> Asked:
        for name in columns.keys() & declared.roles.keys():
            columns[name] = replace(columns[name], origin=dataset.origin(is_implied=document.get(name) is None))
        for name in (name for name in declared.others if document.get(name) is not None):
            origin = dataset.origin(is_implied=False)
            columns[name] = {key: replace(column, origin=origin) for key, column in columns[name].items()}
        body = validated({**document, **columns}, model)
        return Asked(body.inputs(), scorers_of(body), body.analyses())

    with runner_at(backend) as runner:
        dataset = Dataset.open(listing, fields + selections.fields, runner)
        evaluation = Scoring(task, dataset, runner, ask, selections).evaluate()
    return replace(evaluation, warnings=[*listing.warnings, *evaluation.warnings])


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
