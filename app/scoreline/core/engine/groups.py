"""Splits rows into groups by the values of some columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Ints, factorise, grouping_order
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.observations import Observations
from scoreline.core.limits import GROUPS
from scoreline.core.segments import spans_of


@dataclass(frozen=True, eq=False)
class Buckets(Column):
    """A grouping column cut into periods or ranges. `texts` names them, and their order is not that of the names."""

    @classmethod
    def between(cls, edges: Sequence[float], column: Column) -> Self:
        """A range includes its lower edge. Those below the first edge and above the last are open-ended."""
        marks = [repr(float(edge) + 0.0).removesuffix(".0") for edge in edges]
        names = [f"(-inf, {marks[0]})", *(f"[{low}, {high})" for low, high in pairwise([*marks, "inf"]))]
        return cls(np.searchsorted(edges, column.values, side="right"), names, column.missing)

    @cached_property
    def factors(self) -> tuple[list[Any], Ints]:
        assert self.texts is not None
        distinct, codes = factorise(self.values)
        return [self.texts[position] for position in distinct.tolist()], codes


@dataclass(frozen=True)
class Groups:
    keys: list[dict[str, Any]]
    """Ascending, with a missing value last."""

    codes: Ints

    @classmethod
    def crossing(cls, columns: Mapping[str, Column]) -> Self:
        keys: list[dict[str, Any]] = [{}]
        codes: Ints | None = None
        for name, column in columns.items():
            values, places = key_values(column)
            if codes is None:
                pairs, codes = np.arange(len(values)), places
            else:
                pairs, codes = factorise(codes * len(values) + places)
            GROUPS.check(len(pairs), "group_by")
            keys = [{**keys[pair // len(values)], name: values[pair % len(values)]} for pair in pairs.tolist()]
        assert codes is not None
        return cls(keys, codes)

    def places(self) -> tuple[Ints, Iterator[slice]]:
        """An order that puts each group's rows together, and where each group then lies."""
        return grouping_order(self.codes, len(self.keys)), spans_of(np.bincount(self.codes))

    def split(self, observations: Observations) -> Iterator[Observations]:
        order, places = self.places()
        return map(observations.take(order).take, places)


def key_values(column: Column) -> tuple[list[Any], Ints]:
    if column.missing is not None:
        present = np.flatnonzero(~column.missing)
        values, found = key_values(column.take(present))
        places = np.full(len(column), len(values))
        places[present] = found
        return [*values, None], places
    values, places = column.factors
    if column.values.dtype == np.bool_:
        values = [bool(value) for value in values]
    elif column.values.dtype.kind == "M":
        values = [str(text) for text in np.datetime_as_string(np.unique(column.values), unit="auto", timezone="UTC")]
    elif column.values.dtype.kind == "f":
        values = [int(value) if value.is_integer() and abs(value) < EXACT_INTEGERS else value for value in values]
    return values, places


def spread(values: Sequence[float]) -> dict[str, float]:
    """How a result varies across the groups in which it is defined."""
    known = np.array([value for value in values if math.isfinite(value)])
    if not len(known):
        return {"mean": math.nan, "sd": math.nan, "min": math.nan, "max": math.nan, "n": 0}
    offsets = known - known[0]
    sd = offsets.std(ddof=1) if len(known) > 1 else math.nan
    figures = {"mean": known[0] + offsets.mean(), "sd": sd, "min": known.min(), "max": known.max()}
    return {**{name: float(figure) for name, figure in figures.items()}, "n": len(known)}
