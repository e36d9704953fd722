"""What wraps the data: its media type, its compression, the parts of a form, and the encoding of text."""

import codecs
import io
import json
import logging
import re
import sys
from threading import Event
from typing import Any, Literal

from isal import igzip, igzip_lib
from python_multipart.multipart import File, FormParser, parse_options_header

from scoreline.core.errors import Unreadable, Unsupported, quote
from scoreline.core.limits import PARTS
from scoreline.readers.upload import NO_LIMIT, Buffer, Part, check_size, raise_if_out_of_memory

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f": "zstd"}
BLOCK = 1 << 18

logging.getLogger("python_multipart.multipart").disabled = True  # It would log bytes of a malformed body.


NO_CHARSET = re.compile(r"punycode|idna|escape|undefined|[^\w.:-]|.{40}", re.IGNORECASE | re.ASCII)
"""Python also has codecs that are not character sets, and some of those take quadratic time."""


BodyFormat = Literal["json", "jsonl", "csv", "parquet", "arrow", "xlsx"]
TABLE_MEDIA_TYPES: dict[str, BodyFormat] = {
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/x-ndjson": "jsonl",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
"""The documented types of a body that is one table. JSON and multipart/form-data are accepted too."""

FORMAT_NAMES: dict[BodyFormat, list[str]] = {
    "json": ["json"],
    "jsonl": ["jsonl", "ndjson", "jsonlines"],
    "csv": ["csv", "tsv", "tab", "vnd.ms-excel"],  # The last is what browsers on Windows call a CSV file.
    "parquet": ["parquet", "pq"],
    "arrow": ["arrow", "arrows", "feather", "ipc"],
    "xlsx": ["xlsx", "xlsm"],
}
"""As the extension of a file, or the end of a media type such as text/x-csv or application/ld+json."""
FORMATS = {name: found for found, names in FORMAT_NAMES.items() for name in names}
MAGIC: dict[bytes, BodyFormat] = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff" * 4: "arrow", b"PK\3\4": "xlsx"}

MULTIPART = "multipart/form-data"
UNSTATED = ("", "application/x-www-form-urlencoded")
"""What clients send when their user gave no type."""
OPAQUE = ("text/plain", "application/octet-stream", "application/gzip", "application/x-gzip", "application/zstd")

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
SUBTYPE_START = re.compile(r"^.*[/+](x-)?")
OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe)?\s*+[{\[]")


def parse_media_type(header: str) -> tuple[str, dict[str, str]]:
    if ";" not in header:
        return header.strip().lower(), {}
    media_type, options = parse_options_header(header.encode("latin-1", "replace"))
    decoded = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in options.items()}
    return media_type.decode("latin-1").lower(), decoded


def format_of_body(media_type: str, data: Buffer) -> BodyFormat:
    found = format_of_part(media_type, "", data) or (None if data else "json")
    if found and (media_type in UNSTATED + OPAQUE or _by_media_type(media_type)):
        return found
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
    found = _by_first_bytes(data) or _by_media_type(media_type) or FORMATS.get(extension)
    return found or ("json" if OPENS_JSON.match(data) else None)


def _by_media_type(media_type: str) -> BodyFormat | None:
    return TABLE_MEDIA_TYPES.get(media_type) or FORMATS.get(SUBTYPE_START.sub("", media_type))


def _by_first_bytes(data: Buffer) -> BodyFormat | None:
    head = bytes(data[:8192])
    if head.startswith(b'{"'):
        return None
    if head.startswith(OLD_EXCEL):
        detail = "The file is an .xls workbook, or one with a password. Save it as .xlsx without one, or as CSV."
        raise Unsupported("unsupported_media_type", detail)
    found = next((found for magic, found in MAGIC.items() if head.startswith(magic)), None)
    if found == "xlsx" and b"workbook.xml" not in bytes(data) and b"PK\5\6" in bytes(data[-(1 << 16) :]):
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
    encoding = content_encoding.strip().lower().removeprefix("x-")
    if encoding in ("", "identity") and not (encoding := COMPRESSIONS.get(bytes(data[:3]), "")):
        return data
    if encoding not in COMPRESSIONS.values():
        raise Unsupported("unsupported_encoding", f"Content-Encoding {quote(encoding)} is not read. Use gzip or zstd.")
    unpacked = io.BytesIO()
    try:
        with (igzip.open if encoding == "gzip" else zstd.open)(io.BytesIO(data)) as file:
            while block := file.read(BLOCK):
                unpacked.write(block)
                check_size(unpacked.tell(), limit)
    except (OSError, EOFError, igzip_lib.IsalError, zstd.ZstdError) as error:  # type: ignore[misc]
        raise_if_out_of_memory(error)
        detail = f"The data is not whole, valid {encoding}: it is damaged, cut short or not compressed that way."
        raise Unreadable("invalid_encoding", detail) from None
    return unpacked.getvalue()


def split_parts(body: Buffer, boundary: str) -> list[Part]:
    """The parser is fed blocks that stay in the processor's cache, so that a file is copied to memory only once."""
    if not boundary:
        detail = "The multipart content type names no boundary. Let your HTTP client set that header itself."
        raise Unreadable("invalid_multipart", detail)
    parts: list[Part] = []
    ended = Event()

    def add(part: Any) -> None:
        PARTS.check(len(parts) + 1)
        is_file = isinstance(part, File)
        name = part.field_name.decode(errors="replace")
        file_name = part.file_name.decode(errors="replace") if is_file else ""
        parts.append(
            Part(name, file_name, part.content_type or "", part.file_object.getvalue() if is_file else part.value)
        )

    try:
        parser = FormParser(MULTIPART, add, add, ended.set, boundary, config={"MAX_MEMORY_FILE_SIZE": NO_LIMIT})
        for start in range(0, len(body), BLOCK):
            parser.write(bytes(body[start : start + BLOCK]))
    except ValueError as error:
        raise Unreadable("invalid_multipart", f"The multipart body is malformed: {str(error)[:100]}.") from None
    if not ended.is_set():
        raise Unreadable("invalid_multipart", "The multipart body is cut short: its closing boundary is missing.")
    return parts


def _as_windows_1252(error: Any) -> tuple[str, int]:
    try:
        return error.object[error.start : error.end].decode("windows-1252"), error.end
    except UnicodeDecodeError:
        raise error from None


# Libraries that choose one encoding for the whole file let a single stray byte garble every label.
codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: bytes, charset: str = "") -> str:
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
