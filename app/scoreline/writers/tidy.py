"""Results as one flat table: a row for each group, metric and label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import fields
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Ints
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.groups import Buckets, Groups, Key
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result, naming
from scoreline.core.errors import Notice
from scoreline.schemas import replies
from scoreline.writers.documents import counts_of
from scoreline.writers.tables import array, numbers, taken, texts

if TYPE_CHECKING:
    import pyarrow as pa

NO_NUMBER = Notice("no_value", "A curve, matrix or table has no place among single values. Ask for it alone.")


def metric_table(evaluation: Evaluation) -> "pa.Table":
    (result,) = evaluation.results
    if _own_columns(result.outcome, evaluation.labels):
        return _own_table(evaluation)
    return evaluation_table(evaluation)


def evaluation_table(evaluation: Evaluation) -> "pa.Table":
    slices, wholes = evaluation.slices, evaluation.results
    groups, count = (None, 1) if slices is None else (slices.groups, len(slices))
    pairs = list(zip(wholes, wholes if slices is None else slices.results, strict=True))
    if len(pairs) == 1 and not _has_numbers(wholes[0]):
        return _own_table(evaluation)
    wholes, results = map(list, zip(*(pair for pair in pairs if _is_shown(pair[0])), strict=True))
    labels = [_labels(whole, evaluation.labels) for whole in wholes]
    owners = np.repeat(np.arange(len(results)), list(map(len, labels)))
    figures = figures_of(results, labels, count)
    group_of, place_of = np.repeat(np.arange(count), len(owners)), np.tile(np.arange(len(owners)), count)

    columns = {"metric": taken(texts([wholes[each].scorer.key for each in owners]), place_of)}
    columns["value"] = figures.pop("value")
    if any(whole.outcome.values is not None for whole in wholes):
        columns["label"] = taken(array([label for each in labels for label in each]), place_of)
    codes, numbered = list[str](), []
    for whole, result in zip(wholes, results, strict=True):
        lists, found = result.warnings_by_group
        numbered.append(found + len(codes))
        codes += [codes_of([*evaluation.warnings, *each, *_unfit(whole)]) for each in lists]
    warnings = taken(texts(codes), np.stack(numbered, axis=1)[:, owners].ravel())
    columns |= (
        figures | _records(wholes, results, owners, count) | _counts(evaluation, group_of) | {"warnings": warnings}
    )
    return table_of(columns, key_columns(groups, group_of))


def _records(wholes: Sequence[Result], results: Sequence[Result], owners: Ints, groups: int) -> dict[str, "pa.Array"]:
    """A table of one row beside a value, such as a test's with its p-value, fills columns of that value's row."""
    cells: dict[str, NDArray[Any]] = {}
    for place, (whole, result) in enumerate(zip(wholes, results, strict=True)):
        is_own = whole.scorer == whole.scorer.bare()
        if whole.outcome.value is None or _length(whole.outcome.table or {}) != 1 or not is_own:
            continue
        row = owners.searchsorted(place)
        cells = {name: np.full((groups, len(owners)), None) for name in whole.outcome.table or ()} | cells
        for group in range(groups):
            table = (result.outcome if result is whole else result.outcome_of(group)).table or {}
            for name, column in table.items() if _length(table) == 1 else ():
                cells[name][group, row] = np.asarray(column).item()
    return {f"table_{name}": array(column.ravel()) for name, column in cells.items()}


def averages(evaluation: Evaluation) -> Iterator["pa.Table"]:
    for result in evaluation.results if evaluation.slices is None else ():
        if result.outcome.averages:
            yield table_of({name: array(column) for name, column in result.outcome.averages.items()})


def evaluation_warnings(evaluation: Evaluation) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in evaluation.warnings)
    wholes = evaluation.results
    for whole, result in zip(wholes, wholes if evaluation.slices is None else evaluation.slices.results, strict=True):
        if len(wholes) == 1 or _is_shown(whole):
            notices = [*result.warnings, *(_unfit(whole) if len(wholes) > 1 else ())]
            yield from ((result.scorer.key, Notice(each.code, each.message)) for each in notices)


def table_of(
    columns: Mapping[str, "pa.Array"] | Iterable[tuple[str, "pa.Array"]], keys: dict[str, "pa.Array"] | None = None
) -> "pa.Table":
    """A grouping column keeps its name, so one of the reply's that has the same gains an underscore."""
    import pyarrow as pa

    named = dict(keys or {})
    for name, column in columns.items() if isinstance(columns, Mapping) else columns:
        while name in named:
            name += "_"
        named[name] = column
    return pa.Table.from_arrays(list(named.values()), list(named))


def key_columns(groups: Groups | None, group_of: Ints) -> dict[str, "pa.Array"]:
    """The grouping columns, for rows that lie in these groups."""
    keys = {} if groups is None else groups.columns
    return {name: taken(_distinct(key), key.places[group_of]) for name, key in keys.items()}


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


def _unfit(result: Result) -> list[Notice]:
    return [] if _has_numbers(result) else [NO_NUMBER]


def _labels(result: Result, classes: Sequence[Any] | None) -> list[Any]:
    """One for each row of a result: None for its `value`, and then what each of its `values` stands for."""
    names = result.names_of_values(classes)
    return [*names] if names and result.outcome.value is None else [None, *names]


def _counts(evaluation: Evaluation, group_of: Ints) -> dict[str, "pa.Array"]:
    slices = evaluation.slices
    counts = counts_of(evaluation) if slices is None else counts_of(slices, slices.groups)
    return {name: numbers(np.atleast_1d(count)[group_of]) for name, count in counts.items()}


def _own_table(evaluation: Evaluation) -> "pa.Table":
    """In groups, it has their keys, counts and warnings too. A group with nothing to show keeps one row of nulls."""
    (whole,), slices, classes = evaluation.results, evaluation.slices, evaluation.labels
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
    lists, found = result.warnings_by_group
    warnings = taken(texts([codes_of([*evaluation.warnings, *each]) for each in lists]), found[group_of])
    named = [*columns.items(), *_counts(evaluation, group_of).items(), ("warnings", warnings)]
    return table_of(named, key_columns(slices.groups, group_of))


def _length(columns: Mapping[str, Sized]) -> int:
    return len(next(iter(columns.values()), ()))


def _own_columns(outcome: Outcome, classes: Sequence[Any] | None) -> dict[str, NDArray[Any]]:
    """A matrix comes as a row for each cell, so that its columns are the same whatever the classes."""
    columns: dict[str, Any] = outcome.curve or outcome.table or {}
    if (matrix := outcome.matrix) is not None:
        height, width = matrix.shape[-2:]
        down = naming(height, outcome.labels, classes)
        across = naming(width, outcome.column_labels, down)
        named = {"label": np.array(down, object)[:, None], "column_label": np.array(across, object)}
        columns = {**{name: np.broadcast_to(each, matrix.shape) for name, each in named.items()}, "value": matrix}
    return {name: np.array(each, object) if isinstance(each, list) else each.ravel() for name, each in columns.items()}


LEFT_OUT = {field.name for field in fields(Outcome)} - {"value", "values"} | {
    "columns",
    "options",
    "across_groups",
    "band",
}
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
