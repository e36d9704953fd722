"""Results as the JSON that `schemas.replies` describes. The payloads and counts to write are read from there."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.engine.evaluator import Evaluation, Slices
from scoreline.core.engine.outcome import CHARACTERS_A_VALUE, Outcome
from scoreline.core.engine.results import COLUMNS, Result
from scoreline.schemas import replies
from scoreline.writers.formats import Deferred, records, written

OverGroups: TypeAlias = Callable[[slice], Iterable[object]]
"""Gives one field of some groups."""

DECLARED = {field.alias or name for name, field in replies.Result.model_fields.items()}
PAYLOADS = [field.name for field in dataclasses.fields(Outcome) if field.name in DECLARED - {"value", "warnings"}]
COUNTS = tuple(replies.Counted.model_fields)
VALUES_A_RESULT = 10
"""The least that a result's options and field names add to a reply, counted as values."""


def metric_document(evaluation: Evaluation) -> dict[str, Any]:
    (result,) = evaluation.results
    own = result_document(result)
    head = present(name=result.scorer.key, value=own.get("value"), **counts_of(evaluation), labels=evaluation.labels)
    return {**head, **own, "warnings": evaluation.warnings + result.warnings}


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    document = present(**counts_of(evaluation), labels=evaluation.labels, warnings=evaluation.warnings)
    document["metrics"] = by_key(evaluation.results)
    if (slices := evaluation.slices) is not None:
        document["groups"] = group_documents(slices, evaluation.results, metrics=metrics_in_groups(slices))
    return document


def present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def counts_of(*holders: object) -> dict[str, Any]:
    """`n`, and the other counts of rows that any of the holders has."""
    return {name: count for name in COUNTS for each in holders if (count := getattr(each, name, None)) is not None}


def by_key(results: Iterable[Result]) -> dict[str, Any]:
    return {result.scorer.key: result_document(result) for result in results}


def result_document(result: Result) -> dict[str, Any]:
    document: dict[str, Any] = {} if result.outcome.value is None else {"value": result.value}
    for name in PAYLOADS:
        if (payload := getattr(result.outcome, name)) is not None:
            document[name] = payload
    return {**document, **result.fields(), "options": result.scorer.options, "warnings": result.warnings}


def group_documents(slices: Slices, wholes: Sequence[Result], **fields: OverGroups) -> Deferred:
    """`wholes` are like the results that each group holds."""
    counts = counts_of(slices, slices.groups)

    def part(span: slice) -> list[object]:
        others = {name: cells(span) for name, cells in fields.items()}
        return records({"key": slices.groups.keys_of(span), **sliced(counts, span), **others})

    return Deferred(len(slices), part, sum(map(_values_in_each_group, wholes)))


def _values_in_each_group(whole: Result) -> int:
    """Each group echoes the options, which a long label can make large."""
    echoed = len(written(whole.scorer.options)) // CHARACTERS_A_VALUE
    return max(echoed, VALUES_A_RESULT) + whole.is_regular * whole.outcome.size


def metrics_in_groups(slices: Slices) -> OverGroups:
    results = {result.scorer.key: _documents(result) for result in slices.results}
    return lambda span: records({key: documents(span) for key, documents in results.items()})


def _documents(result: Result) -> OverGroups:
    """Writes a result's columns as a document for each group, with what they share encoded once."""
    payloads = present(**{name: getattr(result.outcome, name) for name in ("value", *PAYLOADS)})
    columns = {name: payload for name, payload in payloads.items() if name in COLUMNS}
    shared = {name: repeat(written(payload)) for name, payload in payloads.items() if name not in COLUMNS}
    options = repeat(written(result.scorer.options))
    warnings = warnings_in_groups(result)

    def documents(span: slice) -> list[object]:
        if result.outcomes is not None:
            return [result_document(result[group]) for group in range(span.start, span.stop)]
        analyses = sliced(result.analyses, span)
        found = records({**sliced(columns, span), **shared, **analyses, "options": options, "warnings": warnings(span)})
        if result.absent is not None and payloads.keys() - {"value"}:
            for place in np.flatnonzero(result.absent[span]).tolist():
                found[place] = result_document(result[span.start + place])
        return found

    return documents


def warnings_in_groups(result: Result) -> OverGroups:
    lists, numbers = result.warnings_by_group
    encoded = list(map(written, lists))
    return lambda span: map(encoded.__getitem__, numbers[span].tolist())


def sliced(columns: Mapping[str, Any], span: slice | Ints) -> dict[str, list[object]]:
    return {name: _cells(column, span) for name, column in columns.items()}


def _cells(column: Any, span: slice | Ints) -> list[object]:
    """A record whose fields are all null is null itself."""
    if not isinstance(column, Mapping):
        return column[span].tolist()  # type: ignore[no-any-return]
    cells = records(sliced(column, span))
    if all(isinstance(member, np.ndarray) and member.ndim == 1 for member in column.values()):
        for place in np.flatnonzero(np.all([_is_null(member[span]) for member in column.values()], axis=0)).tolist():
            cells[place] = None
    return cells


def _is_null(part: Any) -> Any:
    return (part != part) | np.equal(part, np.array(None)) if part.dtype.kind == "O" else part != part
