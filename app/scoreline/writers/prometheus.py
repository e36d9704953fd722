"""A table reply as Prometheus gauges: one for each column of numbers, labelled by the other columns."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.errors import Invalid
from scoreline.core.limits import SERIES
from scoreline.schemas.overview import lists_of
from scoreline.writers.formats import ENCODER

if TYPE_CHECKING:
    import pyarrow as pa

EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
NAMING = frozenset({"label", "column_label", "index"})
"""Columns that say what a row is about, even if they hold numbers."""


def key_names(evaluation: Evaluation | None) -> list[str]:
    return list(evaluation.slices.groups.columns) if evaluation and evaluation.slices else []


def gauges(table: "pa.Table", keys: Collection[str] = ()) -> bytes:
    """`keys` are the columns of `group_by`. A null gives no sample, and a boolean 0 or 1."""
    import pyarrow as pa
    from prometheus_client import generate_latest
    from prometheus_client.core import GaugeMetricFamily

    figures = [
        name
        for name, kind in zip(table.column_names, table.schema.types, strict=True)
        if (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))
        and name not in (*keys, *NAMING)
    ]
    SERIES.check(sum(len(table) - table[name].null_count for name in figures), "format")
    columns: Mapping[str, Sequence[Any]] = lists_of(table)
    labels = {name: list(map(_text, cells)) for name, cells in columns.items() if name not in figures}
    rows = list(zip(*labels.values(), strict=True)) or [()] * len(table)
    if len(set(rows)) < len(rows):
        detail = "Prometheus needs labels that tell all rows apart. Ask for values, not curves, and name each rule."
        raise Invalid("invalid_option", detail, "format")
    names = _legal(labels)
    families = []
    for name, legal in zip(figures, _legal(figures), strict=True):
        family = GaugeMetricFamily(f"scoreline_{legal}", f"The column {legal} of the reply as a table.")
        for row, value in zip(rows, columns[name], strict=True):
            if value is not None:
                # To Prometheus, an empty label is none.
                family.add_sample(family.name, {key: text for key, text in zip(names, row, strict=True) if text}, value)
        families.append(family)
    return generate_latest(SimpleNamespace(collect=lambda: families))


def _text(cell: object) -> str:
    """As JSON spells it."""
    return "" if cell is None else cell if isinstance(cell, str) else ENCODER.encode(cell).decode().strip('"')


def _legal(names: Iterable[str]) -> list[str]:
    """Names that every version of Prometheus takes. Of two that would be alike, the later gains an underscore."""
    legal: list[str] = []
    for name in names:
        name = re.sub(r"^_+|^(?=\d|$)", "_", re.sub(r"\W", "_", name, flags=re.ASCII))
        while name in legal:
            name += "_" if name.strip("_") else "0"
        legal.append(name)
    return legal
