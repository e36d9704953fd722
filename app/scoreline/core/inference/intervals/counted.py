"""Intervals that follow from counts: Wilson's for a proportion, draws over confusion cells, and order statistics."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Floats, Ints, factorise, tally, weighted_sum
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Summarised
from scoreline.core.engine.summaries.quantiles import quantiles
from scoreline.core.inference.intervals.effective_size import Evidence, effective
from scoreline.core.inference.intervals.endpoints import SCALES, Ends, critical, percentiles, wilson
from scoreline.core.inference.intervals.methods import Method, all_rows
from scoreline.core.inference.intervals.spread import spread_of
from scoreline.core.inference.resampling import blocks
from scoreline.core.tasks.classification.summaries.confusion import Confusion


def proportion(scorer: Scorer, value: float, method: Method, evidence: Evidence, level: float) -> Ends:
    """Wilson's interval. Under weights, it has the number of trials that gives the variance of the weighted share."""
    assert method.trials
    transform = SCALES[method.scale]
    share = transform.forward(value)
    trials = float(method.trials(evidence.powered(1), scorer.options))
    if evidence.context.weighted and trials > 0:
        squares = float(method.trials(evidence.powered(2), scorer.options))
        squared_share = transform.forward(float(scorer.value(evidence.powered(2))))
        sides = np.array([share, 1 - share]) * trials
        counts = effective(sides, np.array([squared_share, 1 - squared_share]) * squares)
        # One more row of the usual weight steadies the typical weight of a side that has few rows or none.
        typical = (sides + squares / trials) / (counts + 1)
        trials = float(trials / (typical @ [1 - share, share]))
    if not 0 < trials < math.inf:
        return math.nan, math.nan
    low, high = wilson(share, trials, critical(level))
    return transform.back(low), transform.back(high)


def dirichlet(scorers: Sequence[Scorer], evidence: Evidence, level: float, resamples: int, seed: int) -> Iterator[Ends]:
    """Percentiles of each scorer's values under draws from the Dirichlet posterior of the confusion matrix."""
    threshold = scorers[0].options["threshold"]
    seen, squared = (evidence.powered(power).summary(Confusion, threshold=threshold) for power in (1, 2))
    size, filled = seen.size, seen.weight > 0
    added, prior = _prior(seen)
    cells, codes = factorise(np.concatenate([seen.cells[filled], added]))

    def by_cell(observed: Floats, imagined: Floats) -> Floats:
        return tally(codes, len(cells), np.concatenate([observed[filled], imagined]))

    # The generator changes its algorithm at a shape of 1, which one weighted row has but for rounding.
    counts = by_cell(effective(seen.weight, squared.weight), prior).round(9)
    typical = by_cell(seen.weight, prior * (squared.weight.sum() / seen.weight.sum())) / counts
    layout = Confusion.of_cells(size, cells, counts * typical)
    # A model may truly never predict a class, and imagined predictions would lift that class's precision from 0.
    # So the interval spans the draws with them and without.
    predicted = np.isin(layout.predicted, seen.predicted[filled])
    views = [predicted] if predicted.all() else [np.ones_like(predicted), predicted]

    def values_at(weight: Floats) -> Floats:
        samples = (Summarised(evidence.context, replace(layout, weight=weight * view)) for view in views)
        return np.array([[scorer.value(sample) for scorer in scorers] for sample in samples])

    # Draws within a class of n rows have (n - 1) / (n + 1) of the right variance. It tells when classes are many.
    further_classes = max(len(added) // 2 - 2, 0)
    thinning = max(1 - 2 * further_classes / counts.sum(), 0.5)
    generator = np.random.default_rng(seed)
    values = np.dstack(
        [
            values_at(generator.standard_gamma(counts * thinning, (replicates, len(cells))) * typical)
            for replicates in blocks(resamples, max(len(cells), size))
        ]
    )
    # A curved formula is biased in each class, and the draws repeat that bias instead of undoing it.
    biases = np.zeros(values.shape[:2])
    if further_classes:
        biases = np.nan_to_num(values.mean(axis=-1) - values_at(layout.weight))
    for place, scorer in enumerate(scorers):
        lows, highs = np.transpose([percentiles(draws, level) for draws in values[:, place]])
        bias = biases[:, place] * (None not in scorer.metric.bounds)
        yield float(np.fmin.reduce(lows - 2 * bias.clip(min=0))), float(np.fmax.reduce(highs - 2 * bias.clip(max=0)))


def _prior(seen: Confusion) -> tuple[Ints, Floats]:
    """One right and one wrong row, shared among the true classes. For two classes it is Jeffreys' prior."""
    filled = seen.weight > 0
    true, others = np.unique(seen.true[filled]), np.union1d(seen.true[filled], seen.predicted[filled])
    if len(others) == 1:
        others = np.arange(seen.size)
    # A neighbour, so that the mistake is a mild one among ordered ratings.
    places = np.searchsorted(others, true)
    mistaken = others[np.where(places + 1 < len(others), places + 1, places - 1)]
    cells = np.concatenate([true * seen.size + true, true * seen.size + mistaken])
    return cells, np.full(len(cells), 1 / max(len(true), 2))


def order_statistics(values: Floats, quantile: float, q: float, evidence: Evidence, level: float) -> Ends:
    """Woodruff's (1952) interval: the quantiles at the ends of an interval for the share of rows below this one."""
    weights, size = evidence.row_sample().weights, evidence.size
    if size.rows * min(q, 1 - q) < 1:
        return math.nan, math.nan
    total, sides = all_rows(evidence.row_sample()), np.sign(values - quantile) / 2
    spread = spread_of(lambda rows: (sides - weighted_sum(sides, weights) / total) / total, evidence)
    trials = q * (1 - q) / max(spread.error**2, q * (1 - q) / size.rows)
    reach = critical(level, spread.freedom(spread.skew**2))
    # Half a row more on each side allows for the steps between rows.
    ends = np.clip(np.array(wilson(q, trials, reach)) + np.array([-0.5, 0.5]) / size.rows, 0, 1)
    low, high, least, greatest = quantiles(values, weights, np.append(ends, [0, 1]), "averaged_inverted_cdf")
    return (float(low), float(high)) if least < greatest else (math.nan, math.nan)
