"""Means of a loss or a gain that each row's scores earn."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, Options
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import RATIO, SCORE, SHARE_OF_ROWS, SKEWED_T, SKILL, Score
from scoreline.core.tasks.classification.classes import ONE_LABEL, Classes
from scoreline.core.tasks.classification.confusion import Support, sum_of_others
from scoreline.core.tasks.classification.metrics.agreement import Normalize
from scoreline.core.tasks.classification.metrics.rates import replaced
from scoreline.core.tasks.classification.rows import ClassRows

family = Family("classification", columns=("y_true", "y_score"), shapes=ONE_LABEL, better="lower", bounds=(0, None))

EPSILON = float(np.finfo(np.float64).eps)
ONE_CLASS = "only one class is true"


def true_probabilities(rows: ClassRows) -> Floats:
    """The probability given to each row's true class."""

    def pick() -> Floats:
        scores = _distributions(rows)
        if scores.ndim == 1:
            return np.abs(~rows.is_positive - scores)
        return scores[rows.truth] if rows.context.multilabel else rows.true_scores

    return rows.memo(true_probabilities, pick)


def _distributions(rows: ClassRows) -> Floats:
    """As in scikit-learn, a one-hot y_true stands for one class a row."""
    if rows.context.multilabel and (several := rows.truth.sum(axis=1) != 1).any():
        detail = "This metric needs one class a row, so a y_true matrix must have exactly one 1 in each row."
        raise Invalid("not_multilabel", detail, "y_true", int(several.argmax()))
    return rows.distributions


def surprise(rows: ClassRows) -> Floats:
    return -np.log(np.clip(true_probabilities(rows), EPSILON, 1 - EPSILON))


def clipping(rows: ClassRows) -> Floats:
    probabilities = true_probabilities(rows)
    return np.asarray((probabilities < EPSILON) | (probabilities > 1 - EPSILON))


def squared_error(rows: ClassRows) -> Floats:
    scores = _distributions(rows)
    if scores.ndim == 1:
        errors = rows.is_positive.astype(np.float64)
        errors -= scores
        errors *= errors
        errors *= 2
        return errors
    errors = scores - rows.indicators
    return np.asarray(np.einsum("ij,ij->i", errors, errors))


def hinge(rows: ClassRows) -> Floats:
    scores = rows.scores
    if scores.ndim == 1:
        rows.require_two_classes()
        margins = scores * (2.0 * rows.is_positive - 1)
    else:
        margins = rows.true_scores - _best_other(rows)
    return np.maximum(1 - margins, 0)


def _best_other(rows: ClassRows) -> Floats:
    """NumPy reduces short rows slowly, so the classes lead."""
    others = rows.scores.T.copy()
    others[rows.truth, np.arange(len(rows))] = -np.inf
    return np.asarray(others.max(axis=0))


def top_k_hit(
    rows: ClassRows, *, k: Annotated[int, Ge(1), "How many of the highest-scored classes count."] = 2
) -> Floats:
    scores = rows.scores
    context = rows.context
    if scores.ndim == 1:
        rows.require_two_classes()
        middle = 0.5 if context.unit_scores else 0.0
        ahead = np.where(rows.is_positive, scores < middle, scores > middle)
        tied = 1 + (scores == middle)
    else:
        own = rows.true_scores[:, None]
        ahead, tied = (np.einsum("ij->i", beats, dtype=np.intp) for beats in (scores > own, scores == own))
    return np.asarray(np.clip((min(k, len(context.known)) - ahead.astype(np.float64)) / tied, 0, 1))


@family.metric(interval=replace(SKEWED_T, light_tails=True))
def log_loss(
    loss: Annotated[Mean, surprise], clipped: Annotated[Mean, clipping], *, normalize: Normalize = True
) -> Outcome:
    """Log loss: the mean of -ln(the probability of the true class), which is clipped to [2.2e-16, 1 - 2.2e-16]."""
    message = "Probabilities of 0 or 1 were clipped by 2.2e-16; a true class given probability 0 costs 36.04."
    warnings = notices(clipped.total > 0, "clipped", message)
    return Outcome(loss.mean if normalize else loss.total, warnings=warnings)


@family.metric(better="higher", bounds=(None, 1), undefined=ONE_CLASS, interval=replace(SKILL, light_tails=True))
def d2_log_loss(loss: Annotated[Mean, surprise], clipped: Annotated[Mean, clipping], support: Support) -> Outcome:
    """D² of the log loss: 1 - log loss / that of always predicting the class shares. It is McFadden's pseudo-R²."""
    shares = support.shares
    entropy = -(shares * np.log(np.clip(shares, EPSILON, 1 - EPSILON))).sum(axis=-1)
    several = np.count_nonzero(shares, axis=-1) > 1
    return Outcome(np.where(several, 1 - loss.mean / entropy, np.nan), warnings=log_loss(loss, clipped).warnings)


def _halved(context: Classes, scale_by_half: bool | Literal["auto"]) -> bool:
    return (context.score_axes == 1 or context.listed < 3) if scale_by_half == "auto" else scale_by_half


def _within_one(context: Classes, options: Options) -> Method | None:
    return Score(bounds=(0, 1)) if _halved(context, options["scale_by_half"]) else None


@family.metric(bounds=(0, 2), aliases={"brier_score": {}}, interval=Score(instead=_within_one))
def brier_score_loss(
    error: Annotated[Mean, squared_error],
    context: Classes,
    *,
    scale_by_half: Annotated[bool | Literal["auto"], "Halve the sum; `auto` does so for two classes."] = "auto",
) -> Floats:
    """Brier score: the mean over rows of Σ (probability - outcome)², summed over the classes (Brier 1950)."""
    return error.mean / 2 if _halved(context, scale_by_half) else error.mean


@family.metric(better="higher", bounds=(None, 1), undefined=ONE_CLASS, interval=SKILL)
def d2_brier(error: Annotated[Mean, squared_error], support: Support) -> Floats:
    """Brier skill score: 1 - Brier score / that of always predicting the class shares."""
    return replaced(1 - error.mean / (support.shares * sum_of_others(support.shares)).sum(axis=-1), None)


@family.metric(interval=SKEWED_T)
def hinge_loss(loss: Annotated[Mean, hinge]) -> Floats:
    """Hinge loss: the mean of max(0, 1 - margin).

    In a matrix, the margin is the true class's score less the best other one (Crammer and Singer 2001).
    """
    return loss.mean


@family.metric(better="higher", bounds=(0, 1), example={"k": 1}, interval=SHARE_OF_ROWS)
def top_k_accuracy(hits: Annotated[Mean, top_k_hit], *, normalize: Normalize = True) -> Floats:
    """Top-k accuracy: the share of rows whose true class is among the `k` highest scores.

    It is averaged over all orders of tied scores.
    """
    return hits.mean if normalize else hits.total


@family.metric(undefined=ONE_CLASS, interval=replace(RATIO, light_tails=True))
def normalized_entropy(
    loss: Annotated[Mean, surprise], clipped: Annotated[Mean, clipping], support: Support
) -> Outcome:
    """Normalized entropy: log loss / that of always predicting the class shares (He and others 2014)."""
    explained = d2_log_loss(loss, clipped, support)
    return Outcome(1 - np.asarray(explained.value), warnings=explained.warnings)


def cumulative_error(rows: ClassRows) -> Floats:
    rows.require_one_label()
    scores = rows.distributions
    if scores.ndim == 1:
        return squared_error(rows) / 2
    reached, total = np.zeros((2, len(rows)))
    for code in range(scores.shape[1] - 1):
        reached += scores[:, code]
        total += (reached - (rows.truth <= code)) ** 2
    return np.asarray(np.minimum(total / (scores.shape[1] - 1), 1))


@family.metric(bounds=(0, 1), aliases={"rps": {}}, interval=SCORE)
def ranked_probability_score(error: Annotated[Mean, cumulative_error]) -> Floats:
    """Ranked probability score: the mean of Σ (cumulative probability - cumulative outcome)² / (classes - 1).

    It is scaled as in yardstick, after Epstein (1969). The classes are ordered as the columns of `y_score` are, so a
    near miss costs less. For two it is the Brier score.
    """
    return error.mean
