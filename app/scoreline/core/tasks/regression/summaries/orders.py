"""How far the order of the predictions agrees with the truth."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.summaries.arithmetic import quotient, scale_of
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.statistic import Statistic, rescaled
from scoreline.core.pairs import Levels, Pairs, balance
from scoreline.core.tasks.regression.rows import RegressionRows


class OfEachOutput(Statistic):
    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights) -> Self:
        truths, predictions = (np.atleast_2d(column.T) for column in (rows.truth, rows.prediction))
        sorts = rows.memo(cls, lambda: list(map(cls.sort, truths, predictions)))
        parts = [cls.of(sort, weights) for sort in sorts]
        return parts[0] if rows.context.outputs == 1 else cls.of_each(parts)

    @staticmethod
    @abstractmethod
    def sort(truth: Floats, prediction: Floats) -> Any:
        """The work that needs no weights."""

    @classmethod
    @abstractmethod
    def of(cls, sort: Any, weights: Weights) -> Self: ...


class KendallTau(OfEachOutput):
    @staticmethod
    def sort(truth: Floats, prediction: Floats) -> Pairs:
        return Pairs.of(truth, prediction)

    @classmethod
    def of(cls, sort: Pairs, weights: Weights) -> Self:
        scaled, factor = (None, 1.0) if weights is None else rescaled(weights, len(sort.order))
        net, first, second = sort.totals(scaled)
        spread = np.sqrt(first * second)
        tau = np.clip(quotient(net, spread), -1, 1)

        def influence(slope: Floats) -> Floats:
            own, in_first = np.add(sort.below(scaled), sort.mirrored().below(scaled))
            untied = in_first / first + sort.unlike_in_second(scaled) / second
            return np.asarray((own / spread - tau / 2 * untied) * (slope * factor))

        return cls(tau, influence)


class NormalizedGini(OfEachOutput):
    """The sum over pairs of the gap in truth, signed by the order of the predictions, over the same unsigned."""

    @staticmethod
    def sort(truth: Floats, prediction: Floats) -> tuple[Floats, Levels, Levels]:
        ideal = Levels.of(truth)
        # Only gaps matter. Measured from the middle, they keep their digits beside a large offset.
        gaps = truth / 2 - truth[ideal.order[len(truth) // 2]] / 2
        return gaps / scale_of(gaps), Levels.of(prediction), ideal

    @classmethod
    def of(cls, sort: tuple[Floats, Levels, Levels], weights: Weights) -> Self:
        truth, *orders = sort
        scaled, factor = rescaled(weights, len(truth))
        amounts = scaled * truth
        reached, best = (np.vecdot(each.totals(amounts), balance(each.totals(scaled))) for each in orders)
        varies = np.count_nonzero(orders[1].totals(scaled), axis=-1) > 1
        gini = np.where(varies, np.clip(reached / best, -1, 1), np.nan)

        def influence(slope: Floats) -> Floats:
            own, ideal = (truth * each.balance(scaled) - each.balance(amounts) for each in orders)
            return np.asarray((own - gini * ideal) * (slope * factor / best))

        return cls(gini, influence)


@dataclass(frozen=True)
class Accumulation(Summary):
    """The weight and the truth that are reached at each distinct prediction, from the lowest up."""

    predictions: Floats
    weight: Floats
    amount: Floats

    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights) -> Self:
        rows.context.require_one_output("A Lorenz curve")
        rows.require_above("y_true", rows.truth, 0, "A Lorenz curve", or_equal=True)
        levels, scaled = rows.memo(cls, lambda: Levels.of(rows.prediction)), rescaled(weights, len(rows))[0]
        weight, amount = levels.totals(scaled), levels.totals(scaled * (rows.truth / scale_of(rows.truth)))
        kept = slice(None) if weight.all() else weight > 0
        return cls(rows.prediction[levels.examples[kept]], weight[kept].cumsum(), amount[kept].cumsum())
