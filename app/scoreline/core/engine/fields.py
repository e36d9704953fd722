"""The types that a task declares its fields with, the rules that they check on whole columns, and the common fields."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Label
from scoreline.core.columns import Column, Role, compose
from scoreline.core.errors import Invalid, quote

Rule: TypeAlias = Callable[[Column, str], Column]


def refuse_cells(column: Column, name: str, bad: Bools, code: str, why: str) -> None:
    if column.missing is not None:
        bad = bad & ~column.missing
    if bad.any():
        value = column.values[bad][0].item()
        shown = quote(value if column.texts is None else column.texts[value])
        raise Invalid(code, f"{name} holds {shown}. {why}", name, column.first_row(bad))


def rectangular(column: Column, name: str) -> Column:
    """A matrix of one column becomes that column."""
    if column.lengths is not None:
        row = int((column.lengths != column.lengths[0]).argmax())
        detail = f"The first row of {name} has {column.lengths[0]} values, but another has {column.lengths[row]}."
        raise Invalid("ragged", detail, name, row)
    if column.values.shape[1:] != (1,):
        return column
    return replace(column, values=column.values[:, 0], missing=None if column.missing is None else column.missing[:, 0])


def flat(column: Column, name: str) -> Column:
    if column.lengths is not None or column.values.shape[1:] not in ((), (1,)):
        raise Invalid("shape_mismatch", f"{name} takes one value for each row, not a list.", name)
    return rectangular(column, name)


def finite(column: Column, name: str) -> Column:
    if not column.is_finite:
        refuse_cells(column, name, ~np.isfinite(column.values), "not_finite", "Values must be finite.")
    return column


def infinity_as_missing(column: Column) -> Column:
    if column.is_finite or not (is_infinite := np.isinf(column.values)).any():
        return column
    missing = is_infinite if column.missing is None else column.missing | is_infinite
    return replace(column, values=np.where(missing, np.nan, column.values), missing=missing)


def numbers(column: Column, name: str) -> Column:
    if column.texts is not None or column.values.dtype.kind in "Mm":
        refuse_cells(column, name, np.ones(column.values.shape, np.bool_), "not_a_number", "It takes numbers.")
    if finite(column, name).values.dtype == np.float64 and column.texts is None:
        return column
    return replace(column, values=column.values.astype(np.float64, copy=False), texts=None)


def classes(column: Column, name: str, way_out: str = "") -> Column:
    values = column.values
    if values.dtype.kind == "M":
        raise Invalid("invalid_label", f"{name} holds timestamps. Labels are integers, booleans or text.", name, 0)
    if values.dtype.kind != "f":
        return column
    finite(column, name)
    why = f"Labels are integers, booleans or text{way_out}."
    refuse_cells(column, name, values != np.floor(values), "invalid_label", why)
    why = "So large a label is not exact as a float; send it as an integer or as text."
    refuse_cells(column, name, np.abs(values) >= EXACT_INTEGERS, "invalid_label", why)
    return replace(column, values=np.nan_to_num(values).astype(np.int64))


def not_negative(column: Column, name: str) -> Column:
    refuse_cells(column, name, column.values < 0, "invalid_weights", "It cannot be negative.")
    return column


def repeats(column: Column, name: str) -> Column:
    values = column.values
    refuse_cells(column, name, values != np.floor(values), "invalid_count", "It takes whole numbers of rows.")
    if np.nansum(values, dtype=np.float64) >= EXACT_INTEGERS:
        raise Invalid("limit_exceeded", f"The limit on the sum of {name} is 2^53.", name)
    return column


def checked(value: object, name: str, *rules: Rule) -> Column:
    if not isinstance(value, Column):
        raise Invalid("invalid_type", f"{name} takes an array, or the name of a column in a table.", name)
    if not (value.values if value.lengths is None else value.lengths).size:
        raise Invalid("empty", f"{name} is empty. Send at least one row.", name)
    for rule in rules:
        value = rule(value, name)
    return value


def key_columns(value: object, field: str, *rules: Rule) -> dict[str, Column]:
    """By default each is `flat` and `finite`."""
    if not isinstance(value, dict):
        detail = f'{field} takes {{"name": [a value for each row]}}, or the names of columns in a table.'
        raise Invalid("invalid_type", detail, field)
    return {name: checked(column, f"{field}.{name}", *rules or (flat, finite)) for name, column in value.items()}


def one_label(value: object, name: str) -> Label:
    if isinstance(value, str):
        return compose(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        value = int(value)
    if not isinstance(value, int) or not -(2**63) <= value < 2**64:
        shown = f"a {type(value).__name__}" if isinstance(value, list | dict | int) else quote(value)
        detail = f"{name} holds {shown}. A label is an integer of up to 64 bits, a boolean or text."
        raise Invalid("invalid_label", detail, name)
    return int(value)


def distinct_labels(values: list[object], name: str) -> list[Label]:
    labels = [one_label(value, name) for value in values]
    seen = set()
    if not labels:
        raise Invalid("empty", f"{name} is empty. Leave it out to use the classes in the data.", name)
    for index, label in enumerate(labels):
        if isinstance(label, str) != isinstance(labels[0], str):
            raise Invalid("mixed_labels", f"{name} mixes text and numbers.", name, index)
        if label in seen:
            raise Invalid("repeated_label", f"{name} holds {quote(label)} twice.", name, index)
        seen.add(label)
    return labels


JsonSchema: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Checked:
    """Marks a type whose values pass through `check(value, field, *rules)`, and which OpenAPI shows as `schema`.

    Its two hooks are those that a validator looks for on any annotation, so one type serves tasks and request models.
    """

    check: Callable[..., object]
    schema: JsonSchema
    rules: tuple[Rule, ...] = ()

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> dict[str, Any]:
        function = {
            "type": "with-info",
            "function": lambda value, info: self.check(value, info.field_name, *self.rules),
        }
        return {"type": "function-plain", "function": function}

    def __get_pydantic_json_schema__(self, schema: object, handler: object) -> JsonSchema:
        return deepcopy(self.schema)


def any_of(*kinds: str) -> JsonSchema:
    return {"anyOf": [{"type": kind} for kind in kinds]}


def column_of(*cells: str, matrix: bool = False) -> JsonSchema:
    array = {"type": "array", "items": any_of(*cells, "null")}
    shapes = [array, *([{"type": "array", "items": array}] if matrix else [])]
    return {"anyOf": [*shapes, {"type": "string", "description": "The name of a column in the table."}]}


def holding(schema: JsonSchema, *rules: Rule) -> Checked:
    return Checked(checked, schema, rules)


LABEL_CELLS = ("integer", "string", "boolean")
KEY_CELLS = ("number", "string", "boolean")

Numbers: TypeAlias = Annotated[Column | None, Role.NUMBERS, holding(column_of("number"), flat, numbers)]
NumbersOrMatrix: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number", "string", matrix=True), rectangular, numbers)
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
    "description": "Where the rows come under keys, as queries can, the group of each key.",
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


class AsTimes:
    """Marks a column whose text is read as the times that it spells."""


SIDE_RULES = {
    "sample_weight": (flat, numbers, not_negative),
    "count": (flat, numbers, not_negative, repeats),
    "unit": (flat, finite),
    "time": (flat, finite),
}
"""For those columns of a further table, which no request model checks."""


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

    operands: ClassVar[tuple[str, ...]] = ()
    """The fields that a caller's own metric may read. Without any, the task takes no such metric."""

    applies_to: ClassVar[dict[str, str]] = {}
    """Options at the top of a comparison that pass a model by, each with the column that such a model lacks."""

    shared_options: ClassVar[tuple[str, ...]] = ()
    """Options of metrics that a request for many metrics may also give once, at the top."""

    linking: ClassVar[str | None] = None
    """A column that stands for `unit` when that is not sent, if it holds several values."""

    named_only: ClassVar[frozenset[str]] = frozenset()
    """Columns that are never taken from a table by their name alone."""

    implied_with: ClassVar[dict[str, str]] = {}
    """Columns whose name often means something else, each taken by it only if this other field is too."""

    always_implied: ClassVar[frozenset[str]] = frozenset({"sample_weight"})
    """Columns that the route of a metric takes by their name, beside those that the metric declares."""

    long_keys: ClassVar[tuple[str, ...]] = ()
    """Columns whose presence says that several rows make one case. `collapsing` then joins them."""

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
        Keys,
        AsTimes(),
        "Numbers or times that order the rows. Intervals and tests allow for correlation between neighbours.",
    ] = None
    missing: Annotated[
        Literal["refuse", "drop"],
        "What to do with rows that have a missing value. `drop` leaves them out and reports `n_dropped`.",
    ] = "refuse"

    @staticmethod
    def collapsing(inputs: Mapping[str, Any]) -> Callable[[str, Column], Column]:
        """For a request with one of `long_keys`: what gives a field's column a row for each case."""
        raise NotImplementedError


@dataclass(frozen=True)
class EveryOther:
    """Marks named columns that by default are all those which no other field reads, and hold single values."""

    with_filtered: bool = False
    """Whether the columns that `where` tests are among them."""


@dataclass(frozen=True)
class Selects:
    """Marks a field that is written as `where` is, and arrives as a column of booleans."""

    adds_rows: bool = False
    """Whether its rows stay even if `where` leaves them out. Those that it does are marked as missing."""


@dataclass(frozen=True, kw_only=True)
class ByQuery:
    """Marks the truth of a task whose data may be keyed by query, in place of having rows."""

    truth: str
    run: str
    """Like `truth`, it may be a TREC file."""

    lists: tuple[str, ...]
    """These two, and any other field that is keyed by query. Each may also name a column with a list in each row."""

    key: str
    """The column that then names each row's query."""

    replaces: tuple[str, str]
    """The truth and the prediction of data that has rows."""

    numbered: tuple[str, ...]
    """Columns whose rows are known by their numbers, and so are never left out. The first has one for each query."""

    stand_in: Callable[[list[str]], object]
    """The truth of some queries that were sent with none."""


class FurtherTable:
    """Marks a second table, which is read for `fields` by the column names that the request gives them.

    It arrives as a dictionary by field, of those that it has. A bare array stands for the first field. The fields
    in `own` name columns of this table, and none of the request's, when it is sent. So may those in `either`.
    If it `stays_open`, it also holds itself under `table`, as an `OpenTable`.
    """

    def __init__(
        self, *fields: str, own: tuple[str, ...] = (), either: tuple[str, ...] = (), stays_open: bool = False
    ) -> None:
        self.fields = (*own, *either, *fields)
        self.own = own
        self.either = either
        self.stays_open = stays_open


def _read_table(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid("invalid_type", f"{name} takes an array, records, or a file as in {name}=@FILE.", name)
    return value


VALUE = any_of(*KEY_CELLS, "null")
VALUES = [*VALUE["anyOf"], {"type": "array", "items": VALUE}]
BOUNDS = dict.fromkeys(("gt", "gte", "lt", "lte"), any_of("number", "string")) | {"not": {"anyOf": VALUES}}
WHERE = {"type": "object", "additionalProperties": {"anyOf": [*VALUES, {"type": "object", "properties": BOUNDS}]}}
RECORDS = {"type": "array", "items": {"type": "object"}}

BY_NAME = {"anyOf": [KEY_COLUMNS["anyOf"][0], *column_of(*KEY_CELLS)["anyOf"]]}
FEATURES = Checked(key_columns, BY_NAME, (flat,))
"""They may hold infinities, as a ratio often does."""

SELECTION = holding(WHERE)
TABLE = Checked(_read_table, {"type": "array", "items": any_of("object", *KEY_CELLS, "null")})

OtherColumns: TypeAlias = Annotated[dict[str, Column] | None, EveryOther(), FEATURES]
"""A bare array arrives under the name of the field."""

SlicingColumns: TypeAlias = Annotated[dict[str, Column] | None, EveryOther(with_filtered=True), FEATURES]
SelectedRows: TypeAlias = Annotated[Column | None, Selects(), SELECTION]
AddedRows: TypeAlias = Annotated[Column | None, Selects(adds_rows=True), SELECTION]
