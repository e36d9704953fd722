"""A way to write an answer as bytes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Format(Generic[Answer]):
    media_type: str
    write: Callable[[Answer], bytes]
    seconds: float = 0
    """The least that writing takes, known before any of the work is done."""

    headers: Mapping[str, str] = field(default_factory=dict)
