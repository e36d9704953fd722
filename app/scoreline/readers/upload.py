"""A request as it arrived, with nothing decoded yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Bytes = bytes | bytearray


@dataclass(frozen=True)
class Upload:
    body: Bytes
    content_type: str
    content_encoding: str
    query: Sequence[tuple[str, str]]
    limit: int
    """The most bytes that the body may unpack to."""
    table_columns: list[str] = field(default_factory=list)
    """Filled when the table is read, so that a later refusal can list them."""
