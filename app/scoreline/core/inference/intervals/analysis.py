"""Adds an interval to each result, and warns where it rests on little."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core import work
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals import endpoints
from scoreline.core.inference.intervals.bootstrap import bootstrapped, widened_percentiles
from scoreline.core.inference.intervals.counted import dirichlet, order_statistics, proportion
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends, Spread
from scoreline.core.inference.intervals.plans import Asked, Plan, plan
from scoreline.core.inference.intervals.spread import delong, jackknife_groups, jackknifed, linearised
from scoreline.core.limits import RESAMPLES

FEW_UNITS = 30
FEW_IN_A_CLASS = 15
DRAWS_IN_A_TAIL = 25
FEWEST_RESAMPLES = 1000


@dataclass(eq=False)
class Pending:
    """A result that waits for its interval."""

    result: Result
    plan: Plan
    value: float
    """The value of the plan's scorer."""

    def warn(self, code: str, message: str) -> None:
        self.result.warnings.append(Notice(code, message))


@dataclass(frozen=True)
class Intervals:
    level: float = 0.95
    method: Asked = "auto"
    resamples: int | None = None
    seed: int = 0

    @property
    def draws(self) -> int:
        needed = round(2 * DRAWS_IN_A_TAIL / (1 - self.level))
        return self.resamples or min(max(needed, FEWEST_RESAMPLES), RESAMPLES.most)

    def announce(self, results: Sequence[Result], observations: Observations, slices: int) -> None:
        RESAMPLES.check(self.draws, "interval")
        evidence = Evidence(observations)
        if evidence.has_units and self.method in ("wilson", "delong"):
            detail = f"The {self.method} interval assumes independent rows, and unit links them. Use auto or bootstrap."
            raise Invalid("conflicting_options", detail, "interval")
        plans = [plan(result, self.method, evidence) for result in results]
        unfit = [each for each in plans if isinstance(each, Notice)]
        if self.method in ("wilson", "delong") and len(unfit) == len(plans):
            raise Invalid("invalid_option", unfit[0].message, "interval")
        seconds = sum(each.seconds(evidence, self.draws, slices) for each in plans if isinstance(each, Plan))
        drawn = f" from {self.draws:,} resamples" if self.method == "bootstrap" or self.resamples else ""
        groups = f" and {slices:,} groups" if slices else ""
        work.expect(seconds, f"{len(results)} intervals{drawn} on {observations.rows.size:,} rows{groups}")

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        self.add_from(results, Evidence(observations))

    def add_from(self, results: Sequence[Result], evidence: Evidence) -> None:
        waiting = list(self._pending(results, evidence))
        for each, ends in self._ends(waiting, evidence):
            self._report(each, ends, evidence)

    def _pending(self, results: Sequence[Result], evidence: Evidence) -> Iterator[Pending]:
        for result in results:
            result.analyses["interval"] = None
            if result.value is not None and not math.isfinite(result.value):
                continue
            chosen = plan(result, self.method, evidence)
            if isinstance(chosen, Notice):
                result.explain(chosen)
            elif chosen.name != "wilson" and evidence.count < 2:
                result.warnings.append(Notice("no_interval", f"An interval needs at least 2 {_units(evidence)}."))
            else:
                assert result.value is not None
                yield Pending(result, chosen, result.value / _factor(result, evidence))

    def _ends(self, waiting: Sequence[Pending], evidence: Evidence) -> Iterator[tuple[Pending, Ends]]:
        """Results that need replicates share them."""
        over_cells: dict[float | None, list[Pending]] = {}
        left_out: dict[int, list[Pending]] = {}
        resampled: list[Pending] = []
        for each in waiting:
            work.checkpoint()
            scorer, name, method = each.plan.scorer, each.plan.name, each.plan.method
            if name == "wilson":
                yield each, proportion(scorer, each.value, method, evidence, self.level)
            elif name == "delong":
                yield each, delong(scorer, each.value, evidence, self.level)
            elif name == "order_statistics" and method.quantile_of:
                values = method.quantile_of(evidence.observations.rows)
                yield each, order_statistics(values, each.value, _quantile(scorer), evidence, self.level)
            elif name == "dirichlet":
                over_cells.setdefault(scorer.options["threshold"], []).append(each)
            elif name == "bootstrap":
                resampled.append(each)
            elif spread := linearised(scorer, method, evidence):
                yield each, self._from_spread(each, spread, evidence)
            else:
                left_out.setdefault(jackknife_groups(scorer, evidence.observations.rows.size), []).append(each)

        for group in over_cells.values():
            scorers = [each.plan.scorer for each in group]
            yield from zip(group, dirichlet(scorers, evidence, self.level, self.draws, self.seed), strict=True)
        for replicates, group in left_out.items():
            spreads = jackknifed([each.plan.scorer for each in group], evidence, replicates, self.seed)
            for each, spread in zip(group, spreads, strict=True):
                yield each, self._from_spread(each, spread, evidence)
        if resampled:
            yield from self._bootstrap(resampled, evidence)

    def _from_spread(self, each: Pending, spread: Spread, evidence: Evidence) -> Ends:
        chosen = each.plan
        if chosen.name == "score":
            size = evidence.size_for(chosen.scorer, chosen.method)
            return (
                endpoints.score(each.value, spread, size, chosen.bounds, self.level) if size.units else (math.nan,) * 2
            )
        return endpoints.skewed_t(each.value, spread, chosen.method.scale, self.level)

    def _bootstrap(self, resampled: Sequence[Pending], evidence: Evidence) -> Iterator[tuple[Pending, Ends]]:
        drawn = bootstrapped([each.plan.scorer for each in resampled], evidence, self.draws, self.seed)
        for each, row in zip(resampled, drawn, strict=True):
            metric = each.plan.scorer.metric
            if metric.interval is None:
                each.warn(
                    "unproven_interval", f"The bootstrap may miss the true {metric.name} far more often than it says."
                )
            if (undefined := np.count_nonzero(~np.isfinite(row))) > len(row) * (1 - self.level) / 2:
                each.warn("undefined_resamples", f"The interval leaves out {undefined:,} resamples that have no value.")
            low, high = widened_percentiles(each.value, row, evidence.size.units, self.level)
            if self.method == "bootstrap" and metric.interval and not low < high:
                each.warn("no_variation", "The resamples do not vary, so the interval is by the metric's own method.")
                Intervals(self.level, "auto", self.resamples, self.seed).add_from([each.result], evidence)
            else:
                yield each, (low, high)

    def _report(self, each: Pending, ends: Ends, evidence: Evidence) -> None:
        chosen, (floor, ceiling), value = each.plan, each.plan.bounds, each.value
        name = chosen.name
        # Losses that are all equal still differ by rounding.
        varies = ends[1] - ends[0] > (endpoints.ROUNDING * abs(value) if (floor, ceiling) == (0, math.inf) else 0)
        if not varies and name in ("skewed_t", "dirichlet") and math.isfinite(ceiling - floor):
            name, size, varies = "score", evidence.size, True
            ends = endpoints.score(value, Spread(0, 0, 0, size.units), size, chosen.bounds, self.level)
        if not all(map(math.isfinite, ends)) or not (varies or name in ("wilson", "delong", "order_statistics")):
            each.warn(
                "no_interval", f"The {_units(evidence)} are too few or too alike to say how far the value could move."
            )
            return
        if ends[0] == ends[1] and name == "delong":
            each.warn("no_variation", "DeLong's interval has no width here, which overstates certainty. Use auto.")
        factor = _factor(each.result, evidence)
        low, high = sorted(
            factor * end + 0.0 for end in (min(max(ends[0], floor), value), max(min(ends[1], ceiling), value))
        )
        each.result.analyses["interval"] = {"low": low, "high": high, "level": self.level, "method": name}
        if scarce := _scarce(chosen, evidence):
            each.warn("small_sample", f"The interval rests on only {scarce}, so it may miss more often than it says.")
        if name in ("bootstrap", "dirichlet") and self.draws * (1 - self.level) < 4:
            each.warn(
                "few_resamples", f"{self.draws:,} resamples are too few for the level {self.level}. Ask for more."
            )


def _factor(result: Result, evidence: Evidence) -> float:
    """What turns the value of a plan's scorer into the result's."""
    total = evidence.total_weight if result.scorer.options.get("normalize") is False else 1.0
    return -total if result.scorer.negated else total


def _quantile(scorer: Scorer) -> float:
    return float(scorer.options.get("q", [0.5])[0])


def _units(evidence: Evidence) -> str:
    return "units" if evidence.has_units else "observations"


def _counted(number: int, things: str) -> str:
    return f"{number} {things.removesuffix('s') if number == 1 else things}"


def _scarce(chosen: Plan, evidence: Evidence) -> str | None:
    scorer, method = chosen.scorer, chosen.method
    weighed = " (after weighting)" if evidence.context.weighted else ""
    if (units := round(evidence.size.units)) < FEW_UNITS:
        return _counted(units, _units(evidence)) + ("" if units == evidence.count else " (allowing for unequal weight)")
    if method.trials and (trials := round(evidence.size_for(scorer, method).rows)) < FEW_IN_A_CLASS:
        return f"{_counted(trials, 'observations')} in its denominator{weighed}"
    if method.quantile_of and (beyond := round(units * (0.5 - abs(_quantile(scorer) - 0.5)))) < FEW_IN_A_CLASS:
        return f"{_counted(beyond, _units(evidence))} beyond the quantile"
    if method.by_class and scorer.options.get("average") not in ("micro", "weighted", "samples"):
        sizes = evidence.class_sizes(scorer)[1]
        if (rarest := round(sizes[sizes > 0].min(initial=math.inf if sizes.any() else 0))) < FEW_IN_A_CLASS:
            return f"{_counted(rarest, _units(evidence))} of the rarest class{weighed}"
    return None
