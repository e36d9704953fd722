"""Estimates the results of one set of rows, with the interval in which they should land once the labels arrive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations, cluster_weights, correlation_within, independent_weights
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.engine.unlabelled import TruthModel
from scoreline.core.inference.estimation.completion import Completion
from scoreline.core.inference.resampling import sample_values

FINE_STEPS = 1 << 15
COARSE_STEPS = 256
DRAWS_IN_A_TAIL = 10
FEWEST_DRAWS = 399
MOST_DRAWS = 20_000
TABLES = ("curve", "table", "averages")
"""Each is held whole, as one object."""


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
    model: TruthModel
    correlation: float
    """Between the outcomes of two rows of one unit, beyond what their predictions say."""

    level: float
    seed: int
    drawn: Floats
    """All groups draw labels from the same models, since they share the calibration's error."""

    @classmethod
    def fit(cls, kind: type[TruthModel], labelled: Observations, level: float, seed: int) -> Self:
        rows, weight, unit = labelled.rows, labelled.weight, labelled.unit
        weights, correlation = np.ones(len(rows)) if labelled.weights is None else labelled.weights, 0.0
        model = kind.fit(rows, independent_weights(weights, weight))
        if unit is not None:
            correlation = correlation_within(unit, weight, weights, model.residuals(rows))
            model = kind.fit(rows, independent_weights(weights, cluster_weights(weight, weights, unit, correlation)))
        return cls(model, correlation, level, seed, model.drawn(np.random.default_rng([seed, 0]), draws_for(level)))

    def estimate(self, measured: Sequence[Result], completion: Completion) -> list[dict[str, Any]]:
        """The estimate of each result. `measured` are the results of the request's labelled rows."""
        if not completion.unlabelled.any() and completion.observations.has_weight:
            return [fields_of(score_alone(each, completion.observations.sample).outcome) for each in measured]
        if not completion.observations.has_weight:
            return [{} for _ in measured]
        widening = completion.widening(self.correlation)
        if completion.model.is_on_a_line:
            completion = completion.gathered(FINE_STEPS)
        found = [fields_of(score_alone(each, completion.sample).outcome) for each in measured]
        pairs = zip(measured, found, strict=True)
        if numbers := [(each.scorer, fields) for each, fields in pairs if np.isfinite(fields.get("value", np.nan))]:
            self._add_ends(numbers, completion, widening)
        return found

    def _add_ends(
        self, numbers: Sequence[tuple[Scorer, dict[str, Any]]], completion: Completion, widening: float
    ) -> None:
        """A few cells tell well enough how far a value can move. Where it lies comes from all the rows."""
        scorers, coarse = [scorer for scorer, _ in numbers], completion.gathered(COARSE_STEPS)
        outcomes = coarse.outcomes(scorers, self.drawn, np.random.default_rng([self.seed, 1]))
        is_moved = coarse is not completion or widening > 1
        centres = sample_values(scorers, coarse.sample) if is_moved else [None] * len(scorers)
        for (scorer, estimate), row, centre in zip(numbers, outcomes, centres, strict=True):
            ends = self._ends(row)
            if centre is not None:
                bounds = _bounds(scorer, estimate["value"])
                ends = np.where(
                    np.isin(ends, bounds), ends, np.clip(estimate["value"] + widening * (ends - centre), *bounds)
                )
            estimate["low"], estimate["high"] = ends

    def _ends(self, outcomes: Floats) -> Floats:
        """One more draw falls outside the k-th from each end with a chance of 2k / (draws + 1)."""
        ordered = np.sort(outcomes[~np.isnan(outcomes)])
        rank = int((len(ordered) + 1) * (1 - self.level) / 2 + 1e-9)
        return ordered[[rank - 1, -rank]] if rank else np.full(2, np.nan)


def _bounds(scorer: Scorer, value: float) -> tuple[float, float]:
    """Those declared do not hold for a sum, such as accuracy without `normalize`."""
    low, high = scorer.metric.bounds
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    low, high = (-high, -low) if scorer.negated else (low, high)
    return low if low <= value else -math.inf, high if value <= high else math.inf
