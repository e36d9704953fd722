"""How closely the predictions follow the truth, in value or in order."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights, or_ones, row_weights
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import MAX_POINTS, MaxPoints, Outcome, Table, thin
from scoreline.core.engine.summaries.arithmetic import quotient, scale_of
from scoreline.core.engine.summaries.base import Statistic
from scoreline.core.engine.summaries.distribution import Distribution, RankMoments
from scoreline.core.engine.summaries.means import Comoments
from scoreline.core.inference.intervals.methods import CORRELATION
from scoreline.core.pairs import Levels, Pairs, balance
from scoreline.core.tasks.regression.rows import COLUMNS, RegressionRows, over_outputs, pairs, prediction

CORRELATIONS = Family(
    "regression",
    columns=COLUMNS,
    better="higher",
    bounds=(-1, 1),
    undefined="the target or the prediction is constant",
    apply=over_outputs,
    interval=CORRELATION,
)


@CORRELATIONS.metric()
def pearson_correlation(both: Annotated[Comoments, pairs]) -> Floats:
    """Pearson's r: the covariance of y_true and y_pred / the product of their standard deviations."""
    return _bounded(both.covariance, np.sqrt(both.left.second * both.right.second))


@CORRELATIONS.metric(blind_to="order")
def spearman_correlation(ranks: Annotated[RankMoments, pairs]) -> Floats:
    """Spearman's rho: Pearson's r of the ranks of y_true and y_pred. Tied values share their mean rank."""
    return _bounded(ranks.covariance, np.sqrt(ranks.left * ranks.right))


@CORRELATIONS.metric(undefined="the target and the prediction are the same constant")
def concordance_correlation(both: Annotated[Comoments, pairs]) -> Floats:
    """Lin's concordance (1989): 2 covariance / (the two variances + the squared gap between the means), ddof 0."""
    scale = np.maximum(both.left.scale, both.right.scale)
    left = both.left.measured(scale)
    right = both.right.measured(scale)
    covariance = both.covariance * (both.left.scale / scale) * (both.right.scale / scale)
    return _bounded(2 * covariance, left.second + right.second + left.gap(right) ** 2)


def _bounded(covariance: Floats, spread: Floats) -> Floats:
    return np.clip(quotient(covariance, spread), -1, 1)


def _sorted_outputs(rows: RegressionRows, sort: Callable[[Floats, Floats], Any]) -> list[Any]:
    """The work on the truth and prediction of each output that needs no weights."""
    return rows.memo(sort, lambda: list(map(sort, np.atleast_2d(rows.truth.T), np.atleast_2d(rows.prediction.T))))


class KendallTau(Statistic):
    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights) -> Self:
        return cls.of_each([cls.of(each, weights) for each in _sorted_outputs(rows, Pairs.of)])

    @classmethod
    def of(cls, pairs: Pairs, weights: Weights) -> Self:
        net, first, second = pairs.totals(weights)
        spread = np.sqrt(first * second)
        tau = _bounded(net, spread)

        def influence(slope: Floats) -> Floats:
            own, in_first = np.add(pairs.below(weights), pairs.mirrored().below(weights))
            totals = pairs.second.totals(or_ones(weights, len(own)))
            untied = in_first / first + (totals.sum() - totals[pairs.second.codes]) / second
            return np.asarray((own / spread - tau / 2 * untied) * slope)

        return cls(tau, influence)


def _gaps_and_orders(truth: Floats, prediction: Floats) -> tuple[Floats, Levels, Levels]:
    ideal = Levels(truth)
    # Only gaps matter. Measured from the middle, they keep their digits beside a large offset.
    gaps = truth / 2 - truth[ideal.order[len(truth) // 2]] / 2
    return gaps / scale_of(gaps), Levels(prediction), ideal


class NormalizedGini(Statistic):
    """The sum over pairs of the gap in truth, signed by the order of the predictions, over the same unsigned."""

    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights) -> Self:
        own = or_ones(weights, len(rows))
        return cls.of_each([cls.of(own, *each) for each in _sorted_outputs(rows, _gaps_and_orders)])

    @classmethod
    def of(cls, weights: Floats, truth: Floats, *orders: Levels) -> Self:
        amounts = weights * truth
        reached, best = (np.vecdot(each.totals(amounts), balance(each.totals(weights))) for each in orders)
        varies = np.count_nonzero(orders[1].totals(weights), axis=-1) > 1
        gini = np.where(varies, _bounded(reached, best), np.nan)

        def influence(slope: Floats) -> Floats:
            own, ideal = (truth * each.balance(weights) - each.balance(amounts) for each in orders)
            return np.asarray((own - gini * ideal) * (slope / best))

        return cls(gini, influence)


def amounts(rows: RegressionRows) -> Floats:
    rows.context.require_one_output("A Lorenz curve")
    rows.require_above("y_true", rows.truth, 0, "A Lorenz curve", or_equal=True)
    return rows.truth / scale_of(rows.truth)


@CORRELATIONS.metric(aliases={"kendalltau": {}}, blind_to="order")
def kendall_tau(pairs: KendallTau) -> Floats:
    """Kendall's tau-b: (concordant - discordant pairs) / the geometric mean of each column's untied pairs."""
    return pairs.value


@CORRELATIONS.metric(undefined="the target is constant", blind_to="order")
def normalized_gini(gini: NormalizedGini) -> Floats:
    """The normalized Gini index: the area between the Lorenz curve and the diagonal / that of a perfect order.

    Tied predictions count as the mean over their orders. With exposure as `sample_weight`, y_true is a rate.
    """
    return gini.value


@CORRELATIONS.metric(
    shapes=("flat",),
    better=None,
    bounds=(None, None),
    apply=None,
    interval=None,
    batched=False,
    undefined="every target is 0",
)
def lorenz_curve(
    actual: Annotated[Distribution, amounts],
    predicted: Annotated[Distribution, prediction],
    *,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    """The Lorenz curve: the `fraction` of the weight with y_pred up to each `threshold`, and its `share` of y_true."""
    levels = Levels(predicted.values)
    weights = or_ones(row_weights(actual.weights), len(actual.values))
    totals = {"fraction": levels.totals(weights), "share": levels.totals(weights * actual.values)}
    kept = slice(None) if totals["fraction"].all() else totals["fraction"] > 0
    curve: Table = {"threshold": np.append(-np.inf, predicted.values[levels.examples[kept]])}
    for name, each in totals.items():
        reached = np.append(0, each[kept].cumsum())
        curve[name] = reached / reached[-1]
    return Outcome(curve=thin(curve, ("fraction", "share"), max_points))
