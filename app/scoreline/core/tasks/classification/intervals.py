"""The interval methods of classification: from the influence of rows on areas, from counts, and from bins."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Literal, Self, cast

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, Ints, factorise, for_each_row, kinds, tally, weighted_sum
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.summaries.base import Sample, Summarised, Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.endpoints import Ends, Scale, Size, critical, effective, percentiles, wilson
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.method import Influence, IntervalSettings, Method, PointEstimate
from scoreline.core.inference.intervals.methods import SCORE, SHARE_OF_ROWS, Bootstrap, FromCounts, Score, Wilson
from scoreline.core.inference.intervals.spread import Powers
from scoreline.core.inference.resampling import blocks
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import FEW_CLASSES, Confusion, Counts, Support, confusion_of
from scoreline.core.tasks.classification.reliability import CalibrationBins
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.thresholds import (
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


CELLS_AT_ONCE = 1 << 16
DRAWS_A_STREAM = 1000


@dataclass(frozen=True)
class Dirichlet(FromCounts):
    name = "dirichlet"
    is_drawn = True
    counts_when_stuck = True

    def fitting(self, scorer: Scorer, evidence: Evidence) -> Method:
        """A multilabel row falls in several cells."""
        return self.from_spread(scorer) if evidence.context.multilabel else super().fitting(scorer, evidence)

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        ends = np.empty((len(estimates), 2, *evidence.shape))
        thresholds = [each.scorer.options["threshold"] for each in estimates]
        for threshold in set(thresholds):
            places = [place for place, each in enumerate(thresholds) if each == threshold]
            scorers = [estimates[place].scorer for place in places]
            # Many classes leave most cells of a batch empty in each group.
            parts = evidence.each if evidence.shape and len(evidence.context.known) > FEW_CLASSES else [evidence]
            found = [_ends(scorers, Posterior.of(part, threshold), part.context, settings) for part in parts]
            ends[places] = np.concatenate(found, axis=-1).reshape(len(places), *ends.shape[1:])
        return ((low, high) for low, high in ends)


@dataclass(frozen=True)
class Posterior:
    """Each array has a row for each group, and a column for each cell."""

    cells: Confusion
    counts: Floats
    """The effective number of rows, with the prior's."""

    typical: Floats
    """The weight of one of those rows."""

    is_predicted: Bools
    further_classes: Ints
    """How many true classes each group has beyond two."""

    @classmethod
    def of(cls, evidence: Evidence, threshold: float | None) -> Self:
        seen, squared = (evidence.powered(power).summary(Confusion, threshold=threshold) for power in (1, 2))
        weight, squares = np.atleast_2d(seen.weight, squared.weight)
        true, predicted = (tally(side, seen.size, weight) > 0 for side in (seen.true, seen.predicted))
        owners, added = _imagined(true, predicted)
        filled = weight.any(axis=0)
        cells, codes = factorise(np.concatenate([seen.cells[filled], added]))
        own, imagined = np.split(codes, [filled.sum()])
        prior = tally(owners * len(cells) + imagined, len(weight) * len(cells), None).reshape(len(weight), -1)
        prior /= np.maximum(true.sum(axis=1, keepdims=True), 2)
        # The generator changes its algorithm at a shape of 1, which one weighted row has but for rounding.
        counts = (prior + tally(own, len(cells), effective(weight, squares)[:, filled])).round(9)
        usual = squares.sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
        typical = np.where(counts > 0, (prior * usual + tally(own, len(cells), weight[:, filled])) / counts, 0)
        layout = Confusion.of_cells(seen.size, cells, counts * typical)
        return cls(layout, counts, typical, predicted[:, layout.predicted], np.maximum(true.sum(axis=1) - 2, 0))


def _imagined(true: Bools, predicted: Bools) -> tuple[Ints, Ints]:
    """The prior's groups and cells: one right and one wrong row, shared among the true classes.

    For two classes it is Jeffreys' prior. The mistake is a neighbour, so that it is a mild one among ordered ratings.
    """
    size = true.shape[1]
    others = true | predicted
    others[others.sum(axis=1) == 1] = True
    owners, classes = np.nonzero(others)
    has_next = np.append(owners[1:] == owners[:-1], False)
    has_previous = np.roll(has_next, 1)
    mistaken = np.where(has_next, np.roll(classes, -1), np.where(has_previous, np.roll(classes, 1), classes))
    kept = true[owners, classes]
    return np.tile(owners[kept], 2), np.concatenate([(classes * size + other)[kept] for other in (classes, mistaken)])


def _ends(scorers: Sequence[Scorer], posterior: Posterior, context: Classes, settings: IntervalSettings) -> Floats:
    """By scorer, end and group."""
    counts = posterior.counts
    groups = np.arange(len(posterior.counts))
    # A model may truly never predict a class, and imagined predictions would lift that class's precision from 0.
    # So the interval spans the draws with them and without.
    again = np.flatnonzero(((counts > 0) & ~posterior.is_predicted).any(axis=1))
    typical = np.concatenate([posterior.typical, (posterior.typical * posterior.is_predicted)[again]])
    owners = np.concatenate([groups, again])
    # Small groups often have the same counts.
    distinct, codes = kinds(counts[owners], typical, posterior.further_classes[owners])
    counts = counts[owners[distinct]]
    typical = typical[distinct]
    further = posterior.further_classes[owners[distinct]]
    # Draws within a class of n rows have (n - 1) / (n + 1) of the right variance. It tells when classes are many.
    shapes = counts * np.maximum(1 - 2 * further / counts.sum(axis=1), 0.5)[:, None]

    def values_at(weight: Floats) -> Floats:
        sample = Summarised(context, replace(posterior.cells, weight=weight))
        return np.array([scorer.value(sample) for scorer in scorers])

    ends = np.empty((2, len(scorers), len(counts)))
    means = np.zeros((len(scorers), len(counts)))
    step = max(CELLS_AT_ONCE // (settings.draws * counts.shape[1]), 1)
    for some in (slice(start, start + step) for start in range(0, len(counts), step)):
        drawn = _gammas(shapes[some], posterior.cells, settings)
        values = np.dstack([values_at(np.moveaxis(block * typical[some].T[..., None], 0, -1)) for block in drawn])
        ends[..., some] = percentiles(values, settings.level)
        means[:, some] = values.mean(axis=-1)
    if further.any():
        # A curved formula is biased in each class, and the draws repeat that bias instead of undoing it.
        is_bounded = np.array([None not in scorer.metric.bounds for scorer in scorers])[:, None]
        biases = np.nan_to_num(means - values_at(counts * typical)) * (further > 0) * is_bounded
        ends -= 2 * np.stack([biases.clip(min=0), biases.clip(max=0)])
    (low, high), (other_low, other_high) = np.split(ends[..., codes], [len(groups)], axis=-1)
    low[:, again] = np.fmin(low[:, again], other_low)
    high[:, again] = np.fmax(high[:, again], other_high)
    return np.stack([low, high], axis=1)


def _gammas(shapes: Floats, cells: Confusion, settings: IntervalSettings) -> Iterator[Floats]:
    """Blocks of draws, by cell, group and replicate. A group's draws never depend on the other groups."""
    if cells.size > FEW_CLASSES:
        generator = np.random.default_rng(settings.seed)
        for count in blocks(settings.draws, max(shapes.shape[1], cells.size)):
            yield generator.standard_gamma(shapes, (count, *shapes.shape)).T
        return
    pairs = list(zip(cells.cells.repeat(len(shapes)).tolist(), shapes.T.ravel().tolist(), strict=True))
    for start in range(0, settings.draws, DRAWS_A_STREAM):
        streams = np.concatenate([_stream(settings.seed, cell, start, shape) for cell, shape in pairs])
        yield streams.reshape(*shapes.T.shape, -1)[..., : settings.draws - start]


@lru_cache(maxsize=2048)
def _stream(seed: int, cell: int, start: int, shape: float) -> Floats:
    """Each cell has a stream of its own, so groups with the same count in a cell share its draws."""
    return np.random.default_rng([seed, cell, start]).standard_gamma(shape, DRAWS_A_STREAM)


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
        weight, expected, observed = self.bins(evidence.powered(), options).filled()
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
