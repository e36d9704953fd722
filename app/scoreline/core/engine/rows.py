"""What the rows of every task have in common."""

from abc import ABC
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Index, Label, Segments, rows_of
from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, Notice, quote

Inputs: TypeAlias = Mapping[str, Any]
"""The columns and top-level options of a request, by field name. A field that was not sent is absent."""

KEPT = "kept_rows"
"""The input that is added when rows are dropped: the place that each row left had in the request."""

TALLIES = "tallies"
"""The input that is added where a few rows stand for a source: the task's `tallies`, summed over all its rows."""

MODEL = "model_name"
"""The input that is added in a comparison, for messages: the name of the model whose inputs these are."""

UNLABELLED = "unlabelled"
"""The input that is added for an estimate: which rows have only a borrowed truth."""

VARIABLE = "variables."
"""How the name of an input starts if it is a column that only a caller's own metric reads."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is resolved once for a whole request, and then holds for every slice, replicate and partition of it."""

    weighted: bool = False
    """Whether `sample_weight` was sent. If not, any weights are whole numbers of repeated rows."""

    weight_unit: float = 1.0
    """What `sample_weight` was divided by, if it was too large or small for formulas to multiply sums of it."""

    warnings: tuple[Notice, ...] = ()
    shared: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The options sent at the top of the request, for every metric that has them and does not set its own."""

    swept: ClassVar[str | None] = None
    """The heading of what its curves sweep. That has no value at a curve's first point, which is no gap."""

    @property
    def labels(self) -> list[Label] | None:
        """The classes that per-class results are listed by."""
        return None

    def agrees_with(self, other: Self) -> bool:
        """Whether the results of two models under these contexts speak of the same things."""
        return self.labels == other.labels

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        """A metric's options with the defaults that depend on the data filled in."""
        return options

    def filled(self, options: dict[str, Any], **fallbacks: Any) -> dict[str, Any]:
        """An option that is null takes the value at the top of the request, or else its fallback."""
        fallbacks |= self.shared
        return {name: fallbacks.get(name) if value is None else value for name, value in options.items()}

    def single_out(self, options: Mapping[str, Any], place: int) -> dict[str, Any] | None:
        """The options under which a metric gives only that one of its `values`, if there are such."""
        return None

    def remarks(self, sent: Mapping[str, Any], settled: Sequence[Mapping[str, Any]]) -> Iterator[Notice]:
        """Warnings about options that were `sent` for some metrics, given the options in force in each of those."""
        for name, value in sent.items():
            if not any(options.get(name) == value for options in settled):
                yield Notice("unused_option", f"{name} has no effect: each metric asked for has none, or its own.")


ContextType = TypeVar("ContextType", bound=Context, covariant=True)
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Pairing:
    """The truth and what a metric reads of the predictions, taken apart so that tests can pair them anew."""

    truth: NDArray[Any]
    predictions: NDArray[Any]
    join: Callable[[NDArray[Any], NDArray[Any]], "Rows[Any]"]
    """Rows from any such pair of arrays, under the same context."""


class Ignored(NamedTuple):
    option: str
    rows: Bools


@dataclass(eq=False)
class Rows(ABC, Generic[ContextType]):
    """By default, each further attribute of a subclass is an array: the column of that name in the request."""

    context: ContextType
    _memos: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    variables: Mapping[str, Column] = field(default_factory=dict, init=False, repr=False)

    unaligned: ClassVar[frozenset[str]] = frozenset()
    """Column fields that do not hold one value for each row."""

    needs_all_rows: ClassVar[bool] = False
    """Whether its context depends on every row, so that rows in partitions must first be brought together."""

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        """The inputs as they are to be aligned, for a task that first sets some rows or columns apart."""
        return inputs

    @classmethod
    def ignored(cls, inputs: Inputs) -> Ignored | None:
        """The rows that an option of the task leaves out, whatever else they hold."""
        return None

    @classmethod
    def tallies(cls, inputs: Inputs) -> list[int]:
        """Counts of rows that `resolve` reports."""
        return []

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> ContextType:
        """The context of `inputs`. `others` are further models on the same rows, which must share its classes."""
        return cast(ContextType, Context(weighted="sample_weight" in inputs))

    @classmethod
    def build(cls, inputs: Inputs, context: Any) -> Self:
        """Rows from columns that have equal lengths and no missing values."""
        return cls(context, *[required(inputs.get(name), name).values for name in _attributes(cls)])

    @classmethod
    def of(cls, inputs: Inputs, context: Any) -> Self:
        """The same with their variables."""
        rows = cls.build(inputs, context)
        rows.variables = {name: column for name, column in inputs.items() if name.startswith(VARIABLE)}
        return rows

    def variable(self, name: str) -> Column:
        """Rows that a dummy model or a permutation made have none."""
        return required(self.variables.get(VARIABLE + name), name)

    def operand(self, name: str, threshold: float | None) -> Column:
        """What a name means in a caller's own metric. A task answers for those in `Fields.operands`."""
        return self.variable(name)

    def __len__(self) -> int:
        """The number of rows as they were sent: what `sample_weight` and `group_by` line up with."""
        for name in _attributes(self):
            if (column := getattr(self, name)) is not None:
                return len(column)
        return len(next(iter(self.variables.values()), ()))

    def take(self, index: Index) -> Self:
        """Some of the rows as they were sent, under the same context."""
        columns = [getattr(self, name) for name in _attributes(self)]
        return type(self)(self.context, *[None if each is None else rows_of(each, index) for each in columns])

    @property
    def size(self) -> int:
        """The number of observations, which summaries weigh. In ranking, several rows may make one query."""
        return len(self)

    @property
    def width(self) -> int:
        """About how many numbers the summaries of one group hold, however few its rows."""
        return 1

    def apart(self, groups: Segments) -> tuple[Self, Segments]:
        """Given where each group's rows lie: rows in which no observation spans two, and where those lie."""
        return self, groups

    def by_observation(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        """The column `name`, with one value for each observation instead of each row."""
        return values

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """The reverse: for each row, the value of its observation."""
        return values

    def suspects(self) -> NDArray[np.bool_] | None:
        """The observations whose truth is probably wrong, where the predictions can tell."""
        return None

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """For a metric with these columns and options. Metrics that read the same arrays get the same object."""
        return None

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """The sides, if one model's prediction for a row can stand among another model's."""
        return self.sides(columns, options)

    def keeps_its_order(self, options: Mapping[str, Any], inputs: Inputs) -> bool:
        """Whether a metric with these options gives the same from rows that were brought together by their ids."""
        return True

    def remarks_beside(self, others: Sequence[Self]) -> Iterator[Notice]:
        """Warnings about comparing these rows with those of other models."""
        return iter(())

    def memo(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that ignores weights, such as a sort, is done once for all metrics and replicates."""
        if key not in self._memos:
            self._memos[key] = compute()
        value: Value = self._memos[key]
        return value


def _attributes(rows: Any) -> Sequence[str]:
    """Those that the dataclass is made with, after its context."""
    names: Sequence[str] = rows.__match_args__[1:]
    return names


def of_model(inputs: Inputs) -> str:
    """What follows a field's name in a message, so that in a comparison it says whose it is."""
    return f" of the model {quote(inputs[MODEL])}" if MODEL in inputs else ""


def check_length(name: str, column: Column, reference: str, size: int) -> None:
    if len(column) != size:
        raise Invalid("length_mismatch", f"{reference} has {size} rows but {name} has {len(column)}.", name)


def required(value: Value | None, name: str, hint: str = "") -> Value:
    if value is None:
        raise Invalid("missing_column", f"{name} is needed and was not sent. {hint}".rstrip(), name)
    return value


@dataclass(eq=False)
class NumberRows(Rows[ContextType]):
    """Rows of real numbers, with the check of a metric's domain."""

    weight: Floats | None
    """`sample_weight`, kept only so that a row of weight 0 is never refused, as a dropped row would not be."""

    @staticmethod
    def column(inputs: Inputs, name: str) -> Any:
        return inputs[name].values if name in inputs else None

    def first_with_weight(self, cells: Bools) -> int | None:
        """The first row that counts and has a marked cell."""
        marked = cells.reshape(len(cells), -1).any(axis=1) & (True if self.weight is None else self.weight > 0)
        return int(marked.argmax()) if marked.any() else None

    def require_above(self, name: str, values: Floats, bound: float, what: str, *, or_equal: bool = False) -> None:
        outside: Bools = values < bound if or_equal else values <= bound
        if not outside.any():
            return
        if (row := self.first_with_weight(outside)) is not None:
            shown = quote(float(np.min(values[row])))
            allowed = f"of {bound:g} or more" if or_equal else f"above {bound:g}"
            raise Invalid("out_of_domain", f"{name} holds {shown}. {what} needs values {allowed}.", name, row)
