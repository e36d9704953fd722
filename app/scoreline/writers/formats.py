"""A way to write an answer as bytes, and strict JSON, in which NaN and infinity are null."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np
import orjson

from scoreline.core.limits import NESTED_VALUES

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

    def _repr_mimebundle_(self, **_: object) -> dict[str, str | bytes]:
        if self.media_type not in SHOWN_IN_NOTEBOOKS:
            return {}
        return {self.media_type: self.content if self.media_type == "image/png" else self.text}


VALUES_A_PIECE = 100_000
"""A piece reuses the memory of the last, which makes a long reply a fifth quicker than building it whole."""


class Deferred:
    """A long list in a document. It is built a piece at a time, and in Python only where it is looked at."""

    def __init__(self, count: int, part: Callable[[slice], Sequence[object]], size: int) -> None:
        """Each item holds about `size` values."""
        self.count = count
        self.part = part
        self.size = size

    def pieces(self) -> Iterator[Sequence[object]]:
        step = max(VALUES_A_PIECE // self.size, 1)
        for start in range(0, self.count, step):
            yield self.part(slice(start, min(start + step, self.count)))

    def encoded(self) -> bytes:
        text = bytearray(b"[")
        for piece in self.pieces():
            # Each piece's opening bracket falls on the closing one of the piece before.
            ENCODER.encode_into(piece, text, seam := len(text) - 1)
            text[seam] = ord("," if seam else "[")
        return bytes(text) if self.count else b"[]"


def records(columns: Mapping[str, Iterable[object]]) -> list[object]:
    """The rows as JSON objects, built with no Python code for each."""
    return list(map(_record_type(tuple(columns)), *columns.values()))


@lru_cache(256)
def _record_type(names: tuple[str, ...]) -> Callable[..., object]:
    fields = {f"field_{place}": name for place, name in enumerate(names)}
    try:
        return msgspec.defstruct("Record", list(fields), rename=fields, gc=False)
    except ValueError:  # A name that JSON must escape.
        return lambda *values: dict(zip(names, values, strict=True))


def written(value: object) -> msgspec.Raw:
    """For what a document repeats, so that it is encoded once."""
    return msgspec.Raw(ENCODER.encode(value))


def _plain(value: object) -> object:
    """orjson writes an array with no Python object for each number; msgspec, the rest, with integers of any size."""
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "iuf":
        return msgspec.Raw(orjson.dumps(np.ascontiguousarray(value), option=orjson.OPT_SERIALIZE_NUMPY))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Deferred):
        NESTED_VALUES.check(value.count * value.size, "group_by")
        return msgspec.Raw(value.encoded())
    raise TypeError(type(value))


ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def as_json(document_of: Callable[[Answer], object]) -> Format[Answer]:
    return Format("application/json", lambda answer: ENCODER.encode(document_of(answer)))
