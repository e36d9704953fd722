"""Reading without a server, and writing tables in every format with other libraries."""

import csv
import io
import json
from contextlib import contextmanager
from typing import Annotated, ClassVar
from unittest import mock

import httpx
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from scoreline.core.engine.fields import KeyColumns, LabelList, Numbers, NumbersOrMatrix, OneLabel
from scoreline.core.errors import Refusal
from scoreline.core.tasks.classification.task import LabelsOrMatrix
from scoreline.readers import delimited, records
from scoreline.readers import json as json_body
from scoreline.readers.document import read
from scoreline.readers.fields import fields_of
from scoreline.readers.upload import Part, Upload
from scoreline.schemas.strict import Strict
from scoreline.schemas.tasks import FIELDS
from tests.asking import answer

JSON, CSV, LINES = "application/json", "text/csv", "application/x-ndjson"
PARQUET = "application/vnd.apache.parquet"
STREAM, ARROW = "application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Rival(Strict):
    name: str
    y_score: NumbersOrMatrix = None


class Request(Strict):
    implied: ClassVar = frozenset({"y_true", "y_pred", "y_score"})
    y_true: LabelsOrMatrix = None
    y_pred: LabelsOrMatrix = None
    y_score: NumbersOrMatrix = None
    count: Numbers = None
    group_by: KeyColumns = None
    models: list[Rival] | None = None
    labels: LabelList | None = None
    pos_label: OneLabel | None = None
    threshold: float | None = None
    interval: bool | dict | None = None
    metrics: list[str | dict] | None = None
    qrels: Annotated[dict | None, fields_of(FIELDS["ranking"]).by_query] = None
    run: dict | None = None


def request(body, content_type=JSON, query="", encoding="", limit=1 << 28):
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    parameters = httpx.QueryParams(query).multi_items()
    return read(Upload(bytearray(body), content_type, encoding, parameters, limit), Request)


def multipart(files, data=None, query="", **options):
    sent = httpx.Request("POST", "http://scoreline.test", files=files, data=data)
    return request(sent.read(), sent.headers["content-type"], query, **options)


def plain(column):
    """A column as Python lists, with None for a missing cell."""
    if column is None:
        return None
    cells = column.values.astype(object) if column.texts is None else np.array(column.texts, object)[column.values]
    if column.missing is not None:
        cells[column.missing] = None
    if column.lengths is None:
        return cells.tolist()
    return [row.tolist() for row in np.split(cells, column.lengths.cumsum()[:-1])]


@contextmanager
def as_if_large(piece=64):
    """Send a few bytes through the decoders of large bodies."""
    with (
        mock.patch.multiple(json_body, LONG_ARRAY=2, PIECE=piece // 4),
        mock.patch.object(records, "BATCH_BYTES", piece // 4),
        mock.patch.multiple(delimited, BLOCK=8, WORTH_THREADS=0),
    ):
        yield


def as_records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def as_csv(table, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue().encode()


def as_parquet(table, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(table), file, **options)
    return file.getvalue()


def as_arrow(table, new=pa.ipc.new_stream, compression=None, batch=None):
    table, file = pa.table(table), io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, batch)
    return file.getvalue()


def as_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    workbook.save(file)
    return file.getvalue()


WRITERS = {
    JSON: lambda table: json.dumps(as_records(table)).encode(),
    LINES: lambda table: "".join(json.dumps(record) + "\n" for record in as_records(table)).encode(),
    CSV: as_csv,
    "text/tab-separated-values": lambda table: as_csv(table, "\t"),
    PARQUET: as_parquet,
    STREAM: lambda table: as_arrow(table, batch=3),
    ARROW: lambda table: as_arrow(table, pa.ipc.new_file, "lz4"),
    XLSX: lambda table: as_workbook(Data=[table, *zip(*table.values(), strict=True)]),
}


def scored(subject, files, query="", verb="metric"):
    """The reply to some parts, each a file's text or bytes. A name may add an extension, as in `data/json`."""
    parts = [
        Part(name.partition("/")[0], name.replace("/", "."), "", data if isinstance(data, bytes) else data.encode())
        for name, data in (files if isinstance(files, dict) else {"data": files}).items()
    ]
    return json.loads(answer(verb, subject, Upload(parts=parts, query=httpx.QueryParams(query).multi_items())))


def refused(*arguments, **options):
    with pytest.raises(Refusal) as raised:
        scored(*arguments, **options)
    return raised.value
