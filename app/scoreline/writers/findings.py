"""The slices that a search found, as JSON, as a table and as a picture."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.errors import Notice
from scoreline.core.inference.search.search import Findings
from scoreline.writers.documents import counts_of, present, result_document
from scoreline.writers.formats import ENCODER
from scoreline.writers.plots.look import Look, Phrase, heading
from scoreline.writers.plots.scene import Figure, Scene, View, empty_panel
from scoreline.writers.plots.slices import SlicePlot
from scoreline.writers.tables import array, texts
from scoreline.writers.tidy import Block, codes_of, figures_of, table_of

if TYPE_CHECKING:
    import pyarrow as pa

FIGURES = ("rest", "gap", "gap_low", "gap_high", "p_adjusted")


def description(where: Mapping[str, Any]) -> str:
    return " and ".join(_condition(name, test) for name, test in where.items())


def _condition(name: str, test: object) -> str:
    if test is None:
        return f"{name} is missing"
    if not isinstance(test, dict):
        return f"{name} = {str(test).lower() if isinstance(test, bool) else test}"
    if len(test) == 2:
        return f"{test['gte']} ≤ {name} < {test['lt']}"
    return f"{name} ≥ {test['gte']}" if "gte" in test else f"{name} < {test['lt']}"


def findings_document(findings: Findings) -> dict[str, Any]:
    evaluation = findings.evaluation
    (whole,) = findings.evaluation.results
    slices = [
        present(where=each.where, description=description(each.where), **counts_of(each))
        | result_document(each.result)
        | {name: getattr(each, name) for name in FIGURES}
        for each in findings.slices
    ]
    head = {"metric": whole.scorer.key, **counts_of(evaluation), **result_document(whole)}
    return head | {"warnings": [*evaluation.warnings, *whole.warnings], "over": findings.over, "slices": slices}


def findings_table(findings: Findings) -> "pa.Table":
    slices = findings.slices
    (whole,) = findings.evaluation.results
    # The result of all the rows comes first and is cut off, so that a table with no slices has its columns too.
    figures = figures_of([Block(result, result) for result in (whole, *(each.result for each in slices))], 1)
    kinds = dict.fromkeys(FIGURES, float) | dict.fromkeys(counts_of(findings.evaluation), int)
    columns = {
        "slice": texts([description(each.where) for each in slices]),
        "metric": texts([whole.scorer.key] * len(slices)),
        **{name: column[1:] for name, column in figures.items()},
        **{name: array(np.array([getattr(each, name) for each in slices], kind)) for name, kind in kinds.items()},
        "where": texts([ENCODER.encode(each.where).decode() for each in slices]),
        "warnings": texts([codes_of([*findings.evaluation.warnings, *each.result.warnings]) for each in slices]),
    }
    return table_of(columns)


def findings_warnings(findings: Findings) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in (*findings.evaluation.warnings, *findings.evaluation.results[0].warnings))
    yield from ((description(each.where), notice) for each in findings.slices for notice in each.result.warnings)


NONE_FOUND = "No slice is clearly weaker than the other rows."


def weak_slices(findings: Findings, look: Look) -> tuple[Figure, Scene]:
    scene = Scene.of([findings.evaluation], look)
    title = f"Where {heading(scene.scorer.key)} is worst"
    if not findings.slices:
        return Figure(title, [empty_panel(NONE_FOUND, look.size(400, 120), look)]), scene
    views = [View("", {"slice": Phrase(description(each.where))}, each.n, [each.result]) for each in findings.slices]
    scene = replace(scene, slices=views)
    return replace(SlicePlot().draw(scene), title=title), scene
