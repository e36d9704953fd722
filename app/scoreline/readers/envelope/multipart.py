"""The parts of a multipart/form-data body."""

import base64
import logging
import quopri
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from scoreline.core.errors import Unreadable
from scoreline.core.limits import PARTS
from scoreline.readers.upload import Bytes, Part

logging.getLogger("python_multipart.multipart").disabled = True  # It would log bytes of a malformed body.

TRANSFER_ENCODINGS: dict[bytes, Any] = {b"base64": base64.b64decode, b"quoted-printable": quopri.decodestring}


def split_parts(body: Bytes, boundary: str) -> list[Part]:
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
        MultipartParser(boundary, callbacks).write(body)  # type: ignore[arg-type]
    except (FormParserError, ValueError) as error:
        raise Unreadable("invalid_multipart", f"The multipart body is malformed: {str(error)[:100]}.") from None
    if "end" not in pieces:
        raise Unreadable("invalid_multipart", "The multipart body is cut short: its closing boundary is missing.")
    return parts
