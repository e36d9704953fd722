"""Whether predicted probabilities match observed frequencies: in bins, and by a fitted line."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Interval, Len

from scoreline.core.arrays import Floats, whole
from scoreline.core.engine.declaration import Family, Formula, Options
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.engine.summaries.base import Sample, Summarised, Term, Unbatched
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.methods import SkewedT
from scoreline.core.limits import BINS
from scoreline.core.tasks.classification.bands import CalibrationBand
from scoreline.core.tasks.classification.classes import BINARY, ONE_LABEL, Classes
from scoreline.core.tasks.classification.intervals import CalibrationGaps, class_sizes
from scoreline.core.tasks.classification.metrics.averaging import (
    ONE_SIDE,
    EachClass,
    PosLabel,
    by_class,
    each_of_many,
    reported_classes,
)
from scoreline.core.tasks.classification.reliability import (
    EPSILON,
    ODDS_BINS,
    CalibrationBins,
    LocalLines,
    Recalibration,
    forecasts,
    has_certain,
)
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.thresholds import check_scored, counts_of

family = Family("classification", columns=("y_true", "y_score"))
of_each_class = Family("classification", columns=("y_true", "y_score"), apply=by_class, implied=each_of_many)

BinCount: TypeAlias = Annotated[int, Interval(ge=1, le=10_000), "The number of bins. Each includes its upper edge."]
Edges: TypeAlias = Annotated[
    list[Annotated[float, Interval(ge=0, le=1)]] | None,
    Len(1, 10_001),
    "The edges of the bins, ascending, in place of `n_bins` and `strategy`. 0 and 1 may be left out.",
]
Strategy: TypeAlias = Annotated[
    Literal["auto", "uniform", "quantile"],
    "Bins of equal width (`uniform`) or equal weight (`quantile`). "
    "`auto` takes equal widths, or about equal weights if one bin would hold more than half of the rows.",
]

CROWDED = 0.5 + 1e-12
"""Errors of opposite sign cancel within a bin, so one that holds most rows hides even a reversed model."""


def require_probabilities(sample: Sample[Classes], code: int) -> None:
    """Refuses scores that are not, with the first bad row. Counts that an interval draws have no rows to check."""
    if (not sample.context.unit_scores or sample.context.score_axes == 2) and not isinstance(sample, Summarised):
        _bins(sample, code, 1, "uniform", None)


def _bins(
    sample: Sample[Classes], target: Target, n_bins: int, strategy: str, edges: list[float] | None
) -> CalibrationBins:
    if isinstance(target, int):
        check_scored(sample.context, target)
    if edges is None:
        return sample.summary(CalibrationBins, target=target, bins=n_bins, strategy=strategy)
    if any(low >= high for low, high in pairwise(edges)):
        raise Invalid("invalid_option", "Each value of bins must be above the one before it.", "bins")
    inner = tuple(edge for edge in edges if 0 < edge < 1)
    return sample.summary(CalibrationBins, target=target, bins=inner, strategy="edges")


def _chosen_bins(sample: Sample[Classes], options: Options) -> tuple[CalibrationBins, Floats | None]:
    """The bins of a calibration error; and if `auto` gave up equal widths, the share of the rows in the fullest."""
    context = sample.context
    n_bins, strategy, edges = (options[name] for name in ("n_bins", "strategy", "bins"))
    target: Target = "top"
    if context.binary or context.score_axes < 2:
        target = reported_classes(context, "binary", context.pos_label)[0]
    found = _bins(sample, target, n_bins, "uniform" if strategy == "auto" else strategy, edges)
    share = found.weight.max(axis=-1) / found.weight.sum(axis=-1)
    if strategy != "auto" or edges or n_bins == 1 or not (share > CROWDED).any():
        return found, None
    if share.ndim:
        raise Unbatched
    return _bins(sample, target, ODDS_BINS, "odds", None).joined(n_bins), share


def _over_bins(
    formula: Formula,
    sample: Sample[Classes],
    *,
    n_bins: BinCount = 10,
    strategy: Strategy = "auto",
    bins: Edges = None,
) -> Outcome:
    found, crowded = _chosen_bins(sample, formula.options)
    outcome = Outcome(value := formula(found))
    if strategy == "auto" and not bins:
        outcome.details = {"binning": np.full(value.shape, "uniform" if crowded is None else "quantile", object)}
    if crowded is not None:
        message = (
            f"The bins have about equal weight, since one of equal width would hold {crowded:.1%} of the rows "
            "and hide errors that cancel."
        )
        outcome.warnings = (Notice("quantile_bins", message),)
    return outcome


MEAN_GAP = CalibrationGaps(of="mean", bins=lambda sample, options: _chosen_bins(sample, options)[0])


def _has_fixed_edges(options: Options) -> bool:
    return options["strategy"] == "uniform" or options["bins"] is not None


@family.metric(
    shapes=ONE_LABEL,
    apply=_over_bins,
    better="lower",
    bounds=(0, 1),
    aliases={"ece": {}},
    interval=MEAN_GAP,
    batched=_has_fixed_edges,
    grouped=True,
)
def expected_calibration_error(bins: CalibrationBins) -> Floats:
    """Expected calibration error: the weighted mean over bins of |mean probability - observed frequency|.

    Naeini and others (2015) define it. It is taken of the positive class's probability, or among more than two classes,
    of each row's top class.
    """
    return np.asarray(np.abs(bins.expected - bins.observed).sum(axis=-1) / bins.weight.sum(axis=-1))


@family.metric(
    shapes=ONE_LABEL,
    apply=_over_bins,
    better="lower",
    bounds=(0, 1),
    aliases={"mce": {}},
    interval=replace(MEAN_GAP, of="largest"),
    batched=_has_fixed_edges,
    grouped=True,
)
def maximum_calibration_error(bins: CalibrationBins) -> Floats:
    """Maximum calibration error: the largest |mean probability - observed frequency| of a bin.

    The bins are those of `expected_calibration_error`. A bin with few rows can decide it by chance.
    """
    return np.asarray(np.fmax.reduce(np.abs(bins.expected - bins.observed) / bins.weight, axis=-1))


@family.metric(
    shapes=BINARY,
    better="lower",
    bounds=(0, None),
    undefined="an outcome occurs in a bin that gives it no chance",
    weighted=False,
    batched=False,
    merging=_has_fixed_edges,
)
def hosmer_lemeshow(
    sample: Sample[Classes],
    *,
    n_bins: BinCount = 10,
    strategy: Annotated[Literal["uniform", "quantile"], "Bins of equal width, or of equal weight."] = "quantile",
    bins: Edges = None,
    pos_label: PosLabel = None,
) -> Outcome:
    """Hosmer-Lemeshow statistic (1980): Σ (observed - expected)² / (expected · (1 - expected / n)) over bins.

    Its `table` has the `p_value`, which takes rows as independent. There are as many `degrees_of_freedom` as bins with
    rows, since the model was not fitted to them; on training rows there would be two fewer.
    """
    from scipy.special import chdtrc

    found = _bins(sample, reported_classes(sample.context, "binary", pos_label)[0], n_bins, strategy, bins)
    gaps = found.observed - found.expected
    variances = found.expected * (1 - found.expected / found.weight)
    counted = (variances > 0) | (gaps != 0)
    statistic = np.sum(gaps[counted] ** 2 / variances[counted], keepdims=True)
    freedom = counted.sum(keepdims=True)
    table: Table = {"statistic": statistic, "degrees_of_freedom": freedom, "p_value": chdtrc(freedom, statistic)}
    return Outcome(statistic[0], table=table)


@of_each_class.metric(totals=("weight",), band=CalibrationBand())
def calibration_curve(
    sample: Sample[Classes],
    code: int,
    *,
    n_bins: BinCount = 5,
    strategy: Annotated[
        Literal["uniform", "quantile", "smooth"],
        "Bins of equal width, bins of equal weight, or a local linear regression at up to 100 points.",
    ] = "uniform",
    bins: Edges = None,
    span: Annotated[
        float, Interval(ge=0.05, le=1), "For `smooth`: the share of the data that each point is fitted to."
    ] = 0.4,
    average: EachClass = None,
) -> Outcome:
    """Calibration curve: mean_score, fraction_positive and weight, for each bin with rows or each smoothed point."""
    if average != "binary":
        BINS.check((len(bins) if bins else n_bins) * sample.context.listed, "bins" if bins else "n_bins")
    if strategy == "smooth" and not bins:
        require_probabilities(sample, code)
        lines = LocalLines.of(counts_of(sample, code), span)
        return Outcome(
            curve={"mean_score": lines.scores, "fraction_positive": lines.fitted, "weight": whole(lines.weight)}
        )
    weight, expected, observed = _bins(sample, code, n_bins, strategy, bins).filled()
    return Outcome(
        curve={"mean_score": expected / weight, "fraction_positive": observed / weight, "weight": whole(weight)}
    )


@of_each_class.metric(merging=False)
def brier_decomposition(sample: Sample[Classes], code: int) -> Outcome:
    """Brier score decomposition: Brier score = `calibration` + `refinement`.

    The refinement is the score after isotonic recalibration (Dimitriadis, Gneiting and Jordan 2021).
    """
    from scipy.optimize import isotonic_regression

    require_probabilities(sample, code)
    counts = counts_of(sample, code)
    total = counts.positives + counts.negatives
    positive = counts.positive / total
    negative = counts.negative / total
    weight = np.maximum(positive + negative, np.finfo(np.float64).tiny)
    fit = isotonic_regression(positive / weight, weights=weight, increasing=False).x
    score, refinement = (positive @ (1 - guess) ** 2 + negative @ guess**2 for guess in (counts.scores, fit))
    return Outcome(table={"calibration": np.array([max(score - refinement, 0)]), "refinement": np.array([refinement])})


CLIPPED = Notice("clipped", "Probabilities of 0 or 1 have no logit. They count as -36.04 and 36.04, and weigh heavily.")


FITTED = SkewedT(light_tails=True, classes=class_sizes)


def outcome_and_forecast(rows: ClassRows, *, target: int) -> Floats:
    return np.array(forecasts(rows, target), np.float64).T


def is_certain(rows: ClassRows, *, target: int) -> Floats:
    if not has_certain(rows, target):
        return np.broadcast_to(0.0, len(rows))
    probabilities = forecasts(rows, target)[1]
    return np.asarray((probabilities < EPSILON) | (probabilities > 1 - EPSILON))


def _fitted(sample: Sample[Classes], code: int, *, fixed_slope: bool) -> Outcome:
    fit = sample.summary(Recalibration, target=code, fixed_slope=fixed_slope)
    certain = sample.summary(Mean, term=Term(is_certain, (("target", code),)))
    return Outcome(fit.value, warnings=(CLIPPED,) if certain.total.any() else ())


@of_each_class.metric(undefined=ONE_SIDE, batched=False, merging=False, interval=FITTED)
def calibration_intercept(sample: Sample[Classes], code: int) -> Outcome:
    """Calibration intercept: the a of logit(risk) = a + logit(y_score), by unpenalised maximum likelihood.

    It is also called calibration in the large. It is 0 when calibrated, and below 0 when the probabilities are too
    high.
    """
    return _fitted(sample, code, fixed_slope=True)


@of_each_class.metric(
    undefined="the scores of the two classes do not overlap, or are all equal",
    batched=False,
    merging=False,
    interval=FITTED,
)
def calibration_slope(sample: Sample[Classes], code: int) -> Outcome:
    """Calibration slope: the b of logit(risk) = a + b logit(y_score), by unpenalised maximum likelihood (Cox 1958).

    It is 1 when calibrated, and below 1 when the probabilities are too extreme, as those of an overfitted model are.
    """
    return _fitted(sample, code, fixed_slope=False)


@of_each_class.metric(bounds=(0, None), undefined="every probability is 0", interval=replace(FITTED, scale="log"))
def observed_expected_ratio(sample: Sample[Classes], code: int) -> Outcome:
    """Observed to expected ratio: positives / Σ probability, over all rows. It is 1 when calibrated."""
    sums = sample.summary(Mean, term=Term(outcome_and_forecast, (("target", code),))).total
    return Outcome(sums[..., 0] / sums[..., 1])
