"""The parts of a multipart/form-data body."""

import logging

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser

from scoreline.core.errors import Unreadable
from scoreline.core.limits import PARTS
from scoreline.readers.upload import Bytes, Part

logging.getLogger("python_multipart.multipart").disabled = True  # It would log bytes of a malformed body.


def split_parts(body: Bytes, boundary: str) -> list[Part]:
    if not boundary:
        detail = "The multipart content type names no boundary. Let your HTTP client set that header itself."
        raise Unreadable("invalid_multipart", detail)
    parts: list[Part] = []
    ended = []

    def add(part: Field | File) -> None:
        PARTS.check(len(parts) + 1)
        if isinstance(part, File):
            part.file_object.seek(0)
        file_name, data = (part.file_name, part.file_object.read()) if isinstance(part, File) else (b"", part.value)
        name, file = ((text or b"").decode(errors="replace") for text in (part.field_name, file_name))
        parts.append(Part(name, file, part.content_type or "", data or b""))

    in_memory = {"MAX_MEMORY_FILE_SIZE": len(body)}
    try:
        parser = FormParser("multipart/form-data", add, add, lambda: ended.append(True), boundary, config=in_memory)
        parser.write(bytes(body))
    except (FormParserError, ValueError) as error:
        raise Unreadable("invalid_multipart", f"The multipart body is malformed: {str(error)[:100]}.") from None
    if not ended:
        raise Unreadable("invalid_multipart", "The multipart body is cut short: its closing boundary is missing.")
    return parts
