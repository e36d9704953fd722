"""Adds an interval to each result, and warns where it rests on little."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import ROUNDING, Bools, Floats
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome, has_code, notices_by_cause
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Context
from scoreline.core.errors import Invalid, quote_some
from scoreline.core.inference.dependence import serial_warnings
from scoreline.core.inference.intervals.bands import BandMethod
from scoreline.core.inference.intervals.endpoints import Ends, SamplingError, score
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate, declared_method
from scoreline.core.inference.intervals.methods import Bootstrap, FromCounts, Score
from scoreline.core.limits import RESAMPLES

Asked: TypeAlias = Literal["auto", "wilson", "delong", "bootstrap"]

CLASSICAL = {"wilson": "a proportion, such as accuracy or one class's recall", "delong": "one class's full roc_auc"}
"""The methods that a caller may ask for by name and that suit only some metrics, with what they suit."""

NO_INTERVAL = {"low": np.nan, "high": np.nan, "level": np.nan, "method": None}


@dataclass(frozen=True)
class Intervals(IntervalSettings, Analysis):
    method: Asked = "auto"

    name = "interval"
    by_group = True

    @property
    def title(self) -> str:
        return self.name if self.method == "auto" else f"{self.method} {self.name}"

    def at(self, level: float) -> Self:
        """The same intervals at a level that may be as near 1 as an adjustment for many tests makes it.

        So far out, Wilson's normal tail is too bold and draws are too few. Shares then get the exact binomial tail,
        and draws give way to a standard error.
        """
        return replace(self, level=level, is_adjusted=True)

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        self.add_from(results, Evidence(observations))

    def add_from(self, results: Sequence[Result], evidence: Evidence) -> None:
        """With the same `evidence`, further levels cost no further pass over the rows."""
        self.add_in_turn([result for result in results if result.outcomes], evidence.observations)
        apart = [(result, taken_apart(result, evidence.context)) for result in results if not result.outcomes]
        together: list[Result] = []
        in_turn: list[Result] = []
        for result, parts in apart:
            for each in (result, *parts):
                each.analyses["interval"] = {name: np.full(evidence.shape, null) for name, null in NO_INTERVAL.items()}
                if each.outcome.value is not None:
                    (in_turn if each.size and not plain_scorer(each.scorer).grouped else together).append(each)
                elif not (parts or each.scorer.metric.band):
                    why = f"An interval goes with one number, and {each.scorer.metric.name} as asked for gives several."
                    each.explain("no_interval", why)
        self.add_in_turn(in_turn, evidence.observations)
        self._add(together, evidence)
        for result, parts in apart:
            if parts:
                put_together(result, parts, evidence.context)
                cast(Method, result.scorer.metric.interval).conclude(result, evidence, self)
            if result.outcome.curve and isinstance(band := result.scorer.metric.band, BandMethod):
                band.add(result, evidence, self)

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        RESAMPLES.check(self.draws, "interval")
        wanted = [result for result in results if result.outcome.value is not None and result.scorer.metric.interval]
        serial = serial_warnings(wanted, observations)
        for result in wanted:
            result.warnings += serial
        if self.method not in CLASSICAL:
            return
        if observations.is_linked:
            detail = f"The {self.method} interval assumes independent rows, and unit or time links them. Use auto."
            raise Invalid("conflicting_options", detail, "interval")
        evidence = Evidence(observations)
        results = [part for result in results for part in taken_apart(result, evidence.context) or [result]]
        numbers = (result for result in results if result.value is not None)
        if not any(isinstance(self._method(result, evidence), Method) for result in numbers):
            why = self._method(results[0], evidence)
            detail = why if isinstance(why, str) else f"The {self.method} interval goes with one number."
            raise Invalid("invalid_option", detail, "interval")

    def _add(self, results: Sequence[Result], evidence: Evidence, where: Bools | np.bool_ = np.True_) -> None:
        waiting = defaultdict(list)
        for result in results:
            value = np.asarray(result.outcome.value) / factor_of(result.scorer, evidence)
            wanted = where & np.isfinite(np.asarray(result.outcome.value))
            if isinstance(method := self._method(result, evidence), str):
                result.explain("no_interval", method, wanted)
                continue
            if method.fewest_units:
                few = wanted & (evidence.count < method.fewest_units)
                why = f"An interval needs at least {method.fewest_units} {evidence.things}."
                result.explain("no_interval", why, few)
                wanted &= ~few
            if wanted.any():
                waiting[type(method)].append(PointEstimate(plain_scorer(result.scorer), method, value, wanted, result))
        for kind, estimates in waiting.items():
            for estimate, ends in zip(estimates, kind.ends(estimates, evidence, self), strict=True):
                is_replaceable = self.method == "bootstrap" and estimate.scorer.metric.interval
                if is_replaceable and (stuck := estimate.wanted & ~(ends[0] < ends[1])).any():
                    message = "The resamples do not vary, so the interval is by the metric's own method."
                    estimate.warn(stuck, "no_variation", message)
                    replace(self, method="auto")._add([estimate.result], evidence, stuck)
                    estimate = replace(estimate, wanted=estimate.wanted & ~stuck)
                self._report(estimate, ends, evidence)

    def _method(self, result: Result, evidence: Evidence) -> Method | str:
        """A sentence in place of a method says why there will be no interval."""
        scorer = plain_scorer(result.scorer)
        declared = declared_method(scorer, evidence.context)
        if self.method == "bootstrap":
            return declared.becomes(Bootstrap) if declared else Bootstrap()
        if self.method == "auto":
            why = f"{scorer.metric.name} has no interval: no method is known to hold its coverage."
            if self.is_adjusted and isinstance(declared, FromCounts) and declared.is_drawn:
                return declared.from_spread(scorer)
            return declared.fitting(scorer, evidence) if declared else why
        why = f"The {self.method} interval is for {CLASSICAL[self.method]}. For {scorer.key}, use auto or bootstrap."
        return (declared and declared.called(self.method, scorer.options)) or why

    def _report(self, estimate: PointEstimate, ends: Ends, evidence: Evidence) -> None:
        result = estimate.result
        method = estimate.method
        value = estimate.value
        floor, ceiling = estimate.bounds
        low, high = ends
        # Losses that are all equal still differ by rounding.
        varies = high - low > (ROUNDING * np.abs(value) if estimate.bounds == (0, math.inf) else 0)
        by_count = estimate.wanted & ~varies & (method.counts_when_stuck and math.isfinite(ceiling - floor))
        if by_count.any():
            counted = score(
                value, SamplingError(evidence.size.units), evidence.size, estimate.bounds, self.level, self.binomial
            )
            low, high = np.where(by_count, counted, ends)
        is_found = ~np.isnan(low) & ~np.isnan(high) & (varies | by_count | method.is_exact)
        message = f"The {evidence.things} are too few or too alike to say how far the value could move."
        estimate.warn(~is_found, "no_interval", message)

        shown = estimate.wanted & is_found
        held = np.array([np.minimum(np.maximum(low, floor), value), np.maximum(np.minimum(high, ceiling), value)])
        is_open = is_found & np.isinf(held).any(axis=0)
        estimate.warn(is_open, "small_sample", f"The {evidence.things} are too few to bound the value on one side.")
        low, high = np.sort(factor_of(result.scorer, evidence) * held + 0.0, axis=0)
        names = np.array([method.name, Score.name], object)[by_count.astype(np.intp), ...]
        interval = result.analyses["interval"]
        for name, found in zip(NO_INTERVAL, (low, high, self.level, names), strict=True):
            interval[name] = np.where(shown, np.asarray(found), interval[name])

        unwarned = shown
        declared = declared_method(estimate.scorer, evidence.context) or method
        for count, is_few, things in () if self.is_adjusted else declared.scarcities(estimate.scorer, evidence.finest):
            result.warnings += notices_by_cause(unwarned & is_few, "small_sample", count, partial(_resting_on, things))
            unwarned = unwarned & ~is_few
        if method.is_drawn and self.draws * (1 - self.level) < 4:
            message = f"{self.draws:,} resamples are too few for the level {self.level}. Ask for more."
            estimate.warn(shown & ~by_count, "few_resamples", message)


def plain_scorer(scorer: Scorer) -> Scorer:
    """Without negation or extras, and as a mean where a total was asked for."""
    mean = {"normalize": True} if scorer.options.get("normalize") is False else {}
    return replace(scorer, negated=False, options={**scorer.options, **mean}).bare()


def factor_of(scorer: Scorer, evidence: Evidence) -> Floats | float:
    """What turns the value of the plain scorer into this one's."""
    total = evidence.total_weight if scorer.options.get("normalize") is False else 1.0
    return -total if scorer.negated else total


def _resting_on(things: str, count: float) -> str:
    noun, space, rest = things.partition(" ")
    counted = f"{count:.0f} {noun.removesuffix('s') if count == 1 else noun}{space}{rest}"
    return f"The interval rests on only {counted}, so it may miss more often than it says."


MOST_VALUES = 1000
SHARED_WARNINGS = {
    "small_sample": "The intervals for {} rest on few observations, so they may miss more often than they say.",
    "no_interval": "There is no interval for {}: the observations are too few or too alike.",
}


def single_scorers(scorer: Scorer, context: Context, count: int) -> list[Scorer]:
    """For each of `count` values, a scorer that gives it as its one number. None do where no interval is known."""
    if not scorer.metric.interval or count > MOST_VALUES:
        return []
    narrowed = (context.single_out(scorer.options, place) for place in range(count))
    return [
        replace(
            scorer, key=f"{scorer.key}[{place}]", options=options or scorer.options, place=None if options else place
        )
        for place, options in enumerate(narrowed)
    ]


def taken_apart(result: Result, context: Context) -> list[Result]:
    if (values := result.outcome.values) is None:
        return []
    scorers = single_scorers(result.scorer, context, values.shape[-1])
    return [Result(scorer, Outcome(values[..., place]), [], {}, result.size) for place, scorer in enumerate(scorers)]


def put_together(result: Result, parts: Sequence[Result], context: Context) -> None:
    """One warning of each kind names all the values that it holds for."""
    records = [_records(part.analyses["interval"]) for part in parts]
    result.analyses["interval_values"] = np.stack(records, axis=-1)
    names = result.names_of_values(context.labels)
    for code, message in sorted({notice.code: notice.message for part in parts for notice in part.warnings}.items()):
        warned = np.stack([has_code(part.warnings, code, result.shape) for part in parts], axis=-1)
        unsaid = warned.any(axis=-1) & ~has_code(result.warnings, code, result.shape)
        result.warnings += notices_by_cause(unsaid, code, warned, partial(_naming, names, code, message))


def _records(interval: dict[str, NDArray[Any]]) -> NDArray[Any]:
    rows = zip(*(np.ravel(column).tolist() for column in interval.values()), strict=True)
    records = (dict(zip(interval, row, strict=True)) for row in rows)
    found = np.array([record if record["method"] else None for record in records], object)
    return found.reshape(np.shape(interval["low"]))


def _naming(names: Sequence[Any], code: str, message: str, warned: NDArray[Any]) -> str:
    some = quote_some(names[place] for place in np.flatnonzero(warned).tolist())
    return SHARED_WARNINGS[code].format(some) if code in SHARED_WARNINGS else f"For {some}: {message}"
