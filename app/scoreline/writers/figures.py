"""The columns of a table that hold the results' values and what the analyses say of them.

They follow from the reply's `Result`, so a new analysis that declares its field there needs nothing here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, get_args, get_origin

import numpy as np

from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.schemas import replies
from scoreline.writers.arrow import numbers, taken, texts

if TYPE_CHECKING:
    import pyarrow as pa

LEFT_OUT = {field.name for field in fields(Outcome)} - {"value", "values"} | {
    "columns",
    "options",
    "across_groups",
    "band",
}
CELL_BYTES = 64
ENDS = ("low", "high")


class Source(NamedTuple):
    """A number or a word in a result, and the column that it fills."""

    column: str
    field: str
    member: str | None
    kind: type
    is_for_each_label: bool


def figures_of(results: Sequence[Result], labels: Sequence[Sequence[Any]], groups: int) -> dict[str, "pa.Array"]:
    """For each group, each result has a row for each of its `labels`: None for its `value`, then those of `values`."""
    stops = np.cumsum(list(map(len, labels))).tolist()
    cells: dict[str, Any] = {"value": np.full((groups, stops[-1]), np.nan)}
    kinds: dict[str, type] = {"value": float}
    held = [{"value": each.outcome.value, "values": each.outcome.values, **each.analyses} for each in results]
    for source in _sources():
        for figures, names, stop in zip(held, labels, stops, strict=True):
            if source.field not in figures:
                continue
            blank = None if source.kind is str else np.nan
            if source.column not in cells:
                cells[source.column], kinds[source.column] = np.full((groups, stops[-1]), blank), source.kind
            middle = stop - len(names) + (names[0] is None)
            places = slice(middle, stop) if source.is_for_each_label else slice(stop - len(names), middle)
            if (found := _member(figures[source.field], source.member)) is not None and places.start < places.stop:
                column = cells[source.column]
                column[:, places] = np.asarray(found, column.dtype).reshape(groups, -1)
    return {name: _typed(column.ravel(), kinds[name]) for name, column in cells.items()}


def _typed(column: Any, kind: type) -> "pa.Array":
    if kind is int:
        present = np.isfinite(column)
        return numbers(np.where(present, column, 0).astype(np.int64), present)
    if kind is str:
        # NaN is null here too, as it is wherever an analysis gave no word.
        words = {
            word: place for place, word in enumerate(dict.fromkeys(each for each in column if isinstance(each, str)))
        }
        places = np.fromiter(map(words.get, column, repeat(len(words))), np.intp, len(column))
        return taken(texts([*words, None]), places)
    return numbers(column)


def _member(figure: Any, member: str | None) -> Any:
    if figure is None or member is None:
        return figure
    if isinstance(figure, list | np.ndarray):
        return [_member(each, member) for each in figure]
    return figure.get(member) if isinstance(figure, Mapping) else getattr(figure, member)


@cache
def _sources() -> list[Source]:
    """`baseline_values` shares the column of `baseline`, as `values` does that of `value`."""
    sources = []
    for name, field in replies.Result.model_fields.items():
        if name in LEFT_OUT:
            continue
        parts = list(_parts(field.annotation))
        column, is_list = "value" if name == "values" else name.removesuffix("_values"), list in parts
        model = next((part for part in parts if isinstance(part, type) and issubclass(part, replies.Reply)), None)
        if model is None:
            sources.append(Source(column, name, None, _kind(field.annotation), is_list))
            continue
        for key, member in model.model_fields.items():
            if key not in LEFT_OUT and (column != "interval" or key in ENDS):
                heading = key if column == "interval" else f"{column}_{'value' if key == 'values' else key}"
                is_listed = is_list or list in _parts(member.annotation)
                sources.append(Source(heading, name, key, _kind(member.annotation), is_listed))
    return sources


def _kind(annotation: Any) -> type:
    parts = list(_parts(annotation))
    return float if float in parts else int if int in parts else str


def _parts(annotation: Any) -> Iterator[Any]:
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
