"""What each analysis adds, in terms of the effort of the metrics that it repeats."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import singledispatch

from scoreline.core.cost import Cost
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.errors import Invalid
from scoreline.core.estimates.intervals import few_of, has_influence, intervals_cost, spreads_cost
from scoreline.core.estimates.parts import CALL, DRAW, Part, shared
from scoreline.core.inference.checks.estimates import Among
from scoreline.core.inference.comparison.compare import MOST_UNASKED_ROWS, default_permutations
from scoreline.core.inference.comparison.differences import is_permuted
from scoreline.core.inference.estimation.analysis import Estimates
from scoreline.core.inference.estimation.estimator import COARSE_STEPS, draws_for
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.permutation import MANY_ROWS, PermutationTest
from scoreline.core.inference.sequels import PairedTests, Scanning
from scoreline.core.inference.shuffles import MOST_DRAWN, SMALL_TABLE
from scoreline.core.inference.versus import FEW_CELLS, FEW_GROUPS, SOME_GROUPS, Versus
from scoreline.core.limits import PERMUTATIONS


@singledispatch
def cost_of(analysis: Analysis, parts: Sequence[Part], observations: Observations) -> Cost:
    """Unless it is registered here, an analysis computes each metric about once more."""
    calls = sum(part.calls if analysis.by_group else part.number for part in parts)
    return Cost(
        shared([part.seconds for part in parts]) + calls * CALL, max((part.memory for part in parts), default=0)
    )


cost_of.register(Intervals, intervals_cost)


@cost_of.register
def _versus(analysis: Versus, parts: Sequence[Part], observations: Observations) -> Cost:
    """Each value has an interval at two levels, and the rest of each of a few groups is scored anew."""
    parts = [part for part in parts if part.is_one_number]
    own, groups = (
        intervals_cost(analysis.intervals, parts, observations),
        max((part.number for part in parts), default=1),
    )
    are_few = groups <= FEW_GROUPS or (groups <= SOME_GROUPS and groups * len(observations.rows) <= FEW_CELLS)
    if groups == 1 or analysis.reference != "rest" or not are_few:
        return Cost(2 * own.seconds, own.memory)
    wholes = [part.resized(part.number)._replace(number=1) for part in parts]
    rest = intervals_cost(analysis.intervals, wholes, observations)
    each = 2 * rest.seconds + shared([whole.seconds for whole in wholes]) + len(observations.rows) * DRAW
    return Cost(2 * own.seconds + groups * each, own.memory + rest.memory)


@cost_of.register
def _permutations(analysis: PermutationTest, parts: Sequence[Part], observations: Observations) -> Cost:
    """On many rows one shuffle nearly always settles the test. Where it does not, the test asks for more."""
    few, settled = few_of(observations), list[float]()
    tested = [part for part in parts if part.scorer.better and (analysis.within or _has_sides(part, few.observations))]
    repeats = observations.n / observations.rows.size
    is_tabled = observations.weight is None and observations.unit is None and observations.n < MOST_DRAWN
    seconds, shuffling, memory = [], 0.0, 0.0
    for part in tested:
        if is_tabled and 0 < part.effort.cells <= max(part.size.rows * repeats / 8, SMALL_TABLE):
            shuffling = max(shuffling, part.number * (CALL / 4 + 10 * part.effort.cells * DRAW))
            memory = max(memory, part.memory + part.block_memory(analysis.permutations))
            continue
        shuffle = part.number * (CALL + part.size.values * repeats * DRAW / 2)
        memory = max(memory, repeats * (part.effort.memory + 64 * part.size.values))
        is_large = part.size.rows * repeats >= MANY_ROWS and not observations.is_linked and not analysis.within
        if is_large and part.scorer.metric.interval and has_influence(part, few):
            settled.append(4 * shuffle + 2 * part.seconds * repeats)
        else:
            shuffling = max(shuffling, shuffle)
            seconds.append(part.number * CALL / 2 + part.seconds * repeats / 2)
    kept = 16 * min(analysis.permutations, PERMUTATIONS.most) * len(tested)
    return Cost(analysis.permutations * (shared(seconds) + shuffling) + shared(settled), memory + kept)


def _has_sides(part: Part, few: Observations) -> bool:
    with suppress(Invalid):
        return few.rows.sides(part.scorer.metric.columns, part.scorer.options) is not None
    return True


@cost_of.register
def _paired_tests(analysis: PairedTests, parts: Sequence[Part], observations: Observations) -> Cost:
    """Like every figure here it is for one model, which has this share of the pairs."""
    pairs = math.comb(analysis.models, 2)
    draws = analysis.permutations or default_permutations(observations.rows.size, pairs, analysis.level)
    permuted = [part for part in parts if is_permuted(part.scorer) and part.is_one_number]
    others = [part for part in parts if not is_permuted(part.scorer)]
    # Slow metrics of a default set are left out.
    if others and others[0].scorer.is_default and pairs * draws * observations.rows.size > MOST_UNASKED_ROWS:
        permuted = []
    own = spreads_cost(others, observations)
    seconds = [part.number * part.size.rows * 3 * DRAW + 8 * part.calls * CALL for part in others]
    memory = [2 * part.memory + 100 * part.number * part.size.rows for part in others]
    for part in permuted:
        # Both models' rows are stacked, and those that are alike in everything merge.
        rows = min(part.size.rows, part.effort.cells**1.5 if part.effort.cells else math.inf)
        stacked = part.resized(2 * rows / part.size.rows) if part.scorer.batched else part
        seconds.append(part.number * (stacked.replicates(2 * draws) + draws * rows * DRAW) + 6 * part.seconds)
        memory.append(4 * part.memory + 2 * stacked.block_memory(2 * draws) + 100 * draws)
    return Cost(own.seconds + sum(seconds) * pairs / analysis.models, own.memory + max(memory, default=0))


@cost_of.register
def _scanning(analysis: Scanning, parts: Sequence[Part], observations: Observations) -> Cost:
    """Each column and pair of columns is tallied, and each of a few candidates is scored with its rest."""
    columns, cells = len(analysis.bins), sum(analysis.bins)
    tallies = columns + (math.comb(columns, 2) if analysis.depth > 1 else 0)
    cells += (cells**2 - sum(bins**2 for bins in analysis.bins)) // 2 if analysis.depth > 1 else 0
    # Every tally is kept, but only one at a time is summed over all the ranges of its bins.
    tables = 16 * cells + 1000 * tallies + min(100_000 * tallies, 32 << 20)
    rows, checks = observations.rows.size, intervals_cost(Intervals(), parts, observations)
    seconds = rows * (tallies + 4 * columns) * DRAW / 2 + 5 * tallies * CALL + 2 * checks.seconds
    return Cost(seconds, checks.memory + rows * (64 + 32 * columns) + tables)


@cost_of.register
def _estimates(analysis: Estimates, parts: Sequence[Part], observations: Observations) -> Cost:
    """Each row counts once for each class, and labels are then drawn many times for a few cells."""
    draws, seconds, memory, drawing = draws_for(analysis.level), [], 0.0, 0.0
    for part in parts:
        completed = part.resized(max(part.size.classes, 2))
        coarse = completed.resized(min(COARSE_STEPS * max(part.size.classes - 1, 1) / part.size.rows, 1))
        seconds.append(2 * completed.seconds + part.number * (coarse.replicates(draws) + 10 * CALL))
        memory = max(memory, 2 * completed.memory + coarse.block_memory(draws))
        drawing = part.number * draws * coarse.size.rows * DRAW + 200 * CALL
    return Cost(shared(seconds) + drawing, memory + 100 * observations.rows.size + (16 << 20))


@cost_of.register
def _among(analysis: Among, parts: Sequence[Part], observations: Observations) -> Cost:
    return cost_of(analysis.analysis, [part for part in parts if part.scorer.key in analysis.keys], observations)
