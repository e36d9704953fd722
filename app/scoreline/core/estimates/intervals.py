"""What an interval costs, by its method."""

import math
from collections.abc import Sequence
from contextlib import suppress

from scoreline.core.cost import NANOSECOND, Cost
from scoreline.core.engine.observations import Observations
from scoreline.core.errors import Invalid
from scoreline.core.estimates.parts import CALL, DRAW, Part, shared
from scoreline.core.inference.intervals.analysis import Intervals, plain_scorer
from scoreline.core.inference.intervals.bootstrap import Bootstrap
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.influence import MOST_COORDINATES, influence_of
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.methods import OrderStatistics, Score, SkewedT
from scoreline.core.inference.intervals.spread import FEWEST_GROUPS, JACKKNIFE_CELLS

INFLUENCE = Cost(25 * NANOSECOND, 100)
"""For each row."""

FEW_ROWS, FEW_VALUES = 32, 200
BAND_CURVES = 3


def few_of(observations: Observations) -> Evidence:
    """Which method applies follows from the formula and the context, so a few rows tell."""
    return Evidence(observations.take(slice(0, FEW_ROWS)))


def intervals_cost(analysis: Intervals, parts: Sequence[Part], observations: Observations) -> Cost:
    few = few_of(observations)
    costs = [_interval(analysis, part, observations, few) for part in parts]
    memory = max((cost.memory + 1.5 * part.memory for cost, part in zip(costs, parts, strict=True)), default=0)
    seconds = [cost.seconds * part.effort.singles for cost, part in zip(costs, parts, strict=True)]
    return Cost(shared(seconds), memory + 16 * analysis.draws * len(parts))


def spreads_cost(parts: Sequence[Part], observations: Observations) -> Cost:
    """That of each value's standard error, whatever the method of its interval."""
    few = few_of(observations)
    costs = [_spread(part, few) for part in parts if part.is_one_number]
    return Cost(shared([cost.seconds for cost in costs]), max((cost.memory for cost in costs), default=0))


def _interval(analysis: Intervals, part: Part, observations: Observations, few: Evidence) -> Cost:
    method, draws = declared_method(part.scorer, observations.context), analysis.draws
    rows, cells, classes = part.size.rows, part.effort.cells, part.size.classes
    is_counted = bool(cells and classes) and observations.unit is None
    is_plain = is_counted and observations.weight is None
    if not part.is_one_number:
        return Cost(BAND_CURVES * (part.seconds + 2 * part.calls * CALL) if part.scorer.metric.band else 0)
    with suppress(Invalid):
        method = method and method.fitting(part.scorer, few)
    if analysis.method == "bootstrap" or isinstance(method, Bootstrap):
        if is_plain:
            return Cost(part.number * (3 * CALL + 2 * draws * cells * DRAW), part.block_memory(draws))
        return Cost(part.number * (part.replicates(draws) + draws * rows * DRAW / 3), part.block_memory(draws))
    if method is None:
        return Cost()
    if method.is_drawn and is_counted:
        # Groups with the same counts share their draws, and small groups have few ways to differ.
        ways = math.comb(math.ceil(rows + cells), math.ceil(cells)) if is_plain and cells <= 12 else part.number
        seconds = min(part.number, ways) * draws * (cells + 2 * classes) * DRAW
        return Cost(seconds + 5 * CALL, part.block_memory(draws))
    if isinstance(method, SkewedT | Score):
        return _spread(part, few)
    return Cost(part.seconds + (_calls(part) + part.number * method.is_drawn) * CALL)


def _spread(part: Part, few: Evidence) -> Cost:
    rows = part.size.rows
    if isinstance(part.scorer.metric.interval, OrderStatistics):
        return Cost(2 * part.seconds + _calls(part) * CALL, part.memory)
    if has_influence(part, few):
        seconds = part.seconds + part.number * rows * INFLUENCE.seconds + _calls(part) * CALL
        return Cost(seconds, part.number * rows * INFLUENCE.memory)
    left_out = min(rows, max(FEWEST_GROUPS, JACKKNIFE_CELLS / rows * part.scorer.batched))
    each = part.replicates(left_out) + left_out * rows * DRAW / 4 + 5 * CALL
    return Cost(part.number * each, part.block_memory(left_out))


def _calls(part: Part) -> float:
    return part.calls * (12 if part.is_looped and part.number > 1 else 5)


def has_influence(part: Part, few: Evidence) -> bool:
    """On little data it matters too little to find out."""
    if part.effort.cells > MOST_COORDINATES:
        return False
    if part.number * part.size.values > FEW_VALUES:
        with suppress(Invalid):
            return influence_of(plain_scorer(part.scorer), few) is not None
    return True
