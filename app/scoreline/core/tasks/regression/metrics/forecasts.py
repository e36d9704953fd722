"""Scores of predicted distributions and of prediction intervals."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.arithmetic import BLOCK_CELLS
from scoreline.core.engine.summaries.magnitudes import Magnitude
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, quote
from scoreline.core.inference.intervals.methods import SHARE_OF_ROWS, SKEWED_T
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS
from scoreline.core.tasks.regression.rows import BOUNDS, RegressionRows

family = Family(
    "regression", shapes=("flat",), columns=("y_true", *BOUNDS), better="lower", bounds=(0, None), interval=SKEWED_T
)

Quantiles: TypeAlias = Annotated[
    list[float] | None, "The quantile that each column of y_pred predicts, such as `[0.1, 0.5, 0.9]`."
]
SYMMETRY = 1e-9


def _errors(rows: RegressionRows) -> Floats:
    """Predicted minus true, with a column for each quantile or member."""
    rows.context.require_one_output("A score of a predicted distribution")
    return np.subtract(required(rows.y_pred, "y_pred").reshape(len(rows), -1), rows.truth[:, None])


def _twice_pinball(rows: RegressionRows, quantiles: Sequence[float]) -> Floats:
    errors, levels = _errors(rows), np.array(quantiles)
    if not ((levels > 0) & (levels < 1)).all() or len(set(quantiles)) < len(levels):
        raise Invalid("invalid_option", "quantiles takes distinct numbers between 0 and 1, such as 0.9.", "quantiles")
    if len(levels) != errors.shape[1]:
        detail = f"quantiles has {len(levels)} numbers but y_pred has {errors.shape[1]} values in a row."
        raise Invalid("length_mismatch", detail, "quantiles")
    excess = np.maximum(errors, 0)
    errors -= excess
    return np.asarray((excess @ (1 - levels) - errors @ levels) * (2 / len(levels)))


def _ensemble_score(rows: RegressionRows, fair: bool) -> Floats:
    """Over sorted members, the mean distance between two of them is a weighted sum."""
    errors = _errors(rows)
    size = errors.shape[1]
    if fair and size == 1:
        raise Invalid("invalid_option", "fair needs an ensemble of at least 2 members in each row of y_pred.", "fair")
    spread = (2 * np.arange(size) - (size - 1)) / (size * (size - fair))
    scores, step = np.empty(len(errors)), max(4 * BLOCK_CELLS // size, 1)
    for start in range(0, len(errors), step):
        block = np.array(errors[start : start + step], order="C")
        block.sort()
        scores[start : start + step] = np.abs(block) @ np.full(size, 1 / size) - block @ spread
    return np.maximum(scores, 0)


def distribution_loss(
    rows: RegressionRows,
    *,
    quantiles: Quantiles = None,
    fair: Annotated[bool, "Score the distribution that an ensemble was drawn from, whatever its size."] = False,
) -> Floats:
    if quantiles is None:
        return _ensemble_score(rows, fair)
    if fair:
        raise Invalid("conflicting_options", "fair is for an ensemble, and y_pred holds quantiles.", "fair")
    return _twice_pinball(rows, quantiles)


def intervals_loss(rows: RegressionRows, *, quantiles: Quantiles = None) -> Floats:
    if quantiles is None:
        detail = "weighted_interval_score needs quantiles: the one that each column of y_pred predicts."
        raise Invalid("missing_option", detail, "quantiles")
    losses, levels = _twice_pinball(rows, quantiles), np.sort(quantiles)
    if (np.abs(levels + levels[::-1] - 1) > SYMMETRY).any():
        detail = "quantiles must pair up into central intervals, as 0.1 and 0.9 do. For any others, ask for crps."
        raise Invalid("invalid_option", detail, "quantiles")
    return losses


def ends(rows: RegressionRows) -> tuple[Floats, Floats]:
    rows.context.require_one_output("A score of prediction intervals")
    lower, upper = required(rows.bounds, "y_lower", "Send y_lower and y_upper.").T
    if (crossed := lower > upper).any() and (row := rows.first_with_weight(crossed)) is not None:
        detail = f"y_lower holds {quote(float(lower[row]))}, above y_upper's {quote(float(upper[row]))}."
        raise Invalid("out_of_domain", f"{detail} Put the ends of each interval in order.", "y_lower", row)
    return lower, upper


def is_inside(rows: RegressionRows) -> Floats:
    lower, upper = ends(rows)
    return ((lower <= rows.truth) & (rows.truth <= upper)).astype(np.float64)


def width(rows: RegressionRows) -> Floats:
    lower, upper = ends(rows)
    return upper - lower


def interval_loss(
    rows: RegressionRows,
    *,
    alpha: Annotated[float, Interval(gt=0, lt=1), "The share of rows that should fall outside: 0.1 for 90% intervals."],
) -> Floats:
    lower, upper = ends(rows)
    miss = np.minimum(np.maximum(rows.truth, lower), upper)
    miss -= rows.truth
    np.abs(miss, out=miss)
    miss *= 2 / alpha
    miss += upper - lower
    return miss


@family.metric(columns=COLUMNS, aliases={"continuous_ranked_probability_score": {}})
def crps(losses: Annotated[Magnitude, distribution_loss]) -> Floats:
    """The continuous ranked probability score of the ensemble in each row of y_pred.

    With `quantiles`, it is twice their mean pinball loss, which nears it as they become many and evenly spaced.
    """
    return losses.mean


@family.metric(columns=COLUMNS, aliases={"wis": {}}, example={"quantiles": [0.5]})
def weighted_interval_score(losses: Annotated[Magnitude, intervals_loss]) -> Floats:
    """The scores of the central intervals in `quantiles` and the error of the median, weighted as by Bracher et al.

    It equals twice the mean pinball loss of those quantiles.
    """
    return losses.mean


@family.metric(better=None, bounds=(0, 1), interval=SHARE_OF_ROWS)
def interval_coverage(inside: Annotated[Mean, is_inside]) -> Floats:
    """The share of rows with y_lower ≤ y_true ≤ y_upper."""
    return np.minimum(inside.mean, 1)


@family.metric()
def interval_width(widths: Annotated[Magnitude, width]) -> Floats:
    """The mean of y_upper - y_lower."""
    return widths.mean


@family.metric(aliases={"interval_score": {}}, example={"alpha": 0.2})
def winkler_score(losses: Annotated[Magnitude, interval_loss]) -> Floats:
    """The mean of each interval's width, plus 2 / `alpha` times the distance by which y_true lies outside it."""
    return losses.mean
