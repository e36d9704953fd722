"""The slices that a search found and the rows that `worst` lists, as JSON, as a table and as a picture."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from scoreline.core.errors import Notice
from scoreline.core.inference.search.losses import Inquiry
from scoreline.core.inference.search.search import Findings
from scoreline.core.inference.worst import WorstRows
from scoreline.writers.documents import counts_of, result_document
from scoreline.writers.formats import ENCODER, records
from scoreline.writers.plots.look import Look, Phrase, heading
from scoreline.writers.plots.scene import Figure, Scene, View, empty_panel
from scoreline.writers.plots.slices import SlicePlot
from scoreline.writers.tables import subjects, table_of
from scoreline.writers.tidy import Block, codes_of, figures_of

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


def _head(inquiry: Inquiry) -> dict[str, Any]:
    whole = inquiry.whole
    head = {"metric": whole.scorer.key, **counts_of(inquiry.evaluation), **result_document(whole)}
    return head | {"warnings": [*inquiry.warnings, *whole.warnings]}


def findings_document(findings: Findings) -> dict[str, Any]:
    slices = [
        {"where": each.where, "description": description(each.where), **counts_of(each)}
        | result_document(each.result)
        | {name: getattr(each, name) for name in FIGURES}
        for each in findings.slices
    ]
    return _head(findings) | {"over": findings.over, "slices": slices}


def findings_table(findings: Findings) -> "pa.Table":
    slices = findings.slices
    # The result of all the rows comes first and is cut off, so that a table with no slices has its columns too.
    figures = figures_of([Block(result, result) for result in (findings.whole, *(each.result for each in slices))], 1)
    kinds = dict.fromkeys(FIGURES, float) | dict.fromkeys(counts_of(findings.evaluation), int)
    columns = {
        "slice": [description(each.where) for each in slices],
        "metric": [findings.whole.scorer.key] * len(slices),
        **{name: column[1:] for name, column in figures.items()},
        **{name: np.array([getattr(each, name) for each in slices], kind) for name, kind in kinds.items()},
        "where": [ENCODER.encode(each.where).decode() for each in slices],
        "warnings": [codes_of([*findings.warnings, *each.result.warnings]) for each in slices],
    }
    return table_of(columns)


def findings_warnings(findings: Findings) -> Iterator[tuple[str, Notice]]:
    own = ((description(each.where), each.result.warnings) for each in findings.slices)
    return subjects(findings.warnings + findings.whole.warnings, own)


def worst_document(worst: WorstRows) -> dict[str, Any]:
    cells = records(worst.cells) if worst.cells else repeat({})
    return _head(worst) | worst.counts | {"rows": records({**worst.figures, "cells": cells})}


def worst_table(worst: WorstRows) -> "pa.Table":
    cells = {f"cells.{name}" if name in worst.figures else name: each for name, each in worst.cells.items()}
    return table_of(worst.figures, cells)


def worst_counts(worst: WorstRows) -> Iterator["pa.Table"]:
    if worst.counts:
        yield table_of({name: [count] for name, count in {"n": worst.n, **worst.counts}.items()})


def worst_warnings(worst: WorstRows) -> Iterator[tuple[str, Notice]]:
    return subjects(worst.warnings + worst.whole.warnings, ())


NONE_FOUND = "No slice is clearly weaker than the other rows."


def weak_slices(findings: Findings, look: Look) -> tuple[Figure, Scene]:
    scene = Scene.of([findings.evaluation], look)
    title = f"Where {heading(scene.scorer.key)} is worst"
    if not findings.slices:
        return Figure(title, [empty_panel(NONE_FOUND, look.size(400, 120), look)]), scene
    views = [View("", {"slice": Phrase(description(each.where))}, each.n, [each.result]) for each in findings.slices]
    scene = replace(scene, slices=views)
    return replace(SlicePlot().draw(scene), title=title), scene
