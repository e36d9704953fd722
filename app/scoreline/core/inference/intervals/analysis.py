"""Adds an interval to each result, and warns where it rests on little."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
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
from scoreline.core.inference.intervals import endpoints
from scoreline.core.inference.intervals.bands import BandMethod
from scoreline.core.inference.intervals.endpoints import Ends, SamplingError
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate, declared_method
from scoreline.core.inference.intervals.methods import Bootstrap, FromCounts, Score
from scoreline.core.limits import RESAMPLES

Asked: TypeAlias = Literal["auto", "wilson", "delong", "bootstrap"]

CLASSICAL = {"wilson": "a proportion, such as accuracy or one class's recall", "delong": "one class's full roc_auc"}
"""The methods that a caller may ask for by name and that suit only some metrics, with what they suit."""

NO_INTERVAL = {"low": np.nan, "high": np.nan, "level": np.nan, "method": None}
DRAWS_IN_A_TAIL = 25
FEWEST_RESAMPLES = 1000


@dataclass(frozen=True)
class Intervals(Analysis):
    level: float = 0.95
    method: Asked = "auto"
    resamples: int | None = None
    seed: int = 0
    is_verdict: bool = False
    is_adjusted: bool = False

    name = "interval"
    by_group = True

    @property
    def title(self) -> str:
        return self.name if self.method == "auto" else f"{self.method} {self.name}"

    @property
    def draws(self) -> int:
        needed = 0 if self.is_adjusted else round(2 * DRAWS_IN_A_TAIL / (1 - self.level))
        return self.resamples or min(max(needed, FEWEST_RESAMPLES), RESAMPLES.most)

    @property
    def settings(self) -> IntervalSettings:
        return IntervalSettings(self.level, self.draws, self.seed, self.is_verdict, self.is_adjusted)

    def at(self, level: float) -> Self:
        """The same intervals at a level that may be as near 1 as an adjustment for many tests makes it.

        So far out, Wilson's normal tail is too bold and draws are too few. Shares then get the exact binomial tail,
        and draws give way to a standard error.
        """
        return replace(self, level=level, is_adjusted=True)

    def ends(self, results: Sequence[Result], evidence: Evidence) -> list[Ends]:
        """For results that are one number, or one for each group. They are left as they are.

        With the same `evidence`, further levels cost no further pass over the rows.
        """
        copies = [Result(each.scorer, Outcome(each.outcome.value), [], {}, each.size) for each in results]
        self._add_all(copies, evidence)
        intervals = (each.analyses["interval"] for each in copies)
        return [(np.asarray(each["low"], np.float64), np.asarray(each["high"], np.float64)) for each in intervals]

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        self._add_all(results, Evidence(observations))

    def _add_all(self, results: Sequence[Result], evidence: Evidence) -> None:
        observations = evidence.observations
        if evidence.shape:
            self.add_in_turn([result for result in results if result.outcomes], observations)
            results = [result for result in results if not result.outcomes]
        apart = [taken_apart(result, evidence.context) for result in results]
        numbers = list(chain.from_iterable(apart))
        for result in (*results, *numbers):
            result.analyses["interval"] = {name: np.full(evidence.shape, null) for name, null in NO_INTERVAL.items()}
        numbers += [
            result
            for result, parts in zip(results, apart, strict=True)
            if result.outcome.value is not None or not (parts or result.scorer.metric.band)
        ]
        if evidence.shape:
            self.add_in_turn([result for result in numbers if not _has_columns(result)], observations)
        self._add([(result, np.True_) for result in numbers if _has_columns(result)], evidence)
        for result, parts in zip(results, apart, strict=True):
            if parts:
                put_together(result, parts, evidence.context)
                cast(Method, result.scorer.metric.interval).conclude(result, evidence, self.settings)
            if result.outcome.curve and isinstance(band := result.scorer.metric.band, BandMethod):
                band.add(result, evidence, self.settings)

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        RESAMPLES.check(self.draws, "interval")
        wanted = [result for result in results if result.outcome.value is not None and result.scorer.metric.interval]
        for notice in serial_warnings([result.scorer for result in wanted], observations):
            for result in wanted:
                result.warnings.append(notice)
        if self.method not in CLASSICAL:
            return
        evidence = Evidence(observations)
        if evidence.has_units:
            detail = f"The {self.method} interval assumes independent rows, and unit or time links them. Use auto."
            raise Invalid("conflicting_options", detail, "interval")
        results = [part for result in results for part in taken_apart(result, evidence.context) or [result]]
        methods = [self._method(plain_scorer(result.scorer), evidence) for result in results]
        if not any(
            isinstance(each, Method) and result.value is not None for each, result in zip(methods, results, strict=True)
        ):
            detail = methods[0] if isinstance(methods[0], str) else f"The {self.method} interval goes with one number."
            raise Invalid("invalid_option", detail, "interval")

    def _add(self, asked: Sequence[tuple[Result, Bools | np.bool_]], evidence: Evidence) -> None:
        waiting: dict[type[Method], list[tuple[Result, PointEstimate]]] = {}
        for result, where in asked:
            if estimate := self._estimate(result, where, evidence):
                waiting.setdefault(type(estimate.method), []).append((result, estimate))
        for kind, pairs in waiting.items():
            found = kind.ends([estimate for _, estimate in pairs], evidence, self.settings)
            for (result, estimate), ends in zip(pairs, found, strict=True):
                if self.method == "bootstrap" and result.scorer.metric.interval:
                    estimate = self._replace_where_stuck(result, estimate, ends, evidence)
                self._report(result, estimate, ends, evidence)

    def _estimate(self, result: Result, where: Bools | np.bool_, evidence: Evidence) -> PointEstimate | None:
        value = result.outcome.value
        name = result.scorer.metric.name
        if value is None:
            result.explain("no_interval", f"An interval goes with one number, and {name} as asked for gives several.")
            return None
        wanted = where & np.isfinite(value)
        scorer = plain_scorer(result.scorer)
        if isinstance(method := self._method(scorer, evidence), str):
            result.explain("no_interval", method, wanted)
            return None
        if method.fewest_units:
            few = wanted & (evidence.count < method.fewest_units)
            result.explain("no_interval", f"An interval needs at least {method.fewest_units} {evidence.things}.", few)
            wanted &= ~few
        plain = np.asarray(value / factor_of(result.scorer, evidence))
        return PointEstimate(scorer, method, plain, np.asarray(wanted), result.warnings) if wanted.any() else None

    def _method(self, scorer: Scorer, evidence: Evidence) -> Method | str:
        """A sentence in place of a method says why there will be no interval."""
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

    def _replace_where_stuck(
        self, result: Result, estimate: PointEstimate, ends: Ends, evidence: Evidence
    ) -> PointEstimate:
        if not (stuck := estimate.wanted & ~(ends[0] < ends[1])).any():
            return estimate
        estimate.warn(
            stuck, "no_variation", "The resamples do not vary, so the interval is by the metric's own method."
        )
        replace(self, method="auto")._add([(result, stuck)], evidence)
        return replace(estimate, wanted=estimate.wanted & ~stuck)

    def _report(self, result: Result, estimate: PointEstimate, ends: Ends, evidence: Evidence) -> None:
        method = estimate.method
        (floor, ceiling) = estimate.bounds
        value = estimate.value
        (low, high) = ends
        # Losses that are all equal still differ by rounding.
        varies = high - low > (ROUNDING * np.abs(value) if (floor, ceiling) == (0, math.inf) else 0)
        by_count = np.zeros(evidence.shape, np.bool_)
        if (
            method.counts_when_stuck
            and math.isfinite(ceiling - floor)
            and (by_count := estimate.wanted & ~varies).any()
        ):
            still = SamplingError(none := np.zeros(evidence.shape), none, none, evidence.size.units)
            low, high = np.where(
                by_count,
                endpoints.score(value, still, evidence.size, estimate.bounds, self.level, self.settings.binomial),
                ends,
            )
        is_found = ~np.isnan(low) & ~np.isnan(high) & (varies | by_count | method.is_exact)
        message = f"The {evidence.things} are too few or too alike to say how far the value could move."
        estimate.warn(~is_found, "no_interval", message)

        shown = estimate.wanted & is_found
        factor = factor_of(result.scorer, evidence)
        low = np.minimum(np.maximum(low, floor), value)
        high = np.maximum(np.minimum(high, ceiling), value)
        is_open = is_found & (np.isinf(low) | np.isinf(high))
        estimate.warn(is_open, "small_sample", f"The {evidence.things} are too few to bound the value on one side.")
        low, high = (high, low) if result.scorer.negated else (low, high)
        names = np.array([method.name, Score.name], object)[by_count.astype(np.intp)]
        found = {"low": factor * low + 0.0, "high": factor * high + 0.0, "level": self.level, "method": names}
        interval = result.analyses["interval"]
        interval |= {
            name: np.where(shown, np.asarray(each, interval[name].dtype), interval[name])
            for name, each in found.items()
        }

        if not self.is_adjusted:
            self._warn_of_scarcity(result, estimate, shown, evidence)
        if method.is_drawn and self.draws * (1 - self.level) < 4:
            message = f"{self.draws:,} resamples are too few for the level {self.level}. Ask for more."
            estimate.warn(shown & ~by_count, "few_resamples", message)

    def _warn_of_scarcity(self, result: Result, estimate: PointEstimate, unwarned: Bools, evidence: Evidence) -> None:
        method = declared_method(estimate.scorer, evidence.context) or estimate.method
        for count, is_few, things in method.scarcities(estimate.scorer, evidence.finest):
            result.warnings += notices_by_cause(unwarned & is_few, "small_sample", count, partial(_resting_on, things))
            unwarned = unwarned & ~is_few


def _has_columns(result: Result) -> bool:
    return result.size is None or result.outcome.value is None or plain_scorer(result.scorer).grouped


def plain_scorer(scorer: Scorer) -> Scorer:
    """Without negation or extras, and as a mean where a total was asked for."""
    plain = replace(scorer.bare(), negated=False)
    is_total = plain.options.get("normalize") is False
    return replace(plain, options={**plain.options, "normalize": True}) if is_total else plain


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
