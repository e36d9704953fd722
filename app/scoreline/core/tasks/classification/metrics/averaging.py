"""Runs a binary formula, on counts or over all thresholds, for one class, for each, or averaged over them."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Label, mean_of_weighed
from scoreline.core.engine.declaration import Formula, Options
from scoreline.core.engine.outcome import Outcome, Table, notices, notices_by_cause, stack
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import Confusion, confusion_of, row_counts
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.thresholds import ThresholdCounts, counts_of

NO_POSITIVES = "the class has no true rows"
ONE_SIDE = "the class has no true rows, or has them all"

Average: TypeAlias = Annotated[
    Literal["binary", "micro", "macro", "weighted", "samples", "none"] | None,
    "How classes combine: `binary` reports the positive class, `micro` pools all, `macro` takes their plain mean, "
    "`weighted` weighs them by support, `samples` averages over multilabel rows, and `none` lists them in `values`. "
    "By default `binary` for two classes and `macro` otherwise.",
]
PosLabel: TypeAlias = Annotated[Label | None, "The class to report. By default the request's positive class."]
Threshold: TypeAlias = Annotated[float | None, "Predict the positive class where `y_score` is at least this."]
ZeroDivision: TypeAlias = Annotated[
    Literal[0, 1, "nan", "warn"],
    "What 0/0 counts as. `warn` gives null, and 0 inside an average, with a warning. `nan` leaves it out of averages.",
]


def scorer_names(name: str) -> dict[str, Options]:
    return {f"{name}_{average}": {"average": average} for average in ("micro", "macro", "weighted", "samples")}


def on_any_confusion(formula: Formula, sample: Sample[Classes], *, threshold: Threshold = None) -> Outcome:
    context = sample.context
    return Outcome(formula(confusion_of(sample, threshold), context), warnings=_despite_labels(formula, context))


def on_all_classes(formula: Formula, sample: Sample[Classes], *, threshold: Threshold = None) -> Outcome:
    context = sample.context
    value = formula(sample.summary(Confusion, threshold=threshold), context)
    return Outcome(value, warnings=_despite_labels(formula, context))


def _despite_labels(formula: Formula, context: Classes) -> tuple[Notice, ...]:
    """For a result that is not confined to the classes in `labels`."""
    if not context.left_out:
        return ()
    message = f"{formula.metric.name} counts {quote_some(context.left_out)} too, although labels leaves that out."
    return (Notice("unused_option", message),)


def on_confusion(formula: Formula, sample: Sample[Classes], *, threshold: Threshold = None) -> Outcome | Floats:
    result: Outcome | Floats = formula(sample.summary(Confusion, threshold=threshold), sample.context)
    return result


def on_positive_class(
    formula: Formula, sample: Sample[Classes], *, pos_label: PosLabel = None, threshold: Threshold = None
) -> Outcome | Floats:
    counts = confusion_of(sample, threshold).classes
    result: Outcome | Floats = formula(counts[sample.context.code(pos_label)])
    return result


def macro_average(formula: Formula, sample: Sample[Classes], *, threshold: Threshold = None) -> Outcome:
    return over_classes(formula, sample, average="macro", threshold=threshold)


def over_classes(
    formula: Formula,
    sample: Sample[Classes],
    *,
    average: Average = None,
    pos_label: PosLabel = None,
    zero_division: ZeroDivision = "warn",
    threshold: Threshold = None,
) -> Outcome:
    context = sample.context
    if average == "samples":
        require_multilabel(context, "average")
        term = Term(_of_row_counts, (("formula", formula.term), ("threshold", threshold)))
        return over_rows(formula, sample, term, zero_division)

    counts = confusion_of(sample, threshold).classes
    fill: Callable[[Floats], Floats] = np.asarray
    if isinstance(zero_division, int):
        fill = lambda values: np.where(np.isnan(values), float(zero_division), values)  # noqa: E731
    if average == "binary":
        warnings = _despite_labels(formula, context) if pos_label in context.left_out else ()
        return Outcome(fill(formula(counts[context.code(pos_label)])), warnings=warnings)
    counts = counts[: context.listed]
    if average == "micro":
        return Outcome(fill(formula(counts.pooled())))
    values = fill(formula(counts))
    if average == "none":
        return Outcome(values=values)

    weights = counts.positives if average == "weighted" else np.ones_like(values)
    if zero_division == "nan":
        weights = weights * ~np.isnan(values)
    elif zero_division == "warn":
        weights = weights * (counts.positives + counts.fp > 0)
    outcome = mean_counting_zero(formula, context, values, weights)
    return Outcome(fill(np.asarray(outcome.value)), warnings=outcome.warnings)


def mean_counting_zero(formula: Formula, context: Classes, values: Floats, weights: Floats) -> Outcome:
    """The mean over classes, in which an undefined class counts 0 and is named in a warning."""
    undefined: Bools = np.isnan(values)
    mean = (np.where(undefined, 0, values) * weights).sum(axis=-1) / weights.sum(axis=-1)
    counted = undefined & (weights > 0)
    metric = formula.metric

    def message(classes: Bools) -> str:
        return f"{metric.name} counts as 0 for {named(context, classes)}: it is undefined when {metric.undefined}."

    return Outcome(mean, warnings=notices_by_cause(counted.any(axis=-1), "undefined", counted, message))


def named(context: Classes, classes: Bools) -> str:
    return quote_some(context.labels[code] for code in np.flatnonzero(classes))


def over_rows(formula: Formula, sample: Sample[Classes], term: Term, zero_division: int | str) -> Outcome:
    """The mean of a term over multilabel rows."""
    means = sample.summary(Mean, term=Term(_split_undefined, (("term", term),))).mean
    known = means[..., 0]
    defined = means[..., 1]
    undefined = means[..., 2]
    if zero_division == "nan":
        return Outcome(known / defined)
    value = np.minimum(known + undefined * (zero_division == 1), 1)
    if zero_division != "warn":
        return Outcome(value)
    message = f"{formula.metric.name} counts as 0 for some rows: it is undefined when {formula.metric.undefined}."
    return Outcome(value, warnings=notices(undefined > 0, "undefined", message))


def require_multilabel(context: Classes, option: str) -> None:
    if not context.multilabel:
        detail = f"This choice of {option} works across the labels of a row, so y_true must be a 0/1 matrix."
        raise Invalid("invalid_option", detail, option)


def _of_row_counts(rows: ClassRows, formula: Term, threshold: float | None) -> Floats:
    values: Floats = formula(row_counts(rows, threshold))
    return values


def _split_undefined(rows: ClassRows, term: Term) -> Floats:
    values = term.of(rows)
    undefined = np.isnan(values)
    return np.stack([np.where(undefined, 0, values), ~undefined, undefined]).T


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
    tables = []
    size = 0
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
