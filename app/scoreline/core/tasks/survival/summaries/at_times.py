"""How the predictions fare at chosen times. At each, a case has had the event, and a control is known not to have."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.statistic import Statistic
from scoreline.core.pairs import Levels, balance
from scoreline.core.tasks.survival.censoring import Censoring, CensoringTies, Times, checked_times
from scoreline.core.tasks.survival.rows import SurvivalRows


@dataclass(frozen=True)
class AtTimes(Statistic):
    times: Floats


class DynamicAreas(AtTimes):
    """The AUC at each time, and after those the share of all rows that have had the event by each."""

    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, times: Times = None, censoring_ties: CensoringTies = None
    ) -> Self:
        at = checked_times(times)
        risks, censoring = rows.risks(len(at)), Censoring(rows, weights, censoring_ties)
        scaled, events = censoring.weights, censoring.weights * censoring.event_weights

        def levels_at(place: int) -> Levels:
            return Levels.of(risks[:, place]) if risks.ndim == 2 else rows.memo(cls, lambda: Levels.of(risks))

        areas, case_weights = np.empty((2, *scaled.shape[:-1], len(at)))
        for place, time in enumerate(at):
            levels, has_ended = levels_at(place), rows.duration <= time
            cases, controls = levels.totals(events * has_ended), levels.totals(scaled * ~has_ended)
            case_weights[..., place] = weight = cases.sum(axis=-1)
            areas[..., place] = quotient(np.vecdot(cases, balance(controls)), weight * controls.sum(axis=-1))
        areas = (1 + np.clip(areas, -1, 1)) / 2
        steps = censoring.steps_at(at)
        ended = np.where(case_weights > 0, 1 - censoring.surviving(steps), 0)

        def influence(slopes: Floats) -> Floats:
            of_areas, of_shares = np.split(slopes, 2)
            as_case, moved = np.zeros((2, len(rows)))
            for place in np.flatnonzero(np.isfinite(areas) & (of_areas != 0)).tolist():
                levels, has_ended = levels_at(place), rows.duration <= at[place]
                cases, controls, lead = events * has_ended, scaled * ~has_ended, 2 * areas[place] - 1
                slope = of_areas[place] / 2
                as_case += has_ended * (levels.balance(controls) / controls.sum() - lead) * (slope / cases.sum())
                moved -= ~has_ended * (levels.balance(cases) / cases.sum() + lead) * (slope / controls.sum())
            moved += as_case * censoring.event_weights + censoring.influence(as_case * events)
            return np.asarray((moved - censoring.influence_on_survival(steps, of_shares)) * censoring.factor)

        return cls(np.concatenate([areas, ended], axis=-1), influence, at)


class BrierScores(AtTimes):
    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, times: Times = None, censoring_ties: CensoringTies = None
    ) -> Self:
        at, censoring = checked_times(times), Censoring(rows, weights, censoring_ties)
        scaled, steps = censoring.weights, censoring.steps_at(at)
        chances, total = rows.survival(at), scaled.sum(axis=-1)
        observed = censoring.observed.take(steps, axis=-1)
        events = scaled * censoring.event_weights

        def losses(place: int) -> tuple[Floats, Floats]:
            """The squared error of each row that has ended by then, and of each that has not."""
            is_alive = rows.duration > at[place]
            squares = np.square(chances[place] - is_alive)
            of_controls = squares * is_alive
            squares -= of_controls
            return squares, of_controls

        scores = np.empty(observed.shape)
        for place in range(len(at)):
            of_cases, of_controls = losses(place)
            scores[..., place] = (events @ of_cases + quotient(scaled @ of_controls, observed[..., place])) / total

        def influence(slopes: Floats) -> Floats:
            (as_case, moved), of_steps = np.zeros((2, len(rows))), np.zeros(len(at))
            for place in np.flatnonzero(np.isfinite(scores) & (slopes != 0)).tolist():
                of_cases, of_controls = losses(place)
                of_controls *= slopes[place] / observed[place]
                as_case += slopes[place] * of_cases
                moved += of_controls - slopes[place] * scores[place]
                of_steps[place] = scaled @ of_controls
            moved += as_case * censoring.event_weights + censoring.influence(as_case * events, steps, of_steps)
            return np.asarray(moved * (censoring.factor / total))

        return cls(scores, influence, at)
