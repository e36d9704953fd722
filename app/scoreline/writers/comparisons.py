"""A comparison as JSON, and its differences as a table."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.compare import Comparison, PairDifference
from scoreline.writers.documents import (
    VALUES_A_RESULT,
    GroupField,
    by_key,
    counts_of,
    group_documents,
    metrics_in_groups,
    present,
)
from scoreline.writers.formats import records
from scoreline.writers.tables import array, numbers, taken, texts
from scoreline.writers.tidy import grouped_table, table_of, warning_codes

if TYPE_CHECKING:
    import pyarrow as pa


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    evaluations = comparison.evaluations
    first = comparison.evaluations[0]
    groups = None
    if first.slices and comparison.slices:
        groups = group_documents(first.slices, differences=_differences(comparison.slices), models=_models(evaluations))
    return present(
        **counts_of(first),
        labels=first.labels,
        options={name: getattr(comparison.settings, name) for name in ("level", "permutations", "seed")},
        warnings=comparison.warnings,
        differences=[
            {**_names(each), "difference": each.result.value, **each.result.fields(), "warnings": each.result.warnings}
            for each in comparison.differences
        ],
        models=[{"name": each.model.name, "metrics": by_key(each.results)} for each in evaluations],
        groups=groups,
    )


def _names(difference: PairDifference) -> dict[str, str]:
    return {"metric": difference.result.scorer.key, "a": difference.a, "b": difference.b}


def _figures(difference: PairDifference) -> dict[str, Any]:
    return {"difference": difference.result.outcome.value, **difference.result.analyses}


def _differences(differences: Sequence[PairDifference]) -> GroupField:
    def documents(each: PairDifference, span: slice) -> list[object]:
        lists, found = each.result.warnings_by_group
        names = {field: repeat(name) for field, name in _names(each).items()}
        figures = {field: column[span].tolist() for field, column in _figures(each).items()}
        return records({**names, **figures, "warnings": map(lists.__getitem__, found[span].tolist())})

    size = len(differences) * VALUES_A_RESULT
    return GroupField(lambda span: zip(*(documents(each, span) for each in differences), strict=True), size)


def _models(evaluations: Sequence[Evaluation]) -> GroupField:
    metrics = {each.model.name: metrics_in_groups(each.slices, each.results) for each in evaluations if each.slices}

    def part(span: slice) -> Iterator[object]:
        models = (records({"name": repeat(name), "metrics": cells.part(span)}) for name, cells in metrics.items())
        return zip(*models, strict=True)

    return GroupField(part, sum(cells.size for cells in metrics.values()))


def comparison_table(comparison: Comparison) -> "pa.Table":
    first = comparison.evaluations[0]
    differences = comparison.slices or comparison.differences
    groups = len(first.slices) if first.slices else 1
    group_of, place_of = np.divmod(np.arange(groups * len(differences)), len(differences))
    names = list(map(_names, differences))
    figures = list(map(_figures, differences))
    columns = {field: taken(texts([each[field] for each in names]), place_of) for field in names[0]}
    columns |= {field: array(np.stack([each[field] for each in figures], axis=-1).ravel()) for field in figures[0]}
    warnings = warning_codes(comparison.warnings, [each.result for each in differences], place_of, group_of)
    return grouped_table(columns, first, group_of, warnings)


def model_values(comparison: Comparison) -> Iterator["pa.Table"]:
    """Each model's value in a column of its own, where there are no groups."""
    if (first := comparison.evaluations[0]).slices:
        return
    values = {
        each.model.name: numbers(np.array([result.value for result in each.results], np.float64))
        for each in comparison.evaluations
    }
    yield table_of({"metric": texts([result.scorer.key for result in first.results])}, values)


def comparison_warnings(comparison: Comparison) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in comparison.warnings)
    for result in (each.result for each in comparison.slices or comparison.differences):
        yield from ((result.scorer.key, notice) for notice in result.warnings)
