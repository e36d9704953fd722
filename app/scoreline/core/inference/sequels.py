"""Work that follows an evaluation. It is listed among the analyses only so that the one estimate includes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result


class Sequel(Analysis):
    by_group = True

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """Its caller does the work."""


@dataclass(frozen=True)
class PairedTests(Sequel):
    models: int
    permutations: int | None
    level: float

    name = "paired tests"


@dataclass(frozen=True)
class Scanning(Sequel):
    bins: Sequence[int]
    """The most that each column is cut into."""

    depth: int

    name = "a search"
