"""A task is declared once, as a `Task` in its own module or folder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeAlias

from scoreline.core.arrays import Ints, Label
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Family, Metric, Scorer, spellings
from scoreline.core.engine.fields import Fields
from scoreline.core.engine.layout import Layout
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.outline import Outline
from scoreline.core.engine.partitions import Partitioning
from scoreline.core.engine.rows import Context, Rows
from scoreline.core.engine.unlabelled import TruthModel

Shuffle: TypeAlias = Callable[[Any, Ints, int], Rows[Any]]
"""Given the rows, some of their observations and a seed, those observations shuffled."""


@dataclass(frozen=True)
class DummyChoice:
    """The dummy model that a request asks for."""

    strategy: str | None = None
    constant: Label | float | list[float] | None = None
    quantile: float | None = None


class Dummy(ABC):
    """A task's models that ignore their input, fitted on the truth of some observations, or of each group in them."""

    strategies: ClassVar[tuple[str, ...]]
    """The first is the default."""

    by_group: ClassVar[bool] = True

    def __init__(self, observations: Observations, asked: DummyChoice) -> None:
        self.observations = observations
        self.asked = asked
        self.strategy = asked.strategy or self.strategies[0]

    @abstractmethod
    def score(self, scorer: Scorer) -> Outcome: ...

    def as_model(self) -> Observations | None:
        """The same rows with its predictions, where it has one for each row."""
        return None


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    fields: type[Fields]
    rows: type[Rows[Any]]
    families: Sequence[Family]
    defaults: Callable[[Any], Sequence[str]]
    """The names to score, given the context, when a request names none. Any that the data rules out is skipped."""

    truth_model: type[TruthModel] | None = None
    """How a row with no truth yet may turn out. Without it, nothing is estimated."""

    layouts: Sequence[Layout] = ()
    """What its columns look like in a table. Without any, the task is never proposed."""

    dummy: type[Dummy] | None = None
    """The models that ignore their input, which give baselines."""

    outline: Outline = field(default_factory=Outline)
    """Without it, a report shows the default set under the metrics' own names."""
    losses: Sequence[str] = ()
    """What a search judges by, unless it is told: the first that the data allows. Without any, there is no search."""

    shuffle: Shuffle | None = None
    """Where each observation holds a list, a permutation test shuffles within it, and not between observations."""

    partitioning: Partitioning = field(default_factory=Partitioning)
    """What a `source` must know to score its rows a batch at a time."""

    @cached_property
    def metrics(self) -> list[Metric]:
        return [metric for family in self.families for metric in family.metrics.values()]

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        """By every name of every metric."""
        return {scorer.key: scorer for metric in self.metrics for scorer in spellings(metric)}

    def find(self, name: str) -> Scorer | None:
        """`ndcg@10` spells `k`, and `precision@5` is `precision_at_k`."""
        if name in self.scorers:
            return self.scorers[name]
        if match := re.fullmatch(r"(\w+)@([1-9][0-9]{0,8})", name):
            scorer = self.scorers.get(f"{match[1]}_at_k") or self.scorers.get(match[1])
            if scorer and "k" in scorer.metric.options:
                return scorer.given({"k": int(match[2])}, key=name)
        return None

    def default_scorers(self, context: Context) -> list[Scorer]:
        found = map(self.find, self.defaults(context))
        return [replace(scorer, is_default=True) for scorer in found if scorer]
