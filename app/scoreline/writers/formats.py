"""A way to write an answer as bytes, and what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

Answer = TypeVar("Answer")
SHOWN_IN_NOTEBOOKS = ("image/svg+xml", "image/png", "text/markdown", "text/plain", "text/html")


@dataclass(frozen=True)
class Format(Generic[Answer]):
    media_type: str
    write: Callable[[Answer], bytes]
    headers: Mapping[str, str] = field(default_factory=dict)
    is_negotiated: bool = False
    """Whether `Accept` can select it."""

    @property
    def is_binary(self) -> bool:
        return not (self.media_type.startswith("text/") or self.media_type.endswith(("json", "xml")))


@dataclass(frozen=True)
class File:
    """A reply that has been written, such as a picture."""

    content: bytes = field(repr=False)
    media_type: str
    passed: bool = True
    """False for a check that did not pass, so that `assert scoreline.check(...)` holds in every format."""

    def __bool__(self) -> bool:
        return self.passed

    @property
    def text(self) -> str:
        return self.content.decode()

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.content)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str | bytes]:
        if self.media_type not in SHOWN_IN_NOTEBOOKS:
            return {}
        return {self.media_type: self.content if self.media_type == "image/png" else self.text}
