"""The types that a task declares its fields with, and the fields that every task has."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from scoreline.core.arrays import Label
from scoreline.core.columns import Column, Role
from scoreline.core.engine.rules import (
    Rule,
    checked,
    classes,
    distinct_labels,
    finite,
    flat,
    key_columns,
    not_negative,
    numbers,
    one_label,
    rectangular,
    repeats,
    squeezed,
)

JsonSchema: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Checked:
    """Marks a type whose values pass through `check(value, field)`, and which OpenAPI shows as `schema`.

    Its two hooks are those that a validator looks for on any annotation, so one type serves tasks and request models.
    """

    check: Callable[[Any, str], Any]
    schema: JsonSchema

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> dict[str, Any]:
        function = {"type": "with-info", "function": lambda value, info: self.check(value, info.field_name or "")}
        return {"type": "function-plain", "function": function}

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> JsonSchema:
        return deepcopy(self.schema)


def any_of(*kinds: str) -> JsonSchema:
    return {"anyOf": [{"type": kind} for kind in kinds]}


def column_of(*cells: str, matrix: bool = False) -> JsonSchema:
    array = {"type": "array", "items": any_of(*cells, "null")}
    shapes = [array, *([{"type": "array", "items": array}] if matrix else [])]
    return {"anyOf": [*shapes, {"type": "string", "description": "The name of a column in the table."}]}


def holding(schema: JsonSchema, *rules: Rule) -> Checked:
    return Checked(lambda value, name: checked(value, name, *rules), schema)


LABEL_CELLS = ("integer", "string", "boolean")
KEY_CELLS = ("number", "string", "boolean")

LabelsOrMatrix: TypeAlias = Annotated[
    Column | None, Role.LABELS, holding(column_of(*LABEL_CELLS, matrix=True), rectangular, squeezed, classes)
]
Numbers: TypeAlias = Annotated[Column | None, Role.NUMBERS, holding(column_of("number"), flat, numbers)]
NumbersOrMatrix: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number", "string", matrix=True), rectangular, squeezed, numbers)
]
Keys: TypeAlias = Annotated[Column | None, Role.KEYS, holding(column_of(*KEY_CELLS), flat, finite)]
RowWeights: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number"), flat, numbers, not_negative)
]
RowCounts: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("integer"), flat, numbers, not_negative, repeats)
]

BY_QUERY = {
    "type": "object",
    "additionalProperties": any_of(*KEY_CELLS, "null"),
    "description": "With qrels, the group of each query.",
}
KEY_COLUMNS = {
    "anyOf": [
        {"type": "object", "additionalProperties": {"anyOf": [column_of(*KEY_CELLS), BY_QUERY]}},
        {"type": "array", "items": {"type": "string"}},
        {"type": "string"},
    ]
}
KeyColumns: TypeAlias = Annotated[dict[str, Column] | None, Checked(key_columns, KEY_COLUMNS)]
OneLabel: TypeAlias = Annotated[Label, Checked(one_label, any_of(*LABEL_CELLS))]
LabelList: TypeAlias = Annotated[
    list[Label], Checked(distinct_labels, {"items": any_of(*LABEL_CELLS), "type": "array"})
]


class Fields:
    """The columns of a task and the options that hold for all of its metrics. The core receives them as `Inputs`.

    Each is `Annotated` with its description, as a metric's options are.
    """

    example: ClassVar[dict[str, Any]]
    """Columns on which every metric of the task gives an answer."""

    shapes: ClassVar[tuple[str, ...]] = ("flat",)
    """A name for each form that its columns can have. A metric that takes only some of them says which."""

    predictions: ClassVar[tuple[str, ...]] = ()
    """The fields in which one model differs from another on the same rows."""

    shared_options: ClassVar[tuple[str, ...]] = ()
    """Options of metrics that a request for many metrics may also give once, at the top."""

    linking: ClassVar[str | None] = None
    """A column that stands for `unit` when that is not sent, if it holds several values."""

    named_only: ClassVar[frozenset[str]] = frozenset()
    """Columns that are never taken from a table by their name alone."""

    spellings: ClassVar[dict[str, str]] = {}
    """Other tools' names for fields, offered as hints."""

    advice: ClassVar[dict[str, str]] = {}
    """For fields that belong somewhere else, a sentence that says where."""

    sample_weight: Annotated[
        RowWeights,
        "A weight for each row. A whole weight equals a repeated row, 0 a dropped one, and scale does not matter.",
    ] = None
    count: Annotated[
        RowCounts,
        "How many identical rows each row stands for. Unlike a weight, it counts in `n` and narrows intervals.",
    ] = None
    unit: Annotated[
        Keys, "What each row belongs to, such as a patient. Intervals and tests take units, not rows, as independent."
    ] = None
    time: Annotated[
        Keys, "Numbers or times that order the rows. Intervals and tests allow for correlation between neighbours."
    ] = None
    missing: Annotated[
        Literal["refuse", "drop"],
        "What to do with rows that have a missing value. `drop` leaves them out and reports `n_dropped`.",
    ] = "refuse"
