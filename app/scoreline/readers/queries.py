"""Data that is keyed by query, for a task that declares `ByQuery`."""

from collections.abc import Container
from itertools import chain
from typing import Any

from scoreline.core.columns import Column, as_list
from scoreline.core.engine.prepared import refuse_missing
from scoreline.core.errors import Invalid, quote
from scoreline.readers.fields import Document, RequestFields, holders
from scoreline.readers.spelling import as_lists


def key_by_query(document: Document, declared: RequestFields) -> None:
    """Each row is a query, named by the task's key or else by its number."""
    places = _places(document, declared, Column)
    if not places or (by_query := declared.by_query) is None:
        return
    queries = list(range(len(places[0][0][places[0][1]])))
    if isinstance(column := document.pop(by_query.key, None), Column):
        refuse_missing(by_query.key, column)
        queries = as_list(column)
    rows = {str(query): row for row, query in enumerate(queries)}
    for row, query in enumerate(queries):
        if rows[str(query)] != row:
            detail = (
                f"The query {quote(query)} has several rows. Where {places[0][1]} names a column, each has one row."
            )
            raise Invalid("repeated_row", detail, by_query.key, row)
    for holder, name in places:
        lists = _lists_in(holder[name])
        is_truth = name == by_query.truth
        if is_truth and None in lists and document.get("missing") != "drop":
            way_out = 'Send an empty list for a query with nothing relevant, or "missing": "drop".'
            refuse_missing(name, holder[name], way_out)
        holder[name] = {query: ids or [] for query, ids in zip(rows, lists, strict=True) if ids is not None or is_truth}


def _places(document: Document, declared: RequestFields, kind: type) -> list[tuple[Document, str]]:
    found = holders(document, declared)
    return [(holder, name) for holder, *_ in found for name in declared.query_lists if type(holder.get(name)) is kind]


def _lists_in(column: Column) -> list[list[Any] | None]:
    """The ids in each row; None for a row that is missing as a whole."""
    cells = as_list(column)
    if column.is_flat:
        printed = column.texts is not None and as_lists(cells)
        return printed or [None if cell is None else [cell] for cell in cells]
    if column.missing is None:
        return cells
    return [[cell for cell in row if cell is not None] or (None if row else []) for row in cells]


def queries_of(document: Document, declared: RequestFields) -> list[str] | None:
    """In the order of weights and groups: that of the truth, or else of numbered rows or runs. None for arrays."""
    if (by_query := declared.by_query) is None:
        return None
    if (truth := document.get(by_query.truth)) is not None:
        return list(truth) if type(truth) is dict else None
    if isinstance(rows := document.get(by_query.numbered[0]), Column):
        return list(map(str, range(len(rows))))
    runs = [holder[name] for holder, name in _places(document, declared, dict) if name == by_query.run]
    return list(dict.fromkeys(chain.from_iterable(runs))) if runs else None


def leave_out(document: Document, declared: RequestFields, queries: Container[str]) -> None:
    for holder, name in _places(document, declared, dict):
        holder[name] = {query: each for query, each in holder[name].items() if query not in queries}
    add_queries(document, declared, queries)


def add_queries(document: Document, declared: RequestFields, left_out: Container[str] = ()) -> None:
    """The truth lines queries up with weights and groups, so a request that has none gets a stand-in."""
    by_query = declared.by_query
    if by_query is None or any(document.get(name) is not None for name in (by_query.truth, by_query.replaces[0])):
        return
    if queries := queries_of(document, declared):
        document[by_query.truth] = by_query.stand_in([query for query in queries if query not in left_out])
