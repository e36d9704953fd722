"""The parts of a multipart/form-data body."""

import logging
from dataclasses import dataclass

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.core.errors import Unreadable
from app.core.limits import PARTS
from app.formats.json_values import Bytes

logging.getLogger("python_multipart.multipart").disabled = True  # It would log bytes of a malformed body.


@dataclass(frozen=True)
class Part:
    name: str
    file_name: str
    content_type: str
    content_encoding: str
    data: bytes


class _Collector:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.is_complete = False
        self._headers: dict[bytes, bytes] = {}
        self._name = self._value = b""
        self._blocks: list[memoryview] = []

    def header_name(self, data: bytes, start: int, stop: int) -> None:
        self._name += data[start:stop]

    def header_value(self, data: bytes, start: int, stop: int) -> None:
        self._value += data[start:stop]

    def header_end(self) -> None:
        self._headers[self._name.lower()] = self._value
        self._name = self._value = b""

    def data(self, data: bytes, start: int, stop: int) -> None:
        self._blocks.append(memoryview(data)[start:stop])

    def part_end(self) -> None:
        PARTS.check(len(self.parts) + 1)
        _, options = parse_options_header(self._headers.get(b"content-disposition"))
        headers = [options.get(b"name"), options.get(b"filename")]
        headers += [self._headers.get(b"content-type"), self._headers.get(b"content-encoding")]
        name, file_name, content_type, encoding = ((header or b"").decode(errors="replace") for header in headers)
        self.parts.append(Part(name, file_name, content_type, encoding, b"".join(self._blocks)))
        self._headers, self._blocks = {}, []

    def end(self) -> None:
        self.is_complete = True


def split_parts(body: Bytes, boundary: str) -> list[Part]:
    if not boundary:
        detail = "The multipart content type names no boundary. Let your HTTP client set that header itself."
        raise Unreadable("invalid_multipart", detail)
    collector = _Collector()
    try:
        MultipartParser(
            boundary.encode(),
            {
                "on_header_field": collector.header_name,
                "on_header_value": collector.header_value,
                "on_header_end": collector.header_end,
                "on_part_data": collector.data,
                "on_part_end": collector.part_end,
                "on_end": collector.end,
            },
        ).write(bytes(body))
    except (FormParserError, ValueError) as error:
        raise Unreadable("invalid_multipart", f"The multipart body is malformed: {str(error)[:100]}.") from None
    if not collector.is_complete:
        raise Unreadable("invalid_multipart", "The multipart body is cut short: its closing boundary is missing.")
    return collector.parts
