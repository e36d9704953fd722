"""The rows that harm a metric most, or on which one model lost most against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, weighted_sum
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.groups import key_values
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.search.losses import Inquiry, first_rows, steady, worsening
from scoreline.core.inference.versus import weight_behind

BLOCK = 1 << 15
DERIVATIVE_ERROR = 1e-9
"""Influence is a numerical derivative, good to this share of the greatest."""


@dataclass(frozen=True)
class WorstRows(Inquiry):
    """Its evaluation is of the first model."""

    figures: dict[str, Any]
    """Arrays with a value for each row that is listed: its `index`, its `loss`, and whatever else is known."""

    cells: dict[str, list[Any]]
    counts: dict[str, int]
    """Over all the rows."""


def worst_rows(
    evaluations: Sequence[Evaluation], columns: Mapping[str, Column], places: Ints, top: int, among: Bools | None = None
) -> WorstRows:
    """Of one model or two. `columns` have the rows as sent, whose `places` in their table become `index`.

    `among` marks the observations to choose from. Their losses are still those within all the rows.
    """
    first = evaluations[0]
    observations = first.observations
    weights = 1.0 if observations.own_weights is None else observations.own_weights
    loss, excess = _losses(first)
    figures: dict[str, Any] = {"loss": loss}
    counts = {}
    if len(evaluations) == 2:
        figures["other_loss"] = _losses(evaluations[1])[0]
        excess = _cleaned(loss - figures["other_loss"], np.abs(loss).max())
        # A pseudo-value moves with the value of all, even on a row that both models predict alike.
        scorer = first.results[0].scorer
        one, other = (each.observations.rows.swappable(scorer.metric.columns, scorer.options) for each in evaluations)
        if one and other and one.predictions.shape == other.predictions.shape and len(one.predictions) == len(loss):
            excess *= (one.predictions != other.predictions).reshape(len(loss), -1).any(axis=1)
        is_listed = excess * weights > 0
        for name, is_counted in (("n_fixed", excess * weights < 0), ("n_broken", is_listed)):
            counts[name] = int(weighted_sum(is_counted, observations.repeats))
    else:
        is_listed = (excess > 0) | (loss > 0)
    if observations.repeats is None and (is_suspect := observations.rows.suspects()) is not None:
        figures["suspect"] = is_suspect
        counts["n_suspect"] = int(is_suspect.sum())
    if observations.own_weights is not None:
        excess *= weights
        is_listed &= observations.own_weights > 0
    chosen = _greatest(excess, is_listed if among is None else is_listed & among, top)
    rows = chosen if (firsts := first_rows(first)) is None else firsts[chosen]
    cells = {}
    for name, column in steady(columns, first, len(places), "show").items():
        values, codes = key_values(column.take(rows)) if len(rows) else ([], rows)
        cells[name] = [values[code] for code in codes]
    listed = {name: each[chosen] for name, each in figures.items()}
    return WorstRows(first, {"index": places[rows], **listed}, cells, counts)


def _losses(evaluation: Evaluation) -> tuple[Floats, Floats]:
    """Each observation's loss, and how far that lies above the loss of all.

    A loss is Tukey's pseudo-value, the value plus n times the influence, which for a mean is the row's own term. Where
    higher is better, it is how far that falls short of the best value, or of 0 if there is no best.
    """
    (whole,) = evaluation.results
    observations = evaluation.observations
    evidence = Evidence(observations)
    if (pulls := worsening(whole, evidence)) is None:
        return np.zeros(observations.rows.size), np.zeros(observations.rows.size)
    share = weight_behind(whole, observations) / all_rows(observations.sample)
    excess = np.multiply(pulls, share * all_rows(evidence.powered()), out=pulls)
    overall = whole.value or 0
    if whole.scorer.better == "higher":
        overall = np.nan_to_num(whole.scorer.range[1], posinf=0) - overall
    size = max(excess.max(), -excess.min(), abs(overall))
    loss = _cleaned(overall + _cleaned(excess, size), size)
    if share < 1 - DERIVATIVE_ERROR and excess.any():
        # A row outside a rate's denominator, as a negative is for recall, has no loss.
        loss[excess == 0] = 0
    return loss, excess


def _cleaned(values: Floats, size: float) -> Floats:
    """So that a row that is right has a loss of exactly 0, and one that is wrong of 1. It changes `values`."""
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        whole = block.round() + 0.0
        np.copyto(block, whole, where=np.abs(block - whole) <= DERIVATIVE_ERROR * min(size, 1))
    return values


def _greatest(values: Floats, among: Bools, top: int) -> Ints:
    """Equal ones come in the order of the table."""
    # The first block sets a bar that few of the later rows reach.
    early = np.sort(values[:BLOCK][among[:BLOCK]])
    places = np.flatnonzero(among & (values >= early[-top]) if len(early) >= top else among)
    if len(places) > top:
        places = places[values[places] >= np.partition(values[places], -top)[-top]]
    return places[np.argsort(-values[places], kind="stable")[:top]]
