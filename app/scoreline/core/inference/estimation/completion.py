"""The rows of a request or a group as they may turn out once every label has arrived, and the results that follow.

This is confidence-based performance estimation. Its range is a posterior predictive interval: a calibration is drawn,
then labels from it, and the metric is taken on those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, grouping_order, or_ones, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations, cluster_weights, correlation_within, independent_weights
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.engine.task import TruthModel
from scoreline.core.inference.intervals.endpoints import percentiles
from scoreline.core.inference.resampling import blocks, replicate_values, sample_values

FINE_STEPS = 1 << 15
COARSE_STEPS = 256
DRAWS_IN_A_TAIL = 10
FEWEST_DRAWS = 399
MOST_DRAWS = 20_000
BORROWED_ROWS = 100
BORROWED_WEIGHT = 2
TABLES = ("curve", "table", "averages")
"""Each is held whole, as one object."""


@dataclass(frozen=True, eq=False)
class Calibration:
    model: TruthModel
    correlation: float
    """Between the outcomes of two rows of one unit, beyond what their predictions say."""

    drawn: Floats
    """All the groups that it serves draw labels from the same parameters, since they share its error."""

    @classmethod
    def fit(cls, kind: type[TruthModel], labelled: Observations, generator: np.random.Generator, draws: int) -> Self:
        rows = labelled.rows
        correlation = 0.0
        model = kind.fit(rows, _worth(labelled, correlation))
        if labelled.unit is not None:
            residuals = model.happened(rows) - model.chances(rows)
            correlation = correlation_within(labelled.unit, labelled.weight, weights_of(labelled), residuals)
            model = kind.fit(rows, _worth(labelled, correlation))
        return cls(model, correlation, model.drawn(generator, draws))

    def refitted(
        self, everyone: Observations, own: Ints, others: Ints, generator: np.random.Generator, totals: Floats | None
    ) -> Self:
        """On the `own` rows. Some `others` together weigh as two more, so that every class has a chance.

        Given the `totals` of the classes, each is weighted up to its own, by the inverse of its rate of labelling.
        """
        others = others[:: len(others) // BORROWED_ROWS + 1]
        borrowed = weights_of(everyone.take(others))
        borrowed = borrowed * (BORROWED_WEIGHT / borrowed.sum())
        rows = everyone.rows.take(np.append(own, others))
        weights = np.append(_worth(everyone.take(own), self.correlation), borrowed)
        if totals is not None:
            happened = self.model.happened(rows)
            factors = np.nan_to_num(totals / (happened @ weights), posinf=0) @ happened
            weights = independent_weights(weights * factors, np.append(np.ones(len(own)), borrowed) * factors)
        model = self.model.fit(rows, weights)
        return type(self)(model, self.correlation, model.drawn(generator, len(self.drawn)))


def members(codes: Ints, is_wanted: Bools) -> Iterator[tuple[int, Ints]]:
    """Each wanted code that some rows have, with those rows."""
    rows = np.flatnonzero(is_wanted.take(codes))
    if np.count_nonzero(is_wanted) > 1:
        rows = rows.take(grouping_order(codes.take(rows), len(is_wanted)))
    for part in np.split(rows, np.flatnonzero(np.diff(codes.take(rows))) + 1) if len(rows) else ():
        yield int(codes[part[0]]), part


def weights_of(observations: Observations) -> Floats:
    return or_ones(observations.weights, len(observations.rows))


def _worth(observations: Observations, correlation: float) -> Floats:
    """The weights, scaled to sum to the number of independent rows that they are worth."""
    weights = weights_of(observations)
    return independent_weights(weights, cluster_weights(observations.weight, weights, observations.unit, correlation))


@dataclass(frozen=True, eq=False)
class Completion:
    calibrations: Sequence[Calibration]
    observations: Observations
    """An unlabelled row has some truth here, which is never read."""

    unlabelled: Bools
    owners: Ints | None = None
    """The calibration of each row. None is the first for all."""

    def take(self, index: Index) -> Self:
        owners = None if self.owners is None else self.owners[index]
        return type(self)(self.calibrations, self.observations.take(index), self.unlabelled[index], owners)

    def equals(self, other: "Completion") -> bool:
        return np.array_equal(self.unlabelled, other.unlabelled) and np.array_equal(self.owners, other.owners)  # type: ignore[arg-type]

    @property
    def model(self) -> TruthModel:
        return self.calibrations[0].model

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.observations)

    def chances(self, rows: Rows[Any], places: Index, draws: slice | None = None) -> Floats:
        """Outcomes by `rows`, which lie at `places`, after any axis of draws."""

        def under(calibration: Calibration, some: Rows[Any]) -> Floats:
            return calibration.model.chances(some, None if draws is None else calibration.drawn[draws])

        if self.owners is None:
            return under(self.calibrations[0], rows)
        owned = dict(members(self.owners[places], np.ones(len(self.calibrations), np.bool_)))
        parts = [under(self.calibrations[owner], rows.take(own)) for owner, own in owned.items()]
        return np.concatenate(parts, axis=-1).take(np.concatenate([*owned.values()]).argsort(), axis=-1)

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """Of the labelled rows, and of the others."""
        return np.flatnonzero(~self.unlabelled), np.flatnonzero(self.unlabelled)

    @cached_property
    def waiting(self) -> Observations:
        return self.observations.take(self.places[1])

    @cached_property
    def sample(self) -> RowSample[Any]:
        """Each unlabelled row shares its weight among the outcomes, by their chances."""
        shared = self.chances(self.waiting.rows, self.places[1]) * weights_of(self.waiting)
        return RowSample(self.model.expand(self.observations.rows, *self.places), self._after_labelled(shared))

    def _after_labelled(self, shared: Floats) -> Floats:
        axes = shared.shape[:-2]
        labelled = self.weights[self.places[0]]
        return np.concatenate([np.broadcast_to(labelled, (*axes, len(labelled))), shared.reshape(*axes, -1)], axis=-1)

    def gathered(self, steps: int) -> Self:
        """Where rows are many, one of each cell stands for all in it, with their weight and their effective number."""
        observations = self.observations
        if len(self.unlabelled) <= 2 * steps:
            return self
        cells = self.model.cells(observations.rows, steps)
        cells <<= 1
        cells |= self.unlabelled
        if self.owners is not None:
            cells = cells * len(self.calibrations) + self.owners
        if cells.max() > 8 * len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
        totals = tally(cells, 0, observations.weights)
        examples = np.empty(len(totals), np.intp)
        held = np.flatnonzero(totals)
        examples[cells] = np.arange(len(cells))
        weight = None
        count = totals[held]
        if (own := observations.weight) is not None:
            weight = tally(cells, 0, self.weights * (own / own.max()))[held] / count * own.max()
            count = np.maximum(np.rint(count / weight), 1)
            weight = totals[held] / count
        examples = examples[held]
        gathered = Observations(observations.rows.take(examples), weight, count)
        owners = None if self.owners is None else self.owners[examples]
        return type(self)(self.calibrations, gathered, self.unlabelled[examples], owners)

    def outcomes(self, scorers: Sequence[Scorer], generator: np.random.Generator) -> Floats:
        """The value of each scorer (first axis) under labels that are drawn anew from each drawn calibration."""
        waiting = self.waiting
        repeats = 1 if waiting.count is None else waiting.count.astype(np.int64)
        values = []
        start = 0
        for length in blocks(len(self.calibrations[0].drawn), len(self.sample.rows)):
            chances = self.chances(waiting.rows, self.places[1], slice(start, start + length))
            labels = generator.multinomial(repeats, chances.swapaxes(-1, -2)).swapaxes(-1, -2)
            shared = labels.astype(np.float64) if waiting.weight is None else labels * waiting.weight
            values.append(replicate_values(scorers, self.sample.rows, self._after_labelled(shared)))
            start += length
        return np.hstack(values)

    def widening(self) -> float:
        """How much further the value can move because the unlabelled rows of a unit turn out alike."""
        if self.observations.unit is None:
            return 1
        return math.sqrt(_worth(self.waiting, 0).sum() / _worth(self.waiting, self.calibrations[0].correlation).sum())


def draws_for(level: float) -> int:
    return min(max(round(2 * DRAWS_IN_A_TAIL / (1 - level)) - 1, FEWEST_DRAWS), MOST_DRAWS)


def fields_of(outcome: Outcome) -> dict[str, Any]:
    """An outcome as an estimate in which nothing is left to chance."""
    payloads = {
        **dict.fromkeys(("value", "low", "high"), outcome.value),
        "values": outcome.values,
        "matrix": outcome.matrix,
    }
    fields = {name: np.array(payload, np.float64) for name, payload in payloads.items() if payload is not None}
    return fields | {name: np.array(table, object) for name in TABLES if (table := getattr(outcome, name))}


@dataclass(frozen=True)
class Estimator:
    measured: Sequence[Result]
    """The results of the request's labelled rows."""

    level: float
    seed: int

    def estimate(self, readings: Sequence[Completion]) -> list[dict[str, Any]]:
        """The estimate of each result under the first reading of the labels, with a range that holds under all."""
        found = self._under(readings[0])
        for place, reading in enumerate(readings):
            if place and not any(map(reading.equals, readings[:place])):
                for estimate, other in zip(found, self._under(reading), strict=True):
                    if "low" in estimate:
                        estimate["low"] = np.fmin(estimate["low"], other["low"])
                        estimate["high"] = np.fmax(estimate["high"], other["high"])
        return found

    def _under(self, completion: Completion) -> list[dict[str, Any]]:
        measured = self.measured
        if not completion.observations.has_weight:
            return [{} for _ in measured]
        if not completion.unlabelled.any():
            return [fields_of(score_alone(each, completion.observations.sample).outcome) for each in measured]
        widening = completion.widening()
        if completion.model.is_on_a_line:
            completion = completion.gathered(FINE_STEPS)
        found = [fields_of(score_alone(each, completion.sample).outcome) for each in measured]
        pairs = zip(measured, found, strict=True)
        if numbers := [(each.scorer, fields) for each, fields in pairs if np.isfinite(fields.get("value", np.nan))]:
            self._add_ends(numbers, completion, widening)
        for result, estimate in zip(measured, found, strict=True):
            # Labels without an error leave it open that there is none, although no calibration is ever that sure.
            end = "high" if result.scorer.better == "higher" else "low"
            if result.scorer.better and result.value == result.scorer.range[end == "high"] and end in estimate:
                estimate[end] = np.float64(result.value)
        return found

    def _add_ends(
        self, numbers: Sequence[tuple[Scorer, dict[str, Any]]], completion: Completion, widening: float
    ) -> None:
        """A few cells tell well enough how far a value can move. Where it lies comes from all the rows."""
        scorers = [scorer for scorer, _ in numbers]
        coarse = completion.gathered(COARSE_STEPS)
        outcomes = coarse.outcomes(scorers, np.random.default_rng([self.seed, 1]))
        found = np.column_stack(percentiles(outcomes, self.level))
        for (scorer, estimate), ends, centre in zip(numbers, found, sample_values(scorers, coarse.sample), strict=True):
            moved = np.clip(estimate["value"] + widening * (ends - centre), *scorer.range)
            estimate["low"], estimate["high"] = np.where(np.isin(ends, scorer.range), ends, moved)
