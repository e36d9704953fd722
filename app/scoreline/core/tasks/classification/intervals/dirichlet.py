"""Percentiles of a value under draws from the Dirichlet posterior of the confusion matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, factorise, kinds, tally
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.summaries.base import Summarised
from scoreline.core.inference.intervals.endpoints import Ends, effective, percentiles
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.inference.intervals.methods import FromCounts
from scoreline.core.inference.resampling import blocks
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.summaries.confusion import FEW_CLASSES, Confusion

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
