"""Whether predicted risks are too high, too low, too extreme or too timid."""

from dataclasses import replace
from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, Formula
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.methods import SkewedT
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.intervals.methods import class_sizes
from scoreline.core.tasks.classification.metrics.averaging import ONE_SIDE, PosLabel
from scoreline.core.tasks.classification.metrics.calibration import each_of_many
from scoreline.core.tasks.classification.metrics.scored import reported_classes
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.calibration import forecasts
from scoreline.core.tasks.classification.summaries.recalibration import EPSILON, Recalibration, has_certain
from scoreline.core.tasks.classification.summaries.thresholds import check_scored

OneOrEach: TypeAlias = Annotated[
    Literal["binary", "none"] | None,
    "`binary` reports the positive class; `none` lists each class against the rest, as more than two get.",
]
CLIPPED = Notice("clipped", "Probabilities of 0 or 1 have no logit. They count as -36.04 and 36.04, and weigh heavily.")


def _by_class(
    formula: Formula, sample: Sample[Classes], *, average: OneOrEach = None, pos_label: PosLabel = None
) -> Outcome:
    outcomes: list[Outcome] = []
    for code in reported_classes(sample.context, average, pos_label):
        check_scored(sample.context, code)
        outcomes.append(formula(sample, code))
    if average == "binary":
        return outcomes[0]
    warnings = tuple(dict.fromkeys(notice for outcome in outcomes for notice in outcome.warnings))
    return Outcome(values=np.stack([np.asarray(outcome.value) for outcome in outcomes], axis=-1), warnings=warnings)


family = Family("classification", columns=("y_true", "y_score"), apply=_by_class, implied=each_of_many)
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


@family.metric(undefined=ONE_SIDE, batched=False, merging=False, interval=FITTED)
def calibration_intercept(sample: Sample[Classes], code: int) -> Outcome:
    """The a of logit(risk) = a + logit(y_score), by unpenalised maximum likelihood: calibration in the large.

    It is 0 when calibrated, and below 0 when the probabilities are too high.
    """
    return _fitted(sample, code, fixed_slope=True)


@family.metric(
    undefined="the scores of the two classes do not overlap, or are all equal",
    batched=False,
    merging=False,
    interval=FITTED,
)
def calibration_slope(sample: Sample[Classes], code: int) -> Outcome:
    """The b of logit(risk) = a + b logit(y_score), by unpenalised maximum likelihood.

    It is 1 when calibrated, and below 1 when the probabilities are too extreme, as those of an overfitted model are.
    """
    return _fitted(sample, code, fixed_slope=False)


@family.metric(bounds=(0, None), undefined="every probability is 0", interval=replace(FITTED, scale="log"))
def observed_expected_ratio(sample: Sample[Classes], code: int) -> Outcome:
    """The number of positives over the sum of their probabilities on all rows. It is 1 when calibrated."""
    sums = sample.summary(Mean, term=Term(outcome_and_forecast, (("target", code),))).total
    return Outcome(sums[..., 0] / sums[..., 1])
