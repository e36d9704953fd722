"""Columns with a list of ids in each row, as the objects by query that `qrels`, `run` and `exclude` hold."""

from typing import Any

from scoreline.core.columns import Column
from scoreline.core.engine.alignment import refuse_missing
from scoreline.core.errors import Invalid, quote
from scoreline.readers.assembly import as_rows
from scoreline.readers.fields import ID_LISTS, RequestFields
from scoreline.readers.sheets.values import as_lists
from scoreline.readers.slots import holders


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
