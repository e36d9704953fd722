"""Draws a rule's outcome from the estimates of its figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.errors import Notice
from scoreline.core.inference.checks.estimates import Estimates
from scoreline.core.inference.checks.rules import Rule
from scoreline.core.inference.far_ends import far_ends

Outcome: TypeAlias = Literal["fail", "inconclusive", "pass"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
FAIL, INCONCLUSIVE, PASS = range(3)
ROUNDING = 1e-12


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    estimates: Estimates
    outcomes: Ints
    """Each part's place in `OUTCOMES`."""

    order: Ints
    """The parts, worst first."""

    @property
    def outcome(self) -> Outcome:
        return OUTCOMES[int(self.outcomes.min())]

    @property
    def is_accepted(self) -> bool:
        return self.outcome == "pass" or (self.outcome == "inconclusive" and self.rule.allow_inconclusive)


@dataclass(frozen=True)
class Check:
    judgements: Sequence[Judgement]
    level: float
    warnings: list[Notice]

    @property
    def passed(self) -> bool:
        return all(each.is_accepted for each in self.judgements)


def judge(rule: Rule, estimates: Estimates, level: float) -> Judgement:
    """A pass needs every part to pass, so it needs no adjustment. A failure needs any one, so it has Bonferroni's."""
    value = np.where(np.isfinite(estimates.value), estimates.value, np.nan)
    with np.errstate(all="ignore"):
        if rule.evidence:
            near = _ends(rule, estimates, level, 1 - level, np.isfinite(value))
            tested = int(np.count_nonzero(np.isfinite(near[0]) | np.isfinite(near[1])))
            is_suspect = (near[1] < rule.least) | (near[0] > rule.most)
            far = near
            if tested > 1:
                low, high = estimates.adjusted or _ends(rule, estimates, level, (1 - level) / 2 / tested, is_suspect)
                far = np.minimum(low, near[0]), np.maximum(high, near[1])
        else:
            # 0.85 - 0.9 must not break a bound of -0.05.
            slack = ROUNDING * np.abs(value)
            near, far = (value + slack, value - slack), (value - slack, value + slack)
        passes, fails = (near[0] >= rule.least) & (near[1] <= rule.most), (far[1] < rule.least) | (far[0] > rule.most)
        outcomes = np.where(fails, FAIL, np.where(passes, PASS, INCONCLUSIVE))
        order = np.lexsort((np.minimum(value - rule.least, rule.most - value), outcomes))
    low, high = near if rule.evidence else (np.full(len(value), math.nan),) * 2
    return Judgement(rule, replace(estimates, value=value, low=low, high=high), outcomes, order)


def _ends(rule: Rule, estimates: Estimates, level: float, tail: float, wanted: Bools) -> tuple[Floats, Floats]:
    """NaN where not wanted."""
    value, low, high, units = (
        each[wanted] for each in (estimates.value, estimates.low, estimates.high, estimates.units)
    )
    ends = np.full((2, len(wanted)), math.nan)
    ends[:, wanted] = far_ends(value, (low, high), units, rule.range, level, tail, estimates.kind)
    return ends[0], ends[1]
