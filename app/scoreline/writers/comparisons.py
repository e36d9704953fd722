"""A comparison as JSON, and its differences as a table."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.engine.evaluator import Slices
from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.compare import Comparison, PairDifference
from scoreline.writers.documents import (
    OverGroups,
    by_key,
    counts_of,
    group_documents,
    metrics_in_groups,
    present,
    sliced,
    warnings_in_groups,
)
from scoreline.writers.formats import records
from scoreline.writers.tables import OCCASIONAL, integers, subjects, table_of, taken, texts
from scoreline.writers.tidy import grouped_table, warning_codes

if TYPE_CHECKING:
    import pyarrow as pa


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    evaluations = comparison.evaluations
    first = evaluations[0]
    groups = None
    if first.slices:
        wholes = [each.result for each in comparison.differences] + first.results * len(evaluations)
        differences = _lists(list(map(_difference_in_groups, comparison.slices)))
        models = _lists([_model_in_groups(each.model.name, each.slices) for each in evaluations if each.slices])
        groups = group_documents(first.slices, wholes, differences=differences, models=models)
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


def _lists(items: Sequence[OverGroups]) -> OverGroups:
    return lambda span: zip(*(item(span) for item in items), strict=True)


def _difference_in_groups(difference: PairDifference) -> OverGroups:
    names = {field: repeat(name) for field, name in _names(difference).items()}
    warnings = warnings_in_groups(difference.result)
    return lambda span: records({**names, **sliced(_figures(difference), span), "warnings": warnings(span)})


def _model_in_groups(name: str, slices: Slices) -> OverGroups:
    metrics = metrics_in_groups(slices)
    return lambda span: records({"name": repeat(name), "metrics": metrics(span)})


def comparison_table(comparison: Comparison) -> "pa.Table":
    first = comparison.evaluations[0]
    differences = comparison.slices or comparison.differences
    group_of, place_of = np.divmod(np.arange(np.size((first.slices or first).n) * len(differences)), len(differences))
    names = list(map(_names, differences))
    figures = list(map(_figures, differences))
    columns = {field: taken(texts([each[field] for each in names]), place_of) for field in names[0]}
    for field in figures[0]:
        cells = np.stack([each[field] for each in figures], axis=-1).ravel()
        columns[field] = integers(cells) if field in OCCASIONAL else cells
    warnings = warning_codes(comparison.warnings, [each.result for each in differences], place_of, group_of)
    return grouped_table(columns, first, group_of, warnings)


def model_values(comparison: Comparison) -> Iterator["pa.Table"]:
    """Each model's value in a column of its own, where there are no groups."""
    if not (first := comparison.evaluations[0]).slices:
        values = {each.model.name: [result.value for result in each.results] for each in comparison.evaluations}
        yield table_of({"metric": [result.scorer.key for result in first.results]}, values)


def comparison_warnings(comparison: Comparison) -> Iterator[tuple[str, Notice]]:
    results = (each.result for each in comparison.slices or comparison.differences)
    return subjects(comparison.warnings, ((result.scorer.key, result.warnings) for result in results))
