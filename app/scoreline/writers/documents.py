"""Results as the JSON that `schemas.replies` describes. The payloads and counts to write are read from there."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from scoreline.core.engine.evaluator import Evaluation, Slices
from scoreline.core.engine.groups import Groups, Key
from scoreline.core.engine.outcome import CHARACTERS_A_VALUE, Outcome
from scoreline.core.engine.results import COLUMNS, Result
from scoreline.schemas import replies
from scoreline.writers.formats import Deferred, records, written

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
        document["groups"] = group_documents(slices, metrics=metrics_in_groups(slices, evaluation.results))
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


class GroupField(NamedTuple):
    """One field of the groups."""

    part: Callable[[slice], Iterable[object]]
    size: int
    """About how many values it holds in each."""


def group_documents(slices: Slices, **fields: GroupField) -> Deferred:
    counts = counts_of(slices, slices.groups)
    groups = slices.groups

    def part(span: slice) -> list[object]:
        numbers = {name: count[span].tolist() for name, count in counts.items()}
        others = {name: cells.part(span) for name, cells in fields.items()}
        return records({"key": groups.keys_of(span), **numbers, **others})

    return Deferred(len(slices), part, values_in_key(groups) + sum(cells.size for cells in fields.values()))


def values_in_key(groups: Groups) -> int:
    """Each group echoes its key, which a long label can make large."""
    return int(sum(len(name) + _mean_length(each) for name, each in groups.columns.items())) // CHARACTERS_A_VALUE


def metrics_in_groups(slices: Slices, wholes: Sequence[Result]) -> GroupField:
    results = {result.scorer.key: _OverGroups(result) for result in slices.results}
    echoes = sum(max(each.characters // CHARACTERS_A_VALUE, VALUES_A_RESULT) for each in results.values())
    values = sum(whole.outcome.size for whole in wholes if whole.is_regular)
    return GroupField(
        lambda span: records({key: each.documents(span) for key, each in results.items()}), echoes + values
    )


def _mean_length(key: Key) -> float:
    lengths = np.array([len(text or "") for text in key.values]) if key.column.texts else None
    return 0 if lengths is None else float(lengths[key.places].mean())


class _OverGroups:
    """Writes a result's columns as a document for each group, with what they share encoded once."""

    def __init__(self, result: Result) -> None:
        self.result = result
        payloads = present(**{name: getattr(result.outcome, name) for name in ("value", *PAYLOADS)})
        self.columns = {name: payload for name, payload in payloads.items() if name in COLUMNS}
        self.shared = {name: written(payload) for name, payload in payloads.items() if name not in COLUMNS}
        self.options = written(result.scorer.options)
        self.characters = len(result.scorer.key) + len(self.options) + sum(map(len, self.shared.values()))
        self.warnings = list(map(written, result.warnings_by_group[0]))

    def documents(self, span: slice) -> list[object]:
        result = self.result
        if result.outcomes is not None:
            return [result_document(result[group]) for group in range(span.start, span.stop)]
        documents = records(
            {
                **{name: _cells(column, span) for name, column in self.columns.items()},
                **{name: repeat(payload) for name, payload in self.shared.items()},
                **{name: _cells(column, span) for name, column in result.analyses.items()},
                "options": repeat(self.options, span.stop - span.start),
                "warnings": map(self.warnings.__getitem__, result.warnings_by_group[1][span].tolist()),
            }
        )
        if result.absent is not None and (self.shared or self.columns.keys() - {"value"}):
            for place in np.flatnonzero(result.absent[span]).tolist():
                documents[place] = result_document(result[span.start + place])
        return documents


def _cells(column: Any, span: slice) -> list[object]:
    """A record whose fields are all null is null itself."""
    if not isinstance(column, Mapping):
        return column[span].tolist()  # type: ignore[no-any-return]
    cells = records({name: _cells(member, span) for name, member in column.items()})
    for place in np.flatnonzero(np.all([_is_null(member, span) for member in column.values()], axis=0)).tolist():
        cells[place] = None
    return cells


def _is_null(column: Any, span: slice) -> Any:
    if isinstance(column, Mapping) or column.ndim > 1:
        return np.zeros(span.stop - span.start, bool)
    part = column[span]
    return (part != part) | np.equal(part, np.array(None)) if part.dtype.kind == "O" else part != part
