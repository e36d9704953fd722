"""A task is declared once, as a `Task` in its own module or folder.

Its `Layout` says what its columns look like in a table, and `scoreline.roles` does the looking. Its `Outline` is for
people: the columns that the page asks for, and what its report shows in which words.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, Label
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Family, Metric, Scorer, spellings
from scoreline.core.engine.fields import Fields
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.errors import Notice

Kind: TypeAlias = Literal["number", "integer", "boolean", "text", "time", "list", "other"]

Values: TypeAlias = Literal[
    "classes", "amounts", "numbers", "grades", "flags", "keys", "times", "coordinates", "ratings", "few_numbers"
]
"""What a column holds, judged by itself."""

Relation: TypeAlias = Literal[
    "same_classes", "class_scores", "same_scale", "quantiles", "order", "risks", "survival_curves", "clusters"
]
"""How a model's output stands to the truth."""

ColumnRole: TypeAlias = Literal[
    "truth", "prediction", "other_model", "outcome", "id", "unit", "time", "model", "weight", "feature"
]


@dataclass(frozen=True)
class Given:
    """A field that no model made: the truth, or a key such as the query."""

    field: str
    holds: Values
    names: frozenset[str] = frozenset()
    """Words that mark its column. A key must have one of them, if there are any."""

    fillers: frozenset[str] = frozenset()
    """Further words that a key's name may have."""

    is_optional: bool = False
    needs_name: bool = False
    """Whether the truth too must have one of `names`."""

    is_several: bool = False
    """Whether the truth is all the columns that have one of `names`, of which there must be two."""


@dataclass(frozen=True)
class Made:
    """A field that a model fills."""

    field: str
    relation: Relation
    names: frozenset[str] = frozenset()
    """Words that mark its column, beside those that mark any model's output."""

    reversed_names: frozenset[str] = frozenset()
    """Words for an output that runs the other way, as a rank does, and so cannot be sent as it is."""


@dataclass(frozen=True)
class Layout:
    truth: Given
    outputs: tuple[Made, ...] = ()
    keys: tuple[Given, ...] = ()

    stacked_by: frozenset[str] = frozenset()
    """Words for a column that spreads one prediction over several rows, none of which may be scored alone."""

    beside: frozenset[str] = frozenset()
    """Words of which some column must have one, such as those for the items that are ranked."""

    points: float = 0
    """What it counts for the task that a table has these columns at all. A telling name counts 2."""


NUMBERS: tuple[Kind, ...] = ("number", "integer")
AMOUNTS: tuple[Kind, ...] = (*NUMBERS, "text")
"""One stray word turns a column of numbers into text. It can still be chosen, so that a refusal names the cell."""

CLASSES: tuple[Kind, ...] = ("integer", "text", "boolean")


@dataclass(frozen=True)
class Question:
    """A field of the request, as a person is asked for it. It takes a column, unless `kinds` is empty."""

    label: str
    kinds: tuple[Kind, ...] = ()
    hint: str = ""
    is_required: bool = False
    takes_several: bool = False
    value_of: str | None = None
    """The field whose column's values are the choices. With neither this nor `kinds`, it takes a number."""

    follows: tuple[str, ...] = ()
    """The fields whose change makes an earlier answer void."""

    higher_means: tuple[str, ...] = ()
    """For a score: what a higher one means to the task, and the opposite, as for a rank or a distance."""


WEIGHT = {"sample_weight": Question("Row weight", NUMBERS)}
LINKS = {
    "unit": Question("Repeated subject", CLASSES, "An id that rows share, such as a patient. The ranges allow for it."),
    "time": Question("Order in time", ("time", *AMOUNTS), "For rows that resemble their neighbours."),
}


@dataclass(frozen=True)
class PlainName:
    """A metric in plain words."""

    title: str
    meaning: str = ""
    sentence: str = ""
    """For the summary. It holds `{value}` or `{percent}`, and may hold `{positive}`, the positive class."""

    is_percent: bool = False


@dataclass(frozen=True)
class Shown:
    metric: str
    options: Mapping[str, Any] = field(default_factory=dict)
    key: str | None = None


@dataclass(frozen=True)
class Listing:
    """A table of a report, made of one matrix, or of results that have the same rows."""

    title: str
    results: Sequence[Shown]
    columns: Mapping[str, str] = field(default_factory=dict)
    """The heading of each column to show, by its name in a result's table or the key of a result with `values`.

    By default all are shown. For a matrix, `rows` and `columns` stand before the names of the classes.
    """

    note: str = ""
    has_intervals: bool = False
    has_rows: bool = False
    """Whether it is a matrix of true and predicted classes, whose cells are made of rows."""

    weakest_by: str | None = None
    """The key of each class's F1, by which the weakest is named and comes first."""

    flag: tuple[str, str, str] | None = None
    """A column of booleans, and for the summary a sentence with `{}` for the rows that it marks, and one for none."""


@dataclass(frozen=True)
class Contents:
    headline: Sequence[str] = ()
    """Of the default set, the metrics to lead with. By default its first ones. Slices are judged by the first."""

    against_guessing: Sequence[str] = ()
    """The first of these that was scored opens the summary. Each must have a baseline that chance hardly moves."""

    listings: Sequence[Listing] = ()
    plots: Sequence[Shown] = ()


@dataclass(frozen=True)
class Outline:
    questions: Mapping[str, Question] = field(default_factory=dict)
    terms: Mapping[str, PlainName] = field(default_factory=dict)
    """By the name of a metric."""

    contents: Callable[[Any], Contents] = lambda _: Contents()
    """Given the task's rows."""

    counted: tuple[str, str] = ("row", "rows")
    """What `n` counts."""

    overlay: Scorer | None = None
    """For a task that sets columns against a reference: what the picture of each of its metrics is drawn from.

    Its table has a row for each bin, with `column`, `label` or `low`, and the shares `current` and `reference`.
    """


class TruthModel(ABC):
    """The chance of each of a few outcomes, given a row's predictions."""

    field: ClassVar[str]
    """The column in which an unlabelled row has a missing value."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Any, weights: Floats) -> Self:
        """From labelled rows, whose weights sum to the number of independent rows that they are worth."""

    @abstractmethod
    def drawn(self, generator: np.random.Generator, draws: int) -> Floats:
        """Parameters that the labelled rows could as well have come from, a set for each draw."""

    @abstractmethod
    def chances(self, rows: Any, drawn: Floats | None = None) -> Floats:
        """Outcomes by rows, after any axis of draws."""

    @abstractmethod
    def happened(self, rows: Any) -> Floats:
        """Outcomes by labelled rows: 1 for the one that came about, and 0 for the others."""

    @abstractmethod
    def expand(self, rows: Any, labelled: Ints, unlabelled: Ints) -> Rows[Any]:
        """The labelled rows, and then the unlabelled ones once with each outcome as their truth."""

    @abstractmethod
    def cells(self, rows: Any, steps: int) -> Ints:
        """A code that rows share if they have one truth, and predictions in one of about `steps` cells."""

    @property
    @abstractmethod
    def is_on_a_line(self) -> bool:
        """Whether a prediction is one number, so that fine cells lose next to nothing."""

    @abstractmethod
    def doubts(self, rows: Any) -> list[Notice]:
        """Warnings about unlabelled rows of which the labelled ones say little."""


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

    deciding_rows: Callable[[Inputs], Iterable[int]] = lambda _: ()
    """In a batch of a `source`, the rows that `resolve` must see, beside one of each label, to settle the context."""

    together: str | None = None
    """The field whose equal values mark rows of a `source` that must be scored in one batch."""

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
