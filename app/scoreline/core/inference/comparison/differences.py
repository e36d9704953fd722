"""Chooses the test for each pair of models under one metric, on all the rows, on one group or on a batch of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from types import EllipsisType

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.notices import notices
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Place, Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison import paired_t, sign_flips
from scoreline.core.inference.comparison.classical import delong, mcnemar, mover, with_hidden_faults
from scoreline.core.inference.comparison.paired_permutation import paired_permutation
from scoreline.core.inference.comparison.pairs import Contender, Settings, Test, difference_of
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.effective_size import Evidence, all_rows
from scoreline.core.inference.intervals.methods import OrderStatistics, Score, Wilson

FEWEST_IN_A_SAMPLE = 10
FEW_IN_A_SAMPLE = 15
ENOUGH_IN_A_SAMPLE = 30


def tested(
    own: Sequence[Result], place: Place | EllipsisType, evidence: Sequence[Evidence], settings: Settings
) -> list[Result]:
    """Each pair's difference in the groups at `place`, given each model's result and its rows in those groups."""
    scorer = own[0].scorer
    if any(each.outcome.value is None for each in own):
        return [untested(scorer, evidence[0].shape) for _ in combinations(own, 2)]
    values, factor = [np.asarray(each.outcome.value)[place] for each in own], factor_of(scorer, evidence[0])
    contenders = [
        Contender(plain_scorer(each.scorer), np.asarray(value / factor), rows, settings.seed)
        for each, value, rows in zip(own, values, evidence, strict=True)
    ]
    results = []
    for (a, b), (first, second) in zip(combinations(contenders, 2), combinations(values, 2), strict=True):
        difference, test = np.asarray(first - second), _bounded(_test(a, b, settings), a, b, settings.level)
        low, high = (factor * end + 0.0 for end in ((test.high, test.low) if scorer.negated else (test.low, test.high)))
        test = replace(test, low=np.minimum(low, difference), high=np.maximum(high, difference))
        is_untested, things = np.isfinite(difference) & np.isnan(test.p_value), a.evidence.things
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
    method = scorer.metric.interval
    return method is None or (method.is_rough and not isinstance(method, OrderStatistics))


def untested(scorer: Scorer, shape: tuple[int, ...]) -> Result:
    return _result(scorer, np.full(shape, np.nan), _no_test(scorer, shape), [])


def _result(scorer: Scorer, difference: Floats, test: Test, warnings: list[Notice]) -> Result:
    methods = np.broadcast_to(test.method, difference.shape).astype(object)
    analyses = {"low": test.low, "high": test.high, "p_value": test.p_value, "method": methods}
    return Result(scorer, Outcome(difference), warnings, analyses, len(difference) if difference.ndim else None)


def _test(a: Contender, b: Contender, settings: Settings) -> Test:
    evidence, method, level = a.evidence, a.method, settings.level
    if not (np.isfinite(a.value - b.value) & (evidence.count >= 2)).any():
        return _no_test(a.scorer, a.evidence.shape)
    if isinstance(method, OrderStatistics) and method.fitting(a.scorer, evidence) is method:
        return mover(a, b, [method.located(each.scorer, each.value, each.evidence, level) for each in (a, b)], level)
    is_rough = method is None or method.is_rough
    if is_rough and not evidence.shape and (test := paired_permutation(a, b, settings)):
        return test
    if not is_rough and a.influence and b.influence:
        return _by_influence(a, b, settings)
    return _in_turn(a, b, settings) if evidence.shape else paired_t.paired_t(a, b, (a.jackknife, b.jackknife), settings)


def _by_influence(a: Contender, b: Contender, settings: Settings) -> Test:
    assert a.method
    assert a.influence
    assert b.influence
    evidence, method, own = a.evidence, a.method, (a.influence, b.influence)
    if isinstance(method, Score) and method.is_lopsided:
        return with_hidden_faults(paired_t.paired_t(a, b, own, settings), a, b, own, settings.level)
    if evidence.has_units or evidence.context.weighted:
        return paired_t.paired_t(a, b, own, settings)
    if isinstance(method, Wilson) and method.trials is all_rows:
        return mcnemar(difference_of(a, b), own[0].values - own[1].values, a, settings.level)
    if (samples := method.two_samples(a.scorer, evidence)) is None:
        return paired_t.paired_t(a, b, own, settings)
    test, smaller = delong(difference_of(a, b), own[0].values - own[1].values, samples, a, settings.level)
    if ((smaller >= ENOUGH_IN_A_SAMPLE) & np.isfinite(test.p_value)).all():
        return test
    # With few rows in a sample, DeLong's interval is too short. It widens, but never across 0.
    general = paired_t.paired_t(a, b, own, settings)
    share = np.clip((ENOUGH_IN_A_SAMPLE - smaller) / (ENOUGH_IN_A_SAMPLE - FEW_IN_A_SAMPLE), 0, 1)
    low = np.where(test.low > 0, test.low, test.low - share * np.maximum(test.low - general.low.clip(min=-1), 0))
    high = np.where(test.high < 0, test.high, test.high + share * np.maximum(general.high.clip(max=1) - test.high, 0))
    return replace(test, low=low, high=high).unless(np.isnan(test.p_value) | (smaller < FEWEST_IN_A_SAMPLE), general)


def _in_turn(a: Contender, b: Contender, settings: Settings) -> Test:
    found = _no_test(a.scorer, a.evidence.shape)
    methods = np.full(a.evidence.shape, found.method, object)
    for group in np.flatnonzero(np.isfinite(a.value - b.value)):
        one, other = (replace(each, value=each.value[group], evidence=each.evidence.each[group]) for each in (a, b))
        with suppress(Invalid):
            test = _test(one, other, settings)
            found.p_value[group], found.low[group], found.high[group] = test.p_value, test.low, test.high
            methods[group] = str(test.method)
    return replace(found, method=methods)


def _no_test(scorer: Scorer, shape: tuple[int, ...]) -> Test:
    return Test(sign_flips.METHOD if is_permuted(scorer) else paired_t.METHOD, *np.full((3, *shape), np.nan))


def _least_p_value(evidence: Evidence) -> Floats:
    """That of the sign test when every unit favours one model."""
    return np.asarray(2 ** (1 - evidence.finest.count))


def _bounded(test: Test, a: Contender, b: Contender, level: float) -> Test:
    """No test is surer than the number of units allows, and rows that agree never give an interval of no width."""
    least, span = _least_p_value(a.evidence), a.span
    is_tested = np.isfinite(a.value - b.value) & ~np.isnan(test.p_value) & ~np.isnan(test.low) & (a.evidence.count >= 2)
    is_open = (least > 1 - level) & (test.method != np.array("mcnemar")) | (test.low == test.high) & (test.low == 0)
    low, high = np.where(is_open, -np.inf, test.low), np.where(is_open, np.inf, test.high)
    p_value = np.maximum(test.p_value, np.maximum(least, np.finfo(np.float64).tiny))
    return Test(test.method, *np.where(is_tested, [p_value, low.clip(min=-span), high.clip(max=span)], np.nan))
