"""A long table, in which several rows make one case: the draws of a forecast, or the ratings of an item."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, kinds, starts_of
from scoreline.core.columns import Column
from scoreline.core.engine.prepared import key_fields, refuse_missing
from scoreline.core.engine.rows import Inputs, check_length
from scoreline.core.errors import Invalid


@dataclass(frozen=True)
class Cases:
    noun: str
    """What a message calls a case."""

    field: str
    """The field that names the columns which identify one."""

    examples: Ints
    """A row of each case."""

    codes: Ints
    """The case of each row."""

    @classmethod
    def of(cls, inputs: Inputs, noun: str, field: str, further: Mapping[str, Column] | None = None) -> Self:
        """Rows are one case if they agree in the columns of `field`, in any `further` ones, and in their model."""
        keys = {f"{field}.{name}": column for name, column in inputs.get(field, {}).items()} | dict(further or {})
        if not keys:
            detail = f"A long table needs {field}: the columns that say which rows are one {noun}."
            raise Invalid("missing_column", detail, field)
        if "model_by" in inputs:
            keys["model_by"] = inputs["model_by"]
        # Models that are scored as groups have the same cases.
        keys |= {name: each for name, each in key_fields(inputs.get("group_by", {})).items() if each.missing is None}
        first = next(iter(keys))
        for name, column in keys.items():
            check_length(name, column, first, len(keys[first]))
            refuse_missing(name, column, f"Without it the row belongs to no {noun}. Leave such rows out with where.")
        return cls(noun, field, *kinds(*(column.values for column in keys.values())))

    def places(self, name: str, column: Column) -> Ints:
        """Where each row stands within its case, in the order of a column that must tell those rows apart."""
        check_length(name, column, self.field, len(self.codes))
        refuse_missing(name, column, "Leave such rows out with where.")
        order, _ = kinds(self.codes, column.values)
        if len(order) < len(self.codes):
            detail = f"Two rows of one {self.noun} have the same {name}. Add the columns that tell them apart to "
            raise Invalid("repeated_row", f"{detail}{self.field}.", self.field)
        places = np.empty(len(order), np.intp)
        places[order] = np.arange(len(order)) - starts_of(np.bincount(self.codes))[self.codes[order]]
        return places

    def matrix(self, name: str, column: Column, places: Ints, width: int) -> Floats:
        """A row for each case, with NaN where it has no value."""
        check_length(name, column, self.field, len(self.codes))
        if not column.is_flat:
            raise Invalid("shape_mismatch", f"In a long table, {name} has one value in each row.", name)
        matrix = np.full((len(self.examples), width), np.nan)
        matrix[self.codes, places] = with_gaps(column).values
        return matrix

    def shared(self, name: str, column: Column) -> Column:
        """The one value that the rows of each case have."""
        check_length(name, column, self.field, len(self.codes))
        expected = self.examples[self.codes]
        differs = column.values != column.take(expected).values
        if column.missing is not None:
            differs = (differs & ~column.missing) | (column.missing != column.missing[expected])
        if differs.any():
            detail = f"{name} differs between two rows of one {self.noun}. Check that {self.field} identifies one."
            raise Invalid("unmatched_rows", detail, name, column.first_row(differs))
        return column.take(self.examples)


def with_gaps(column: Column, name: str = "") -> Column:
    """The rule of a field whose missing values are expected. They become NaN, and cost no row its place."""
    if column.missing is None:
        return column
    return replace(column, values=np.where(column.missing, np.nan, column.values), missing=None)
