"""Runs a formula over threshold counts for one class, for each, or averaged over them."""

from collections.abc import Callable

import numpy as np

from scoreline.core.arrays import Bools, Floats, Label, mean_of_weighed
from scoreline.core.engine.declaration import Formula
from scoreline.core.engine.outcome import Outcome, Table, notices_by_cause, stack
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.metrics.averaging import ONE_SIDE, Average, PosLabel, named, require_multilabel
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts, counts_of


def reported_classes(context: Classes, average: str | None, pos_label: Label | None) -> range:
    required(context.score_axes or None, "y_score", "This metric works on scores, not on predicted classes.")
    if average == "binary":
        code = context.code(pos_label)
        return range(code, code + 1)
    return range(context.listed)


def averaged(
    formula: Term,
    sample: Sample[Classes],
    average: str | None,
    pos_label: Label | None,
    mean: Callable[[Floats, Floats], Outcome],
) -> Outcome:
    """`mean` combines the values of the classes, given their weights."""
    codes = reported_classes(sample.context, average, pos_label)
    if average == "binary":
        return Outcome(counts_of(sample, codes[0]).measure(formula))
    if average == "micro":
        return Outcome(sample.summary(ThresholdCounts, target="pooled").measure(formula))
    if average == "samples":
        return Outcome(sample.summary(Mean, term=row_term(formula, sample.context)).mean)
    classes = [counts_of(sample, code) for code in codes]
    values = np.stack([counts.measure(formula) for counts in classes], axis=-1)
    if average == "none":
        return Outcome(values=values)
    support = np.stack([counts.positives for counts in classes], axis=-1)
    weights = support if average == "weighted" else np.ones_like(values)
    outcome = mean(values, weights)
    culprits = np.isnan(values) & (weights > 0)

    def message(classes: Bools) -> str:
        cause = f"it is undefined for {named(sample.context, classes)}, where {ONE_SIDE}"
        return f'The average has no value: {cause}. "average": "none" lists the others.'

    outcome.warnings = outcome.warnings or notices_by_cause(culprits.any(axis=-1), "undefined", culprits, message)
    return outcome


def strict_mean(values: Floats, weights: Floats) -> Outcome:
    """Undefined if any class with weight is."""
    return Outcome(mean_of_weighed(values, weights))


def row_term(formula: Term, context: Classes) -> Term:
    require_multilabel(context, "average")
    return Term(_among_labels, (("formula", formula),))


def _among_labels(rows: ClassRows, formula: Term) -> Floats:
    return rows.memo(ThresholdCounts.of_each_row, lambda: ThresholdCounts.of_each_row(rows)).measure(formula)


def over_scored_classes(
    formula: Formula, sample: Sample[Classes], *, average: Average = None, pos_label: PosLabel = None
) -> Outcome:
    return averaged(formula.term, sample, average, pos_label, strict_mean)


def on_scored_class(formula: Formula, sample: Sample[Classes], *, pos_label: PosLabel = None) -> Outcome:
    (code,) = reported_classes(sample.context, "binary", pos_label)
    outcome: Outcome = formula(counts_of(sample, code))
    return outcome


def by_class(context: Classes, average: str | None, pos_label: Label | None, draw: Callable[[int], Table]) -> Table:
    """The positive class's table, or those of all classes stacked."""
    tables, size = [], 0
    for code in reported_classes(context, average, pos_label):
        tables.append(draw(code))
        size += Outcome(table=tables[-1]).size
        REPLY_VALUES.check(size, "max_points")
    return tables[0] if average == "binary" else stack("label", context.labels, tables)


def curves(
    draw: Callable[[ThresholdCounts], Table], sample: Sample[Classes], average: str | None, pos_label: Label | None
) -> Outcome:
    """The curve of each reported class, and beside several, that of all (row, class) pairs pooled."""
    curve = by_class(sample.context, average, pos_label, lambda code: draw(counts_of(sample, code)))
    if average in ("binary", "none"):
        return Outcome(curve=curve)
    pooled = draw(sample.summary(ThresholdCounts, target="pooled"))
    return Outcome(curve=curve, averages=stack("average", ["micro"], [pooled]))


def curves_of_classes(
    formula: Formula, sample: Sample[Classes], *, average: Average = None, pos_label: PosLabel = None
) -> Outcome:
    return curves(formula, sample, average, pos_label)
