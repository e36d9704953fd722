"""A request as it arrived, with nothing decoded yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Bytes = bytes | bytearray
NO_LIMIT = 1 << 62


@dataclass(frozen=True)
class Part:
    name: str
    file_name: str
    content_type: str
    data: bytes


@dataclass(frozen=True)
class Upload:
    body: Bytes | None = None
    """None for a request from Python or the command line."""
    content_type: str = ""
    content_encoding: str = ""
    query: Sequence[tuple[str, str]] = ()
    limit: int = NO_LIMIT
    """The most bytes that the body may unpack to."""
    parts: Sequence[Part] = ()
    """Files, as a multipart body would hold them."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Python's own values. A column may be any array, and `data` a path, a data frame or a list of records."""
