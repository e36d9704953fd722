"""A task is declared once, in its own folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Family, Metric
from scoreline.core.engine.fields import Fields
from scoreline.core.engine.recognition import Recogniser
from scoreline.core.engine.rows import Rows


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    fields: type[Fields]
    rows: type[Rows[Any]]
    families: Sequence[Family]
    defaults: Callable[[Any], Sequence[str]]
    """The names to score, given the context, when a request names none. Any that the data rules out is skipped."""

    recognise: Recogniser | None = None
    """Finds its columns in a table, for a proposal. Without it, the task is never proposed."""

    @cached_property
    def metrics(self) -> list[Metric]:
        return [metric for family in self.families for metric in family.metrics.values()]
