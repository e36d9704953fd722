"""python -m scripts.smoke. Uses every dependency once, and needs no other package. `make lowest` runs it."""

import gzip
import io
import json
import math
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyarrow import csv, parquet

import scoreline
from scoreline.core.catalogue import METRICS
from scoreline.schemas.requests import example_of

EXAMPLES = Path(__file__).parents[1] / "examples"
TABLE = EXAMPLES / "predictions.csv"
ROWS = csv.read_csv(TABLE)
TRUTH = ROWS["y_true"].to_numpy()
SCORES = ROWS["y_score"].to_numpy()
AREA = (1 + np.sign(SCORES[TRUTH == 1, None] - SCORES[TRUTH == 0])).mean() / 2


def workbook():
    cells = [[f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("y_true", "y_score")]]
    cells += ([f"<c><v>{value}</v></c>" for value in row] for row in zip(TRUTH, SCORES, strict=True))
    rows = "".join(f"<row>{''.join(row)}</row>" for row in cells)
    link = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationship Id="a" Type="{link}/officeDocument" Target="xl/workbook.xml"/>',
        "xl/_rels/workbook.xml.rels": f'<Relationship Id="b" Type="{link}/worksheet" Target="worksheets/sheet1.xml"/>',
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, f"<Relationships>{part}</Relationships>")
        sheets = '<sheets><sheet name="a" sheetId="1" r:id="b"/></sheets>'
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{link}">{sheets}</workbook>')
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return file.getvalue()


def in_python(folder):
    for metric in METRICS:
        scoreline.metric(metric.name, **example_of(metric), interval=True, format="json")
    parquet.write_table(ROWS, folder / "rows.parquet")
    (folder / "rows.xlsx").write_bytes(workbook())
    for table in (TABLE, folder / "rows.parquet", folder / "rows.xlsx", ROWS):
        assert math.isclose(scoreline.metric("roc_auc", table).value, AREA)
    assert math.isclose(scoreline.metric("roc_auc", source=folder / "rows.parquet", interval=True).value, AREA)
    assert scoreline.check("classification", TABLE, request=EXAMPLES / "gate.yaml")
    assert scoreline.plot("roc_curve", TABLE, format="png").content.startswith(b"\x89PNG")
    by_day = {"group_by": "timestamp", "buckets": {"timestamp": "1d"}, "time_zone": "Europe/Oslo"}
    assert f"{AREA:.2f}" in scoreline.report("classification", TABLE, **by_day, format="html").text


def over_http(port):
    def fetch(path, body=None, **headers):
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return reply.read()

    for _ in range(600):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                break
        time.sleep(0.1)
    arrays = json.dumps({"y_true": TRUTH.tolist() * 100, "y_score": SCORES.tolist() * 100}).encode()
    form = b'--edge\r\nContent-Disposition: form-data; name="data"\r\n\r\n%b\r\n--edge--\r\n' % TABLE.read_bytes()
    for body, headers in (
        (gzip.compress(arrays), {"Content-Encoding": "gzip"}),
        (form, {"Content-Type": "multipart/form-data; boundary=edge"}),
    ):
        assert math.isclose(json.loads(fetch("/v1/metrics/roc_auc", body, **headers))["value"], AREA)
    for path, word in {"/": b"<form", "/docs": b"swagger", "/openapi.json": b"roc_auc", "/metrics": b"_total"}.items():
        assert word in fetch(path), path


def main():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", "scoreline", "serve", "--port", str(port)]) as server:
        try:
            with TemporaryDirectory() as folder:
                in_python(Path(folder))
            over_http(port)
        finally:
            server.terminate()
    print("The smoke test passed.")


if __name__ == "__main__":
    main()
