"""An upload taken apart: its fields, its table and its parameters. A table is opened once its columns are known."""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from scoreline.core.arrays import Ints
from scoreline.core.errors import Invalid, Notice, Unreadable, quote, quote_some
from scoreline.readers.envelope import (
    MULTIPART,
    BodyFormat,
    decode_text,
    format_of_body,
    format_of_part,
    parse_media_type,
    split_parts,
    unpack,
)
from scoreline.readers.field_files import WITH_COMMENTS, FieldFile
from scoreline.readers.fields import RequestFields, fields_of
from scoreline.readers.headers import Headers
from scoreline.readers.json import Span, decode, first_byte, loads
from scoreline.readers.lists import is_array, is_frame, plain, step_into
from scoreline.readers.memory import Arrays, native, open_frame, reading_objects
from scoreline.readers.parameters import only_value
from scoreline.readers.records import JsonLines, Records
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.readers.upload import NO_LIMIT, Buffer, Part, Upload

T = TypeVar("T")
MODEL_PART = re.compile(r"models\.(.+)\.(\w+)")
LONGEST_PARAMETER = 1 << 16
LONGEST_LINE = 1 << 20
LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{[^\n]*\}[ \t\r]*+\n\s*+\{")
"""An object that ends with its line, and another after it. Spark saves such files as .json."""


@dataclass
class Account:
    """What reading did to a request's rows, kept so that replies and refusals can speak of them as they were sent."""

    table: Table | None = None
    """Joined and filtered. Any of its columns can still be read."""

    columns: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    kept: Ints | None = None
    """The place in the table of each row that `where` kept."""

    filtered: list[str] = field(default_factory=list)
    """The columns that `where` tested."""

    row_fields: frozenset[str] = frozenset()
    """The fields that have a value for each of those rows."""

    unpartnered: tuple[int, int] = (0, 0)
    """How many rows of data, and of truth, have no partner in the other."""

    places: dict[str, str] = field(default_factory=dict)
    """For each of `variables` that a formula names, a sentence that says where."""

    files: list[FieldFile] = field(default_factory=list)

    may_be_empty: bool = False
    """Whether the request groups a range of times, in which a dashboard may well find no row."""

    locate: Callable[[Invalid], None] = lambda _: None
    """Names the file of a source in which a refusal's row lies."""

    def noted(self, answer: T) -> T:
        """An answer that has warnings gains those of the reading."""
        if self.notices and type(warnings := getattr(answer, "warnings", None)) is list:
            warnings += [notice for notice in self.notices if notice not in warnings]
        return answer

    def explained(self, refusal: Invalid) -> Invalid:
        if refusal.code == "missing_column" and self.columns:
            refusal.detail += f" {Headers(self.columns).listing(refusal.field)}"
        if refusal.code == "missing_value" and any(self.unpartnered):
            counts = "{:,} of data, and {:,} of truth".format(*self.unpartnered)
            refusal.detail += f" Rows with no partner in the other table: {counts}."
        if refusal.code == "unknown_column" and (place := self.places.get(refusal.field or "")):
            refusal.detail += f" {place}"
        is_row = re.split(r"[.\[]", refusal.field or "")[0] in self.row_fields
        if is_row and self.kept is not None and refusal.index is not None and refusal.index < len(self.kept):
            refusal.index = int(self.kept[refusal.index])
        self.locate(refusal)
        refusal.detail += "".join(file.place(refusal.field or "") for file in self.files)
        return refusal


@dataclass(frozen=True)
class SentFile:
    """A table that a part holds for one of the request's fields."""

    open: Opener


@dataclass
class Payload:
    fields: dict[str, Any] = field(default_factory=dict)
    table: Opener | None = None
    parameters: list[tuple[str, str]] = field(default_factory=list)
    limit: int = NO_LIMIT
    """The most bytes that its data may unpack to."""
    has_objects: bool = False
    """Whether its fields are a Python caller's own, so that a list may hold more than JSON's types."""
    frame: object = None
    """The table as such a caller passed it."""
    account: Account = field(default_factory=Account)

    def take(self, name: str) -> Any:
        """Removes a field that has one value, whether it came as a parameter or in the body. None if it is absent."""
        in_body = self.fields.pop(name, None)
        if not self.parameters:
            return in_body
        values = [value for key, value in [*self.parameters, (name, in_body)] if key == name and value is not None]
        self.parameters = [pair for pair in self.parameters if pair[0] != name]
        return only_value(name, values) if values else None


def open_upload(upload: Upload, model: type[BaseModel] | None) -> Payload:
    """`model` is the request that it is to become, or None where it is only a table."""
    declared = fields_of(model or BaseModel)
    payload = Payload(parameters=list(upload.query), limit=upload.limit, has_objects=bool(upload.fields))
    parts = [*upload.parts, *_add_objects(payload, upload.fields)]
    if upload.body is not None:
        media_type, options = parse_media_type(upload.content_type)
        body = unpack(upload.body, upload.content_encoding, upload.limit)
        if media_type == MULTIPART:
            parts += split_parts(body, options.get("boundary", ""))
        else:
            value = _decoded(format_of_body(media_type, body), body, options.get("charset", ""), declared.columns)
            _add_data(payload, value, declared, None)
    room = upload.limit
    for part in parts:
        data = unpack(part.data, "", room)
        room -= len(data)
        _add_part(payload, part, bytes(data), declared)
    return payload


def opener_of(value: Any, payload: Payload) -> Opener | None:
    """How to open the table that a field holds: a file, records, arrays by name or a data frame. None for others."""
    if payload.has_objects and isinstance(value, str | PathLike):
        file = Part.of_file("data", value)
        data = unpack(file.data, "", payload.limit)
        value = _decoded(format_of_part("", file.file_name, data) or "csv", data, "", ())
    if type(value) is dict and value.keys() == {"rows"}:
        value = value["rows"]
    if isinstance(value, SentFile):
        return value.open
    if _are_records(value):
        return partial(Records, plain(value) if payload.has_objects and type(value) is list else value)
    if type(value) is dict:
        return partial(_open_object, value, is_python=payload.has_objects)
    return (lambda _: open_frame(value)) if is_frame(value) else None


def _add_objects(payload: Payload, fields: Mapping[str, Any]) -> list[Part]:
    """Add a Python caller's values, and give back the files that they name."""
    files = []
    for name, value in fields.items():
        is_table = name in ("data", "rows")
        if type(value) is np.ndarray and value.dtype.kind != "V" and not is_table:
            payload.fields[name] = value
            continue
        with reading_objects(name):
            if isinstance(value, PathLike) or (is_table and isinstance(value, str)):
                files.append(Part.of_file("data" if is_table else name, value))
            elif not is_table:
                payload.fields[name] = native(value)
            elif value is not None:
                payload.frame = value if _are_records(value) else native(value)
                if (table := opener_of(payload.frame, payload)) is None:
                    detail = f"{name} takes a path, a data frame, a cursor, arrays by name, or a list of records."
                    raise Invalid("invalid_type", detail, name)
                _add_table(payload, table)
    return files


def _add_part(payload: Payload, part: Part, data: bytes, declared: RequestFields) -> None:
    media_type, options = parse_media_type(part.content_type)
    charset = options.get("charset", "")
    trec_files: tuple[str, ...] = (declared.by_query.truth, declared.by_query.run) if declared.by_query else ()
    model = MODEL_PART.fullmatch(part.name)
    model = model if model and model[2] in ("data", *trec_files[1:]) else None
    name = model[2] if model else part.name
    is_file = part.file_name or len(data) > LONGEST_PARAMETER or (name in declared.columns and b"\n" in data.strip())
    # A field of lists by query holds them, or else names their column.
    holds_lists = name in declared.query_lists and (first_byte(data) == b"{" or len(data[:1000].split()) > 3)
    if not (is_file or holds_lists or name in ("data", "request")):
        payload.parameters.append((part.name, decode_text(data)))
        return
    found = "json" if name == "request" else format_of_part(media_type, part.file_name, data)
    has_comments = name != "data" and part.file_name.lower().endswith(WITH_COMMENTS)
    if has_comments or (part.file_name and name in ("request", "rules") and len(data) <= LONGEST_PARAMETER):
        payload.account.files.append(file := FieldFile(part.file_name[:100], decode_text(data, charset), part.name))
        if has_comments:
            _add_data(payload, file.fields(), declared, "request")
            return
    value: Any
    if name in trec_files and found != "json":
        from scoreline.readers.trec import read_trec

        value = read_trec(decode_text(data, charset), name, is_run=name != trec_files[0])
    elif found == "json" and name not in ("data", "request", "truth") and not LINES.match(data):
        value = loads(data, f"The part {name[:40]}")
    else:
        value = _decoded(found or "csv", data, charset, declared.columns)
    if model:
        if type(models := payload.fields.setdefault("models", [])) is not list:
            raise Invalid("conflict", "models is sent in two parts. Send it once.", "models")
        models.append({"name": model[1], name: value})
    elif name in ("data", "request"):
        _add_data(payload, value, declared, name)
    else:
        _add_fields(payload, {name: value})


def _decoded(found: BodyFormat, data: Buffer, charset: str, columns: Container[str]) -> Any:
    """A JSON value, or a file that is still to be opened."""
    if found in ("json", "jsonl"):
        is_declared_other = charset.lower() not in ("", "utf-8", "utf8") and not bytes(data).isascii()
        if is_declared_other or json.detect_encoding(bytes(data[:4])) != "utf-8":
            data = decode_text(bytes(data), charset).encode()
        if found == "jsonl":
            is_lines = first_byte(data) != b"["
        else:
            is_lines = b"\n" in bytes(data[:LONGEST_LINE]) and LINES.match(data) is not None
        if is_lines:
            lines = bytes(data)
            return SentFile(partial(Records, JsonLines(lines if b"\n" in lines else lines.replace(b"\r", b"\n"))))
        if not data:
            raise Unreadable("invalid_json", "The body is empty. Send a JSON object, or a table with its content type.")
        return decode(data, columns)
    return SentFile(partial(_open_file, found, data, charset))


def _add_data(payload: Payload, document: Any, declared: RequestFields, part: str | None) -> None:
    """The body, or a part that may stand for it: a table, fields, or fields with `rows`."""
    if isinstance(document, SentFile):
        _add_table(payload, document.open)
    elif isinstance(document, list | Span):
        _add_table(payload, partial(Records, document))
    elif not isinstance(document, dict):
        raise Invalid("invalid_type", "The body must be a JSON object, or an array of records.")
    elif not document.keys() <= declared.accepted.keys() and _is_log(document, payload, declared, part):
        _add_table(payload, partial(_open_log, document))
    else:
        if (rows := document.pop("rows", None)) is not None:
            if not (isinstance(rows, list | Span) or _is_split(rows)):
                raise Invalid("invalid_type", "rows must be a list of records, each with its cells by name.", "rows")
            _add_table(payload, partial(_open_log if type(rows) is dict else Records, rows))
        _add_fields(payload, document)


def _is_log(document: dict[str, Any], payload: Payload, declared: RequestFields, part: str | None) -> bool:
    """All else in a log is passed over. So a body that has a field of the request is none, or that would be lost."""
    if part == "request":
        return False
    if "records_at" in payload.fields or "records_at" in dict(payload.parameters):
        return True
    if "rows" in document or not (part or declared.accepted.keys().isdisjoint(document)):
        return False
    return any(path.partition(".")[0] not in declared.accepted for path, _ in _tables_in(document))


def _add_table(payload: Payload, table: Opener) -> None:
    if payload.table is not None:
        raise Invalid("conflict", "The request holds two tables. Send one.", "data")
    payload.table = table


def _add_fields(payload: Payload, fields: dict[str, Any]) -> None:
    for name in payload.fields.keys() & fields.keys():
        raise Invalid("conflict", f"{quote(name)} is sent in two parts. Send it once.", name[:100])
    payload.fields |= fields


def _open_file(found: BodyFormat, data: Buffer, charset: str, reading: Reading) -> Table:
    if found == "csv":
        from scoreline.readers.delimited import Delimited

        return Delimited(bytes(data), reading, charset)
    if found == "xlsx":
        from scoreline.readers.xlsx import Sheet

        return Sheet(bytes(data), reading)
    if found == "parquet":
        from scoreline.readers.parquet import Parquet

        return Parquet(data, reading)
    from scoreline.readers.arrow_tables import Arrow

    return Arrow(data, reading)


def _open_object(value: dict[str, Any], reading: Reading, *, is_python: bool) -> Table:
    """Arrays by name, or else a log."""
    are_arrays = all(map(is_array, value.values()))
    is_one_list = len(value) == 1 and not is_python
    if (
        _is_split(value)
        or "records_at" in reading.options
        or ((is_one_list or not are_arrays) and any(_tables_in(value)))
    ):
        return _open_log(value, reading)
    return Arrays(list(value.items()))


def _open_log(document: dict[str, Any], reading: Reading) -> Table:
    """The table that lies somewhere in an object."""
    tables = dict(_tables_in(document))
    if (path := reading.option("records_at")) is None and len(tables) == 1:
        path = next(iter(tables))
    table: Any = None if path is None else tables.get(path) or step_into(document, path.split("."))
    if _are_records(table):
        return Records(table, reading)
    if not _is_split(table):
        problem = "several lists of records" if path is None else f"no list of records at {quote(path)}"
        detail = (
            f"The file holds {problem}. Name one with records_at=<path>. It has {quote_some(tables, 20) or 'none'}."
        )
        raise Invalid("ambiguous_records" if path is None else "invalid_option", detail, "records_at")
    return _open_split(table)


def _open_split(table: Any) -> Table:
    names = table["columns"]
    for row, cells in enumerate(table["data"]):
        if type(cells) is not list or len(cells) != len(names):
            detail = f"Row {row} of data is not a list with a cell for each of the {len(names):,} columns."
            raise Invalid("ragged_row", detail, "rows", row)
    if not table["data"]:
        raise Invalid("empty", "The table has columns but no rows.", "rows")
    # As in a CSV file from pandas, the index is a column with no name.
    index = [("", table["index"])] if "index" in table else []
    return Arrays([*index, *zip(names, zip(*table["data"], strict=True), strict=True)])


def _tables_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if _are_records(value) or _is_split(value):
        yield path, value
    elif type(value) is dict:
        for key, inner in value.items():
            yield from _tables_in(inner, f"{path}.{key}" if path else key)


def _are_records(value: Any) -> bool:
    return type(value) is Span or (type(value) is list and bool(value) and type(value[0]) is dict)


def _is_split(value: Any) -> bool:
    """pandas calls this layout split, and MLflow saves tables in it."""
    if type(value) is not dict or not value.keys() <= {"columns", "data", "index", "index_names", "column_names"}:
        return False
    return type(value.get("columns")) is type(value.get("data")) is list
