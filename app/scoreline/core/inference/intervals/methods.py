"""The interval methods that serve any task."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from scoreline.core.arrays import Bools, Floats, for_each_row, weighted_sum
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import notices_by_cause
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.distribution import quantiles
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals import endpoints
from scoreline.core.inference.intervals.endpoints import (
    SCALES,
    Ends,
    SamplingError,
    critical,
    percentiles,
    student_critical,
    weighted_wilson,
    wilson,
)
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.influence import Key, Trace, summaries_of
from scoreline.core.inference.intervals.method import (
    FEW_IN_A_CLASS,
    IntervalSettings,
    Method,
    PointEstimate,
    declared_method,
)
from scoreline.core.inference.intervals.spread import SETTLED_ROWS, spread_of, spreads
from scoreline.core.inference.resampling import bootstrap_weights, redrawn, replicate_values

NORMAL_SQUARE_KURTOSIS = 15
NORMAL_PRODUCT_KURTOSIS = 9

HEAVY_ERRORS = 2
"""A tail is called heavy where one unseen row could move the value by so many standard errors."""

LEFT_OUT = "The interval leaves out {:,.0f} resamples that have no value."
FURTHEST_PERCENTILES = 0.95
"""The level that the usual number of resamples can show."""


@dataclass(frozen=True)
class Bootstrap(Method):
    name = "bootstrap"
    is_drawn = True
    is_rough = True

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        scorers = [each.scorer for each in estimates]
        level = min(settings.level, FURTHEST_PERCENTILES) if settings.is_adjusted else settings.level
        figures = np.full((3, len(estimates), *evidence.shape), np.nan)
        for group in np.argwhere(np.any([each.wanted for each in estimates], axis=0)):
            part = evidence.each[group[0]] if evidence.shape else evidence
            draws = bootstrapped(scorers, part, settings.draws, settings.seed)
            figures[..., *group] = *percentiles(draws, level), np.count_nonzero(~np.isfinite(draws), axis=1)
        # The bootstrap takes the sample's spread for the truth, so its interval is stretched as Student's t would be.
        units = evidence.size.units
        stretch = (
            student_critical(settings.level, units - 1) / critical(level) * np.sqrt(units / np.maximum(units - 1, 1))
        )
        for each, low, high, undefined in zip(estimates, *figures, strict=True):
            if (metric := each.scorer.metric).interval is None:
                message = f"The bootstrap may miss the true {metric.name} far more often than it says."
                each.warn(np.True_, "unproven_interval", message)
            many = each.wanted & (undefined > settings.draws * (1 - level) / 2)
            each.result.warnings += notices_by_cause(many, "undefined_resamples", undefined, LEFT_OUT.format)
            yield each.value + (low - each.value) * stretch, each.value + (high - each.value) * stretch


def bootstrapped(scorers: Sequence[Scorer], evidence: Evidence, resamples: int, seed: int) -> Floats:
    """The value of each scorer (first axis) in each replicate."""
    values = np.empty((len(scorers), resamples))
    shared: dict[int, tuple[Key, Summary, list[int]]] = {}
    rest = []
    for place, scorer in enumerate(scorers):
        if counted := _counted_summary(scorer, evidence):
            shared.setdefault(id(counted[1]), (*counted, []))[2].append(place)
        else:
            rest.append(place)
    for key, summary, places in shared.values():
        cells = summary.as_cells(**dict(key[1]))
        assert cells
        width = max(len(cells[0]), len(evidence.context.labels or ()))
        samples = (
            Trace(evidence.powered(), {key: cells[1](block)}) for block in redrawn(cells[0], resamples, seed, width)
        )
        values[places] = np.hstack([[scorers[place].value(sample) for place in places] for sample in samples])
    if rest:
        others = [scorers[place] for place in rest]
        observations = evidence.observations
        weights = bootstrap_weights(observations, resamples, seed)
        values[rest] = np.hstack([replicate_values(others, observations.rows, block) for block in weights])
    return values


def _counted_summary(scorer: Scorer, evidence: Evidence) -> tuple[Key, Summary] | None:
    """The one summary that a scorer reads, if its cells count independent and equal rows."""
    if evidence.has_units or evidence.context.weighted or not scorer.batched:
        return None
    try:
        (key, summary), *others = summaries_of(scorer, evidence.powered()).items()
    except Invalid:
        return None
    if others or not summary.as_cells(**dict(key[1])):
        return None
    return key, method.coarsened(summary) if (method := declared_method(scorer, evidence.context)) else summary


@dataclass(frozen=True)
class SkewedT(Method):
    """Student's interval on a scale that suits the value, allowing for skew."""

    name = "skewed_t"
    counts_when_stuck = True

    light_tails: bool = False
    """Whether large losses come from a rare kind of row, and then hardly differ in size."""

    def usual_kurtosis(self, scorer: Scorer) -> float | None:
        if self.light_tails or None not in scorer.metric.bounds:
            return None
        # Under normal errors, the influence on R² is the product of two normal values.
        return NORMAL_PRODUCT_KURTOSIS if self.scale == "shortfall" else NORMAL_SQUARE_KURTOSIS

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        found = spreads([each.scorer for each in estimates], evidence, settings.seed)
        for each, spread in zip(estimates, found, strict=True):
            is_heavy = np.maximum(spread.unseen_below, spread.unseen_above) > HEAVY_ERRORS * spread.error
            message = (
                "A few rows hold most of the error. The interval allows for larger ones, but may still fall short."
            )
            each.warn(is_heavy, "heavy_tail", message)
            low, high = endpoints.skewed_t(each.value, spread, each.method.scale, settings.level)
            if each.bounds == (0, math.inf) and each.method.scale in ("plain", "square"):
                high = np.where(spread.units < SETTLED_ROWS, _as_multiple(each, high), high)
            if settings.is_verdict:
                least, most = _cautious_ends(each, spread, settings)
                floor, ceiling = each.bounds
                low = np.minimum(low, least) if floor == -math.inf else low
                high = np.maximum(high, most) if ceiling == math.inf else high
            yield low, high


def _as_multiple(estimate: PointEstimate, high: Floats) -> Floats:
    """The high end of a mean loss, taken on the log scale, up to e times the mean.

    Losses differ by multiples, as those of a town and a city do. A few that lack the large ones have both too low a
    mean and too small an error, while the error over the mean changes far less.
    """
    transform = SCALES[estimate.method.scale]
    share = transform.forward(high / estimate.value) - 1
    return np.asarray(np.fmax(high, estimate.value * transform.back(np.exp(np.minimum(share, 1)))))


def _cautious_ends(estimate: PointEstimate, spread: SamplingError, settings: IntervalSettings) -> Ends:
    """For a rule, on a side that nothing limits. Units that all happen to be small show neither skew nor spread.

    A verdict needs at least the one-sided bound under the kurtosis of an exponential, 9, for which Satterthwaite's
    degrees of freedom are 2 n / (9 - 1). Past 16 units, that lies within Student's interval. Far in the tail, the
    error from unseen skew shrinks only with the root of the units, and that root is then the degrees of freedom.
    """
    freedom = spread.units / 4
    if settings.is_adjusted:
        fewer = spread._replace(units=1 + np.minimum(freedom, np.sqrt(spread.units)))
        return endpoints.skewed_t(estimate.value, fewer, estimate.method.scale, settings.level)
    reach = student_critical(2 * settings.level - 1, freedom) * spread.error
    return estimate.value - reach, estimate.value + reach


@dataclass(frozen=True)
class Score(Method):
    """For a value with two bounds."""

    name = "score"

    is_lopsided: bool = False
    """Whether a few costly rows hold most of the shortfall, so that a sample without them hides a model's faults."""

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        found = spreads([each.scorer for each in estimates], evidence, settings.seed)
        for each, spread in zip(estimates, found, strict=True):
            size = each.method.size(each.scorer, evidence)
            if settings.is_verdict and settings.is_adjusted:
                # Far in the tail it matters that the error rests on the rarest class alone.
                spread = spread._replace(units=np.minimum(spread.units, size.units))
            low, high = endpoints.score(each.value, spread, size, each.bounds, settings.level, settings.binomial)
            yield np.where(size.units > 0, low, np.nan), high


@dataclass(frozen=True)
class FromCounts(Method):
    """Counts say all there is only when rows are independent."""

    def fitting(self, scorer: Scorer, evidence: Evidence) -> Method:
        return self.from_spread(scorer) if evidence.has_units else self

    def from_spread(self, scorer: Scorer) -> Method:
        return self.becomes(SkewedT if None in (self.bounds or scorer.metric.bounds) else Score)


@dataclass(frozen=True)
class Wilson(FromCounts):
    """For a proportion. Under weights, it has the number of trials that gives the variance of the weighted share."""

    name = "wilson"
    fewest_units = 0
    is_exact = True

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            assert each.method.trials
            transform = SCALES[each.method.scale]
            options = each.scorer.options
            share = transform.forward(each.value)
            trials = each.method.trials(evidence.powered(1), options)
            trials = np.where((trials > 0) & (trials < np.inf), trials, np.nan)
            reach = critical(settings.level)
            if evidence.context.weighted:
                squared = evidence.powered(2)
                squared_share = transform.forward(each.scorer.value(squared))
                squares = each.method.trials(squared, options)
                low, high = weighted_wilson(
                    share, trials, squared_share, np.where(squares > 0, squares, np.nan), reach, settings.binomial
                )
            else:
                low, high = settings.binomial(share, trials, reach)
            yield transform.back(low), transform.back(high)


@dataclass(frozen=True, kw_only=True)
class OrderStatistics(Method):
    """Woodruff's (1952) interval: the quantiles at the ends of an interval for the share of rows below this one."""

    name = "order_statistics"
    is_rough = True
    is_exact = True

    quantile_of: Callable[[Any], Floats]
    """For the quantile `q`, or else the median, the function of the rows that gives the values."""

    def fitting(self, scorer: Scorer, evidence: Evidence) -> Method:
        """An average of the medians of several outputs is no quantile."""
        return self if self._values(scorer, evidence).ndim == 1 else self.becomes(Bootstrap)

    def _values(self, scorer: Scorer, evidence: Evidence) -> Floats:
        values = self.quantile_of(evidence.observations.rows)
        return values if values.ndim == 1 or scorer.place is None else values[:, scorer.place]

    def scarcities(self, scorer: Scorer, evidence: Evidence) -> Iterator[tuple[Floats, Bools, str]]:
        yield from super().scarcities(scorer, evidence)
        beyond = (evidence.size.units.round() * (0.5 - abs(_share(scorer) - 0.5))).round()
        yield beyond, beyond < FEW_IN_A_CLASS, f"{evidence.things} beyond the quantile"

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            # Half a row more on each side allows for the steps between rows.
            yield cast(OrderStatistics, each.method).located(each.scorer, each.value, evidence, settings.level, 0.5)[1]

    def located(
        self, scorer: Scorer, quantile: Floats, evidence: Evidence, level: float, margin: float = 0
    ) -> tuple[Floats, Ends]:
        """Each row's influence on the share above the quantile, and the ends, `margin` rows further out.

        The low end is NaN where the rows are too few or all alike.
        """
        values = self._values(scorer, evidence)
        q = _share(scorer)
        weights = evidence.powered().weights
        rows = evidence.size.rows
        total = all_rows(evidence.powered())
        sides = np.sign(values - for_each_row(quantile, weights)) / 2
        influence = (sides - for_each_row(weighted_sum(sides, weights) / total, weights)) / for_each_row(total, weights)
        spread = spread_of(influence, evidence)
        trials = q * (1 - q) / np.maximum(spread.error**2, q * (1 - q) / rows)
        below, above = wilson(q, trials, student_critical(level, spread.freedom))
        shares = np.stack(
            [below - margin / rows, above + margin / rows, np.zeros_like(rows), np.ones_like(rows)], axis=-1
        )
        found = quantiles(values, weights, np.nan_to_num(shares).clip(0, 1), "averaged_inverted_cdf")
        low, high, least, greatest = np.moveaxis(found, -1, 0)
        is_found = (rows * min(q, 1 - q) >= 1) & (least < greatest) & np.isfinite(below)
        # Too often, so few rows all lie on one side of the true quantile.
        low = np.where((1 - q) ** rows > 1 - level, -np.inf, low)
        high = np.where(q**rows > 1 - level, np.inf, high)
        return influence, (np.where(is_found, low, np.nan), high)


def _share(scorer: Scorer) -> float:
    return float(scorer.options["q"][scorer.place or 0]) if "q" in scorer.options else 0.5


SHARE_OF_ROWS = Wilson(trials=all_rows)
SCORE = Score()
SKEWED_T = SkewedT()
ROOT_OF_MEAN = SkewedT("square")
RATIO = SkewedT("log")
SKILL = SkewedT("shortfall")
CORRELATION = SkewedT("fisher")
