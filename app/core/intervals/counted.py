"""Intervals that follow from counts: Wilson's for a proportion, draws over confusion cells, and order statistics."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.core.arrays import Floats, Ints, factorise, tally, weighted_sum
from app.core.intervals.evidence import Evidence, effective
from app.core.intervals.shapes import SCALES, Ends, critical, percentiles, wilson
from app.core.intervals.spread import spread_of
from app.core.metrics.calls import Call
from app.core.metrics.uncertainty import Method, all_rows
from app.core.resampling import blocks
from app.core.summaries.base import Summarised
from app.core.summaries.confusion import Confusion
from app.core.summaries.quantiles import quantiles


def proportion(call: Call, value: float, method: Method, evidence: Evidence, level: float) -> Ends:
    """Wilson's interval. Under weights, it has the number of trials that gives the variance of the weighted share."""
    assert method.trials
    transform = SCALES[method.scale]
    share = transform.forward(value)
    trials = float(method.trials(evidence.powered(1), call.options))
    if evidence.frame.weighted and trials > 0:
        squares = float(method.trials(evidence.powered(2), call.options))
        squared_share = transform.forward(float(call.value(evidence.powered(2))))
        sides = np.array([share, 1 - share]) * trials
        counts = effective(sides, np.array([squared_share, 1 - squared_share]) * squares)
        # One more row of the usual weight steadies the typical weight of a side that has few rows or none.
        typical = (sides + squares / trials) / (counts + 1)
        trials = float(trials / (typical @ [1 - share, share]))
    if not 0 < trials < math.inf:
        return math.nan, math.nan
    low, high = wilson(share, trials, critical(level))
    return transform.back(low), transform.back(high)


def dirichlet(calls: Sequence[Call], evidence: Evidence, level: float, resamples: int, seed: int) -> Iterator[Ends]:
    """Percentiles of each call's values under draws from the Dirichlet posterior of the confusion matrix."""
    threshold = calls[0].options["threshold"]
    seen, squared = (evidence.powered(power).summary(Confusion, threshold=threshold) for power in (1, 2))
    size, filled = seen.size, seen.weight > 0
    added, prior = _prior(seen)
    cells, codes = factorise(np.concatenate([seen.cells[filled], added]))

    def by_cell(observed: Floats, imagined: Floats) -> Floats:
        return tally(codes, len(cells), np.concatenate([observed[filled], imagined]))

    # The generator changes its algorithm at a shape of 1, which one weighted row has but for rounding.
    counts = by_cell(effective(seen.weight, squared.weight), prior).round(9)
    typical = by_cell(seen.weight, prior * (squared.weight.sum() / seen.weight.sum())) / counts
    layout = Confusion(size, *np.divmod(cells, size), counts * typical)
    # Draws within a class of n rows have (n - 1) / (n + 1) of the right variance. It tells when classes are many.
    further_classes = max(len(added) // 2 - 2, 0)
    thinning = max(1 - 2 * further_classes / counts.sum(), 0.5)
    generator = np.random.default_rng(seed)
    values = []
    for replicates in blocks(resamples, max(len(cells), size)):
        drawn = generator.standard_gamma(counts * thinning, (replicates, len(cells))) * typical
        sample = Summarised(evidence.frame, replace(layout, weight=drawn))
        values.append([call.value(sample) for call in calls])
    for call, draws in zip(calls, np.hstack(values), strict=True):
        low, high = percentiles(draws, level)
        if further_classes and None not in call.entry.bounds:
            # A curved formula is biased in each class, and the draws repeat that bias instead of undoing it.
            bias = np.nan_to_num(draws.mean() - call.value(Summarised(evidence.frame, layout)))
            low, high = low - 2 * max(float(bias), 0), high - 2 * min(float(bias), 0)
        yield low, high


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
