"""A cached property that never makes one request wait for another."""

# ruff: noqa: TID251

import functools
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's holds one lock for all instances while it computes, so a long sort would stall others."""

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
