"""An upload taken apart: its JSON fields, its table and its parameters."""

import json
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from scoreline.core.errors import Invalid, Unreadable, quote
from scoreline.readers.account import Account
from scoreline.readers.envelope import (
    MULTIPART,
    Format,
    decode_text,
    format_of_body,
    format_of_part,
    parse_media_type,
    split_parts,
    unpack,
)
from scoreline.readers.fields import ID_LISTS
from scoreline.readers.json import Span, decode, first_byte, loads
from scoreline.readers.lists import is_frame, plain
from scoreline.readers.memory import open_frame
from scoreline.readers.parameters import only_value
from scoreline.readers.records import open_lines, open_records
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.readers.upload import NO_LIMIT, Buffer, Bytes, Part, Upload, as_bytes

MODEL_PART = re.compile(r"models\.(.+)\.(run|data)")
LONGEST_PARAMETER = 1 << 16
LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{[^\n]*\}[ \t\r]*+\n\s*+\{")
"""An object that ends with its line, and another after it. Spark saves such files as .json."""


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
    account: Account = field(default_factory=Account)

    def take(self, name: str) -> Any:
        """Removes a field that has one value, whether it came as a parameter or in the body. None if it is absent."""
        values: list[Any] = [value for key, value in self.parameters if key == name]
        if values:
            self.parameters = [pair for pair in self.parameters if pair[0] != name]
        if (in_body := self.fields.pop(name, None)) is not None:
            values.append(in_body)
        return only_value(name, values) if values else None


def open_upload(upload: Upload, columns: Container[str]) -> Payload:
    """`columns` names the fields, `rows` among them, in which a long array may be left as a `Span`."""
    payload = Payload(parameters=list(upload.query), limit=upload.limit, has_objects=bool(upload.fields))
    media_type, options = parse_media_type(upload.content_type)
    parts = [*upload.parts, *_add_objects(payload, upload.fields)]
    if upload.body is not None:
        body = unpack(upload.body, upload.content_encoding, upload.limit)
        if media_type == MULTIPART:
            parts += split_parts(body, options.get("boundary", ""))
        else:
            _add_data(payload, _decoded(format_of_body(media_type, body), body, options.get("charset", ""), columns))
    room = upload.limit
    for part in parts:
        data = as_bytes(unpack(part.data, "", room))
        room -= len(data)
        _add_part(payload, part, data, columns)
    return payload


def opener_of(value: Any, payload: Payload) -> Opener | None:
    """How to open the table that a field holds: a file, records, arrays by name or a data frame. None for others."""
    if payload.has_objects and isinstance(value, str | PathLike):
        data, name = unpack(Path(value).read_bytes(), "", payload.limit), Path(value).name
        value = _decoded(format_of_part("", name, data) or Format.DELIMITED, data, "", ())
    if type(value) is dict and value.keys() == {"rows"}:
        value = value["rows"]
    if isinstance(value, SentFile):
        return value.open
    if isinstance(value, Span):
        return partial(open_records, value) if first_byte(value.body, value.start + 1) == b"{" else None
    if type(value) is list:
        is_table = value and type(value[0]) is dict
        return partial(open_records, plain(value) if payload.has_objects else value) if is_table else None
    if type(value) is dict:
        return lambda _: open_frame(
            {name: cells.items() if type(cells) is Span else cells for name, cells in value.items()}
        )
    return (lambda _: open_frame(value)) if is_frame(value) else None


def copied(value: Any) -> Any:
    """Reading fills in the objects of a request, which must not change those of its caller."""
    if type(value) is dict:
        return {str(key): copied(item) for key, item in value.items()}
    if type(value) in (list, tuple) and value and type(value[0]) is dict:
        return list(map(copied, value))
    return plain(value) if isinstance(value, np.generic) else value


def _add_objects(payload: Payload, fields: Mapping[str, Any]) -> list[Part]:
    """Add a Python caller's values, and give back the files that they name."""
    files = []
    for name, value in fields.items():
        is_table = name in ("data", "rows") and value is not None
        if isinstance(value, PathLike) or (is_table and isinstance(value, str)):
            files.append(Part.of_file("data" if is_table else name, value))
        elif is_table:
            if (table := opener_of(value, payload)) is None:
                detail = f"{name} takes a path, a data frame, arrays by name, or a list of records."
                raise Invalid("invalid_type", detail, name)
            _add_table(payload, table)
        elif name not in ("data", "rows"):
            payload.fields[name] = copied(value)
    return files


def _add_part(payload: Payload, part: Part, data: Bytes, columns: Container[str]) -> None:
    media_type, options = parse_media_type(part.content_type)
    charset, model = options.get("charset", ""), MODEL_PART.fullmatch(part.name)
    name = model[2] if model else part.name
    is_file = part.file_name or len(data) > LONGEST_PARAMETER or (name in columns and b"\n" in data.strip())
    is_name = name in ID_LISTS and first_byte(data) != b"{" and len(data[:1000].split()) < 4
    if not is_file and (is_name or name not in ("data", "request", *ID_LISTS)):
        payload.parameters.append((part.name, decode_text(data)))
        return
    found = Format.JSON if name == "request" else format_of_part(media_type, part.file_name, data)
    if name in ("qrels", "run") and found is not Format.JSON:
        from scoreline.readers.trec import read_trec

        value: Any = read_trec(decode_text(data, charset), name)
    elif found is Format.JSON and name not in ("data", "request", "truth") and not LINES.match(data):
        value = loads(data, f"The part {name[:40]}")
    else:
        value = _decoded(found or Format.DELIMITED, data, charset, columns)
    if model:
        if type(models := payload.fields.setdefault("models", [])) is not list:
            raise Invalid("conflict", "models is sent in two parts. Send it once.", "models")
        models.append({"name": model[1], name: value})
    elif name in ("data", "request"):
        _add_data(payload, value)
    else:
        _add_fields(payload, {name: value})


def _decoded(found: Format, data: Buffer, charset: str, columns: Container[str]) -> Any:
    """A JSON value, or a file that is still to be opened."""
    if found in (Format.ARROW, Format.PARQUET):
        return SentFile(partial(_open_file, found, data, charset))
    data = as_bytes(data)
    if found in (Format.JSON, Format.JSON_LINES) and not _is_utf8(data, charset):
        data = decode_text(data, charset).encode()
    if found is Format.JSON_LINES and first_byte(data) == b"[":
        found = Format.JSON
    if found is Format.JSON and b"\n" in data and LINES.match(data):
        found = Format.JSON_LINES
    if found is not Format.JSON:
        return SentFile(partial(_open_file, found, data, charset))
    if not data:
        raise Unreadable("invalid_json", "The body is empty. Send a JSON object, or a table with its content type.")
    return decode(data, columns)


def _is_utf8(document: Bytes, charset: str) -> bool:
    is_declared_other = charset.lower() not in ("", "utf-8", "utf8") and not document.isascii()
    return json.detect_encoding(document) == "utf-8" and not is_declared_other


def _add_data(payload: Payload, document: Any) -> None:
    if isinstance(document, SentFile):
        _add_table(payload, document.open)
        return
    if isinstance(document, list | Span):
        document = {"rows": document}
    if not isinstance(document, dict):
        raise Invalid("invalid_type", "The body must be a JSON object, or an array of records.")
    rows = document.pop("rows", None)
    if isinstance(rows, list | Span):
        _add_table(payload, partial(open_records, rows))
    elif rows is not None:
        raise Invalid("invalid_type", 'rows must be a list of records such as {"y_true": 1, ...}.', "rows")
    _add_fields(payload, document)


def _add_table(payload: Payload, table: Opener) -> None:
    if payload.table is not None:
        raise Invalid("conflict", "The request holds two tables. Send one.", "data")
    payload.table = table


def _add_fields(payload: Payload, fields: dict[str, Any]) -> None:
    for name in payload.fields.keys() & fields.keys():
        raise Invalid("conflict", f"{quote(name)} is sent in two parts. Send it once.", name[:100])
    payload.fields |= fields


def _open_file(found: Format, data: Buffer, charset: str, reading: Reading) -> Table:
    if found is Format.DELIMITED:
        from scoreline.readers.delimited import Delimited

        return Delimited(as_bytes(data), reading, charset)
    if found is Format.JSON_LINES:
        return open_lines(as_bytes(data), reading)
    if found is Format.XLSX:
        from scoreline.readers.xlsx import Sheet

        return Sheet(as_bytes(data), reading)
    from scoreline.readers.arrow_tables import Arrow
    from scoreline.readers.parquet import Parquet

    return Parquet(data, reading) if found is Format.PARQUET else Arrow(data, reading)
