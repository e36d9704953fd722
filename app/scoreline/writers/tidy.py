"""Results as one flat table: a row for each group, metric and label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.results import Result
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.compare import Comparison
from scoreline.core.inference.comparison.differences import Difference
from scoreline.writers.arrow import array, numbers, texts
from scoreline.writers.figures import figures_of

if TYPE_CHECKING:
    import pyarrow as pa

NO_NUMBER = Notice("no_value", "A curve, matrix or table has no place among single values. Ask for it alone.")


def evaluation_table(evaluation: Evaluation) -> "pa.Table":
    if evaluation.slices is not None:
        raise Invalid("invalid_option", "Groups are given only as format json.", "format")
    results = [each for each in evaluation.results if _has_numbers(each) or not each.scorer.is_default]
    if len(results) == 1 and not _has_numbers(results[0]):
        return table_of(_own_columns(results[0], evaluation.labels))
    labels = [_labels(result, evaluation.labels) for result in results]
    owners = numbers(np.repeat(np.arange(len(results)), list(map(len, labels))))
    figures = figures_of(results, labels, 1)
    columns = {"metric": texts([result.scorer.key for result in results]).take(owners), "value": figures.pop("value")}
    if any(result.outcome.values is not None for result in results):
        columns["label"] = array([label for each in labels for label in each])
    columns |= figures | _counts(evaluation, len(owners))
    codes = [codes_of([*evaluation.warnings, *_warnings(result)]) for result in results]
    return table_of(columns | {"warnings": texts(codes).take(owners)})


def evaluation_warnings(evaluation: Evaluation) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in evaluation.warnings)
    for result in evaluation.results:
        yield from ((result.scorer.key, notice) for notice in result.warnings)


def comparison_table(comparison: Comparison) -> "pa.Table":
    if comparison.slices is not None:
        raise Invalid("invalid_option", "Groups are given only as format json.", "format")
    differences = comparison.overall.differences
    names = [field.name for field in fields(Difference) if field.name != "warnings"]
    columns = {name: array([getattr(each, name) for each in differences]) for name in names}
    columns["n"] = numbers(np.full(len(differences), comparison.overall.n))
    codes = [codes_of([*comparison.warnings, *each.warnings]) for each in differences]
    return table_of(columns | {"warnings": texts(codes)})


def comparison_warnings(comparison: Comparison) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in comparison.warnings)
    for difference in comparison.overall.differences:
        yield from ((difference.metric, notice) for notice in difference.warnings)


def table_of(columns: dict[str, "pa.Array"], keys: dict[str, "pa.Array"] | None = None) -> "pa.Table":
    """A grouping column keeps its name, so one of the reply's that has the same gains an underscore."""
    import pyarrow as pa

    named = dict(keys or {})
    for name, column in columns.items():
        while name in named:
            name += "_"
        named[name] = column
    return pa.Table.from_arrays(list(named.values()), list(named))


def codes_of(warnings: Iterable[Notice]) -> str:
    return " ".join(dict.fromkeys(notice.code for notice in warnings))


def _counts(evaluation: Evaluation, rows: int) -> dict[str, "pa.Array"]:
    counts = {"n": evaluation.n, "n_dropped": evaluation.n_dropped}
    return {name: numbers(np.full(rows, count)) for name, count in counts.items() if count is not None}


def _has_numbers(result: Result) -> bool:
    return result.outcome.value is not None or result.outcome.values is not None


def _warnings(result: Result) -> list[Notice]:
    return result.warnings if _has_numbers(result) else [*result.warnings, NO_NUMBER]


def _labels(result: Result, classes: Sequence[Any] | None) -> list[Any]:
    """One for each row of a result: None for its `value`, and then what each of its `values` stands for."""
    outcome = result.outcome
    if outcome.values is None:
        return [None]
    count = outcome.values.shape[-1]
    listed = (option for option in result.scorer.options.values() if isinstance(option, list))
    names = next((each for each in (outcome.labels, classes, *listed) if each and len(each) == count), range(count))
    return [*names] if outcome.value is None else [None, *names]


def _own_columns(result: Result, classes: Sequence[Any] | None) -> dict[str, "pa.Array"]:
    """A matrix comes as a row for each cell, so that its columns are the same whatever the classes."""
    outcome = result.outcome
    if outcome.matrix is None:
        return {name: array(column) for name, column in (outcome.curve or outcome.table or {}).items()}
    height, width = outcome.matrix.shape
    rows = next((each for each in (outcome.labels, classes) if each and len(each) == height), range(height))
    across = outcome.column_labels or (rows if width == height else range(width))
    down, along = np.divmod(np.arange(height * width), width)
    return {
        "label": array(rows).take(numbers(down)),
        "column_label": array(across).take(numbers(along)),
        "value": numbers(outcome.matrix.ravel()),
    }
