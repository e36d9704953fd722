"""The interval methods that serve any task."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from scoreline.core.arrays import Bools, Floats, for_each_row, weighted_sum
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.quantiles import quantiles
from scoreline.core.inference.intervals import endpoints
from scoreline.core.inference.intervals.bootstrap import Bootstrap
from scoreline.core.inference.intervals.effective_size import Evidence, all_rows
from scoreline.core.inference.intervals.endpoints import (
    SCALES,
    Ends,
    critical,
    student_critical,
    weighted_wilson,
    wilson,
)
from scoreline.core.inference.intervals.method import FEW_IN_A_CLASS, Estimate, Method, Settings
from scoreline.core.inference.intervals.spread import spread_of, spreads


@dataclass(frozen=True)
class SkewedT(Method):
    """Student's interval on a scale that suits the value, allowing for skew."""

    name = "skewed_t"
    counts_when_stuck = True

    light_tails: bool = False
    """Whether large losses come from a rare kind of row, and then hardly differ in size."""

    def may_be_heavy(self, scorer: Scorer) -> bool:
        return not self.light_tails and None in scorer.metric.bounds

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        found = spreads([each.scorer for each in estimates], evidence, settings.seed)
        for each, spread in zip(estimates, found, strict=True):
            yield endpoints.skewed_t(each.value, spread, each.method.scale, settings.level)


@dataclass(frozen=True)
class Score(Method):
    """For a value with two bounds."""

    name = "score"

    is_lopsided: bool = False
    """Whether a few costly rows hold most of the shortfall, so that a sample without them hides a model's faults."""

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        found = spreads([each.scorer for each in estimates], evidence, settings.seed)
        for each, spread in zip(estimates, found, strict=True):
            size = each.method.size(each.scorer, evidence)
            low, high = endpoints.score(each.value, spread, size, each.bounds, settings.level)
            yield np.where(size.units > 0, low, np.nan), high


@dataclass(frozen=True)
class Counted(Method):
    """Counts say all there is only when rows are independent."""

    def fitting(self, scorer: Scorer, evidence: Evidence) -> Method:
        return self.from_spread(scorer) if evidence.has_units else self

    def from_spread(self, scorer: Scorer) -> Method:
        return self.becomes(SkewedT if None in (self.bounds or scorer.metric.bounds) else Score)


@dataclass(frozen=True)
class Wilson(Counted):
    """For a proportion. Under weights, it has the number of trials that gives the variance of the weighted share."""

    name = "wilson"
    fewest_units = 0
    is_exact = True

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        for each in estimates:
            assert each.method.trials
            transform, options = SCALES[each.method.scale], each.scorer.options
            share, trials = transform.forward(each.value), each.method.trials(evidence.powered(1), options)
            trials, reach = np.where((trials > 0) & (trials < np.inf), trials, np.nan), critical(settings.level)
            if evidence.context.weighted:
                squared = evidence.powered(2)
                squared_share, squares = (
                    transform.forward(each.scorer.value(squared)),
                    each.method.trials(squared, options),
                )
                low, high = weighted_wilson(share, trials, squared_share, np.where(squares > 0, squares, np.nan), reach)
            else:
                low, high = wilson(share, trials, reach)
            yield transform.back(low), transform.back(high)


@dataclass(frozen=True, kw_only=True)
class OrderStatistics(Method):
    """Woodruff's (1952) interval: the quantiles at the ends of an interval for the share of rows below this one."""

    name = "order_statistics"
    unbounded = "small_sample", "Too few rows lie beyond the quantile to bound it on that side."
    is_rough = True
    is_exact = True

    quantile_of: Callable[[Any], Floats]
    """For the quantile `q`, or else the median, the function of the rows that gives the values."""

    def fitting(self, scorer: Scorer, evidence: Evidence) -> Method:
        return self if self.quantile_of(evidence.observations.rows).ndim == 1 else self.becomes(Bootstrap)

    def scarcities(self, scorer: Scorer, evidence: Evidence) -> Iterator[tuple[Floats, Bools, str]]:
        yield from super().scarcities(scorer, evidence)
        beyond = (evidence.size.units.round() * (0.5 - abs(_share(scorer) - 0.5))).round()
        yield beyond, beyond < FEW_IN_A_CLASS, f"{evidence.things} beyond the quantile"

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        for each in estimates:
            # Half a row more on each side allows for the steps between rows.
            yield cast(OrderStatistics, each.method).located(each.scorer, each.value, evidence, settings.level, 0.5)[1]

    def located(
        self, scorer: Scorer, quantile: Floats, evidence: Evidence, level: float, margin: float = 0
    ) -> tuple[Floats, Ends]:
        """Each row's influence on the share above the quantile, and the ends, `margin` rows further out.

        The low end is NaN where the rows are too few or all alike.
        """
        values, q = self.quantile_of(evidence.observations.rows), _share(scorer)
        weights, rows, total = evidence.powered().weights, evidence.size.rows, all_rows(evidence.powered())
        sides = np.sign(values - for_each_row(quantile, weights)) / 2
        influence = (sides - for_each_row(weighted_sum(sides, weights) / total, weights)) / for_each_row(total, weights)
        spread = spread_of(influence, evidence)
        trials = q * (1 - q) / np.maximum(spread.error**2, q * (1 - q) / rows)
        below, above = wilson(q, trials, student_critical(level, spread.freedom(spread.skew**2)))
        shares = np.stack(
            [below - margin / rows, above + margin / rows, np.zeros_like(rows), np.ones_like(rows)], axis=-1
        )
        found = quantiles(values, weights, np.nan_to_num(shares).clip(0, 1), "averaged_inverted_cdf")
        low, high, least, greatest = np.moveaxis(found, -1, 0)
        is_found = (rows * min(q, 1 - q) >= 1) & (least < greatest) & np.isfinite(below)
        # Too often, so few rows all lie on one side of the true quantile.
        low, high = np.where((1 - q) ** rows > 1 - level, -np.inf, low), np.where(q**rows > 1 - level, np.inf, high)
        return influence, (np.where(is_found, low, np.nan), high)


def _share(scorer: Scorer) -> float:
    return float(scorer.options.get("q", [0.5])[scorer.place or 0])


SHARE_OF_ROWS = Wilson(trials=all_rows)
SCORE = Score()
SKEWED_T = SkewedT()
ROOT_OF_MEAN = SkewedT("square")
RATIO = SkewedT("log")
SKILL = SkewedT("shortfall")
CORRELATION = SkewedT("fisher")
