"""A judge's mean score, corrected by trusted scores on a random part of the rows.

This is PPI++ (Angelopoulos, Duchi and Zrnic 2023), written as the regression estimator that it equals: the trusted
mean, plus a slope times how far the judge's mean on all the rows lies above its mean on the trusted ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Weights, or_ones, tally, weighted_sum
from scoreline.core.engine.declaration import Formula, Scorer
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.arithmetic import are_replicates
from scoreline.core.engine.summaries.base import Sample, Statistic, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.endpoints import Ends, Size, effective
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, PointEstimate
from scoreline.core.inference.intervals.methods import Score, SkewedT
from scoreline.core.tasks.statistics.rows import StatisticsRows, Values, by_column, x

PLAIN_ERRORS = 4
"""A random sample lies so many standard errors from the whole less than once in ten thousand times."""


def is_trusted(rows: StatisticsRows) -> Bools:
    return ~np.isnan(required(rows.gold, "gold"))


@dataclass(frozen=True)
class Corrected(Statistic):
    details: dict[str, Floats]
    warnings: tuple[Notice, ...] = ()

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights) -> Self:
        if are_replicates(weights):
            return cls(np.array([cls._of(rows, each).value for each in weights]), np.zeros_like, {})
        return cls._of(rows, weights, is_checked=True)

    @classmethod
    def _of(cls, rows: StatisticsRows, weights: Weights, *, is_checked: bool = False) -> Self:
        trusted = np.flatnonzero(Term(is_trusted).of(rows))
        total = len(rows) if weights is None else weights.sum()
        judged = (x(rows).sum() if weights is None else weights @ x(rows)) / total
        away = x(rows) - judged
        variance = (away @ away if weights is None else (weights * away) @ away) / total

        own = np.ones(len(trusted)) if weights is None else weights[trusted]
        stretch = 1 / (1 if rows.gold_probability is None else rows.gold_probability[trusted])
        stretch /= (own * stretch).sum()
        shares = own * stretch
        repeats = or_ones(None if rows.count is None else rows.count[trusted], len(trusted))
        size = 1 / (shares**2 / repeats).sum()
        unseen = max(1 - own.sum() / total, 0)
        gold = required(rows.gold, "gold")[trusted]
        gold_mean = shares @ gold if own.any() else np.nan
        gap = shares @ away[trusted]
        if is_checked:
            pulls = shares * away[trusted]
            squares = pulls**2 / repeats if rows.unit is None else tally(rows.unit[trusted], 0, pulls) ** 2
            _require_random(gap, np.sqrt(max(squares.sum(), variance / size)), float(judged))

        # PPI++ takes the judge's variance with one degree of freedom less, and keeps its own factor from 0 to 1.
        freedom = 1 if rows.context.weighted else 1 - 1 / total
        slope = np.nan_to_num(freedom * (shares * (gold - gold_mean)) @ away[trusted] / variance)
        slope = min(max(slope, 0), 1 / unseen) if unseen else 0.0
        residuals = gold - gold_mean - slope * (away[trusted] - gap)
        value = gold_mean - slope * gap

        def influence(slopes: Floats) -> Floats:
            moves = away * (slopes * slope / total)
            moves[trusted] += slopes * stretch * residuals
            return moves

        left = shares @ residuals**2 / (shares @ (gold - gold_mean) ** 2)
        details = {
            "uncorrected": judged,
            "n_gold": (repeats @ (own > 0)).astype(np.intp),
            "gold_equivalent": size / (1 - unseen + unseen * left),
        }
        value = np.clip(value, 0, 1) if rows.context.are_binary else value
        return cls(np.asarray(value), influence, details, notices(~own.any(), "undefined", "No row has gold."))


def _require_random(gap: float, error: float, judged: float) -> None:
    if abs(gap) > PLAIN_ERRORS * error > 0:
        detail = (
            f"The rows that have gold are no random sample: the judge's mean is {judged + gap:.3g} on them and "
            f"{judged:.3g} on all. Send each row's chance of being chosen in gold_probability, or if whole prompts "
            "were chosen, name them in unit."
        )
        raise Invalid("not_random", detail, "gold_probability")


def corrected(formula: Formula, sample: Sample[Values]) -> object:
    if not sample.context.has_gold:
        return by_column(formula, sample)
    mean = sample.summary(Corrected)
    return Outcome(mean.value, details=mean.details, warnings=mean.warnings)


def trusted_rows(sample: Sample[Values], options: object) -> Floats:
    return sample.summary(Mean, term=Term(is_trusted)).total


@dataclass(frozen=True)
class CorrectedShare(Score):
    """The score interval, which reaches at least as far as mistakes that the trusted rows may all have missed."""

    def size(self, scorer: Scorer, evidence: Evidence) -> Size:
        """The units that count are those with trusted rows."""
        size = super().size(scorer, evidence)
        if not evidence.has_units:
            return size
        totals = evidence.by_unit(Term(is_trusted).of(evidence.observations.rows))
        return Size(size.rows, effective(*(weighted_sum(each, evidence.among_units) for each in (totals, totals**2))))

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each, (low, high) in zip(estimates, super().ends(estimates, evidence, settings), strict=True):
            # The rule of three, among the passes and among the failures: n rows miss a share s with chance (1 - s)^n.
            sides = np.stack([each.value, 1 - each.value])
            sound = sides * (1 - settings.level) ** (1 / (sides * each.method.size(each.scorer, evidence).units))
            yield np.minimum(low, sound[0]), np.maximum(high, 1 - sound[1])


OF_SHARES = CorrectedShare(trials=trusted_rows, bounds=(0, 1))
OF_AMOUNTS = SkewedT(trials=trusted_rows, light_tails=True)
