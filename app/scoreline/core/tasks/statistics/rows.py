"""The fields and rows of statistics: one column of numbers or several, perhaps with trusted scores beside them."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, Label, factorise, tally
from scoreline.core.columns import Collapsed, Column, Role
from scoreline.core.engine.declaration import Formula
from scoreline.core.engine.fields import (
    Fields,
    KeyColumns,
    Numbers,
    NumbersOrMatrix,
    column_of,
    flat,
    holding,
    numbers,
    refuse_cells,
)
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.prepared import Cases, refuse_missing, with_gaps
from scoreline.core.engine.rows import VARIABLE, Context, Inputs, NumberRows, Pairing, check_length, required
from scoreline.core.engine.summaries.base import Sample, SummaryType, Term
from scoreline.core.errors import Invalid

SomeNumbers: TypeAlias = Annotated[Column | None, Role.NUMBERS, holding(column_of("number"), flat, numbers, with_gaps)]


class StatisticsFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [1, 2, 2, 3.5, 5, 9], "y": [0, 0.4, 0.5, 0.7, 0.9, 1]}
    shapes: ClassVar[tuple[str, ...]] = ("numbers", "attempts")
    predictions: ClassVar[tuple[str, ...]] = ("x", "gold", "gold_probability")
    implied_with: ClassVar[dict[str, str]] = {"gold": "x", "gold_probability": "x"}
    long_keys: ClassVar[tuple[str, ...]] = ("average_by",)
    operands: ClassVar[tuple[str, ...]] = ("x",)
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("X", "a", "data", "values"), "x"),
        "weights": "sample_weight",
        "p": "power",
    }
    advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("y_true", "y_score"), "Statistics describe x, and auc is the area under x and y. For scores, use roc_auc."
    )

    x: Annotated[NumbersOrMatrix, "The values to describe. Several columns give `values`, one for each."] = None
    y: Annotated[Numbers, "Only for `auc`: the height of the curve at each `x`."] = None
    gold: Annotated[
        SomeNumbers, "Trusted scores on a random part of the rows, missing elsewhere. They correct the `mean` of `x`."
    ] = None
    gold_probability: Annotated[SomeNumbers, "Each row's chance of being chosen for `gold`, if that varied."] = None
    average_by: Annotated[
        KeyColumns, "The columns that name a prompt. Its samples are averaged first, so that each prompt counts once."
    ] = None

    @staticmethod
    def collapsing(inputs: Inputs) -> Callable[[str, Column], Column]:
        for name in inputs.keys() & {"count", "gold"}:
            detail = f"With {name}, send unit in place of average_by, and a sample_weight of 1 / the prompt's samples."
            raise Invalid("conflict", detail, "average_by")
        prompts = Cases.of(inputs, "prompt", "average_by")

        def collapsed(name: str, column: Column) -> Column:
            if name != "x":
                return prompts.shared(name, column)
            check_length(name, column, "average_by", len(prompts.codes))
            if inputs.get("missing") != "drop":
                refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such samples out.')
            values = with_gaps(column).values.T
            counts = tally(prompts.codes, len(prompts.examples), ~np.isnan(values)).T
            sums = tally(prompts.codes, len(prompts.examples), np.nan_to_num(values)).T
            return Collapsed(
                sums / counts.clip(1), missing=None if counts.all() else counts == 0, headers=column.headers
            )

        return collapsed


FIRST_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class Values(Context):
    are_binary: bool
    """Whether every value is 0 or 1, so that a mean is a proportion."""

    are_linked: bool
    """Whether `unit` or `time` was sent."""

    has_gold: bool
    columns: list[Label] | None
    """The names of the columns of `x`, if there are several."""

    @property
    def labels(self) -> list[Label] | None:
        return self.columns


@dataclass(eq=False)
class StatisticsRows(NumberRows[Values]):
    sent_x: Floats | None
    y: Floats | None
    unit: Ints | None = None
    count: Floats | None = None
    time: Ints | None = None
    """These three are for a statistic of each unit, whose own rows stay as they are however the unit is weighted."""

    gold: Floats | None = None
    """NaN in the rows that have none."""

    gold_probability: Floats | None = None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Values:
        scores = (each.get("gold", each.get("x")) for each in (inputs, *others))
        columns = [each.values for each in scores if each is not None]
        if "gold" in inputs:
            columns = [each[~np.isnan(each)] for each in columns]
        are_binary = all(((part == 0) | (part == 1)).all() for each in columns for part in (each[:FIRST_ROWS], each))
        x = inputs.get("x")
        return Values(
            weighted="sample_weight" in inputs,
            are_binary=are_binary,
            are_linked="unit" in inputs or "time" in inputs,
            has_gold="gold" in inputs,
            columns=list(x.headers or range(x.values.shape[1])) if x is not None and x.values.ndim == 2 else None,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Values) -> Self:
        x = cls.column(inputs, "x")
        if not any(name.startswith(VARIABLE) for name in inputs):
            required(x, "x")
        weight, y, count = (cls.column(inputs, name) for name in ("sample_weight", "y", "count"))
        unit, time = (factorise(inputs[name].values)[1] if name in inputs else None for name in ("unit", "time"))
        gold = cls.column(inputs, "gold")
        if (chances := cls.column(inputs, "gold_probability")) is not None:
            is_needed = ~np.isnan(required(gold, "gold"))
            is_wrong = (chances <= 0) | (chances > 1) | (np.isnan(chances) & is_needed)
            why = "A chance is above 0 and at most 1, and each row with gold needs one."
            refuse_cells(Column(chances), "gold_probability", is_wrong, "out_of_domain", why)
        return cls(context, weight, x, y, unit, count, time, gold, chances)

    @property
    def x(self) -> Floats:
        x = required(self.sent_x, "x")
        if x.ndim > 1:
            raise Invalid("shape_mismatch", "That takes one column in x. Send a request for each.", "x")
        return x

    def operand(self, name: str, threshold: float | None) -> Column:
        return Column(self.x) if name == "x" else self.variable(name)

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """Scores have no truth to go with them."""
        if "y" in columns or "unit" in columns or self.sent_x is None or self.context.has_gold or self.context.columns:
            return None
        kind = type(self)
        context = self.context
        return self.memo(
            Pairing, lambda: Pairing(np.zeros(len(self)), self.x, lambda _, x: kind(context, None, x, None))
        )


def x(rows: StatisticsRows) -> Floats:
    return rows.x


def by_column(formula: Formula, sample: Sample[Values]) -> Any:
    if not (columns := sample.context.columns):
        return formula.over(sample)
    values = [formula.over(OneColumn(sample, place)) for place in range(len(columns))]
    return Outcome(values=np.stack(np.broadcast_arrays(*values), axis=-1), labels=columns)


class OneColumn(Sample[Values]):
    """A sample whose terms see one column of `x`."""

    def __init__(self, whole: Sample[Values], place: int) -> None:
        self.context = whole.context
        self.whole = whole
        self.place = place

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        if "term" in options:
            options["term"] = Term(_in_column, (("term", options["term"]), ("place", self.place)))
        return self.whole.summary(kind, **options)


def _in_column(rows: StatisticsRows, term: Term, place: int) -> Any:
    return term(replace(rows, sent_x=required(rows.sent_x, "x")[:, place].copy()))
