"""The types of fields that are keyed by query: judgements, runs and exclusions."""

import struct
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any, TypeAlias

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Floats
from scoreline.core.engine.fields import Checked, JsonSchema
from scoreline.core.errors import Invalid, quote
from scoreline.core.tasks.ranking.rows.keyed import Documents, Keyed, Qrels, Unjudged

NUMBERS = {int, float, bool}
GREATEST = sys.float_info.max
FromList: TypeAlias = Callable[[Iterable[str]], Documents]


def _all_relevant(ids: Iterable[str]) -> Documents:
    return dict.fromkeys(ids, 1)


def _in_rank_order(ids: Iterable[str]) -> Documents:
    distinct = dict.fromkeys(ids)
    return dict(zip(distinct, range(len(distinct), 0, -1), strict=True))


def _keyed(value: Any, field: str, number: str | None, from_list: FromList) -> Keyed:
    """`number` names what an object gives for each document; without it, only lists are taken."""
    shapes = f"{{document: {number}}} or a list of documents" if number else "a list of items"
    if type(value) is not dict:
        raise Invalid("invalid_type", f"{field} takes an object that gives, for each query, {shapes}.", field)
    queries, repeating = dict(value), []
    for query, documents in value.items():
        if type(documents) is str:
            queries[query] = from_list([documents])
        elif type(documents) is list:
            queries[query] = from_list(_ids(documents, field, query))
            if len(queries[query]) < len(documents):
                repeating.append(query)
        elif type(documents) is not dict or not number:
            raise Invalid("invalid_type", f"The query {quote(query)} of {field} must hold {shapes}.", field)
    if (numbers := _finite(queries.values())) is None:
        raise _bad_number(queries, field, number)
    return Keyed(queries, numbers, repeating)


def _ids(documents: list[Any], field: str, query: str) -> Iterable[str]:
    types = set(map(type, documents))
    if types <= {str}:
        return documents
    if types <= {str, int}:
        return map(str, documents)
    for index, item in enumerate(documents):
        if type(item) not in (str, int) and not (
            type(item) is float and item.is_integer() and abs(item) < EXACT_INTEGERS
        ):
            detail = f"The list for the query {quote(query)} of {field} holds {_shown(item)}."
            raise Invalid("invalid_id", f"{detail} A document's id is text or an integer.", field, index)
    return (item if type(item) is str else str(int(item)) for item in documents)


def _finite(queries: Iterable[Documents]) -> Floats | None:
    """All the numbers end to end, or None if any is not a finite number. Unlike NumPy, struct takes no text for one."""
    with suppress(struct.error, OverflowError):
        numbers = np.frombuffer(b"".join([struct.pack(f"{len(each)}d", *each.values()) for each in queries]))
        if np.isfinite(numbers).all():
            return numbers
    return None


def _bad_number(queries: dict[str, Any], field: str, number: str | None) -> Invalid:
    query = next(query for query, documents in queries.items() if _finite([documents]) is None)
    pairs = queries[query].items()
    document, value = next(pair for pair in pairs if type(pair[1]) not in NUMBERS or not abs(pair[1]) <= GREATEST)
    is_missing = value is None or value != value
    code = "missing_value" if is_missing else "not_finite" if type(value) in NUMBERS else "not_a_number"
    detail = f"In {field}, the {number} of {quote(document)} for the query {quote(query)} is {_shown(value)}."
    return Invalid(code, f"{detail} Send a finite number, or leave the document out.", field)


def _shown(value: Any) -> str:
    names = {list: "a list", dict: "an object", type(None): "null", int: "too large"}
    return names.get(type(value)) or quote(value)


def _qrels(value: Any, field: str) -> Qrels:
    keyed = value if isinstance(value, Unjudged) else _keyed(value, field, "grade", _all_relevant)
    if not keyed.queries:
        raise Invalid("empty", "qrels is empty. Send at least one query.", "qrels")
    return Qrels.of(keyed)


def _by_query(*shapes: dict[str, Any]) -> JsonSchema:
    return {"type": "object", "additionalProperties": {"anyOf": [*shapes, {"type": "string"}]}}


NUMBER_OF_EACH = {"type": "object", "additionalProperties": {"type": "number"}}
ID_LIST = {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}

Judgements: TypeAlias = Annotated[Qrels | None, Checked(_qrels, _by_query(NUMBER_OF_EACH, ID_LIST))]
Retrieved: TypeAlias = Annotated[
    Keyed | None,
    Checked(lambda value, field: _keyed(value, field, "score", _in_rank_order), _by_query(NUMBER_OF_EACH, ID_LIST)),
]
Exclusions: TypeAlias = Annotated[
    Keyed | None, Checked(lambda value, field: _keyed(value, field, None, _all_relevant), _by_query(ID_LIST))
]
