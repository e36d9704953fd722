"""Pairs in which one row is known to have outlived the other, and whether the risks agree."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Gt

from scoreline.core.arrays import Bools, Floats, Weights
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.statistic import Statistic, rescaled
from scoreline.core.pairs import Pairs, as_integers
from scoreline.core.tasks.survival.censoring import Censoring, CensoringTies
from scoreline.core.tasks.survival.rows import SurvivalRows, events_before

Horizon = Annotated[float | None, Gt(0), "Only events before this time count. By default, all."]


def _pairs(rows: SurvivalRows) -> Pairs:
    """The rows below an event are those that outlived it, as one that was censored at the same time did."""

    def sort() -> Pairs:
        # A duration has no sign, which leaves a bit for the event.
        stages = as_integers(rows.duration)
        np.subtract(2**62 - 1, stages, out=stages)
        stages *= 2
        stages += rows.event
        return Pairs.of(stages, rows.risks())

    return rows.memo(Pairs, sort)


class _Concordance(Statistic):
    @classmethod
    def of(
        cls, rows: SurvivalRows, weights: Weights, emphasis: Floats | Bools, censoring: Censoring | None = None
    ) -> Self:
        """A pair counts by the `emphasis` of its earlier row."""
        pairs, (scaled, factor) = _pairs(rows), rescaled(weights, len(rows))
        ordered = None if weights is None else scaled.take(pairs.order, axis=-1)
        net, outliving = pairs.in_order(ordered)
        earlier = emphasis.take(pairs.order, axis=-1) * (1.0 if ordered is None else ordered)
        comparable = np.vecdot(earlier, outliving)
        somers = np.clip(quotient(np.vecdot(earlier, net), comparable), -1, 1)

        def influence(slope: Floats) -> Floats:
            as_earlier = emphasis * pairs.by_row(net - somers * outliving)
            agreeing, outlived = pairs.mirrored().below(emphasis * scaled)
            moved = as_earlier + agreeing - somers * outlived
            if censoring:
                moved += censoring.influence(2 * scaled * as_earlier)
            return np.asarray(moved * (slope * factor / comparable / 2))

        return cls((1 + somers) / 2, influence)


class HarrellPairs(_Concordance):
    @classmethod
    def summarise(cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None) -> Self:
        return cls.of(rows, weights, events_before(rows, horizon))


class UnoPairs(_Concordance):
    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None, censoring_ties: CensoringTies = None
    ) -> Self:
        censoring = Censoring(rows, weights, censoring_ties)
        return cls.of(rows, weights, censoring.event_weights**2 * events_before(rows, horizon), censoring)
