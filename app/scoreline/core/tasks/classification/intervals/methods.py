"""The interval methods of classification, and how they change with averaging."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

from scoreline.core.arrays import Floats, factorise, for_each_row, tally, weighted_sum
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.inference.intervals.endpoints import Ends, Scale, Size, critical, effective, wilson
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.influence import Influence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.inference.intervals.methods import SCORE, SHARE_OF_ROWS, Bootstrap, Score, Wilson
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.intervals.areas import Area, RocArea, twice_the_roc_area
from scoreline.core.tasks.classification.intervals.dirichlet import Dirichlet
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.calibration import CalibrationBins
from scoreline.core.tasks.classification.summaries.confusion import Counts, Support, confusion_of


def class_sizes(scorer: Scorer, evidence: Evidence) -> Size | None:
    """The effective number of rows, and of units, in each class that a scorer reports or sets against it."""
    context = evidence.context
    average = scorer.options.get("average")
    if average in ("micro", "weighted", "samples"):
        return None
    rows = effective(*(evidence.powered(power).summary(Support).classes for power in (1, 2)))
    units = np.minimum(rows, _units_in_each_class(evidence)) if evidence.has_units else rows
    if average != "binary" or context.binary:
        return Size(rows, units)
    code = context.code(scorer.options["pos_label"])
    whole = evidence.size
    sides = (rows[..., code], whole.rows - rows[..., code]), (units[..., code], whole.units)
    return Size(*(np.stack(side, axis=-1) for side in sides))


def _units_in_each_class(evidence: Evidence) -> Floats:
    rows = cast(ClassRows, evidence.observations.rows)
    units = evidence.units
    size = len(evidence.context.known)
    assert units.codes is not None
    owners, classes = np.nonzero(rows.truth) if rows.context.multilabel else (slice(None), rows.truth)
    unit, classes = np.divmod(factorise(units.codes[owners] * size + classes)[0], size)
    cells = units.groups.owners[unit] * size + classes if units.groups else classes
    return tally(cells, math.prod(evidence.shape) * size, None).reshape(*evidence.shape, size)


@dataclass(frozen=True)
class BestRate(Bootstrap):
    """At 0 or 1, nearly every resample is there too, and the rows of the smaller class count as trials."""

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each, (low, high) in zip(estimates, super().ends(estimates, evidence, settings), strict=True):
            least, most = wilson(each.value, each.method.size(each.scorer, evidence).units, critical(settings.level))
            at_bound = (each.value == 0) | (each.value == 1)
            yield np.where(at_bound, np.fmin(low, least), low), np.where(at_bound, np.fmax(high, most), high)


BEST_RATE = BestRate(classes=class_sizes)


def _influence_on_hits(scorer: Scorer, evidence: Evidence) -> Influence:
    """Taken from the rows, since with many classes the cells of a confusion matrix are too many to nudge."""

    def influence(rows: ClassRows) -> Floats:
        right = rows.truth == rows.predictions(scorer.options["threshold"])
        counted = (right if right.ndim == 1 else right.all(axis=1)) == (scorer.better == "higher")
        weights = evidence.powered().weights
        total = all_rows(evidence.powered())
        share = weighted_sum(counted, weights) / total
        return np.asarray((counted - for_each_row(share, weights)) / for_each_row(total, weights))

    return influence


SHARE_OF_HITS = replace(SHARE_OF_ROWS, influence=_influence_on_hits)
CELLS = Dirichlet(classes=class_sizes)
RATIO_OF_CELLS = replace(CELLS, scale="log")
SHARE_OF_LABELS = replace(SHARE_OF_ROWS, instead=lambda context, options: SCORE if context.multilabel else None)
MEAN_RECALL = replace(CELLS, bounds=(0, 1), instead=lambda context, options: CELLS if options["adjusted"] else None)
SCORE_BY_CLASS = Score(classes=class_sizes)

ROC_AREA = RocArea(
    scale="angle",
    classes=class_sizes,
    influence=Area("concordance"),
    instead=lambda context, options: (
        SCORE_BY_CLASS
        if options["max_fpr"] not in (None, 1) or (options["multi_class"] == "ovo" and options["average"] != "binary")
        else None
    ),
)
GINI_AREA = replace(SCORE_BY_CLASS, influence=twice_the_roc_area)
PRECISION_AREA = replace(
    SCORE_BY_CLASS,
    scale="angle",
    influence=Area("precision"),
    is_lopsided=True,
    instead=lambda context, options: None if options["interpolation"] == "none" else SCORE_BY_CLASS,
)


def share_of(trials: Callable[[Counts], Floats], scale: Scale = "plain", *, pools_to_rows: bool = False) -> Method:
    """A proportion within one class's outcomes. `pools_to_rows` says that its micro average is a share of the rows."""

    def of_reported_class(sample: Sample[Classes], options: Options) -> Floats:
        return trials(confusion_of(sample, options["threshold"]).classes[sample.context.code(options["pos_label"])])

    def averaged(context: Classes, options: Options) -> Method | None:
        if options["average"] == "binary":
            return None
        every_class = not context.multilabel and context.listed == len(context.known)
        return SHARE_OF_ROWS if options["average"] == "micro" and pools_to_rows and every_class else CELLS

    return Wilson(scale, of_reported_class, instead=averaged)


@dataclass(frozen=True, kw_only=True)
class CalibrationGaps(Method):
    name = "simultaneous"
    is_rough = True

    of: Literal["mean", "largest"]
    bins: Callable[[Sample[Any], Options], CalibrationBins]

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            method = cast(CalibrationGaps, each.method)
            parts = evidence.each if evidence.shape else [evidence]
            found = np.array([method.bounded(each.scorer.options, part, settings.level) for part in parts])
            yield found[:, 0].reshape(evidence.shape), found[:, 1].reshape(evidence.shape)

    def bounded(self, options: Options, evidence: Evidence, level: float) -> tuple[float, float]:
        bins = self.bins(evidence.powered(), options)
        weight, expected, observed = (side[bins.weight > 0] for side in (bins.weight, bins.expected, bins.observed))
        risk = expected / weight
        frequency = observed / weight
        trials = weight / _weight_of_a_trial(evidence)
        gaps = np.abs(risk - frequency)
        reach = critical(level)
        least, most = wilson(frequency, trials, reach)
        widest = np.maximum(risk - least, most - risk)
        if self.of == "largest":
            # Wilson's inner end is too near where a bin expects less than one event, so half a row is taken off.
            nearer = frequency + np.sign(risk - frequency) * np.minimum(gaps, 0.5 / trials)
            least, most = wilson(nearer, trials, critical(1 - (1 - level) / len(weight)))
            return float(np.maximum(least - risk, risk - most).max()), float(widest.max())
        shares = weight / weight.sum()
        errors = shares * np.maximum(most - frequency, frequency - least) / reach
        # A sum of sizes of normal errors varies less than one normal error of their joint size does.
        margin = reach * np.linalg.norm(errors)
        return float(shares @ gaps - np.sqrt(2 / np.pi) * errors.sum() - margin), float(shares @ gaps + margin)


def _weight_of_a_trial(evidence: Evidence) -> Floats:
    """At worst every row weighs as those of the heaviest class do, and the rows of a unit are copies of each other."""
    first, second = (evidence.powered(power).summary(Support).classes for power in (1, 2))
    return np.asarray(np.fmax.reduce(second / first) * evidence.size.rows / evidence.size.units)
