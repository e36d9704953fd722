"""A request as it arrived, with nothing decoded yet."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from scoreline.core.errors import Invalid

Bytes = bytes | bytearray
NO_LIMIT = 1 << 62


@dataclass(frozen=True)
class Part:
    name: str
    file_name: str
    content_type: str
    data: bytes

    @classmethod
    def of_file(cls, name: str, path: str | PathLike[str]) -> Self:
        file = Path(os.path.expanduser(path))
        try:
            return cls(name, file.name, "", file.read_bytes())
        except OSError as error:
            way_out = " For a folder of Parquet files, use source." if file.is_dir() else ""
            raise Invalid("unreadable_file", f"Cannot read {str(path)!r}: {error.strerror}.{way_out}", name) from None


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
