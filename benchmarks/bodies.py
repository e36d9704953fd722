"""Encodes a request in each input format."""

import gzip
import io
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import openpyxl
import orjson
import polars as pl
import pyarrow as pa

from benchmarks.services import Body

Fields: TypeAlias = Mapping[str, Any]


def as_json(fields: Fields, *, indented: bool = False) -> Body:
    """Spaced as Python's `json.dumps` writes it. No text in these requests holds a comma."""
    options = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_INDENT_2 if indented else 0)
    content = orjson.dumps(fields, np.ndarray.tolist, options)
    return Body(content if indented else content.replace(b",", b", "))


def _written(media_type: str, write: Callable[..., Any], **options: Any) -> Callable[[Fields], Body]:
    def encode(columns: Fields) -> Body:
        write(pl.DataFrame(columns), file := io.BytesIO(), **options)
        return Body(file.getvalue(), media_type)

    return encode


def _write_xlsx(table: pl.DataFrame, file: io.BytesIO) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (table.columns, *table.iter_rows()):
        sheet.append(row)
    book.save(file)


def multipart(files: Mapping[str, tuple[str, bytes]]) -> Body:
    parts = (
        f'--edge\r\ncontent-disposition: form-data; name="{name}"; filename="{file}"\r\n\r\n'.encode() + content
        for name, (file, content) in files.items()
    )
    return Body(b"\r\n".join([*parts, b"--edge--\r\n"]), "multipart/form-data; boundary=edge")


def as_trec(fields: Fields) -> Body:
    lines = {"qrels": "{} 0 {} {}\n", "run": "{} Q0 {} 1 {} model\n"}
    texts = {
        name: "".join(line.format(query, *item) for query, items in fields[name].items() for item in items.items())
        for name, line in lines.items()
    }
    return multipart({name: (f"{name}.txt", text.encode()) for name, text in texts.items()})


def _packed(body: Body, encoding: str) -> Body:
    packed = gzip.compress(body.content, 1) if encoding == "gzip" else pa.compress(body.content, "zstd", asbytes=True)
    return replace(body, content=packed, encoding=encoding)


as_csv = _written("text/csv", pl.DataFrame.write_csv)

FORMATS: dict[str, Callable[[Fields], Body]] = {
    "json": as_json,
    "records": _written("application/json", pl.DataFrame.write_json),
    "lines": _written("application/x-ndjson", pl.DataFrame.write_ndjson),
    "csv": as_csv,
    "tsv": _written("text/tab-separated-values", pl.DataFrame.write_csv, separator="\t"),
    "decimal-commas": _written(
        "text/csv", pl.DataFrame.write_csv, separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True
    ),
    "parquet": _written("application/vnd.apache.parquet", pl.DataFrame.write_parquet),
    "arrow": _written("application/vnd.apache.arrow.stream", pl.DataFrame.write_ipc_stream),
    "arrow-file": _written("application/vnd.apache.arrow.file", pl.DataFrame.write_ipc),
    "xlsx": _written("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _write_xlsx),
    "multipart": lambda columns: multipart({"data": ("data.csv", as_csv(columns).content)}),
    "gzip": lambda columns: _packed(as_csv(columns), "gzip"),
    "zstd": lambda columns: _packed(as_json(columns), "zstd"),
}
