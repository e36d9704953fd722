"""Writes results as strict JSON, in the shapes that `schemas.replies` describes. NaN and infinity become null."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import orjson

from scoreline.core import work
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.results import Result
from scoreline.core.inference.comparison.compare import Comparison, Contest
from scoreline.writers.formats import Answer, Format

PAYLOADS = ("values", "matrix", "curve", "table", "averages", "labels", "column_labels")


@dataclass(frozen=True)
class Deferred:
    """A long list in a document, which is built a piece at a time."""

    count: int
    part: Callable[[slice], Sequence[Any]]
    piece: int = 1000

    def pieces(self) -> Iterator[Sequence[Any]]:
        for start in range(0, self.count, self.piece):
            work.checkpoint()
            yield self.part(slice(start, min(start + self.piece, self.count)))


def records(columns: Mapping[str, Iterable[Any]]) -> list[Any]:
    """The rows as JSON objects, built with no Python code for each."""
    return list(map(_record_type(tuple(columns)), *columns.values()))


@lru_cache(256)
def _record_type(names: tuple[str, ...]) -> Any:
    fields = {f"field_{place}": name for place, name in enumerate(names)}
    try:
        return msgspec.defstruct("Record", list(fields), rename=fields, gc=False)
    except ValueError:  # A name that JSON must escape.
        return lambda *values: dict(zip(names, values, strict=True))


def _plain(value: Any) -> Any:
    """orjson writes an array with no Python object for each number; msgspec, the rest, with integers of any size."""
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "iuf":
        return msgspec.Raw(orjson.dumps(np.ascontiguousarray(value), option=orjson.OPT_SERIALIZE_NUMPY))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Deferred):
        return msgspec.Raw(b"[%s]" % b",".join(ENCODER.encode(piece)[1:-1] for piece in value.pieces()))
    raise TypeError(type(value))


ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def as_json(document_of: Callable[[Answer], Any]) -> Format[Answer]:
    return Format("application/json", lambda answer: ENCODER.encode(document_of(answer)))


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def result_document(result: Result) -> dict[str, Any]:
    document: dict[str, Any] = {} if result.outcome.value is None else {"value": result.value}
    for name in PAYLOADS:
        if (payload := getattr(result.outcome, name)) is not None:
            document[name] = payload
    return {**document, **result.fields(), "options": result.scorer.options, "warnings": result.warnings}


def _by_key(results: Iterable[Result]) -> dict[str, Any]:
    return {result.scorer.key: result_document(result) for result in results}


def metric_document(evaluation: Evaluation) -> dict[str, Any]:
    (result,) = evaluation.results
    head = _present(name=result.scorer.key, value=result.value, **_counts(evaluation))
    return {**head, **result_document(result), "warnings": evaluation.warnings + result.warnings}


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    document = _present(**_counts(evaluation), warnings=evaluation.warnings, metrics=_by_key(evaluation.results))
    if evaluation.slices is not None:
        document["groups"] = [
            _present(key=part.key, n=part.n, n_dropped=part.n_dropped, metrics=_by_key(part.results))
            for part in evaluation.slices
        ]
    return document


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    slices = comparison.slices
    return _present(
        n=comparison.overall.n,
        n_dropped=comparison.n_dropped,
        labels=comparison.labels,
        options=comparison.tester,
        warnings=comparison.warnings,
        **_contest(comparison.overall),
        groups=None
        if slices is None
        else [{"key": key, "n": contest.n, **_contest(contest)} for key, contest in slices],
    )


def _contest(contest: Contest) -> dict[str, Any]:
    models = [{"name": model.name, "metrics": _by_key(model.results)} for model in contest.models]
    return {"differences": contest.differences, "models": models}


def _counts(evaluation: Evaluation) -> dict[str, Any]:
    return {"n": evaluation.n, "n_dropped": evaluation.n_dropped, "labels": evaluation.labels}
