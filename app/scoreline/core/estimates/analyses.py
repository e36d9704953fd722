"""What each analysis adds, in terms of the effort of the metrics that it repeats."""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

from scoreline.core.cost import MICROSECOND, NANOSECOND, Cost, Effort, Size
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.groups import BATCH_ROWS
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.bootstrap import Bootstrap
from scoreline.core.inference.intervals.method import Method, declared_method
from scoreline.core.inference.intervals.spread import FEWEST_GROUPS, JACKKNIFE_CELLS
from scoreline.core.inference.permutation import MOST_DRAWN, PermutationTest
from scoreline.core.inference.resampling import BLOCK_CELLS

CALL = 60 * MICROSECOND
"""Computing a metric at all, however few the rows."""

DRAW = 10 * NANOSECOND
"""Drawing one row or cell of one replicate."""

INFLUENCE = Cost(25 * NANOSECOND, 100)
"""For each row."""


class Part(NamedTuple):
    """One metric on each of `number` parts of the rows."""

    scorer: Scorer
    size: Size
    effort: Effort
    number: int

    @property
    def at_once(self) -> float:
        """How many parts are in memory together."""
        return min(self.number, max(BATCH_ROWS / self.size.rows, 1))

    @property
    def calls(self) -> float:
        return self.effort.calls * (1 if self.scorer.grouped else self.number)

    def replicates(self, count: float) -> float:
        """The seconds of that many values under other weights, in one part."""
        effort = self.effort
        return CALL + count * (effort.replicate if self.scorer.batched else effort.seconds + CALL)


@singledispatch
def cost_of(analysis: Analysis, parts: Sequence[Part], observations: Observations) -> Cost:
    """Unless it is registered here, an analysis computes each metric about once more."""
    calls = sum(1 if analysis.by_group and part.scorer.grouped else part.number for part in parts)
    seconds = sum(part.number * part.effort.seconds for part in parts) / math.sqrt(len(parts) or 1)
    return Cost(seconds + calls * CALL, _memory(parts, 1))


@cost_of.register
def _intervals(analysis: Intervals, parts: Sequence[Part], observations: Observations) -> Cost:
    seconds, drawn, is_plain = 0.0, 0.0, _is_plain(observations)
    for part in parts:
        method, rows, cells = declared_method(part.scorer, observations.context), part.size.rows, part.effort.cells
        if analysis.method == "bootstrap" or isinstance(method, Bootstrap):
            draws = analysis.draws
            each = CALL + draws * cells * DRAW if cells and is_plain else part.replicates(draws)
            drawn = max(drawn, part.number * draws * (cells if cells and is_plain else rows) * DRAW / 2)
            seconds += part.number * each
        elif method is None:
            continue
        elif method.is_drawn and cells and observations.unit is None:
            # Groups with the same counts share their draws, and small groups have few ways to differ.
            ways = math.comb(math.ceil(rows + cells), math.ceil(cells)) if is_plain and cells <= 9 else part.number
            seconds += min(part.number, ways) * analysis.draws * (cells + 2 * part.size.classes) * DRAW + 5 * CALL
        elif method.is_exact or _has_influence(part.scorer, method):
            each = part.effort.seconds + rows * INFLUENCE.seconds * (not method.is_exact)
            seconds += part.number * each / math.sqrt(len(parts)) + 5 * part.calls * CALL
        else:
            left_out = min(rows, max(FEWEST_GROUPS, JACKKNIFE_CELLS / rows * part.scorer.batched))
            seconds += part.number * (part.replicates(left_out) + left_out * rows * DRAW / 4 + 5 * CALL)
    influences = max((part.at_once * part.size.rows * INFLUENCE.memory for part in parts), default=0)
    kept = 16 * analysis.draws * len(parts)
    return Cost(seconds + drawn, _memory(parts, 1.5) + influences + kept + _block_memory(parts))


@cost_of.register
def _permutations(analysis: PermutationTest, parts: Sequence[Part], observations: Observations) -> Cost:
    tested = [part for part in parts if part.scorer.better]
    repeats = observations.n / observations.rows.size
    is_tabled = _is_plain(observations) and observations.n < MOST_DRAWN
    seconds = shuffling = memory = 0.0
    for part in tested:
        if is_tabled and 0 < part.effort.cells <= max(part.size.rows * repeats / 8, 64):
            shuffling = max(shuffling, part.number * (CALL / 4 + 10 * part.effort.cells * DRAW))
        else:
            shuffling = max(shuffling, part.number * (CALL + part.size.values * repeats * DRAW))
            seconds += part.number * (CALL + part.effort.seconds * repeats / math.sqrt(len(tested)))
            memory = max(memory, repeats * (part.effort.memory + 64 * part.size.values))
    kept = 16 * analysis.permutations * len(tested)
    return Cost(analysis.permutations * (seconds + shuffling), memory + kept + _block_memory(parts))


def _is_plain(observations: Observations) -> bool:
    """Whether a table of counts says all there is of the rows."""
    return observations.weight is None and observations.unit is None


def _has_influence(scorer: Scorer, method: Method) -> bool:
    kinds = [need.kind for need in scorer.metric.needs if issubclass(need.kind, Summary)]
    is_linearised = all(kind.linearised is not Summary.linearised for kind in kinds)
    return bool(method.influence) or (is_linearised and scorer.metric.merges(scorer.options))


def _memory(parts: Sequence[Part], copies: float) -> float:
    return copies * max((part.at_once * part.effort.memory for part in parts), default=0)


def _block_memory(parts: Sequence[Part]) -> float:
    """Replicates are computed a block at a time, and a block grows with the width of a row."""
    return BLOCK_CELLS * max((part.effort.memory / part.size.rows for part in parts), default=0)
