"""Labels that are lists, or print one: a set of tags for each row becomes a matrix with a column for each tag."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column, Role, as_text, compose
from scoreline.core.engine.fields import classes
from scoreline.core.errors import Invalid, quote
from scoreline.readers.fields import Document, RequestFields, slots
from scoreline.readers.lists import from_list
from scoreline.readers.spelling import as_lists

USUAL_SEPARATORS = "|;, "
QUOTED_LIST = re.compile(r"""(\[|c\()['"]""")
DIGIT_GROUPS = re.compile(r"[0-9],[0-9]{3}")


def read_tags(document: Document, declared: RequestFields) -> None:
    separator = document.pop("tag_separator", None)
    if separator is not None and not (isinstance(separator, str) and 0 < len(separator) <= 10):
        raise Invalid("invalid_option", "tag_separator is the text between tags, such as |, or none.", "tag_separator")
    found = [
        slot for slot in slots(document, declared) if slot.role is Role.LABELS and type(slot.holder[slot.key]) is Column
    ]
    columns = {field: holder[key] for holder, key, _, field in found}
    if separator is None and all(column.texts is None and column.lengths is None for column in columns.values()):
        return
    if separator != "none":
        columns = {field: _listed(column, separator, field) for field, column in columns.items()}
    if separator is None:
        _refuse_unannounced({text for column in columns.values() if column.is_flat for text in column.texts or ()})
    if _are_tags(columns.values(), is_announced=separator not in (None, "none")):
        columns = _indicators(columns, document, declared)
    for holder, key, _, field in found:
        holder[key] = columns[field]


def _listed(column: Column, separator: str | None, field: str) -> Column:
    """A column of text as the lists that its cells print, or that the separator splits them into."""
    column = as_text(classes(column, field)) if separator and column.is_flat else column
    if column.texts is None or not column.is_flat:
        return column
    rows = as_lists([text or None for text in column.texts])
    if rows is None and separator:
        rows = [_tags_in(text, separator) for text in column.texts]
    if rows is None:
        return column
    # Between separators, an empty cell is how a row with no tag is saved.
    gap: Any = [] if separator else None
    codes = column.values if column.missing is None else np.where(column.missing, len(rows), column.values)
    lists = from_list(
        [*(gap if row is None else row for row in rows), *[gap] * (column.missing is not None)], Role.LABELS, field
    )
    return replace(lists.take(codes), origin=column.origin)


def _tags_in(text: str, separator: str) -> list[Any]:
    printed = QUOTED_LIST.match(text) and as_lists([text])
    return printed[0] if printed else [tag for piece in text.split(separator) if (tag := piece.strip())]


def _refuse_unannounced(cells: set[str]) -> None:
    for separator in filter("".join(cells).__contains__, USUAL_SEPARATORS):
        split = {cell: list(map(str.strip, cell.split(separator))) for cell in sorted(cells) if separator in cell}
        sets = list(_sets_among(split, cells, separator))
        # Classes such as ski, mask and ski mask are common, so words are tags only where most cells say so.
        if len(sets) > (separator == " ") * max(len(split) / 2, 1):
            detail = (
                f"The label {quote(sets[0])} looks like a set of tags. If it is, send tag_separator="
                f"{separator.replace(' ', '%20')} to score each tag. If it is one class, send tag_separator=none."
            )
            raise Invalid("ambiguous_labels", detail, "tag_separator")


def _sets_among(split: Mapping[str, list[str]], cells: set[str], separator: str) -> Iterator[str]:
    """Cells that are made of other cells, or are one another in a different order, or print a list.

    Where the separator is not one that names hold too, as `Paris, TX` does, one tag that also stands first is enough.
    """
    orders = Counter(map(frozenset, split.values()))
    firsts = {tags[0] for tags in split.values()}
    for text, tags in split.items():
        distinct = frozenset(tags)
        is_prose = separator == " " or ", " in text or DIGIT_GROUPS.search(text)
        is_sure = distinct <= cells or orders[distinct] > 1 or QUOTED_LIST.match(text)
        is_likely = not is_prose and (distinct & cells or not firsts.isdisjoint(tags[1:]))
        if (is_sure or is_likely) and "" not in distinct and len(distinct) == len(tags):
            yield text


def _are_tags(columns: Iterable[Column], *, is_announced: bool) -> bool:
    """Lists of one text each are classes, and lists of 0 and 1 are a matrix already."""
    lists = [column for column in columns if not column.is_flat]
    if any(column.texts is not None and len(column.headers) < 2 for column in lists):
        return is_announced or any(column.values.shape != (len(column), 1) for column in lists)
    are_ragged = any(column.lengths is not None for column in lists)
    are_ids = any(column.values.dtype.kind == "i" and column.values.max(initial=0) > 1 for column in lists)
    return are_ragged + are_ids + is_announced > 1


def _indicators(columns: Mapping[str, Column], document: Document, declared: RequestFields) -> dict[str, Column]:
    cells = {field: _present(column, field) for field, column in columns.items()}
    tags = _tags({tag for _, distinct, _ in cells.values() for tag in distinct}, document, declared)
    places = {tag: place for place, tag in enumerate(tags)}
    # A label for each token has the length of its sentence in every column, and repeats its labels.
    first, *others = map(_owners, columns.values())
    are_aligned = others and all(np.array_equal(first, other) for other in others)
    matrices = {}
    for field, column in columns.items():
        owners, distinct, codes = cells[field]
        if are_aligned and len(np.unique(owners * len(distinct) + codes)) < len(codes):
            detail = f"{field} holds sequences of labels, not sets of tags. Send a flat column, a row for each token."
            raise Invalid("shape_mismatch", detail, field)
        matrix = np.zeros((len(column), len(tags) + 1), np.int8)
        matrix[owners, np.array([places.get(tag, -1) for tag in distinct], np.intp)[codes]] = 1
        missing = None if column.missing is None else column.rows_with(column.missing)[:, None].repeat(len(tags), 1)
        matrices[field] = Column(matrix[:, :-1].copy(), missing=missing, headers=tuple(tags))
    return matrices


def _owners(column: Column) -> Ints:
    return np.arange(len(column)).repeat(1 if (lengths := column.row_lengths) is None else lengths)


def _present(column: Column, field: str) -> tuple[Ints, list[str], Ints]:
    """The row of each tag that is not missing, the distinct tags, and each one's position among them."""
    present = slice(None) if column.missing is None else ~column.missing.ravel()
    distinct, codes = Column(classes(column, field).values.ravel()[present], column.texts).factors
    return _owners(column)[present], list(map(str, distinct)), codes


def _tags(seen: set[str], document: Document, declared: RequestFields) -> list[str]:
    """In the order of the columns of the scores: that of `labels`, or of those columns' names, or else ascending."""
    if (labels := document.get("labels")) is not None:
        labels = [label for label in (labels if type(labels) is list else [labels]) if isinstance(label, str | int)]
        document["labels"] = [compose(str(label)) for label in labels]
        if seen.isdisjoint(document["labels"]):
            raise Invalid("labels_mismatch", "None of labels is a tag of any row.", "labels")
        return list(dict.fromkeys(document["labels"]))
    for name, role in declared.roles.items():
        scores = document.get(name) if role is Role.NUMBERS and name in declared.predictions else None
        if isinstance(scores, Column) and seen <= set(scores.headers):
            return list(scores.headers)
    are_integers = all(tag.isdecimal() and len(tag) < 20 for tag in seen)
    return sorted(seen, key=int if are_integers else str)
