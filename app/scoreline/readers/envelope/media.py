"""The formats that a body may have, by media type and by file name."""

import re
from enum import Enum

from python_multipart.multipart import parse_options_header

from scoreline.core.errors import Unsupported, quote
from scoreline.readers.upload import Bytes


class Format(Enum):
    JSON = "JSON"
    JSON_LINES = "JSON Lines"
    DELIMITED = "CSV"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    XLSX = "xlsx"


TABLE_MEDIA_TYPES = {
    "text/csv": Format.DELIMITED,
    "text/tab-separated-values": Format.DELIMITED,
    "application/x-ndjson": Format.JSON_LINES,
    "application/vnd.apache.parquet": Format.PARQUET,
    "application/vnd.apache.arrow.stream": Format.ARROW,
    "application/vnd.apache.arrow.file": Format.ARROW,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": Format.XLSX,
}
"""The documented types of a body that is one table. JSON and multipart/form-data are accepted too."""

MEDIA_TYPES = TABLE_MEDIA_TYPES | {
    "application/json": Format.JSON,
    "text/json": Format.JSON,
    "application/csv": Format.DELIMITED,
    "application/vnd.ms-excel": Format.DELIMITED,  # What browsers on Windows call a CSV file.
    "text/x-csv": Format.DELIMITED,
    "text/tsv": Format.DELIMITED,
    "application/ndjson": Format.JSON_LINES,
    "application/jsonl": Format.JSON_LINES,
    "application/jsonlines": Format.JSON_LINES,
    "application/x-jsonlines": Format.JSON_LINES,
    "application/parquet": Format.PARQUET,
    "application/x-parquet": Format.PARQUET,
}
MULTIPART = "multipart/form-data"
UNSTATED = ("", "application/x-www-form-urlencoded")
"""What clients send when their user gave no type."""
OPAQUE = ("application/octet-stream", "application/gzip", "application/x-gzip", "application/zstd")

EXTENSIONS = {
    **dict.fromkeys(["csv", "tsv", "tab"], Format.DELIMITED),
    **dict.fromkeys(["jsonl", "ndjson"], Format.JSON_LINES),
    **dict.fromkeys(["parquet", "pq"], Format.PARQUET),
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], Format.ARROW),
    **dict.fromkeys(["xlsx", "xlsm"], Format.XLSX),
    "json": Format.JSON,
}
MAGIC = {b"PAR1\x15": Format.PARQUET, b"ARROW1\0": Format.ARROW, b"\xff" * 4: Format.ARROW, b"PK\3\4": Format.XLSX}
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
CONTROLS = bytes([*range(9), *range(14, 26)])
TEXT_SIGNATURES = {
    rb"%PDF-": "a PDF document",
    rb"(?:<\?xml.{0,500}?)?<svg\b": "an SVG image",
    rb"\s*<(?i:!doctype html|html)\b": "a web page",
    rb"<\?xml ": "an XML document",
    rb"version https://git-lfs": "a Git LFS pointer",
}
DOCUMENTS = re.compile(b"|".join(TEXT_SIGNATURES), re.DOTALL)
SIGNATURES = TEXT_SIGNATURES | {
    rb".{8}DUCK": "a DuckDB database",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ORC": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"(RDX.\n)?X\n\0": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"MATLAB ": "a MATLAB file",
}
"""Those that `filetype` does not know."""
OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe)?\s*+[{\[]")


def parse_media_type(header: str) -> tuple[str, dict[str, str]]:
    if ";" not in header:
        return header.strip().lower(), {}
    media_type, options = parse_options_header(header.encode("latin-1", "replace"))
    decoded = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in options.items()}
    return media_type.decode("latin-1").lower(), decoded


def format_of_body(media_type: str, data: Bytes) -> Format:
    stated = Format.JSON if media_type.endswith("+json") else MEDIA_TYPES.get(media_type)
    found = _by_first_bytes(data)
    if stated or media_type in UNSTATED + OPAQUE:
        if found := found or stated:
            return found
        if OPENS_JSON.match(data) or not data:
            return Format.JSON
    sent = (
        "The body has no stated type and is not JSON" if media_type in UNSTATED else f"{quote(media_type)} is not read"
    )
    detail = (
        f"{sent}. Set Content-Type to application/json, {MULTIPART} or one of {', '.join(TABLE_MEDIA_TYPES)}. "
        "With curl, send a file as --data-binary @file.csv -H 'content-type: text/csv'."
    )
    raise Unsupported("unsupported_media_type", detail)


def format_of_part(media_type: str, file_name: str, data: Bytes) -> Format | None:
    extension = file_name.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2]
    found = _by_first_bytes(data) or MEDIA_TYPES.get(media_type) or EXTENSIONS.get(extension)
    return found or (Format.JSON if OPENS_JSON.match(data) else None)


def _by_first_bytes(data: Bytes) -> Format | None:
    if data.startswith(OLD_EXCEL):
        detail = "The file is an .xls workbook, or one with a password. Save it as .xlsx without one, or as CSV."
        raise Unsupported("unsupported_media_type", detail)
    found = next((found for magic, found in MAGIC.items() if data.startswith(magic)), None)
    if found is Format.XLSX and b"workbook.xml" not in data and b"PK\5\6" in data[-(1 << 16) :]:
        found = None
    if found is None and not data.startswith(b"{"):
        _refuse_foreign(bytes(data[:8192]))
    return found


def _refuse_foreign(head: bytes) -> None:
    """Many signatures are two letters, which a header may start with too, so only what is no text is looked up."""
    if not DOCUMENTS.match(head) and len(head.translate(None, CONTROLS)) == len(head):
        return
    import filetype

    kind = next((name for magic, name in SIGNATURES.items() if re.match(magic, head, re.DOTALL)), None)
    if kind is None and not head.startswith((b"\xff\xfe", b"\xfe\xff")) and (guess := filetype.guess(head)):
        kind = f"of the type {guess.extension.upper()} ({guess.mime})"
        kind = {"zip": "a ZIP archive", "sqlite": "an SQLite database"}.get(guess.extension, kind)
    if kind:
        detail = f"The file is {kind}, which is not read. Send the table as CSV, JSON, Parquet, Arrow or xlsx."
        raise Unsupported("unsupported_media_type", detail)
