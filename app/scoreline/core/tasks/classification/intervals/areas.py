"""Intervals of the areas under ROC and precision-recall curves, from the influence of each row on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, for_each_row, weighted_sum
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.endpoints import Ends, critical, effective
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import Influence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.inference.intervals.methods import Score
from scoreline.core.inference.intervals.spread import Powers
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import (
    ThresholdCounts,
    by_case,
    run_placements,
    run_weights,
)


@dataclass(frozen=True)
class RocArea(Score):
    def called(self, name: str, options: Options) -> Method | None:
        return self.becomes(DeLong) if name == DeLong.name and options["average"] == "binary" else None

    def two_samples(self, scorer: Scorer, evidence: Evidence) -> Bools | None:
        if scorer.options["average"] != "binary":
            return None
        rows = cast(ClassRows, evidence.observations.rows)
        return sides_of(rows, rows.context.code(scorer.options["pos_label"]))[:, 0]

    def coarsened(self, summary: Summary) -> Summary:
        """Joins neighbouring scores that hold only one and the same class, which leaves the ROC curve as it is."""
        if not isinstance(summary, ThresholdCounts):
            return summary
        side = np.sign(summary.positive) - np.sign(summary.negative)
        starts = np.flatnonzero(np.concatenate([[True], (side[1:] != side[:-1]) | (side[1:] == 0)]))
        positive, negative = (np.add.reduceat(weight, starts) for weight in (summary.positive, summary.negative))
        return ThresholdCounts(summary.scores[starts], positive, negative)


@dataclass(frozen=True)
class DeLong(Method):
    """DeLong, DeLong and Clarke-Pearson (1988). Under weights, each class has its effective number of rows."""

    name = "delong"
    is_exact = True

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            sides = Term(sides_of, (("code", evidence.context.code(each.scorer.options["pos_label"])),))
            sizes = effective(*(evidence.powered(power).summary(Mean, term=sides).total for power in (1, 2)))
            variance = np.zeros(evidence.shape)
            for side, size in enumerate(np.moveaxis(sizes, -1, 0)):
                influence = AreaInfluence(each.scorer, "concordance", evidence, side)
                squares = evidence.powered(2).summary(Powers, influence=influence).measured(1)[..., 0]
                variance += np.where(size > 1, squares * size / (size - 1), np.nan)
            message = "DeLong's interval has no width here, which overstates certainty. Use auto."
            reach = critical(settings.level) * np.sqrt(variance)
            each.warn(each.value - reach == each.value + reach, "no_variation", message)
            yield each.value - reach, each.value + reach


@dataclass(frozen=True)
class Area:
    """The `influence` of a method, for a value that is such an area or an average of them."""

    kind: Literal["concordance", "precision"]

    def __call__(self, scorer: Scorer, evidence: Evidence) -> "AreaInfluence | None":
        return None if scorer.options["average"] == "samples" else AreaInfluence(scorer, self.kind, evidence)


@dataclass(frozen=True, eq=False)
class AreaInfluence:
    scorer: Scorer
    area: str
    evidence: Evidence
    side: int | None = None
    """A column of `sides_of`, to count only its rows."""

    def __call__(self, rows: ClassRows) -> Floats:
        influence = area_influence(self.scorer, self.area, self.evidence.powered().weights, rows)
        if self.side is None:
            return influence
        return np.asarray(influence * sides_of(rows, rows.context.code(self.scorer.options["pos_label"]))[:, self.side])


def twice_the_roc_area(scorer: Scorer, evidence: Evidence) -> Influence | None:
    influence = Area("concordance")(scorer, evidence)
    return None if influence is None else lambda rows: 2 * influence(rows)


def area_influence(scorer: Scorer, area: str, weights: AnyWeights, rows: ClassRows) -> Floats:
    context = rows.context
    average = scorer.options["average"]
    of_class = partial(_of_class, area)
    if average == "micro":
        return np.asarray(of_class(rows, weights, "pooled")[1].reshape(len(rows), -1).sum(axis=1))
    if average == "binary":
        code = context.code(scorer.options["pos_label"])
        positive = context.pos_label
        if context.score_axes == 1 and code != context.code(positive):
            rows = ClassRows(context, np.where(rows.is_positive, code, context.code(positive)), None, -rows.scores)
            code = context.code(positive)
        return of_class(rows, weights, code)[1]

    influence = np.zeros(len(rows))
    shift = np.zeros(len(rows))
    total = np.zeros(())
    mean = np.zeros(())
    for code in range(context.listed):
        members = rows.problem(code)[0]
        support = weighted_sum(members, weights)
        share = support if average == "weighted" else np.ones_like(support)
        total = total + share
        if support.any():
            value, part = of_class(rows, weights, code)
            value = np.where(support > 0, value, 0)
            is_present = for_each_row(support > 0, weights)
            influence += for_each_row(share, weights) * (part if is_present.all() else np.where(is_present, part, 0))
            mean = mean + share * value
            if average == "weighted":
                influence += members * for_each_row(value, weights)
                shift += members
    return np.asarray((influence - shift * for_each_row(mean / total, weights)) / for_each_row(total, weights))


def _of_class(area: str, rows: ClassRows, weights: AnyWeights, target: Target) -> tuple[Floats, Floats]:
    value, of_positives, of_negatives = run_influence(area, *run_weights(rows, weights, target))
    return value[..., 0], by_case(rows, weights, target, of_positives, of_negatives)


def run_influence(
    area: str, positive: Floats, negative: Floats, given: float | None = None
) -> tuple[Floats, Floats, Floats]:
    """The area, unless it is given, and the influence on it of a positive and of a negative at each distinct score."""
    positives = positive.sum(axis=-1, keepdims=True)

    def mean_of(heights: Floats) -> Floats:
        return np.vecdot(positive, heights)[..., None] / positives if given is None else np.array([given], np.float64)

    if area == "concordance":
        below, above = run_placements(positive, negative)
        value = mean_of(below)
        return value, (below - value) / positives, (above - value) / negative.sum(axis=-1, keepdims=True)
    # A case changes the precision at its own score and at every lower one.
    hits = positive.cumsum(axis=-1)
    reached = np.maximum(hits + negative.cumsum(axis=-1), np.finfo(np.float64).tiny)
    precision = hits / reached
    leverage = positive / reached
    value = mean_of(precision)
    gain, loss = ((leverage * side)[..., ::-1].cumsum(axis=-1)[..., ::-1] for side in (1 - precision, precision))
    return value, (precision - value + gain) / positives, -loss / positives


def sides_of(rows: ClassRows, code: int) -> Bools:
    """Two columns: whether each row has the class, and whether it lacks it."""
    has = rows.truth[:, code] if rows.context.multilabel else rows.truth == code
    return np.stack([has, ~has]).T
