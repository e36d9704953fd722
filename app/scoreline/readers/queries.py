"""Columns with a list of ids in each row, as the objects by query that `qrels`, `run` and `exclude` hold."""

from collections.abc import Container
from itertools import chain
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.engine.prepared import refuse_missing
from scoreline.core.errors import Invalid, quote
from scoreline.readers.assembly import as_rows
from scoreline.readers.fields import ID_LISTS, RequestFields, holders
from scoreline.readers.spelling import as_lists


def key_by_query(document: dict[str, Any], declared: RequestFields) -> None:
    """Each row is a query, named by `query_id` or else by its number."""
    if "qrels" not in declared.accepted:
        return
    places = [(holder, name) for holder, *_ in holders(document, declared) for name in ID_LISTS]
    if not (places := [(holder, name) for holder, name in places if isinstance(holder.get(name), Column)]):
        return
    queries: Any = range(len(places[0][0][places[0][1]]))
    if isinstance(column := document.pop("query_id", None), Column):
        refuse_missing("query_id", column)
        queries = [row[0] for row in as_rows(column) if row]
    rows = {str(query): row for row, query in enumerate(queries)}
    for row, query in enumerate(queries):
        if rows[str(query)] != row:
            detail = f"The query {quote(query)} has several rows. Where qrels and run name columns, each has one row."
            raise Invalid("repeated_row", detail, "query_id", row)
    for holder, name in places:
        column = holder[name]
        lists = as_rows(column)
        if column.is_flat and column.texts is not None:
            lists = as_lists([row[0] if row else None for row in lists]) or lists
        if name == "qrels" and None in lists and document.get("missing") != "drop":
            refuse_missing(name, column, 'Send an empty list for a query with nothing relevant, or "missing": "drop".')
        holder[name] = {
            query: ids or [] for query, ids in zip(rows, lists, strict=True) if ids is not None or name == "qrels"
        }


def queries_of(document: dict[str, Any], declared: RequestFields) -> list[str] | None:
    """In the order of weights and groups: that of `qrels`, or else of the users or the runs. None for arrays."""
    if (qrels := document.get("qrels")) is not None:
        return list(qrels) if type(qrels) is dict else None
    if isinstance(users := document.get("user_factors"), Column):
        return list(map(str, range(len(users))))
    runs = [run for holder, *_ in holders(document, declared) if type(run := holder.get("run")) is dict]
    return list(dict.fromkeys(chain.from_iterable(runs))) if runs else None


def leave_out(document: dict[str, Any], declared: RequestFields, queries: Container[str]) -> None:
    for holder, *_ in holders(document, declared):
        for name in ID_LISTS:
            if type(keyed := holder.get(name)) is dict:
                holder[name] = {query: each for query, each in keyed.items() if query not in queries}
    add_queries(document, declared, queries)


def add_queries(document: dict[str, Any], declared: RequestFields, left_out: Container[str] = ()) -> None:
    """`qrels` lines queries up with weights and groups, so a request that has no judgements gets a stand-in."""
    from scoreline.core.tasks.ranking.keyed import Unjudged

    is_unjudged = document.get("qrels") is None and document.get("y_true") is None
    if is_unjudged and (queries := queries_of(document, declared)):
        document["qrels"] = Unjudged({query: {} for query in queries if query not in left_out}, np.zeros(0), ())


def factor_fields() -> frozenset[str]:
    """Queries name their rows by number, so those rows stay whichever queries are chosen."""
    from scoreline.core.tasks.ranking.rows import QueryRows

    return QueryRows.unaligned
