"""Query parameters as the fields of a request."""

import re
from collections.abc import Iterable
from typing import Any

from scoreline.core.columns import Column, Role, compose
from scoreline.core.errors import Invalid, Refusal, quote
from scoreline.core.limits import MODELS
from scoreline.readers.fields import Document, Names, RequestFields
from scoreline.readers.json import loads
from scoreline.readers.spelling import BOOLEANS, Notation, typed_values
from scoreline.readers.where import TESTS, Written

TABLE_OPTIONS = {
    "sheet": "The sheet of an xlsx file to read. By default the one that has the columns needed.",
    "second_sheet": "The sheet of a second workbook: `truth` or `reference`. By default `sheet`.",
    "header": "Whether the first row of a CSV or xlsx file names its columns. If false, they are column_1, column_2...",
    "decimal": "The decimal mark in a CSV or xlsx file, where the file leaves it ambiguous.",
    "totals": "If false, no row of a CSV or xlsx file is taken for a total of other rows.",
    "records_at": "Where the records lie in a JSON file that holds several lists of them, as in results.samples.",
}
INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
NUMBER = re.compile(r"[+-]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][+-]?[0-9]++)?")


def add_parameters(document: Document, parameters: Iterable[tuple[str, str]], declared: RequestFields) -> None:
    gathered: dict[str, list[str]] = {}
    # A member of an object comes after the whole.
    for name, text in sorted(parameters, key=lambda pair: "." in pair[0]):
        gathered.setdefault(name, []).append(text)
    for name, texts in gathered.items():
        if "." in name and name.partition(".")[0] in declared.accepted:
            _add_member(document, name, texts, declared)
        elif document.get(name) is not None:
            raise Invalid("conflict", f"{quote(name)} is both in the query string and in the body. Send it once.", name)
        else:
            # An unknown name stays in the document, so that the model refuses it with its usual hint.
            document[name] = _value(name, texts, declared) if name in declared.accepted else only_value(name, texts)


def _add_member(document: Document, name: str, texts: list[str], declared: RequestFields) -> None:
    """`interval.level=0.9` is a member of an object, and `models.new.<field>=score` one of the model called new."""
    field, _, key = name.partition(".")
    if document.get(field) is None or document[field] is True:
        document[field] = [] if field == "models" else {}
    holder = document[field]
    is_condition = field == "where" or field in declared.selections
    if is_condition and type(holder) is dict:
        column, _, test = key.rpartition(".")
        if not column or test not in TESTS:
            column = key
            test = "in"
        holder = holder.setdefault(column, {})
        key = test
    elif field == "buckets" and key.endswith(".quantiles") and type(holder) is dict:
        holder = holder.setdefault(key.removesuffix(".quantiles"), {})
        key = "quantiles"
    elif field == "models" and type(holder) is list:
        model, _, key = key.rpartition(".")
        if not model:
            raise Invalid("invalid_value", "A model's field is written as in models.<name>.<field>=<column>.", field)
        if not (named := [item for item in holder if type(item) is dict and item.get("name") == model]):
            MODELS.check(len(holder) + 1, field)
            holder += (named := [{"name": model}])
        holder = named[0]
    if type(holder) is not dict or key in holder:
        raise Invalid("conflict", f"{quote(name)} sets a part of {field}, which is also given. Send it once.", field)
    if is_condition:
        holder[key] = list(map(Written, texts))
    elif field == "derive":
        holder[key] = only_value(name, texts)
    elif field in (*declared.keyed, "on") or (field == "models" and key in declared.model_roles):
        holder[key] = Names(_items(texts))
    else:
        values = [_scalar(name, item.strip(), {bool, float}) for item in _items(texts)]
        holder[key] = values if len(values) > 1 else values[0]


def type_labels(document: Document, declared: RequestFields) -> None:
    """Give the labels from a query string the type of the label column."""
    columns = (document.get(name) for name, role in declared.roles.items() if role is Role.LABELS)
    known = [column.texts for column in columns if isinstance(column, Column) and column.texts is not None]
    for name in declared.label_options:
        value = document.get(name)
        texts: list[Any] = value if isinstance(value, list) else [value]
        if texts and isinstance(texts[0], Written):
            if isinstance(value, list):
                whole = {text for text in texts if "," in text and any(compose(text) in labels for labels in known)}
                texts = [item.strip() for text in texts for item in ([text] if text in whole else text.split(","))]
            typed = None if known else typed_values(texts, Role.LABELS, Notation("."))
            labels = list(map(str, texts)) if typed is None or None in typed else typed
            document[name] = labels if isinstance(value, list) else labels[0]


def _value(name: str, texts: list[str], declared: RequestFields) -> Any:
    alone = {kind for kind, is_listed in declared.accepted[name] if not is_listed}
    listed = {kind for kind, is_listed in declared.accepted[name] if is_listed}
    is_label = name in declared.label_options
    if is_label and not listed:
        return Written(only_value(name, texts))
    if len(texts) == 1 and texts[0].startswith(("{", "[")) and name != "tag_separator":
        try:
            return loads(texts[0].encode(), f"The parameter {name}")
        except Refusal as refusal:
            if not is_label and name not in declared.columns:
                raise Invalid("invalid_value", refusal.detail, name) from None
    if name in declared.columns or name == "on":
        return Names(_items(texts))
    if is_label:
        return list(map(Written, texts))
    if listed and (not alone or len(texts) > 1 or "," in texts[0]):
        return [_scalar(name, item.strip(), listed) for item in _items(texts)]
    return _scalar(name, only_value(name, texts), alone)


def _items(texts: list[str]) -> list[str]:
    return [item for text in texts for item in ([text] if text.startswith("{") else text.split(","))]


def only_value(name: str, texts: list[str]) -> str:
    if len(texts) > 1:
        raise Invalid(
            "conflict", f"The parameter {quote(name)} is given {len(texts)} times, but takes one value.", name
        )
    return texts[0]


def _scalar(name: str, text: str, types: set[type]) -> Any:
    """Text that is not of a type that the field takes stays text, and the model refuses it."""
    if bool in types and text.lower() in BOOLEANS:
        return BOOLEANS[text.lower()]
    if types & {int, float} and INTEGER.fullmatch(text):
        return int(text)
    if types & {int, float} and NUMBER.fullmatch(text):
        return float(text)
    return loads(text.encode(), f"The parameter {name}") if text.startswith("{") else text
