"""What a task declares for people: the columns that the page asks for, and what its report shows in which words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.layout import Kind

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
