"""What wraps the data: its media type, its compression, the parts of a form, and the encoding of text."""

import base64
import codecs
import io
import json
import logging
import quopri
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from enum import Enum
from typing import Any

from isal import igzip, igzip_lib
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from scoreline.core.errors import Unreadable, Unsupported, quote
from scoreline.core.limits import PARTS
from scoreline.readers.upload import Buffer, Bytes, Part, as_bytes, check_size, raise_if_out_of_memory

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
ENCODINGS = {"gzip": "gzip", "x-gzip": "gzip", "zstd": "zstd"}
BLOCK = 1 << 18

logging.getLogger("python_multipart.multipart").disabled = True  # It would log bytes of a malformed body.

TRANSFER_ENCODINGS: dict[bytes, Any] = {b"base64": base64.b64decode, b"quoted-printable": quopri.decodestring}

NO_CHARSET = re.compile(r"punycode|idna|escape|undefined|[^\w.:-]|.{40}", re.IGNORECASE | re.ASCII)
"""Python also has codecs that are not character sets, and some of those take quadratic time."""


class BodyFormat(Enum):
    JSON = "JSON"
    JSON_LINES = "JSON Lines"
    DELIMITED = "CSV"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    XLSX = "xlsx"


TABLE_MEDIA_TYPES = {
    "text/csv": BodyFormat.DELIMITED,
    "text/tab-separated-values": BodyFormat.DELIMITED,
    "application/x-ndjson": BodyFormat.JSON_LINES,
    "application/vnd.apache.parquet": BodyFormat.PARQUET,
    "application/vnd.apache.arrow.stream": BodyFormat.ARROW,
    "application/vnd.apache.arrow.file": BodyFormat.ARROW,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": BodyFormat.XLSX,
}
"""The documented types of a body that is one table. JSON and multipart/form-data are accepted too."""

MEDIA_TYPES = TABLE_MEDIA_TYPES | {
    "application/json": BodyFormat.JSON,
    "text/json": BodyFormat.JSON,
    "application/csv": BodyFormat.DELIMITED,
    "application/vnd.ms-excel": BodyFormat.DELIMITED,  # What browsers on Windows call a CSV file.
    "text/x-csv": BodyFormat.DELIMITED,
    "text/tsv": BodyFormat.DELIMITED,
    "application/ndjson": BodyFormat.JSON_LINES,
    "application/jsonl": BodyFormat.JSON_LINES,
    "application/jsonlines": BodyFormat.JSON_LINES,
    "application/x-jsonlines": BodyFormat.JSON_LINES,
    "application/parquet": BodyFormat.PARQUET,
    "application/x-parquet": BodyFormat.PARQUET,
}
MULTIPART = "multipart/form-data"
UNSTATED = ("", "application/x-www-form-urlencoded")
"""What clients send when their user gave no type."""
OPAQUE = ("text/plain", "application/octet-stream", "application/gzip", "application/x-gzip", "application/zstd")

EXTENSIONS = {
    **dict.fromkeys(["csv", "tsv", "tab"], BodyFormat.DELIMITED),
    **dict.fromkeys(["jsonl", "ndjson"], BodyFormat.JSON_LINES),
    **dict.fromkeys(["parquet", "pq"], BodyFormat.PARQUET),
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], BodyFormat.ARROW),
    **dict.fromkeys(["xlsx", "xlsm"], BodyFormat.XLSX),
    "json": BodyFormat.JSON,
}
MAGIC = {
    b"PAR1\x15": BodyFormat.PARQUET,
    b"ARROW1\0": BodyFormat.ARROW,
    b"\xff" * 4: BodyFormat.ARROW,
    b"PK\3\4": BodyFormat.XLSX,
}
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


def format_of_body(media_type: str, data: Buffer) -> BodyFormat:
    stated = BodyFormat.JSON if media_type.endswith("+json") else MEDIA_TYPES.get(media_type)
    found = _by_first_bytes(data)
    if stated or media_type in UNSTATED + OPAQUE:
        if found := found or stated:
            return found
        if OPENS_JSON.match(data) or not data:
            return BodyFormat.JSON
    sent = (
        "The body has no stated type and is not JSON" if media_type in UNSTATED else f"{quote(media_type)} is not read"
    )
    detail = (
        f"{sent}. Set Content-Type to application/json, {MULTIPART} or one of {', '.join(TABLE_MEDIA_TYPES)}. "
        "With curl, send a file as --data-binary @file.csv -H 'content-type: text/csv'."
    )
    raise Unsupported("unsupported_media_type", detail)


def format_of_part(media_type: str, file_name: str, data: Buffer) -> BodyFormat | None:
    extension = file_name.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2]
    found = _by_first_bytes(data) or MEDIA_TYPES.get(media_type) or EXTENSIONS.get(extension)
    return found or (BodyFormat.JSON if OPENS_JSON.match(data) else None)


def _by_first_bytes(data: Buffer) -> BodyFormat | None:
    head = bytes(data[:8192])
    if head.startswith(b"{"):
        return None
    if head.startswith(OLD_EXCEL):
        detail = "The file is an .xls workbook, or one with a password. Save it as .xlsx without one, or as CSV."
        raise Unsupported("unsupported_media_type", detail)
    found = next((found for magic, found in MAGIC.items() if head.startswith(magic)), None)
    if found is BodyFormat.XLSX and b"workbook.xml" not in as_bytes(data) and b"PK\5\6" in bytes(data[-(1 << 16) :]):
        found = None
    if found is None:
        _refuse_foreign(head)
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


def unpack(data: Buffer, content_encoding: str, limit: int) -> Buffer:
    """Undo the declared encoding. A file that was compressed on disk is known by its first bytes."""
    declared = content_encoding.strip().lower()
    if declared in ("", "identity"):
        encoding = COMPRESSIONS.get(bytes(data[:3])) or COMPRESSIONS.get(bytes(data[:4]))
        if encoding is None:
            return data
    elif (encoding := ENCODINGS.get(declared)) is None:
        raise Unsupported("unsupported_encoding", f"Content-Encoding {quote(declared)} is not read. Use gzip or zstd.")
    blocks = []
    size = 0
    try:
        with (igzip.open if encoding == "gzip" else zstd.open)(io.BytesIO(data)) as file:
            while block := file.read(BLOCK):
                check_size(size := size + len(block), limit)
                blocks.append(block)
    except (OSError, EOFError, igzip_lib.IsalError, zstd.ZstdError) as error:  # type: ignore[misc]
        raise_if_out_of_memory(error)
        detail = f"The data is not whole, valid {encoding}: it is damaged, cut short or not compressed that way."
        raise Unreadable("invalid_encoding", detail) from None
    return b"".join(blocks)


def split_parts(body: Buffer, boundary: str) -> list[Part]:
    """The library's own form parser would copy each file three times."""
    if not boundary:
        detail = "The multipart content type names no boundary. Let your HTTP client set that header itself."
        raise Unreadable("invalid_multipart", detail)
    parts: list[Part] = []
    pieces: dict[str, list[memoryview]] = defaultdict(list)
    headers: dict[bytes, bytes] = {}

    def gather(what: str) -> Callable[[bytes, int, int], None]:
        return lambda data, start, end: pieces[what].append(memoryview(data)[start:end])

    def gathered(what: str) -> bytes:
        return b"".join(pieces.pop(what, ()))

    def add() -> None:
        PARTS.check(len(parts) + 1)
        _, options = parse_options_header(headers.pop(b"content-disposition", b""))
        name, file = (options.get(key, b"").decode(errors="replace") for key in (b"name", b"filename"))
        undo = TRANSFER_ENCODINGS.get(headers.pop(b"content-transfer-encoding", b"").lower(), bytes)
        parts.append(Part(name, file, headers.pop(b"content-type", b"").decode("latin-1"), undo(gathered("data"))))

    callbacks: Any = {
        "on_header_field": gather("name"),
        "on_header_value": gather("value"),
        "on_header_end": lambda: headers.update({gathered("name").lower(): gathered("value")}),
        "on_part_data": gather("data"),
        "on_part_end": add,
        "on_end": lambda: pieces["end"],
    }
    try:
        MultipartParser(boundary, callbacks).write(as_bytes(body))  # type: ignore[arg-type]
    except (FormParserError, ValueError) as error:
        raise Unreadable("invalid_multipart", f"The multipart body is malformed: {str(error)[:100]}.") from None
    if "end" not in pieces:
        raise Unreadable("invalid_multipart", "The multipart body is cut short: its closing boundary is missing.")
    return parts


def _as_windows_1252(error: Any) -> tuple[str, int]:
    try:
        return error.object[error.start : error.end].decode("windows-1252"), error.end
    except UnicodeDecodeError:
        raise error from None


# Libraries that choose one encoding for the whole file let a single stray byte garble every label.
codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: Bytes, charset: str = "") -> str:
    try:
        if NO_CHARSET.search(charset):
            raise LookupError
        text = data.decode(charset or json.detect_encoding(data), "strict" if charset else "windows-1252")
    except LookupError:
        raise Unsupported("unsupported_encoding", f"The charset {quote(charset)} is not known. Use utf-8.") from None
    except UnicodeDecodeError as error:
        raise _not_text(error.object[error.start], error.object.count(b"\n", 0, error.start), charset) from None
    if (place := text.find("\0")) >= 0:
        raise _not_text(0, text.count("\n", 0, place), charset)
    return text.removeprefix("\ufeff")


def _not_text(byte: int, lines_above: int, charset: str) -> Unreadable:
    name = f"0x{byte:02X}" if byte else "NUL"
    detail = f"Line {lines_above + 1:,} holds the byte {name}, which is not text in {charset or 'UTF-8'}."
    return Unreadable("invalid_text", f"{detail} Save the file as UTF-8, or give its true charset in the content type.")
