"""Writes results as strict JSON, in the shapes that `schemas.replies` describes. NaN and infinity become null."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
from starlette.responses import Response

from app.core.evaluate import Evaluation
from app.core.results import Result

PAYLOADS = ("values", "matrix", "curve", "table", "averages", "labels", "column_labels")


def _plain(value: Any) -> Any:
    """orjson writes contiguous arrays of numbers itself, with no Python object for each."""
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return value.copy()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(type(value))


def json_response(document: Any) -> Response:
    return Response(orjson.dumps(document, _plain, orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def result_document(result: Result) -> dict[str, Any]:
    document: dict[str, Any] = {} if result.outcome.value is None else {"value": result.value}
    for name in PAYLOADS:
        if (payload := getattr(result.outcome, name)) is not None:
            document[name] = payload
    return {**document, **result.additions, "options": result.call.options, "warnings": result.warnings}


def by_key(results: Iterable[Result]) -> dict[str, Any]:
    return {result.call.key: result_document(result) for result in results}


def metric_document(evaluation: Evaluation) -> dict[str, Any]:
    (result,) = evaluation.results
    head = present(name=result.call.key, value=result.value, **_counts(evaluation))
    return {**head, **result_document(result), "warnings": evaluation.warnings + result.warnings}


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    document = present(**_counts(evaluation), warnings=evaluation.warnings, metrics=by_key(evaluation.results))
    if evaluation.slices is not None:
        document["groups"] = [
            {"key": part.key, "n": part.n, "metrics": by_key(part.results)} for part in evaluation.slices
        ]
    return document


def _counts(evaluation: Evaluation) -> dict[str, Any]:
    return {"n": evaluation.n, "n_dropped": evaluation.n_dropped, "labels": evaluation.labels}
