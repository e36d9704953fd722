"""The influence of each row on the areas under ROC and precision-recall curves."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Bools, Floats, Weights, weighted_sum
from scoreline.core.engine.scorers import Scorer
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.placements import by_case, run_placements, run_weights


@dataclass(frozen=True, eq=False)
class AreaInfluence:
    scorer: Scorer
    area: str
    evidence: Evidence
    side: int | None = None
    """A column of `sides_of`, to count only its rows."""

    def __call__(self, rows: ClassRows) -> Floats:
        influence = area_influence(self.scorer, self.area, self.evidence.row_sample().weights, rows)
        if self.side is None:
            return influence
        return np.asarray(influence * sides_of(rows, rows.context.code(self.scorer.options["pos_label"]))[:, self.side])


def area_influence(scorer: Scorer, area: str, weights: Weights, rows: ClassRows) -> Floats:
    context, average = rows.context, scorer.options["average"]
    of_class = partial(_of_class, area)
    if average == "micro":
        return np.asarray(of_class(rows, weights, "pooled")[1].reshape(len(rows), -1).sum(axis=1))
    if average == "binary":
        code, positive = context.code(scorer.options["pos_label"]), context.pos_label
        if context.score_axes == 1 and code != context.code(positive):
            rows = ClassRows(context, np.where(rows.is_positive, code, context.code(positive)), None, -rows.scores)
            code = context.code(positive)
        return of_class(rows, weights, code)[1]

    influence, shift, total, mean = np.zeros(len(rows)), np.zeros(len(rows)), 0.0, 0.0
    for code in range(context.listed):
        work.checkpoint()
        members = rows.problem(code)[0]
        support = float(weighted_sum(members, weights))
        share = support if average == "weighted" else 1.0
        total += share
        if support > 0:
            value, part = of_class(rows, weights, code)
            influence += share * part
            mean += share * value
            if average == "weighted":
                influence += members * value
                shift += members
    return (influence - shift * (mean / total)) / total


def _of_class(area: str, rows: ClassRows, weights: Weights, target: Target) -> tuple[float, Floats]:
    value, of_positives, of_negatives = run_influence(area, *run_weights(rows, weights, target))
    return value, by_case(rows, target, of_positives, of_negatives)


def run_influence(
    area: str, positive: Floats, negative: Floats, value: float | None = None
) -> tuple[float, Floats, Floats]:
    """The area, unless it is given, and the influence on it of a positive and of a negative at each distinct score."""
    if area == "concordance":
        below, above = run_placements(positive, negative)
        value = float(positive @ below / positive.sum()) if value is None else value
        return value, (below - value) / positive.sum(), (above - value) / negative.sum()
    # A case changes the precision at its own score and at every lower one.
    hits = np.cumsum(positive)
    reached = np.maximum(hits + np.cumsum(negative), np.finfo(np.float64).tiny)
    precision, leverage = hits / reached, positive / reached
    value = float(positive @ precision / hits[-1]) if value is None else value
    gain, loss = (np.cumsum((leverage * side)[::-1])[::-1] for side in (1 - precision, precision))
    return value, (precision - value + gain) / hits[-1], -loss / hits[-1]


def sides_of(rows: ClassRows, code: int) -> Bools:
    """Two columns: whether each row has the class, and whether it lacks it."""
    has = rows.truth[:, code] if rows.context.multilabel else rows.truth == code
    return np.stack([has, ~has]).T
