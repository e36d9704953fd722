"""A comparison as JSON, and its differences as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.compare import Comparison, Contest
from scoreline.core.inference.comparison.differences import Difference
from scoreline.writers.arrow import array, numbers, texts
from scoreline.writers.documents import by_key, counts_of, present
from scoreline.writers.encoding import Deferred
from scoreline.writers.tidy import codes_of, key_columns, table_of

if TYPE_CHECKING:
    import pyarrow as pa


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    slices, overall = comparison.slices or [], comparison.overall

    def part(span: slice) -> list[Any]:
        return [{"key": key, **counts_of(contest), **_contest(contest)} for key, contest in slices[span]]

    size = len(overall.differences) * len(fields(Difference))
    return present(
        **counts_of(overall, comparison),
        labels=comparison.labels,
        options=comparison.tester,
        warnings=comparison.warnings,
        **_contest(overall),
        groups=Deferred(len(slices), part, size) if slices else None,
    )


def _contest(contest: Contest) -> dict[str, Any]:
    models = [{"name": model.name, "metrics": by_key(model.results)} for model in contest.models]
    return {"differences": contest.differences, "models": models}


def comparison_table(comparison: Comparison) -> "pa.Table":
    contests = _contests(comparison)
    owners = np.repeat(np.arange(len(contests)), len(comparison.overall.differences))
    differences = [difference for contest in contests for difference in contest.differences]
    names = [field.name for field in fields(Difference) if field.name != "warnings"]
    columns = {name: array([getattr(each, name) for each in differences]) for name in names}
    counts = list(map(counts_of, contests)) if comparison.groups else [counts_of(comparison.overall, comparison)]
    columns |= {name: numbers(np.array([each[name] for each in counts])[owners]) for name in counts[0]}
    columns["warnings"] = texts([codes_of([*comparison.warnings, *each.warnings]) for each in differences])
    return table_of(columns, key_columns(comparison.groups, owners))


def comparison_warnings(comparison: Comparison) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in comparison.warnings)
    for contest in _contests(comparison):
        yield from ((each.metric, notice) for each in contest.differences for notice in each.warnings)


def _contests(comparison: Comparison) -> Sequence[Contest]:
    return [contest for _, contest in comparison.slices] if comparison.slices else [comparison.overall]
