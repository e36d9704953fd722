"""Values that are computed on first use, and never make one request wait for another."""

# ruff: noqa: TID251

import functools
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's holds one lock for all instances while it computes, so a long sort would stall others."""

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))


class Lazy(Mapping[str, T]):
    """Loads each value when it is first looked up, so that a short-lived process imports only what it uses."""

    def __init__(self, names: Collection[str], load: Callable[[str], T]) -> None:
        self._names = names
        self._load = load
        self._loaded = dict[str, T]()

    def __getitem__(self, name: str) -> T:
        if name in self._loaded:
            return self._loaded[name]
        if name not in self._names:
            raise KeyError(name)
        return self._loaded.setdefault(name, self._load(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
