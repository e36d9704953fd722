"""How closely the predictions follow the target."""

from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.comoments import Comoments
from scoreline.core.engine.summaries.distribution import RankMoments
from scoreline.core.inference.intervals.methods import CORRELATION
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS, over_outputs
from scoreline.core.tasks.regression.rows import pairs

family = Family(
    "regression",
    columns=COLUMNS,
    better="higher",
    bounds=(-1, 1),
    undefined="the target or the prediction is constant",
    apply=over_outputs,
    interval=CORRELATION,
)


@family.metric()
def pearson_correlation(both: Annotated[Comoments, pairs]) -> Floats:
    """The covariance of y_true and y_pred / the product of their standard deviations."""
    return _bounded(both.covariance, np.sqrt(both.left.second * both.right.second))


@family.metric(blind_to="order")
def spearman_correlation(ranks: Annotated[RankMoments, pairs]) -> Floats:
    """The Pearson correlation of the ranks of y_true and y_pred. Tied values share their mean rank."""
    return _bounded(ranks.covariance, np.sqrt(ranks.left * ranks.right))


@family.metric(undefined="the target and the prediction are the same constant")
def concordance_correlation(both: Annotated[Comoments, pairs]) -> Floats:
    """Lin's coefficient: 2 covariance / (the sum of the variances + the squared gap between the means), with ddof 0."""
    scale = np.maximum(both.left.scale, both.right.scale)
    left, right = both.left.measured(scale), both.right.measured(scale)
    covariance = both.covariance * (both.left.scale / scale) * (both.right.scale / scale)
    return _bounded(2 * covariance, left.second + right.second + left.gap(right) ** 2)


def _bounded(covariance: Floats, spread: Floats) -> Floats:
    return np.clip(quotient(covariance, spread), -1, 1)
