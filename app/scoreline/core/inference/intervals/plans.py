"""Chooses how the interval of one result is found, and what that will cost."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from scoreline.core import work
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.bootstrap import drawn_summary
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends
from scoreline.core.inference.intervals.influence import charts_of
from scoreline.core.inference.intervals.methods import BOOTSTRAP, Method, MethodName
from scoreline.core.inference.intervals.spread import has_area_influence, jackknife_groups
from scoreline.core.inference.resampling import BLOCK_CELLS
from scoreline.core.tasks.classification.summaries.confusion import Confusion

Asked: TypeAlias = Literal["auto", "wilson", "delong", "bootstrap"]
Used: TypeAlias = MethodName | Literal["delong"]

SECONDS_A_PLAN = 3e-4
SECONDS_A_CELL = 1e-7
SECONDS_A_ROW = 1.5e-8
SECONDS_A_SORTED_ROW = 1.5e-7
SECONDS_A_LOOPED_REPLICATE = 1e-4


@dataclass(frozen=True)
class Plan:
    scorer: Scorer
    """The result's scorer, without negation or extras, and as a mean where it asked for a total."""

    name: Used
    method: Method

    @property
    def bounds(self) -> Ends:
        low, high = self.method.bounds or self.scorer.metric.bounds
        return -float("inf") if low is None else low, float("inf") if high is None else high

    def seconds(self, evidence: Evidence, resamples: int, slices: int) -> float:
        """A rough cost on the whole sample and on `slices` parts of it."""
        scorer, rows, parts = self.scorer, evidence.observations.rows.size, slices + 1
        passes = rows * min(parts, 2)
        per_class = scorer.options.get("average") not in (None, "binary") and "threshold" not in scorer.options
        width = (
            len(evidence.context.labels or [0]) if per_class or getattr(evidence.context, "multilabel", False) else 1
        )
        once = parts * SECONDS_A_PLAN * (width if per_class else 1)
        if self.name == "dirichlet" or (self.name == "bootstrap" and self._over_cells(evidence)):
            seen = evidence.powered(1).summary(Confusion, threshold=scorer.options["threshold"])
            cells = min(parts * len(seen.weight), passes) + parts * seen.size
            return once + resamples * cells * SECONDS_A_CELL
        if self.name == "bootstrap":
            replicates = resamples * parts
            passes *= resamples
            once += self._own_seconds(evidence, resamples) * min(parts, 2)
        elif self.name in ("wilson", "delong", "order_statistics") or self._linear(evidence):
            return once + passes * width * (SECONDS_A_ROW if self.name == "wilson" else SECONDS_A_SORTED_ROW)
        else:
            each = max(rows // max(slices, 1), 1)
            whole, part = (min(size, evidence.count, jackknife_groups(scorer, size)) for size in (rows, each))
            replicates, passes = int(whole + slices * part), int(rows * (whole + part * bool(slices)))
        return (
            once + passes * width * SECONDS_A_ROW + (0 if scorer.batched else replicates * SECONDS_A_LOOPED_REPLICATE)
        )

    def _own_seconds(self, evidence: Evidence, resamples: int) -> float:
        """What a metric announces by itself, as the quadratic silhouette does, falls due again in every block."""
        if self.scorer.metric.interval:
            return 0
        rows, weights = evidence.observations.rows, evidence.observations.weights
        together = max(BLOCK_CELLS // rows.size, 1) if self.scorer.batched else 1
        return work.first_expected(lambda: self.scorer.compute(RowSample(rows, weights))) * resamples / together

    def _over_cells(self, evidence: Evidence) -> bool:
        drawn = drawn_summary(self.scorer, evidence)
        return drawn is not None and isinstance(drawn[1], Confusion)

    def _linear(self, evidence: Evidence) -> bool:
        return has_area_influence(self.scorer, self.method) or charts_of(self.scorer, evidence.powered(1)) is not None


def plan(result: Result, asked: Asked, evidence: Evidence) -> Plan | Notice:
    """A warning in place of a plan says why there will be no interval."""
    metric = result.scorer.metric
    if result.value is None:
        return Notice("no_interval", f"An interval goes with one number, and {metric.name} as asked for gives several.")
    scorer = replace(result.scorer.bare(), negated=False)
    if scorer.options.get("normalize") is False:
        scorer = replace(scorer, options={**scorer.options, "normalize": True})
    method = metric.interval and metric.interval.under(evidence.context, scorer.options)
    if asked == "bootstrap":
        return Plan(scorer, asked, method or BOOTSTRAP)
    if asked == "auto":
        if method is None:
            return Notice("no_interval", f"{metric.name} has no interval: no method is known to hold its coverage.")
        return _fitting(Plan(scorer, method.name, method), evidence)
    if asked == "wilson" and method and method.name == asked:
        return Plan(scorer, asked, method)
    if asked == "delong" and method and method.suits_delong(scorer.options):
        return Plan(scorer, asked, method)
    scope = "a proportion, such as accuracy or one class's recall" if asked == "wilson" else "one class's full roc_auc"
    return Notice(
        "no_interval", f"The {asked} interval is for {scope}. For {result.scorer.key}, use auto or bootstrap."
    )


def _fitting(declared: Plan, evidence: Evidence) -> Plan:
    """Counts say all there is only when rows are independent and each falls in one cell."""
    method = declared.method
    several_cells = method.name == "dirichlet" and evidence.context.multilabel
    if several_cells or (evidence.has_units and method.name in ("wilson", "dirichlet")):
        return replace(declared, name="score" if None not in declared.scorer.metric.bounds else "skewed_t")
    if method.quantile_of and method.quantile_of(evidence.observations.rows).ndim > 1:
        return replace(declared, name="bootstrap")
    return declared
