"""Results as one flat table: a row for each group, metric and label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import fields, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Ints, Label
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.groups import Buckets, Key
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result, naming
from scoreline.core.errors import Notice
from scoreline.schemas import replies
from scoreline.writers.documents import counts_of
from scoreline.writers.tables import Cells, array, integers, numbers, subjects, table_of, taken, texts

if TYPE_CHECKING:
    import pyarrow as pa

NO_NUMBER = Notice("no_value", "A curve, matrix or table has no place among single values. Ask for it alone.")
SHAPED = {field.name for field in fields(Outcome)} - {"value", "values"}
LEFT_OUT = SHAPED | {"columns", "options", "across_groups", "band", "first_advantage"}
"""The fields of a result that fill no column."""


def metric_table(evaluation: Evaluation) -> "pa.Table":
    (result,) = evaluation.results
    return _own_table(evaluation) if _own_columns(result.outcome, evaluation.labels) else evaluation_table(evaluation)


def evaluation_table(evaluation: Evaluation) -> "pa.Table":
    if len(evaluation.results) == 1 and not _has_numbers(evaluation.results[0]):
        return _own_table(evaluation)
    blocks = [Block.of(whole, result, evaluation.labels) for whole, result in _shown(evaluation)]
    owners = np.repeat(np.arange(len(blocks)), [len(block.labels) for block in blocks])
    groups = len(evaluation.slices) if evaluation.slices else 1
    group_of, place_of = np.divmod(np.arange(groups * len(owners)), len(owners))
    result_of = owners[place_of]

    figures = figures_of(blocks, groups)
    columns = {"metric": taken(texts([block.result.scorer.key for block in blocks]), result_of)}
    columns["value"] = figures.pop("value")
    if any(block.whole.outcome.values is not None for block in blocks):
        columns["label"] = taken(array([label for block in blocks for label in block.labels]), place_of)
    columns |= figures | _records(blocks, owners, groups)
    warnings = warning_codes(evaluation.warnings, [block.result for block in blocks], result_of, group_of)
    table = grouped_table(columns, evaluation, group_of, warnings)
    if all(block.held is None for block in blocks):
        return table
    held = [np.ones((groups, len(block.labels)), bool) if block.held is None else block.held for block in blocks]
    return table.filter(numbers(np.hstack(held).ravel()))


class Block(NamedTuple):
    """The rows that one result has in each group."""

    whole: Result
    result: Result
    """Over the groups, if there are any."""

    labels: Sequence[object] = (None,)
    """One for each row: None for its `value`, and then what each of its `values` stands for."""

    held: Bools | None = None
    """Which of the rows each group has, where groups differ in that."""

    @classmethod
    def of(cls, whole: Result, result: Result, classes: Sequence[Label] | None) -> Self:
        names = whole.names_of_values(classes)
        head = [] if names and whole.outcome.value is None else [None]
        if not names or result.outcome.values is not None:
            return cls(whole, result, [*head, *names])
        # Each group was scored by itself, and its values may stand for other things: its own rows, for one.
        own = [_named_values(result[group], classes) for group in range(result.size or 0)]
        names = list(dict.fromkeys(name for each in own for name in each)) or names
        values = np.array([[each.get(name, np.nan) for name in names] for each in own], float)
        held = np.array([[True] * len(head) + [name in each or not each for name in names] for each in own])
        return cls(whole, replace(result, outcome=replace(result.outcome, values=values)), [*head, *names], held)


def _named_values(result: Result, classes: Sequence[Label] | None) -> dict[object, float]:
    values = result.outcome.values
    return {} if values is None else dict(zip(result.names_of_values(classes), values.tolist(), strict=True))


def _shown(evaluation: Evaluation) -> Iterator[tuple[Result, Result]]:
    """Each result of all the rows, beside the one that a table shows: that over the groups, if there are any."""
    for whole, result in zip(evaluation.results, (evaluation.slices or evaluation).results, strict=True):
        if _has_numbers(whole) or len(evaluation.results) == 1:
            yield whole, result
        elif not whole.scorer.is_default:
            yield whole, replace(result, warnings=[*result.warnings, NO_NUMBER])


def _records(blocks: Sequence[Block], owners: Ints, groups: int) -> dict[str, "pa.Array"]:
    """A table of one row beside a value, such as a test's with its p-value, fills columns of that value's row."""
    cells: dict[str, NDArray[Any]] = {}
    for place, (whole, result, *_) in enumerate(blocks):
        names = whole.outcome.table or {}
        if whole.value is None or _length(names) != 1 or whole.scorer != whole.scorer.bare():
            continue
        cells = {name: np.full((groups, len(owners)), None) for name in names} | cells
        for group in range(groups):
            table = (result.outcome_of(group) if result.size else result.outcome).table or {}
            for name, column in table.items() if _length(table) == 1 else ():
                cells[name][group, owners.searchsorted(place)] = np.asarray(column).item()
    return {f"table_{name}": array(column.ravel()) for name, column in cells.items()}


def averages(evaluation: Evaluation) -> Iterator["pa.Table"]:
    for result in evaluation.results if evaluation.slices is None else ():
        if result.outcome.averages:
            yield table_of(result.outcome.averages)


def evaluation_warnings(evaluation: Evaluation) -> Iterator[tuple[str, Notice]]:
    return subjects(evaluation.warnings, ((result.scorer.key, result.warnings) for _, result in _shown(evaluation)))


def grouped_table(
    columns: Mapping[str, Cells], evaluation: Evaluation, group_of: Ints, warnings: "pa.Array"
) -> "pa.Table":
    """The columns between the keys and the counts of the groups in which their rows lie."""
    slices = evaluation.slices
    keys = slices.groups.columns if slices else {}
    counts = counts_of(slices, slices.groups) if slices else counts_of(evaluation)
    return table_of(
        {name: taken(_distinct(key), key.places[group_of]) for name, key in keys.items()},
        columns,
        {name: np.ravel(count)[group_of] for name, count in counts.items()},
        {"warnings": warnings},
    )


def warning_codes(
    common: Sequence[Notice], results: Sequence[Result], result_of: Ints | int, group_of: Ints
) -> "pa.Array":
    """For each row, the codes of the whole request and of its own result in its own group."""
    codes: list[str] = []
    places = []
    for lists, list_of_group in (result.warnings_by_group for result in results):
        places.append(list_of_group + len(codes))
        codes += [codes_of([*common, *each]) for each in lists]
    return taken(texts(codes), np.stack(places)[result_of, group_of])


def codes_of(warnings: Iterable[Notice]) -> str:
    return " ".join(dict.fromkeys(notice.code for notice in warnings))


def _distinct(key: Key) -> "pa.Array":
    import pyarrow as pa

    if isinstance(key.column, Buckets) and key.column.zone:
        return texts(key.values).cast(pa.timestamp("us", key.column.zone))
    if key.column.texts is not None:
        return texts(key.values)
    column = key.typed()
    values = numbers(column.values, None if column.missing is None else ~column.missing)
    is_instant = pa.types.is_timestamp(values.type) and not column.wall_clock
    return values.cast(pa.timestamp(values.type.unit, "UTC")) if is_instant else values


def _has_numbers(result: Result) -> bool:
    return result.outcome.value is not None or result.outcome.values is not None


def _own_table(evaluation: Evaluation) -> "pa.Table":
    """In groups, it has their keys, counts and warnings too. A group with nothing to show keeps one row of nulls."""
    (whole,) = evaluation.results
    slices = evaluation.slices
    classes = evaluation.labels
    own = _own_columns(whole.outcome, classes)
    if slices is None:
        return table_of(own)
    (result,) = slices.results
    if result.outcomes is None:
        parts = [_own_columns(result.outcome, classes)]
        lengths = np.full(len(slices), _length(parts[0]) // len(slices))
    else:
        parts = [_own_columns(result.outcome_of(group), classes) for group in range(len(slices))]
        lengths = np.array(list(map(_length, parts)))
    group_of = np.repeat(np.arange(len(slices)), np.maximum(lengths, 1))
    is_real = lengths[group_of] > 0
    rows = numbers(np.cumsum(is_real) - 1, is_real if result.absent is None else is_real & ~result.absent[group_of])
    parts = [part for part in parts if part] or [own]
    columns = {name: array(np.concatenate([part[name] for part in parts])).take(rows) for name in own}
    return grouped_table(columns, evaluation, group_of, warning_codes(evaluation.warnings, [result], 0, group_of))


def _length(columns: Mapping[str, Sized]) -> int:
    return len(next(iter(columns.values()), ()))


def _own_columns(outcome: Outcome, classes: Sequence[Label] | None) -> dict[str, NDArray[Any]]:
    """A matrix comes as a row for each cell, so that its columns are the same whatever the classes."""
    columns: dict[str, Any] = outcome.curve or outcome.table or {}
    if (matrix := outcome.matrix) is not None:
        height, width = matrix.shape[-2:]
        down = naming(height, outcome.labels, classes)
        across = naming(width, outcome.column_labels, down)
        named = {"label": np.array(down, object)[:, None], "column_label": np.array(across, object)}
        columns = {**{name: np.broadcast_to(each, matrix.shape) for name, each in named.items()}, "value": matrix}
    return {name: np.array(each, object) if isinstance(each, list) else each.ravel() for name, each in columns.items()}


def figures_of(blocks: Sequence[Block], groups: int) -> dict[str, "pa.Array"]:
    """The columns that hold the values, and what the analyses say of them."""
    stops = np.cumsum([len(block.labels) for block in blocks])
    said = [{"value": each.outcome.value, "values": each.outcome.values, **each.analyses} for _, each, *_ in blocks]
    columns = {}
    for heading, origins in _origins().items():
        if not any(origin.field in figures for origin in origins for figures in said):
            continue
        types = origins[0].types
        cells = np.full((groups, stops[-1]), np.nan if float in types or int in types else None)
        for block, figures, stop in zip(blocks, said, stops, strict=True):
            start = stop - len(block.labels)
            middle = start + (block.labels[0] is None)
            for origin in origins:
                rows = cells[:, middle:stop] if list in origin.types else cells[:, start:middle]
                if rows.size and (found := _member(figures.get(origin.field), origin.member)) is not None:
                    rows[:] = np.asarray(found, rows.dtype).reshape(groups, -1)
        columns[heading] = integers(cells.ravel()) if int in types and float not in types else array(cells.ravel())
    return columns


def _member(figure: object, member: str | None) -> object:
    if figure is None or member is None:
        return figure
    if isinstance(figure, list | np.ndarray):
        return [_member(each, member) for each in figure]
    return figure.get(member) if isinstance(figure, Mapping) else getattr(figure, member)


class FigureOrigin(NamedTuple):
    """A number or a word in a result."""

    field: str
    member: str | None
    types: list[object]
    """Those that the reply builds it of. With `list`, there is one for each label."""


@cache
def _origins() -> dict[str, list[FigureOrigin]]:
    """What fills each column. It follows from the reply's `Result`, so a new analysis needs nothing here.

    `baseline_values` shares the column of `baseline`, as `values` does that of `value`.
    """
    origins = defaultdict(list)
    for name, field in replies.Result.model_fields.items():
        if name in LEFT_OUT:
            continue
        types = _types(field.annotation)
        column = "value" if name == "values" else name.removesuffix("_values")
        model = next((each for each in types if isinstance(each, type) and issubclass(each, replies.Reply)), None)
        if model is None:
            origins[column].append(FigureOrigin(name, None, types))
            continue
        for key, member in model.model_fields.items():
            if key not in LEFT_OUT and (column != "interval" or key in ("low", "high")):
                heading = key if column == "interval" else f"{column}_{'value' if key == 'values' else key}"
                origins[heading].append(FigureOrigin(name, key, types + _types(member.annotation)))
    return origins


def _types(annotation: object) -> list[object]:
    return [get_origin(annotation) or annotation, *(part for each in get_args(annotation) for part in _types(each))]
