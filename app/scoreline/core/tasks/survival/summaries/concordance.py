"""Pairs in which one row is known to have outlived the other, and whether the risks agree."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Gt

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.statistic import Statistic, rescaled
from scoreline.core.pairs import Pairs
from scoreline.core.tasks.survival.censoring import Censoring, CensoringTies
from scoreline.core.tasks.survival.rows import SurvivalRows

Horizon = Annotated[float | None, Gt(0), "Only events before this time count. By default, all."]


def _pairs(rows: SurvivalRows) -> Pairs:
    """The rows below an event are those that outlived it, as one that was censored at the same time did."""
    return rows.memo(Pairs, lambda: Pairs.of(rows.event - 2.0 * rows.timeline.codes, rows.risks()))


def _counted(rows: SurvivalRows, horizon: float | None) -> Floats:
    return (rows.event if horizon is None else rows.event & (rows.duration < horizon)).astype(np.float64)


class _Concordance(Statistic):
    @classmethod
    def of(cls, rows: SurvivalRows, weights: Weights, emphasis: Floats, censoring: Censoring | None = None) -> Self:
        """A pair counts by the `emphasis` of its earlier row."""
        pairs, (scaled, factor) = _pairs(rows), rescaled(weights, len(rows))
        net, outliving = pairs.below(None if weights is None else scaled)
        earlier = emphasis * scaled
        comparable = np.vecdot(earlier, outliving)
        somers = np.clip(quotient(np.vecdot(earlier, net), comparable), -1, 1)

        def influence(slope: Floats) -> Floats:
            as_earlier = emphasis * (net - somers * outliving)
            agreeing, outlived = pairs.mirrored().below(earlier)
            moved = as_earlier + agreeing - somers * outlived
            if censoring:
                moved += censoring.influence(2 * scaled * as_earlier)
            return np.asarray(moved * (slope * factor / comparable / 2))

        return cls((1 + somers) / 2, influence)


class HarrellPairs(_Concordance):
    @classmethod
    def summarise(cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None) -> Self:
        return cls.of(rows, weights, _counted(rows, horizon))


class UnoPairs(_Concordance):
    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None, censoring_ties: CensoringTies = None
    ) -> Self:
        censoring = Censoring(rows, weights, censoring_ties)
        return cls.of(rows, weights, censoring.event_weights**2 * _counted(rows, horizon), censoring)
