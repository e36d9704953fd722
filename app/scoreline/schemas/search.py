"""The bodies of `search` and `worst`, which find weak slices and the rows behind them, and their replies."""

from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field

from scoreline.core.catalogue import find_scorer
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.fields import SlicingColumns
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.search.search import FEWEST_ROWS, Search
from scoreline.schemas.comparison import Contenders, models_field
from scoreline.schemas.replies import Counted, Number, Reply, Result
from scoreline.schemas.requests import ScoringRequest, Variables, compose, scorer_of, shared_option_fields
from scoreline.schemas.tasks import pascal_case


class JudgedRequest(ScoringRequest, Variables):
    metric: str | dict[str, Any] | None = None
    """What to judge by: a name, or an object with options or a `formula`. By default the task's usual loss."""

    better: Literal["higher", "lower"] | None = None
    """Which way is better, for a metric with no direction of its own. For scores in `x`, `higher` by default."""

    def scorers(self, task: Task) -> list[Scorer]:
        asked = map(find_scorer, task.losses) if self.metric is None else [scorer_of(self.metric, task)]
        return [replace(each, direction=self.better or ("higher" if each.metric.directed else None)) for each in asked]


class SearchRequest(JudgedRequest):
    over: SlicingColumns = None
    """The columns to slice by. By default every other one that can, but never the truth or a prediction."""

    depth: Annotated[int, Field(ge=1, le=3)] = Search.depth
    """The most columns in the conditions of one slice."""

    min_rows: Annotated[int, Field(ge=2, lt=2**53)] = FEWEST_ROWS
    """The fewest rows in a slice."""

    top: Annotated[int, Field(ge=1, le=100)] = Search.top
    """The most slices to give."""

    def search(self) -> Search:
        analyses = self.analyses()
        intervals = next((each for each in analyses if type(each) is Intervals), Intervals())
        return Search(
            intervals, [each for each in analyses if each is not intervals], self.depth, self.min_rows, self.top
        )


@cache
def search_request(task: Task) -> type[SearchRequest]:
    if not task.losses:
        raise Invalid("wrong_task", f"No row of {task.name} is scored by itself, so it has no search. Use group_by.")
    return compose(f"Search{pascal_case(task.name)}Request", task.name, SearchRequest, shared_option_fields(task.name))


class WeakSlice(Result):
    """Rows on which the model does worse than on the others."""

    where: dict[str, Any]
    """Its conditions, as `where` takes them."""

    description: str
    """The same in words, such as `device = tablet and age ≥ 61`."""

    n: int
    n_dropped: int | None = None
    """With `"missing": "drop"`, the rows that meet its conditions and were left out."""

    rest: Number
    """The value on all the other rows; for a metric that pooling would flatter, the mean of their groups' values."""

    gap: float
    """How much worse than `rest` it is likely to be on new rows, allowing for its having been chosen as bad."""

    gap_low: Number
    gap_high: Number

    p_adjusted: float
    """A bound on the chance that a search finds so strong a slice where none is weak."""


class SearchReply(Result, Counted):
    metric: str
    over: list[str]
    """The columns that were searched."""

    slices: list[WeakSlice]
    """Most harmful first: by their rows times their `gap`."""


class WorstRequest(Contenders, JudgedRequest):
    show: SlicingColumns = None
    """The columns to give for each row. By default all that hold single values."""

    top: Annotated[int, Field(ge=1, le=10_000)] = 20
    """The most rows to give."""


@cache
def worst_request(task: Task) -> type[WorstRequest]:
    if not task.losses:
        raise Invalid("wrong_task", f"No row of {task.name} is scored by itself, so none is the worst. Use group_by.")
    fields = {**shared_option_fields(task.name), "models": models_field(task)}
    request = compose(f"Worst{pascal_case(task.name)}Request", task.name, WorstRequest, fields)
    request.predictions = task.fields.predictions
    return request


class WorstRow(Reply):
    index: int
    """Its place in the table as sent, from 0. For a query, that of its first row."""

    loss: Number
    """Its own loss. Where higher is better, how far it falls short of the best value."""

    other_loss: Number = None
    """With two models, its loss under the second."""

    suspect: bool | None = None
    """With probabilities of classes, whether confident learning holds its label to be wrong."""

    cells: dict[str, bool | int | float | str | None]


class WorstReply(Result, Counted):
    metric: str
    n_fixed: int | None = None
    """With two models, the rows on which the first has less loss than the second."""

    n_broken: int | None = None
    """Those on which it has more."""

    n_suspect: int | None = None
    rows: list[WorstRow]
    """Most harmful first."""
