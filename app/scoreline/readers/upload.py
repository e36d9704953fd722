"""A request as it arrived, with nothing decoded yet."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from scoreline.core.errors import Invalid, TooLarge

Buffer = bytes | memoryview
NO_LIMIT = 1 << 62
FAILED_ALLOCATION = re.compile(
    r"bad_alloc|alloc of size \d+ failed|out of memory|(cannot|failed to|unable to) allocate|allocation (error|failed)"
    r"|failed to launch worker thread",
    re.IGNORECASE,
)
"""As C++, Arrow, zlib, zstd and the system word it. A thread cannot start without memory for its stack."""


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
    body: Buffer | None = None
    """None in Python, on the command line, or for a bare query. Columns may share its memory, and never write to it."""
    content_type: str = ""
    content_encoding: str = ""
    query: Sequence[tuple[str, str]] = ()
    limit: int = NO_LIMIT
    """The most bytes that the body may unpack to."""
    parts: Sequence[Part] = ()
    """Files, as a multipart body would hold them."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Python's own values. A column may be any array, and `data` a path, a data frame or a list of records."""


def check_size(size: int, limit: int) -> None:
    """Call before data of this size is unpacked."""
    if size > limit:
        detail = f"The data unpacks to more than the limit of {limit:,} bytes. Send fewer rows or columns."
        raise TooLarge("body_too_large", detail)


def raise_if_out_of_memory(error: Exception) -> None:
    """Libraries pass some failed allocations on as faults of the file, which is then not to blame."""
    if isinstance(error, MemoryError) or FAILED_ALLOCATION.search(str(error)[:300]):
        raise MemoryError(str(error)) from None
