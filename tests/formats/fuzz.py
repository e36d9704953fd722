"""Damage valid bodies at random: `python -m tests.formats.fuzz [seconds] [seed]`. The tests run a few rounds of it.

A body must be read or refused, never crash, and the decoders of small and of large bodies must agree on it.
"""

import io
import json
import random
import sys
import time
import zipfile
from functools import cache
from itertools import count

import httpx
import pyarrow as pa
from pydantic import ValidationError

from scoreline.core.errors import Refusal
from tests.formats.support import (
    ARROW,
    CSV,
    JSON,
    LINES,
    PARQUET,
    STREAM,
    WRITERS,
    XLSX,
    as_if_large,
    as_records,
    plain,
    request,
)

VALUES = [
    [0, 1],
    [0.0, 1.0],
    [True, False],
    [0, 1, 7, -1, 300, 10**5],
    [0.5, -0.25, 1e-7, 1e22, 0.1 + 0.2, 3, -0.0],
    [2**53 + 1, 2**63, 2**64 - 1, 1.0, 5],
    ["cat", "dog", "e\u0301", "\u00e9", "NA"],
    ["a,b", '"],', "x\\", "NaN", '", "y_pred": [', "{}", ""],
]
ODD_VALUES = [None, float("nan"), float("inf"), "x", True, 1.5, 2**64, [], [1], {}, -(2**63)]
SPLINTERS = [
    *(bytes([byte]) for byte in b'[]{},:;"\\ \t\r\n0159.eE+-x\0\1\xff'),
    *b"null NaN -NaN nan inf Infinity true false 1e999 00 NA \\ud800 \xc3\xa9 ],[ },{ ,,".split(),
    *b"1,234 1.234 99999999999 ZZZZZZZZ".split(),
]


def column(rng, rows, width):
    values = rng.choice(VALUES) + rng.sample(ODD_VALUES, rng.choice([0, 0, 0, 1])) + [None] * (rng.random() < 0.2)
    if not width:
        return rng.choices(values, k=rows)
    return [rng.choices(values, k=width) if rng.random() < 0.98 else rng.choice(ODD_VALUES) for _ in range(rows)]


def dumps(rng, value):
    layout = rng.choice([{}, {}, {"separators": (",", ":")}, {"indent": 1}, {"indent": "\t"}])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, **layout).encode()


def arrays(rng):
    name, values = rng.choice(["y_true", "y_score", "group_by"]), column(rng, rng.randint(1, 30), rng.choice([0, 0, 3]))
    document = {name: {"g": values} if name == "group_by" else values}
    if rng.random() < 0.3:
        document |= rng.choice([{"y_pred": [0, 1]}, {"qrels": {"q": ["a", "b"]}}, {"metrics": ["f1", {"name": "x"}]}])
    if rng.random() < 0.2:
        judged = [{"a": 1, "b": 0.5}, ["a", "b"], {}, {'"],"': 2}]
        runs = {name: {f"q{query}": rng.choice(judged) for query in range(12)} for name in ("qrels", "run")}
        document = rng.choice([runs, runs | document, document | runs])
    return dumps(rng, document), JSON


def table(rng):
    rows = rng.randint(1, 12)
    columns = {name: column(rng, rows, 0) for name in rng.sample(["y_true", "y_pred", "note"], rng.randint(1, 3))}
    columns["y_score"] = rng.choices(rng.choice([VALUES[0], VALUES[4], [*VALUES[4], None]]), k=rows)
    content_type = rng.choice([JSON, LINES, CSV, CSV])
    if content_type == JSON:
        return dumps(rng, rng.choice([as_records(columns), {"rows": as_records(columns), "threshold": 1}])), JSON
    body = WRITERS[content_type](columns)
    if content_type == CSV and rng.random() < 0.3:
        body = body.replace(b",", b";").replace(b".", b",")
    return body, content_type


@cache
def clean_file(content_type):
    columns = {"y_true": ["a", "b", None, "a"], "y_score": [0.5, None, 0.25, 1.0]}
    if content_type in (PARQUET, STREAM, ARROW):
        columns["y_pred"] = pa.array(columns["y_true"]).dictionary_encode()
        columns["y_score"] = [[0.5, 1], None, [None, 2], [3, 4]]
    if content_type != "multipart":
        return WRITERS[content_type](columns), content_type
    files = {"data": ("a.csv", WRITERS[CSV](columns)), "request": (None, '{"threshold": 1}')}
    content_type = "multipart/form-data; boundary=cut"
    return httpx.Request(
        "POST", "http://a.test", files=files, headers={"content-type": content_type}
    ).read(), content_type


def file(rng):
    return clean_file(rng.choice([*WRITERS, "multipart"]))


def workbook(rng):
    """Damage within the archive, where its checksums do not stop it."""
    source, target = zipfile.ZipFile(io.BytesIO(clean_file(XLSX)[0])), io.BytesIO()
    chosen = rng.choice([name for name in source.namelist() if "theme" not in name and name.startswith("xl")])
    with zipfile.ZipFile(target, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, damaged(rng, source.read(name), False) if name == chosen else source.read(name))
    return target.getvalue(), XLSX


def damaged(rng, body, keep_length):
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        place = rng.randrange(len(body) + 1)
        splinter = rng.randbytes(1) if keep_length else rng.choice([*SPLINTERS, b""])
        body = body[:place] + splinter + body[place + (keep_length or rng.choice([0, 0, 1, 1, 4])) :]
    return body


def outcome(body, content_type):
    try:
        read = request(body, content_type)
    except (Refusal, ValidationError):
        return "refused"
    columns = [read.y_true, read.y_pred, read.y_score, *(read.group_by or {}).values()]
    return [plain(column) for column in columns], read.qrels, read.run, read.metrics


def check(seed):
    rng = random.Random(seed)
    (make,) = rng.choices([arrays, table, file, workbook], [4, 4, 4, 1])
    body, content_type = make(rng)
    body = body if make is workbook else damaged(rng, body, keep_length=make is file)
    small = outcome(body, content_type)
    if make in (file, workbook):
        return small != "refused"
    with as_if_large(rng.choice([16, 64, 4096])):
        large = outcome(body, content_type)
    assert small == large or repr(small) == repr(large), f"{body[:900]!r}\n{small}\n{large}"
    return small != "refused"


def main(seconds=60, first_seed=0):
    end, read, faults = time.monotonic() + seconds, 0, 0
    for seed in count(first_seed):
        try:
            read += check(seed)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in Rust is no Exception.
            faults += 1
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
        if time.monotonic() > end or faults >= 15:
            print(f"{seed - first_seed + 1:,} bodies, {read:,} read, {faults} faults")
            return bool(faults)
    return True


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
