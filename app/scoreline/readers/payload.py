"""An upload taken apart: its JSON fields, its table and its parameters."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from scoreline.core.errors import Invalid, Unreadable, quote
from scoreline.readers.envelope.media import MULTIPART, Format, format_of_body, format_of_part, parse_media_type
from scoreline.readers.envelope.multipart import split_parts
from scoreline.readers.envelope.packing import unpack
from scoreline.readers.json.body import Span, decode, first_byte
from scoreline.readers.json.records import open_lines, open_records
from scoreline.readers.json.values import loads
from scoreline.readers.memory import Frame, plain
from scoreline.readers.sheets.delimited import Delimited
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.readers.text import decode_text
from scoreline.readers.upload import NO_LIMIT, Bytes, Part, Upload

MODEL_RUN = re.compile(r"models\.(.+)\.run")
RANKING_PARTS = ("qrels", "run", "exclude")
LONGEST_PARAMETER = 1 << 16


@dataclass
class Payload:
    fields: dict[str, Any] = field(default_factory=dict)
    table: Opener | None = None
    parameters: list[tuple[str, str]] = field(default_factory=list)
    limit: int = NO_LIMIT
    """The most bytes that its data may unpack to."""
    has_objects: bool = False
    """Whether its fields are a Python caller's own, so that a list may hold more than JSON's types."""
    table_columns: list[str] = field(default_factory=list)
    """Filled when the table is read, so that a later refusal can list them."""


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
            _add_data(payload, format_of_body(media_type, body), body, options.get("charset", ""), columns)
    room = upload.limit
    for part in parts:
        data = unpack(part.data, "", room)
        room -= len(data)
        _add_part(payload, part, data, columns)
    return payload


def _add_objects(payload: Payload, fields: Mapping[str, Any]) -> list[Part]:
    """Add a Python caller's values, and give back the files that they name."""
    files = []
    for name, value in fields.items():
        is_table = name in ("data", "rows") and value is not None
        if isinstance(value, PathLike) or (is_table and isinstance(value, str)):
            files.append(Part("data" if is_table else name, Path(value).name, "", Path(value).read_bytes()))
        elif is_table:
            _add_table(payload, partial(open_records, plain(value)) if type(value) is list else partial(Frame, value))
        elif name not in ("data", "rows"):
            payload.fields[name] = _copied(value)
    return files


def _copied(value: Any) -> Any:
    """Reading fills in the objects of a request, which must not change the caller's own."""
    if type(value) is dict:
        return {str(key): _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if type(value) is list and value and type(value[0]) is dict else value


def _add_part(payload: Payload, part: Part, data: Bytes, columns: Container[str]) -> None:
    media_type, options = parse_media_type(part.content_type)
    found = format_of_part(media_type, part.file_name, data)
    if part.name == "data":
        _add_data(payload, found or Format.DELIMITED, data, options.get("charset", ""), columns)
    elif part.name == "request":
        _add_data(payload, Format.JSON, data, "", columns)
    elif part.name in RANKING_PARTS and found is Format.JSON:
        _add_fields(payload, {part.name: loads(data, f"The part {part.name}")})
    elif part.name in ("qrels", "run"):
        from scoreline.readers.trec import read_qrels, read_run

        reader = read_qrels if part.name == "qrels" else read_run
        _add_fields(payload, {part.name: reader(decode_text(data, options.get("charset", "")), part.name)})
    elif model := MODEL_RUN.fullmatch(part.name):
        alone = Payload()
        _add_part(alone, replace(part, name="run"), data, columns)
        if type(models := payload.fields.setdefault("models", [])) is not list:
            raise Invalid("conflict", "models is sent in two parts. Send it once.", "models")
        models.append({"name": model[1], **alone.fields})
    elif not part.file_name and len(data) <= LONGEST_PARAMETER:
        payload.parameters.append((part.name, decode_text(data)))
    else:
        detail = f"The part {quote(part.name)} is not read. Use data, request, qrels, run or models.<name>.run."
        raise Invalid("unknown_field", detail, part.name[:100])


def _add_data(payload: Payload, found: Format, data: Bytes, charset: str, columns: Container[str]) -> None:
    is_array = found is Format.JSON_LINES and first_byte(data) == b"["
    if found is not Format.JSON and not is_array:
        _add_table(payload, partial(_open_file, found, data, charset))
        return
    if not data:
        raise Unreadable("invalid_json", "The body is empty. Send a JSON object, or a table with its content type.")
    document = decode(data, columns)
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


def _open_file(found: Format, data: Bytes, charset: str, reading: Reading) -> Table:
    if found is Format.DELIMITED:
        return Delimited(data, reading, charset)
    if found is Format.JSON_LINES:
        return open_lines(data, reading)
    if found is Format.XLSX:
        from scoreline.readers.sheets.xlsx import Sheet

        return Sheet(data, reading)
    from scoreline.readers.arrow.ipc import Arrow
    from scoreline.readers.arrow.parquet import Parquet

    return Parquet(data, reading) if found is Format.PARQUET else Arrow(data, reading)
