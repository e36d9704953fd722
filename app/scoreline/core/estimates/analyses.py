"""What each analysis adds, in terms of the effort of the metrics that it repeats."""

from collections.abc import Sequence
from functools import singledispatch

from scoreline.core.cost import Cost
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.estimates.intervals import intervals_cost
from scoreline.core.estimates.parts import CALL, DRAW, Part, shared
from scoreline.core.estimates.unlabelled import estimates_cost
from scoreline.core.inference.estimation.analysis import Estimates
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.permutation import PermutationTest
from scoreline.core.inference.shuffles import MOST_DRAWN, SMALL_TABLE
from scoreline.core.inference.versus import FEW_CELLS, FEW_GROUPS, SOME_GROUPS, Versus


@singledispatch
def cost_of(analysis: Analysis, parts: Sequence[Part], observations: Observations) -> Cost:
    """Unless it is registered here, an analysis computes each metric about once more."""
    calls = sum(part.calls if analysis.by_group else part.number for part in parts)
    return Cost(
        shared([part.seconds for part in parts]) + calls * CALL, max((part.memory for part in parts), default=0)
    )


cost_of.register(Intervals, intervals_cost)
cost_of.register(Estimates, estimates_cost)


@cost_of.register
def _versus(analysis: Versus, parts: Sequence[Part], observations: Observations) -> Cost:
    """Each value has an interval at two levels, and the rest of each of a few groups is scored anew."""
    own, groups = (
        intervals_cost(analysis.intervals, parts, observations),
        max((part.number for part in parts), default=1),
    )
    are_few = groups <= FEW_GROUPS or (groups <= SOME_GROUPS and groups * len(observations.rows) <= FEW_CELLS)
    if groups == 1 or analysis.reference != "rest" or not are_few:
        return Cost(2 * own.seconds, own.memory)
    wholes = [part.joined() for part in parts]
    rest = intervals_cost(analysis.intervals, wholes, observations)
    each = 2 * rest.seconds + shared([whole.seconds for whole in wholes]) + len(observations.rows) * DRAW
    return Cost(2 * own.seconds + groups * each, own.memory + rest.memory)


@cost_of.register
def _permutations(analysis: PermutationTest, parts: Sequence[Part], observations: Observations) -> Cost:
    tested = [part for part in parts if part.scorer.better]
    repeats = observations.n / observations.rows.size
    is_tabled = observations.weight is None and observations.unit is None and observations.n < MOST_DRAWN
    seconds, shuffling, memory = [], 0.0, 0.0
    for part in tested:
        if is_tabled and 0 < part.effort.cells <= max(part.size.rows * repeats / 8, SMALL_TABLE):
            shuffling = max(shuffling, part.number * (CALL / 4 + 10 * part.effort.cells * DRAW))
            memory = max(memory, part.memory + part.block_memory(analysis.permutations))
        else:
            shuffling = max(shuffling, part.number * (CALL + part.size.values * repeats * DRAW / 2))
            seconds.append(part.number * CALL + part.seconds * repeats / 2)
            memory = max(memory, repeats * (part.effort.memory + 64 * part.size.values))
    kept = 16 * analysis.permutations * len(tested)
    return Cost(analysis.permutations * (shared(seconds) + shuffling), memory + kept)
