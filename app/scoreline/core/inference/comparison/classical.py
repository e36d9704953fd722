"""The paired tests that suit one kind of value: a share of the rows, a concordance, a quantile and a lopsided area."""

from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Bools, Floats, for_each_row, weighted_sum
from scoreline.core.inference.comparison.pairs import Contender, Contributions, Test, difference_of
from scoreline.core.inference.intervals.endpoints import Ends, critical, score, wilson
from scoreline.core.inference.intervals.spread import spread_of
from scoreline.core.inference.mover import difference_ends


def mcnemar(difference: Floats, influence: Floats, a: Contender, level: float) -> Test:
    """The exact binomial test on the rows that count for only one model.

    The difference is the share of such rows times a's lead among them. The interval combines Wilson's for the share
    with Clopper and Pearson's for the lead, so that it leaves out 0 exactly when the test rejects.
    """
    from scipy.special import betainc, betaincinv

    weights, n = a.evidence.powered().weights, a.evidence.count
    gains = influence * for_each_row(n, weights) + for_each_row(difference, weights)
    wins, losses = weighted_sum(gains > 0.5, weights), weighted_sum(gains < -0.5, weights)
    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    p_value = np.where(more > fewer + 1, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1), 1)
    share = (wins + losses) / n
    least, most = wilson(share, n, critical(level))

    def lower_end(ahead: Floats, behind: Floats) -> Floats:
        lead = (ahead - behind) / np.maximum(ahead + behind, 1)
        bound = np.where(ahead > 0, 2 * betaincinv(ahead, behind + 1, (1 - level) / 2) - 1, -1)
        reach = np.where(bound > 0, share - least, most - share)
        return np.asarray(share * lead - np.hypot(share * (lead - bound), bound * reach))

    return Test("mcnemar", p_value, lower_end(wins, losses), -lower_end(losses, wins))


def delong(difference: Floats, influence: Floats, samples: Bools, a: Contender, level: float) -> tuple[Test, Floats]:
    """DeLong, DeLong and Clarke-Pearson (1988), and the size of the smaller sample. No test where nothing varies."""
    from scipy.special import ndtr

    weights, squares = a.evidence.powered().weights, influence * influence
    sizes = np.stack([weighted_sum(side, weights) for side in (samples, ~samples)])
    sums = np.stack([weighted_sum(squares * side, weights) for side in (samples, ~samples)])
    error = np.sqrt((sums * sizes / (sizes - 1)).sum(axis=0))
    error = np.where((error > 1e-14) & (sizes.min(axis=0) > 1), error, np.nan)
    reach = critical(level) * error
    return Test("delong", 2 * ndtr(-np.abs(difference) / error), difference - reach, difference + reach), sizes.min(
        axis=0
    )


def mover(a: Contender, b: Contender, own: list[tuple[Floats, Ends]], level: float) -> Test:
    """Zou and Donner's (2008) combination of two intervals, given for each model its rows' influence and its ends.

    A quantile moves in steps, which no standard error describes, but its own interval does.
    """
    from scipy.special import ndtr

    (first, ends_a), (second, ends_b) = own
    across, down, apart = (spread_of(each, a.evidence).error for each in (first, second, first - second))
    # Two rows' worth of disagreement stands for what a sample of rows that agree has not seen.
    correlation = np.minimum(_correlation(across, down, apart), 1 - 2 / a.evidence.size.rows)
    low, high = difference_ends(a.value, _filled(a, ends_a, across), b.value, _filled(b, ends_b, down), correlation)
    difference = difference_of(a, b)
    below, above = a.value - b.value - low, high - (a.value - b.value)
    errors = np.where(difference == 0, 0, np.abs(difference) / np.where(difference > 0, below, above))
    return Test("mover", 2 * ndtr(-errors * critical(level)), difference - below, difference + above)


def with_hidden_faults(
    test: Test, a: Contender, b: Contender, own: tuple[Contributions, Contributions], level: float
) -> Test:
    """Where the rows flatter both models, their difference looks both smaller and surer. Their own intervals know that.

    So the end away from 0 moves half way to what those give, which changes no verdict.
    """
    assert a.method
    size, difference = a.method.size(a.scorer, a.evidence), difference_of(a, b)
    ends_a, ends_b = (
        score(each.value, part.spread, size, a.bounds, level) for each, part in zip((a, b), own, strict=True)
    )
    apart = own[0].spread_of(own[0].values - own[1].values).error
    correlation = _correlation(own[0].spread.error, own[1].spread.error, apart)
    low, high = difference_ends(a.value, ends_a, b.value, ends_b, correlation)
    # The move fades very near 0, where the end changes sides, and for models so alike that their faults cancel.
    share = np.nan_to_num(4 * difference / (test.high - test.low)).clip(-0.5, 0.5) * np.sqrt(1 - correlation**2)
    low, high = (
        test.low + share.clip(max=0) * np.fmax(test.low - low, 0),
        test.high + share.clip(min=0) * np.fmax(high - test.high, 0),
    )
    return replace(test, low=low, high=high)


def _correlation(across: Floats, down: Floats, apart: Floats) -> Floats:
    """From the standard errors of two values and of their difference."""
    return np.asarray(np.nan_to_num((across**2 + down**2 - apart**2) / (2 * across * down)).clip(-1, 1))


def _filled(model: Contender, ends: Ends, error: Floats) -> Ends:
    """Values that are all alike leave their quantile no doubt. Too few rows for it leave it unbounded."""
    doubt, is_missing = np.where(error > 0, np.inf, 0), np.isnan(ends[0])
    return np.where(is_missing, model.value - doubt, ends[0]), np.where(is_missing, model.value + doubt, ends[1])
