"""Chooses the test for each pair of models under one metric, on all the rows, on one group or on a batch of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from types import EllipsisType

import numpy as np

from scoreline.core.arrays import Bools, Floats, for_each_row, weighted_sum
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.results import Place, Result
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.paired_permutation import PERMUTATION, paired_permutation
from scoreline.core.inference.comparison.paired_t import PAIRED_T, paired_t
from scoreline.core.inference.comparison.pairs import Contender, Contributions, PairSettings, Test, difference_of
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.endpoints import Ends, critical, difference_ends, score, wilson
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.method import method_of
from scoreline.core.inference.intervals.methods import OrderStatistics, Score, Wilson
from scoreline.core.inference.intervals.spread import spread_of

FEWEST_IN_A_SAMPLE = 10
FEW_IN_A_SAMPLE = 15
ENOUGH_IN_A_SAMPLE = 30
ROW_COUNTS = ("n_fixed", "n_broken")


def tested(
    own: Sequence[Result], place: Place | EllipsisType, evidence: Sequence[Evidence], settings: PairSettings
) -> list[Result]:
    """Each pair's difference in the groups at `place`, given each model's result and its rows in those groups."""
    scorer = own[0].scorer
    if any(each.outcome.value is None for each in own):
        return [untested(scorer, evidence[0].shape) for _ in combinations(own, 2)]
    values = [np.asarray(each.outcome.value)[place] for each in own]
    factor = factor_of(scorer, evidence[0])
    contenders = [
        Contender(plain_scorer(each.scorer), np.asarray(value / factor), rows, settings.seed)
        for each, value, rows in zip(own, values, evidence, strict=True)
    ]
    results = []
    for (a, b), (first, second) in zip(combinations(contenders, 2), combinations(values, 2), strict=True):
        difference = np.asarray(first - second)
        test = _test(a, b, settings.strict)
        test = _bounded(replace(test, p_value=settings.corrected(test.p_value)), a, b, settings.level)
        low, high = (factor * end + 0.0 for end in ((test.high, test.low) if scorer.negated else (test.low, test.high)))
        test = replace(test, low=np.minimum(low, difference), high=np.maximum(high, difference))
        is_untested = np.isfinite(difference) & np.isnan(test.p_value)
        things = a.evidence.things
        warnings = [
            *notices(is_untested, "undefined", f"The {things} are too few to test the difference."),
            *notices(
                ~np.isnan(test.p_value) & (_least_p_value(a.evidence) > 1 - settings.level),
                "small_sample",
                f"There are too few {things} for any difference to be significant.",
            ),
        ]
        results.append(_result(scorer, difference, test, warnings))
    return results


def is_permuted(scorer: Scorer) -> bool:
    """Whether its test scores the models anew many times."""
    method = method_of(scorer.metric)
    return method is None or (method.is_rough and not isinstance(method, OrderStatistics))


def untested(scorer: Scorer, shape: tuple[int, ...]) -> Result:
    return _result(scorer, np.full(shape, np.nan), _no_test(scorer, shape), [])


def _result(scorer: Scorer, difference: Floats, test: Test, warnings: list[Notice]) -> Result:
    methods = np.broadcast_to(test.method, difference.shape).astype(object)
    analyses = {"low": test.low, "high": test.high, "p_value": test.p_value, "method": methods}
    counts = {"higher": (test.wins, test.losses), "lower": (test.losses, test.wins)}.get(scorer.metric.better or "")
    for name, count in zip(ROW_COUNTS, counts or (np.nan, np.nan), strict=True):
        analyses[name] = np.where(np.isfinite(count + difference), np.nan_to_num(count).astype(int), np.array(None))
    return Result(scorer, Outcome(difference), warnings, analyses, len(difference) if difference.ndim else None)


def _test(a: Contender, b: Contender, settings: PairSettings) -> Test:
    evidence = a.evidence
    method = a.method
    level = settings.level
    if not (np.isfinite(a.value - b.value) & (evidence.count >= 2)).any():
        return _no_test(a.scorer, a.evidence.shape)
    if isinstance(method, OrderStatistics) and method.fitting(a.scorer, evidence) is method:
        return mover(a, b, [method.located(each.scorer, each.value, each.evidence, level) for each in (a, b)], level)
    is_rough = method is None or method.is_rough
    if is_rough and not evidence.shape and (test := paired_permutation(a, b, settings)):
        return test
    if not is_rough and a.influence and b.influence:
        return _by_influence(a, b, settings)
    return _in_turn(a, b, settings) if evidence.shape else paired_t(a, b, (a.jackknife, b.jackknife), settings)


def _by_influence(a: Contender, b: Contender, settings: PairSettings) -> Test:
    assert a.method
    assert a.influence
    assert b.influence
    evidence = a.evidence
    method = a.method
    own = (a.influence, b.influence)
    if isinstance(method, Score) and method.is_lopsided:
        return _towards_own_intervals(paired_t(a, b, own, settings), a, b, own, settings.level)
    if evidence.has_units or evidence.context.weighted:
        return paired_t(a, b, own, settings)
    if isinstance(method, Wilson) and method.trials is all_rows:
        return mcnemar(difference_of(a, b), own[0].values - own[1].values, a, settings.level)
    if (samples := method.two_samples(a.scorer, evidence)) is None:
        return paired_t(a, b, own, settings)
    test, smaller = delong(difference_of(a, b), own[0].values - own[1].values, samples, a, settings.level)
    if ((smaller >= ENOUGH_IN_A_SAMPLE) & np.isfinite(test.p_value)).all():
        return test
    # With few rows in a sample, DeLong's interval is too short. It widens, but never across 0.
    general = paired_t(a, b, own, settings)
    share = np.clip((ENOUGH_IN_A_SAMPLE - smaller) / (ENOUGH_IN_A_SAMPLE - FEW_IN_A_SAMPLE), 0, 1)
    low = np.where(test.low > 0, test.low, test.low - share * np.maximum(test.low - general.low.clip(min=-1), 0))
    high = np.where(test.high < 0, test.high, test.high + share * np.maximum(general.high.clip(max=1) - test.high, 0))
    return replace(test, low=low, high=high).unless(np.isnan(test.p_value) | (smaller < FEWEST_IN_A_SAMPLE), general)


def _in_turn(a: Contender, b: Contender, settings: PairSettings) -> Test:
    found = _no_test(a.scorer, a.evidence.shape)
    methods = np.full(a.evidence.shape, found.method, object)
    for group in np.flatnonzero(np.isfinite(a.value - b.value)):
        one, other = (replace(each, value=each.value[group], evidence=each.evidence.each[group]) for each in (a, b))
        with suppress(Invalid):
            test = _test(one, other, settings)
            found.p_value[group] = test.p_value
            found.low[group] = test.low
            found.high[group] = test.high
            methods[group] = str(test.method)
    return replace(found, method=methods)


def _no_test(scorer: Scorer, shape: tuple[int, ...]) -> Test:
    return Test(PERMUTATION if is_permuted(scorer) else PAIRED_T, *np.full((3, *shape), np.nan))


def _least_p_value(evidence: Evidence) -> Floats:
    """That of the sign test when every unit favours one model."""
    return np.asarray(2 ** (1 - evidence.finest.count))


def _bounded(test: Test, a: Contender, b: Contender, level: float) -> Test:
    """No test is surer than the number of units allows, and rows that agree never give an interval of no width."""
    least = _least_p_value(a.evidence)
    span = a.span
    is_tested = np.isfinite(a.value - b.value) & ~np.isnan(test.p_value) & ~np.isnan(test.low) & (a.evidence.count >= 2)
    is_open = (least > 1 - level) & (test.method != np.array("mcnemar")) | (test.low == test.high) & (test.low == 0)
    low = np.where(is_open, -np.inf, test.low)
    high = np.where(is_open, np.inf, test.high)
    p_value = np.maximum(test.p_value, np.maximum(least, np.finfo(np.float64).tiny))
    p_value, low, high = np.where(is_tested, [p_value, low.clip(min=-span), high.clip(max=span)], np.nan)
    return replace(test, p_value=p_value, low=low, high=high)


def mcnemar(difference: Floats, influence: Floats, a: Contender, level: float) -> Test:
    """The exact binomial test on the rows that count for only one model.

    The difference is the share of such rows times a's lead among them. The interval combines Wilson's for the share
    with Clopper and Pearson's for the lead, so that it leaves out 0 exactly when the test rejects.
    """
    from scipy.special import betainc, betaincinv

    weights = a.evidence.powered().weights
    n = a.evidence.count
    gains = influence * for_each_row(n, weights) + for_each_row(difference, weights)
    wins = weighted_sum(gains > 0.5, weights)
    losses = weighted_sum(gains < -0.5, weights)
    fewer = np.minimum(wins, losses)
    more = np.maximum(wins, losses)
    p_value = np.where(more > fewer + 1, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1), 1)
    share = (wins + losses) / n
    least, most = wilson(share, n, critical(level))

    def lower_end(ahead: Floats, behind: Floats) -> Floats:
        lead = (ahead - behind) / np.maximum(ahead + behind, 1)
        bound = np.where(ahead > 0, 2 * betaincinv(ahead, behind + 1, (1 - level) / 2) - 1, -1)
        reach = np.where(bound > 0, share - least, most - share)
        return np.asarray(share * lead - np.hypot(share * (lead - bound), bound * reach))

    return Test("mcnemar", p_value, lower_end(wins, losses), -lower_end(losses, wins), wins, losses)


def delong(difference: Floats, influence: Floats, samples: Bools, a: Contender, level: float) -> tuple[Test, Floats]:
    """DeLong, DeLong and Clarke-Pearson (1988), and the size of the smaller sample. No test where nothing varies."""
    from scipy.special import ndtr

    weights = a.evidence.powered().weights
    squares = influence * influence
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
    below = a.value - b.value - low
    above = high - (a.value - b.value)
    errors = np.where(difference == 0, 0, np.abs(difference) / np.where(difference > 0, below, above))
    return Test("mover", 2 * ndtr(-errors * critical(level)), difference - below, difference + above)


def _towards_own_intervals(
    test: Test, a: Contender, b: Contender, own: tuple[Contributions, Contributions], level: float
) -> Test:
    """Where the rows flatter both models, their difference looks both smaller and surer. Their own intervals know that.

    So the end away from 0, on which no verdict rests, is averaged with MOVER's if that is further.
    """
    assert a.method
    size = a.method.size(a.scorer, a.evidence)
    ends_a = score(a.value, own[0].spread, size, a.bounds, level)
    ends_b = score(b.value, own[1].spread, size, a.bounds, level)
    apart = own[0].spread_of(own[0].values - own[1].values).error
    correlation = _correlation(own[0].spread.error, own[1].spread.error, apart)
    low, high = difference_ends(a.value, ends_a, b.value, ends_b, correlation)
    difference = difference_of(a, b)
    return replace(
        test,
        low=np.where(difference < 0, np.fmin(test.low, (test.low + low) / 2), test.low),
        high=np.where(difference > 0, np.fmax(test.high, (test.high + high) / 2), test.high),
    )


def _correlation(across: Floats, down: Floats, apart: Floats) -> Floats:
    """From the standard errors of two values and of their difference."""
    return np.asarray(np.nan_to_num((across**2 + down**2 - apart**2) / (2 * across * down)).clip(-1, 1))


def _filled(model: Contender, ends: Ends, error: Floats) -> Ends:
    """Values that are all alike leave their quantile no doubt. Too few rows for it leave it unbounded."""
    doubt = np.where(error > 0, np.inf, 0)
    is_missing = np.isnan(ends[0])
    return np.where(is_missing, model.value - doubt, ends[0]), np.where(is_missing, model.value + doubt, ends[1])
