"""The influence of each row on the areas under ROC and precision-recall curves, and DeLong's interval."""

import math

import numpy as np

from app.core import work
from app.core.arrays import Floats, Weights, total_weight, weighted_sum
from app.core.intervals.evidence import Evidence, effective
from app.core.intervals.shapes import Ends, critical
from app.core.metrics.calls import Call
from app.core.resampling import by_case, placements, run_weights
from app.core.rows.classification import ClassRows, Target


def area_influence(call: Call, area: str, weights: Weights, rows: ClassRows) -> Floats:
    frame, average = rows.frame, call.options["average"]
    of_class = _concordance if area == "concordance" else _precision
    if average == "micro":
        return np.asarray(of_class(rows, weights, "pooled")[1].reshape(len(rows), -1).sum(axis=1))
    if average == "binary":
        code, positive = frame.code(call.options["pos_label"]), frame.pos_label
        if frame.score_axes == 1 and code != frame.code(positive):
            rows = ClassRows(frame, np.where(rows.is_positive, code, frame.code(positive)), None, -rows.scores)
            code = frame.code(positive)
        return of_class(rows, weights, code)[1]

    influence, shift, total, mean = np.zeros(len(rows)), np.zeros(len(rows)), 0.0, 0.0
    for code in range(frame.listed):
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


def _concordance(rows: ClassRows, weights: Weights, target: Target) -> tuple[float, Floats]:
    is_positive, placed = rows.problem(target)[0], placements(rows, weights, target)
    cases = weights if weights is None or target != "pooled" else np.repeat(weights, rows.frame.listed)
    positives, negatives = weighted_sum(is_positive, cases), weighted_sum(~is_positive, cases)
    value = float(weighted_sum(placed, cases) / total_weight(len(placed), cases))
    return value, (placed - value) / np.where(is_positive, positives, negatives)


def _precision(rows: ClassRows, weights: Weights, target: Target) -> tuple[float, Floats]:
    """A case changes the precision at its own score and at every lower one."""
    positive, negative = run_weights(rows, weights, target)
    hits = np.cumsum(positive)
    reached = np.maximum(hits + np.cumsum(negative), np.finfo(np.float64).tiny)
    precision, leverage = hits / reached, positive / reached
    value = float(positive @ precision / hits[-1])
    gain, loss = (np.cumsum((leverage * side)[::-1])[::-1] for side in (1 - precision, precision))
    return value, by_case(rows, target, precision - value + gain, -loss) / hits[-1]


def delong(call: Call, value: float, evidence: Evidence, level: float) -> Ends:
    """DeLong, DeLong and Clarke-Pearson (1988). Under weights, each class has its effective number of rows."""
    rows, weights, squares = evidence.observations.rows, evidence.row_sample(1).weights, evidence.row_sample(2).weights
    assert isinstance(rows, ClassRows)
    code = rows.frame.code(call.options["pos_label"])
    influence, is_positive = _concordance(rows, weights, code)[1], rows.problem(code)[0]
    variance = 0.0
    for members in (is_positive, ~is_positive):
        size = effective(weighted_sum(members, weights), weighted_sum(members, squares))
        variance += float(weighted_sum(members * influence**2, squares) * size / (size - 1)) if size > 1 else math.nan
    reach = critical(level) * math.sqrt(variance)
    return value - reach, value + reach
