"""Results as one flat table: a row for each group, metric and label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, get_args, get_origin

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
from scoreline.writers.tables import array, numbers, taken, texts

if TYPE_CHECKING:
    import pyarrow as pa

Columns: TypeAlias = Mapping[str, "pa.Array"]

NO_NUMBER = Notice("no_value", "A curve, matrix or table has no place among single values. Ask for it alone.")
SHAPED = {field.name for field in fields(Outcome)} - {"value", "values"}
LEFT_OUT = SHAPED | {"columns", "options", "across_groups", "band", "first_advantage"}
"""The fields of a result that fill no column."""


def metric_table(evaluation: Evaluation) -> "pa.Table":
    (result,) = evaluation.results
    if _own_columns(result.outcome, evaluation.labels):
        return _own_table(evaluation)
    return evaluation_table(evaluation)


def evaluation_table(evaluation: Evaluation) -> "pa.Table":
    pairs = _with_groups(evaluation)
    if len(pairs) == 1 and not _has_numbers(pairs[0][0]):
        return _own_table(evaluation)
    blocks = [Block.of(whole, result, evaluation.labels) for whole, result in pairs if _is_shown(whole)]
    owners = np.repeat(np.arange(len(blocks)), [len(block.labels) for block in blocks])
    groups = len(evaluation.slices) if evaluation.slices else 1
    group_of = np.repeat(np.arange(groups), len(owners))
    place_of = np.tile(np.arange(len(owners)), groups)
    result_of = np.tile(owners, groups)

    figures = figures_of(blocks, groups)
    columns = {"metric": taken(texts([block.result.scorer.key for block in blocks]), result_of)}
    columns["value"] = figures.pop("value")
    if any(block.whole.outcome.values is not None for block in blocks):
        columns["label"] = taken(array([label for block in blocks for label in block.labels]), place_of)
    columns |= figures | _records(blocks, owners, groups)
    results = [
        block.result
        if _has_numbers(block.whole)
        else replace(block.result, warnings=[*block.result.warnings, NO_NUMBER])
        for block in blocks
    ]
    table = grouped_table(
        columns, evaluation, group_of, warning_codes(evaluation.warnings, results, result_of, group_of)
    )
    if all(block.held is None for block in blocks):
        return table
    held = [np.ones((groups, len(block.labels)), bool) if block.held is None else block.held for block in blocks]
    return table.filter(numbers(np.hstack(held).ravel()))


@dataclass(frozen=True)
class Block:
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


def _with_groups(evaluation: Evaluation) -> list[tuple[Result, Result]]:
    """Each result of all the rows, beside the one that a table shows: that over the groups, if there are any."""
    return list(zip(evaluation.results, (evaluation.slices or evaluation).results, strict=True))


def _records(blocks: Sequence[Block], owners: Ints, groups: int) -> dict[str, "pa.Array"]:
    """A table of one row beside a value, such as a test's with its p-value, fills columns of that value's row."""
    cells: dict[str, NDArray[Any]] = {}
    for place, block in enumerate(blocks):
        whole = block.whole
        if (
            whole.outcome.value is None
            or _length(whole.outcome.table or {}) != 1
            or whole.scorer != whole.scorer.bare()
        ):
            continue
        row = owners.searchsorted(place)
        cells = {name: np.full((groups, len(owners)), None) for name in whole.outcome.table or ()} | cells
        for group in range(groups):
            table = (whole.outcome if block.result is whole else block.result.outcome_of(group)).table or {}
            for name, column in table.items() if _length(table) == 1 else ():
                cells[name][group, row] = np.asarray(column).item()
    return {f"table_{name}": array(column.ravel()) for name, column in cells.items()}


def averages(evaluation: Evaluation) -> Iterator["pa.Table"]:
    for result in evaluation.results if evaluation.slices is None else ():
        if result.outcome.averages:
            yield table_of({name: array(column) for name, column in result.outcome.averages.items()})


def evaluation_warnings(evaluation: Evaluation) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in evaluation.warnings)
    is_alone = len(evaluation.results) == 1
    for whole, result in _with_groups(evaluation):
        if is_alone or _is_shown(whole):
            notices = result.warnings if is_alone or _has_numbers(whole) else [*result.warnings, NO_NUMBER]
            yield from ((result.scorer.key, notice) for notice in notices)


def table_of(columns: Columns, *more: Columns) -> "pa.Table":
    """Of columns with one name, the later gains an underscore."""
    import pyarrow as pa

    named = dict(columns)
    for name, column in (item for each in more for item in each.items()):
        while name in named:
            name += "_"
        named[name] = column
    return pa.Table.from_arrays(list(named.values()), list(named))


def grouped_table(columns: Columns, evaluation: Evaluation, group_of: Ints, warnings: "pa.Array") -> "pa.Table":
    """The columns between the keys and the counts of the groups in which their rows lie."""
    slices = evaluation.slices
    keys = slices.groups.columns if slices else {}
    counts = counts_of(slices, slices.groups) if slices else counts_of(evaluation)
    return table_of(
        {name: taken(_distinct(key), key.places[group_of]) for name, key in keys.items()},
        columns,
        {name: numbers(np.atleast_1d(count)[group_of]) for name, count in counts.items()},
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


def _is_shown(result: Result) -> bool:
    return _has_numbers(result) or not result.scorer.is_default


def _own_table(evaluation: Evaluation) -> "pa.Table":
    """In groups, it has their keys, counts and warnings too. A group with nothing to show keeps one row of nulls."""
    (whole,) = evaluation.results
    slices = evaluation.slices
    classes = evaluation.labels
    own = _own_columns(whole.outcome, classes)
    if slices is None:
        return table_of({name: array(column) for name, column in own.items()})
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
    stops = np.cumsum([len(block.labels) for block in blocks]).tolist()
    shape = groups, stops[-1]
    cells: dict[str, NDArray[Any]] = {"value": np.full(shape, np.nan)}
    kinds: dict[str, type] = {"value": float}
    results = (block.result for block in blocks)
    said = [{"value": each.outcome.value, "values": each.outcome.values, **each.analyses} for each in results]
    for origin in _origins():
        for block, figures, stop in zip(blocks, said, stops, strict=True):
            if origin.field not in figures:
                continue
            if origin.column not in cells:
                cells[origin.column] = np.full(shape, None if origin.kind is str else np.nan)
                kinds[origin.column] = origin.kind
            start = stop - len(block.labels)
            middle = start + (block.labels[0] is None)
            rows = cells[origin.column][:, slice(middle, stop) if origin.is_for_each_label else slice(start, middle)]
            if rows.size and (found := _member(figures[origin.field], origin.member)) is not None:
                rows[:] = np.asarray(found, rows.dtype).reshape(groups, -1)
    return {name: _typed(column.ravel(), kinds[name]) for name, column in cells.items()}


def _typed(column: NDArray[Any], kind: type) -> "pa.Array":
    if kind is int:
        present = np.isfinite(column)
        return numbers(np.where(present, column, 0).astype(np.int64), present)
    if kind is str:
        # NaN is null here too, as it is wherever an analysis gave no word.
        words = [each for each in dict.fromkeys(column) if isinstance(each, str)]
        place_of = {word: place for place, word in enumerate(words)}
        places = np.fromiter(map(place_of.get, column, repeat(len(words))), np.intp, len(column))
        return taken(texts([*words, None]), places)
    return numbers(column)


def _member(figure: object, member: str | None) -> object:
    if figure is None or member is None:
        return figure
    if isinstance(figure, list | np.ndarray):
        return [_member(each, member) for each in figure]
    return figure.get(member) if isinstance(figure, Mapping) else getattr(figure, member)


class FigureOrigin(NamedTuple):
    """A number or a word in a result, and the column that it fills."""

    column: str
    field: str
    member: str | None
    kind: type
    is_for_each_label: bool


@cache
def _origins() -> list[FigureOrigin]:
    """They follow from the reply's `Result`, so a new analysis that declares its field there needs nothing here.

    `baseline_values` shares the column of `baseline`, as `values` does that of `value`.
    """
    origins = []
    for name, field in replies.Result.model_fields.items():
        if name in LEFT_OUT:
            continue
        parts = _parts(field.annotation)
        column = "value" if name == "values" else name.removesuffix("_values")
        model = next((part for part in parts if isinstance(part, type) and issubclass(part, replies.Reply)), None)
        if model is None:
            origins.append(FigureOrigin(column, name, None, _kind(parts), list in parts))
            continue
        for key, member in model.model_fields.items():
            if key not in LEFT_OUT and (column != "interval" or key in ("low", "high")):
                heading = key if column == "interval" else f"{column}_{'value' if key == 'values' else key}"
                own = _parts(member.annotation)
                origins.append(FigureOrigin(heading, name, key, _kind(own), list in parts + own))
    return origins


def _kind(parts: Sequence[object]) -> type:
    return float if float in parts else int if int in parts else str


def _parts(annotation: object) -> list[object]:
    """The types that it is built of."""
    return [get_origin(annotation) or annotation, *(part for each in get_args(annotation) for part in _parts(each))]
