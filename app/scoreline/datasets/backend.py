"""Where data sets lie and are scored."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

Report = Callable[[str, int, int], None]
"""Is told the stage, and how many of how many tasks in it are done."""

MOST_THREADS = 4
"""Each holds a batch and its working copies, and more than a few would mostly wait for the interpreter."""


@dataclass(frozen=True)
class Sizes:
    """How a data set is cut up. No value depends on these."""

    piece_values: int = 1 << 22
    """What one task reads, unless a single row group is larger."""

    batch_values: int = 1 << 21
    """What a task holds at a time."""

    range_cases: int = 1 << 19
    """The scores in one range."""

    range_draws: int = 256
    """How many of those are drawn at random, to find its edges."""

    curve_points: int = 1 << 21
    """Up to this many distinct scores in a request, curves are thinned from all their points at once."""

    held_bytes: int = 5 << 29
    """About a third of the memory. What a shuffle has beyond it goes through a temporary file."""


def _ignore(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Backend:
    root: str | None = None
    scheduler: str | None = None
    threads: int = 1
    report: Report = _ignore
    sizes: Sizes = field(default_factory=Sizes)
    is_confined: bool = True
    """Whether a source must lie under `root`. Callers on their own machine may name any path or address."""

    databases: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Addresses by name. They hold passwords."""

    query_seconds: float = 0
    """How long a database may take over a query; 0 for any time."""


def parse_databases(text: str) -> dict[str, str]:
    """The complaint repeats nothing of the text."""
    with suppress(ValueError, AttributeError, TypeError):
        named: dict[str, str] = json.loads(text)
        if all(
            re.fullmatch(r"[\w-]{1,40}", name) and re.match(r"(postgres|postgresql|sqlite)://", address)
            for name, address in named.items()
        ):
            return named
    raise ValueError('it takes JSON such as {"warehouse": "postgresql://user@host/name", "local": "sqlite:///path"}')
