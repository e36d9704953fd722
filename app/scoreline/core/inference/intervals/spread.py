"""The standard error and skew of a value, from its influence where that is known and from the jackknife elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.effective_size import Evidence, effective
from scoreline.core.inference.intervals.endpoints import Ends, Spread, critical
from scoreline.core.inference.intervals.influence import Influence, traced_influence
from scoreline.core.inference.intervals.methods import Method
from scoreline.core.inference.resampling import left_out, replicate_values
from scoreline.core.tasks.classification.intervals.areas import AreaInfluence, sides_of

POWERS = (2, 3, 4)
FEWEST_GROUPS = 100
JACKKNIFE_CELLS = 1 << 18


@dataclass(frozen=True)
class Powers(Summary):
    """The weighted sums of the second, third and fourth powers of influence, in units of its largest size."""

    scale: float
    sums: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, influence: Influence) -> Self:
        return cls.of(influence(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: Weights = None) -> Self:
        values = values if weights is None else np.where(weights > 0, values, 0)
        scale = float(np.abs(values).max())
        values = values / (scale or 1)
        squares = values * values
        weighed = squares if weights is None else squares * weights
        return cls(scale, np.array([weighed.sum(), weighed @ values, weighed @ squares]))

    def merge(self, other: Self) -> Self:
        scale = max(self.scale, other.scale)
        return type(self)(scale, self.in_units_of(scale) + other.in_units_of(scale))

    def in_units_of(self, scale: float) -> Floats:
        return np.asarray(self.sums * (self.scale / (scale or 1)) ** np.array(POWERS))

    def spread(self, count: float, size: float, inflation: float) -> Spread:
        """`count` parts contribute, which are as good as `size` equal ones."""
        second, third, fourth = self.sums.tolist()
        if not second > 0:
            return Spread(second, 0, 0, size)
        skew = third / second / math.sqrt(second)
        return Spread(self.scale * math.sqrt(second * inflation), skew, fourth / second / second - 1 / count, size)


def has_area_influence(scorer: Scorer, method: Method) -> bool:
    return method.ranks is not None and scorer.options["average"] != "samples"


def linearised(scorer: Scorer, method: Method, evidence: Evidence) -> Spread | None:
    """None when the influence of a row is not known."""
    influence: Influence | None
    if method.ranks and has_area_influence(scorer, method):
        influence = AreaInfluence(scorer, method.ranks, evidence)
    elif (influence := traced_influence(scorer, evidence.powered(1))) is None:
        return None
    return spread_of(influence, evidence)


def spread_of(influence: Influence, evidence: Evidence) -> Spread:
    if evidence.has_units:
        # A heavy unit pulls the estimate towards itself, which hides its deviation (Bell and McCaffrey 2002).
        totals, rows = evidence.unit_weights, evidence.observations.rows
        powers = Powers.of(evidence.by_unit(influence(rows)) / np.sqrt(1 - totals / totals.sum()))
        return powers.spread(evidence.count, evidence.size.units, 1)
    parts = [evidence.powered(power).summary(Powers, influence=influence) for power in POWERS]
    scale, size = parts[0].scale, evidence.size.units
    powers = Powers(scale, np.array([part.in_units_of(scale)[place] for place, part in enumerate(parts)]))
    return powers.spread(evidence.count, size, size / max(size - 1, 1e-12))


def delong(scorer: Scorer, value: float, evidence: Evidence, level: float) -> Ends:
    """DeLong, DeLong and Clarke-Pearson (1988). Under weights, each class has its effective number of rows."""
    sides = Term(sides_of, (("code", evidence.context.code(scorer.options["pos_label"])),))
    sizes = effective(*(evidence.powered(power).summary(Mean, term=sides).total for power in (1, 2)))
    variance = 0.0
    for side, size in enumerate(sizes):
        powers = evidence.powered(2).summary(Powers, influence=AreaInfluence(scorer, "concordance", evidence, side))
        variance += float(powers.in_units_of(1)[0] * size / (size - 1)) if size > 1 else math.nan
    reach = critical(level) * math.sqrt(variance)
    return value - reach, value + reach


def jackknife_groups(scorer: Scorer, rows: int) -> int:
    """The most replicates that the jackknife takes. Small samples can afford one for each unit."""
    return max(FEWEST_GROUPS, JACKKNIFE_CELLS // rows if scorer.batched else 0)


def jackknifed(scorers: Sequence[Scorer], evidence: Evidence, groups: int, seed: int) -> list[Spread]:
    """Leaves out each unit in turn, or when there are many, each of some random groups of them."""
    units, rows = evidence.units, evidence.observations.rows
    copies, removals = left_out(units, groups, rows.size, seed)
    count = float(copies.sum())
    values = np.hstack([replicate_values(scorers, rows, units.weights(units.copies - out)) for out in removals])
    spreads = []
    for each in values:
        defined = copies * np.isfinite(each)
        offsets = each - each[defined.argmax()]
        powers = Powers.of(weighted_sum(offsets, defined) / defined.sum() - offsets, defined)
        spreads.append(powers.spread(count, min(count, evidence.size.units), (count - 1) / count))
    return spreads
