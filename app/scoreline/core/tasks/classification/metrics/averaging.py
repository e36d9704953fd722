"""Runs a binary formula, on counts or over all thresholds, for one class, for each, or averaged over them."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Label, mean_of_weighed
from scoreline.core.engine.declaration import Formula, Options
from scoreline.core.engine.outcome import Outcome, Table, notices, stack, undefined_in
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import (
    Confusion,
    MultilabelConfusion,
    Threshold,
    confusion_of,
    row_counts,
)
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.thresholds import ThresholdCounts, check_scored, counts_of

NO_POSITIVES = "the class has no true rows"
ONE_SIDE = "the class has no true rows, or has them all"

Average: TypeAlias = Annotated[
    Literal["binary", "micro", "macro", "weighted", "samples", "none"] | None,
    "How classes combine: `binary` reports the positive class, `micro` pools all, `macro` takes their plain mean, "
    "`weighted` weighs them by support, `samples` averages over multilabel rows, and `none` lists them in `values`. "
    "By default `binary` for two classes and `macro` otherwise.",
]
EachClass: TypeAlias = Annotated[
    Literal["binary", "none"] | None,
    "`binary` reports the positive class; `none` lists each class against the rest, as more than two get.",
]
PosLabel: TypeAlias = Annotated[Label | None, "The class to report. By default the request's positive class."]
ZeroDivision: TypeAlias = Annotated[
    Literal[0, 1, "nan", "warn"],
    "What 0/0 counts as. `warn` gives null, and 0 inside an average, with a warning. `nan` leaves it out of averages.",
]


def scorer_names(name: str) -> dict[str, Options]:
    return {f"{name}_{average}": {"average": average} for average in ("micro", "macro", "weighted", "samples")}


def on_all_classes(formula: Formula, sample: Sample[Classes], *, threshold: Threshold = None) -> Outcome:
    is_multilabel = sample.context.multilabel and formula.metric.takes("multilabel")
    confusion = sample.summary(MultilabelConfusion if is_multilabel else Confusion, threshold=threshold)
    return Outcome(formula(confusion), warnings=_despite_labels(formula, sample.context))


def _despite_labels(formula: Formula, context: Classes) -> tuple[Notice, ...]:
    """For a result that is not confined to the classes in `labels`."""
    if not context.left_out:
        return ()
    message = f"{formula.metric.name} counts {quote_some(context.left_out)} too, although labels leaves that out."
    return (Notice("unused_option", message),)


def on_positive_class(
    formula: Formula, sample: Sample[Classes], *, pos_label: PosLabel = None, threshold: Threshold = None
) -> Outcome | Floats:
    result: Outcome | Floats = formula(confusion_of(sample, threshold).classes[sample.context.code(pos_label)])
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

    def fill(values: Floats) -> Floats:
        return np.where(np.isnan(values), zero_division, values) if isinstance(zero_division, int) else values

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
    metric = formula.metric

    def message(classes: Bools) -> str:
        return f"{metric.name} counts as 0 for {named(context, classes)}: it is undefined when {metric.undefined}."

    return Outcome(mean, warnings=undefined_in(undefined & (weights > 0), message))


def named(context: Classes, classes: Bools) -> str:
    return quote_some(context.labels[code] for code in np.flatnonzero(classes))


def over_rows(formula: Formula, sample: Sample[Classes], term: Term, zero_division: int | str) -> Outcome:
    """The mean of a term over multilabel rows."""
    means = sample.summary(Mean, term=Term(_split_undefined, (("term", term),))).mean
    known, defined, undefined = np.moveaxis(means, -1, 0)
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
    mean: Callable[[Floats, Floats], Outcome] | None = None,
) -> Outcome:
    """`mean` combines the values of the classes, given their weights. By default it is undefined if any of those is."""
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
    if mean:
        return mean(values, weights)

    def message(classes: Bools) -> str:
        cause = f"it is undefined for {named(sample.context, classes)}, where {ONE_SIDE}"
        return f'The average has no value: {cause}. "average": "none" lists the others.'

    return Outcome(mean_of_weighed(values, weights), warnings=undefined_in(np.isnan(values) & (weights > 0), message))


def row_term(formula: Term, context: Classes) -> Term:
    require_multilabel(context, "average")
    return Term(_among_labels, (("formula", formula),))


def _among_labels(rows: ClassRows, formula: Term) -> Floats:
    return rows.memo(ThresholdCounts.of_each_row, lambda: ThresholdCounts.of_each_row(rows)).measure(formula)


def over_scored_classes(
    formula: Formula, sample: Sample[Classes], *, average: Average = None, pos_label: PosLabel = None
) -> Outcome:
    return averaged(formula.term, sample, average, pos_label)


def on_scored_class(formula: Formula, sample: Sample[Classes], *, pos_label: PosLabel = None) -> Outcome:
    (code,) = reported_classes(sample.context, "binary", pos_label)
    outcome: Outcome = formula(counts_of(sample, code))
    return outcome


def each_of_many(options: Options, context: Classes) -> Options:
    has_many = context.score_axes == 2 and not context.binary and options["pos_label"] is None
    return {"average": "none"} if has_many else {}


def by_class(
    formula: Callable[[Sample[Classes], int], Outcome],
    sample: Sample[Classes],
    *,
    average: EachClass = None,
    pos_label: PosLabel = None,
) -> Outcome:
    """Calls a formula with the code of each reported class. Their values are listed, and their tables are stacked."""
    context = sample.context
    outcomes = []
    size = 0
    for code in reported_classes(context, average, pos_label):
        check_scored(context, code)
        outcomes.append(formula(sample, code))
        size += outcomes[-1].size
        REPLY_VALUES.check(size, "max_points")
    if average == "binary":
        return outcomes[0]
    joined = Outcome(warnings=tuple(dict.fromkeys(notice for each in outcomes for notice in each.warnings)))
    if curves := [each.curve for each in outcomes if each.curve]:
        joined.curve = stack("label", context.labels, curves)
    elif tables := [each.table for each in outcomes if each.table]:
        joined.table = stack("label", context.labels, tables)
    else:
        joined.values = np.stack([np.asarray(each.value) for each in outcomes], axis=-1)
    return joined


def curves(
    draw: Callable[[ThresholdCounts], Table],
    sample: Sample[Classes],
    *,
    average: Average = None,
    pos_label: PosLabel = None,
) -> Outcome:
    """The curve of each reported class, and beside several, that of all (row, class) pairs pooled."""

    def of_class(sample: Sample[Classes], code: int) -> Outcome:
        return Outcome(curve=draw(counts_of(sample, code)))

    outcome = by_class(of_class, sample, average="binary" if average == "binary" else "none", pos_label=pos_label)
    if average not in ("binary", "none"):
        outcome.averages = stack("average", ["micro"], [draw(sample.summary(ThresholdCounts, target="pooled"))])
    return outcome
