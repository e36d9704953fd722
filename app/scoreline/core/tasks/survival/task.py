"""Survival: concordance, the AUC over time and Brier scores, each after the summary that it reads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, cast

import numpy as np
from annotated_types import Gt

from scoreline.core.arrays import Bools, Floats, Weights, mean_of_weighed, or_ones
from scoreline.core.engine.declaration import Extra, Family, Options, Scorer
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.base import RowSample, Sample, Statistic, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.engine.task import (
    AMOUNTS,
    CLASSES,
    LINKS,
    WEIGHT,
    Contents,
    Dummy,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import FEW_IN_A_CLASS
from scoreline.core.inference.intervals.methods import NORMAL_PRODUCT_KURTOSIS, SKEWED_T, Score
from scoreline.core.names import vocabulary
from scoreline.core.pairs import Levels, balance
from scoreline.core.tasks.survival.rows import (
    Censoring,
    CensoringTies,
    FollowUp,
    SurvivalFields,
    SurvivalRows,
    Times,
    checked_times,
    events_before,
)


def _events(sample: Sample[Any], options: Options) -> Floats:
    horizon = math.nextafter(options["times"][-1], math.inf) if "times" in options else options["horizon"]
    return sample.summary(Mean, term=Term(events_before, (("horizon", horizon),))).total


@dataclass(frozen=True)
class ScoreOfEvents(Score):
    """However many rows there are, it is the events that limit how well an order can be judged."""

    def scarcities(self, scorer: Scorer, evidence: Evidence) -> Iterator[tuple[Floats, Bools, str]]:
        events = self.size(scorer, evidence).rows.round()
        yield events, events < FEW_IN_A_CLASS, "events"
        yield from super().scarcities(scorer, evidence)


@dataclass(frozen=True)
class ScoreOfWeightedEvents(ScoreOfEvents):
    """With no horizon, the last events weigh without limit, and a sample may miss those that weigh most."""

    def usual_kurtosis(self, scorer: Scorer) -> float | None:
        return NORMAL_PRODUCT_KURTOSIS if scorer.options["horizon"] is None else None


Horizon = Annotated[float | None, Gt(0), "Only events before this time count. By default, all."]


class HarrellPairs(Statistic):
    @classmethod
    def summarise(cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None) -> Self:
        return cls.of(rows, weights, events_before(rows, horizon))

    @classmethod
    def of(
        cls, rows: SurvivalRows, weights: Weights, emphasis: Floats | Bools, censoring: Censoring | None = None
    ) -> Self:
        """A pair counts by the `emphasis` of its earlier row. The value is (1 + D) / 2, for Somers' D."""
        pairs = rows.pairs
        each = or_ones(weights, len(rows))
        ordered = None if weights is None else each.take(pairs.order, axis=-1)
        net, outliving = pairs.in_order(ordered)
        earlier = emphasis.take(pairs.order, axis=-1) * (1.0 if ordered is None else ordered)
        comparable = np.vecdot(earlier, outliving)
        somers = np.clip(quotient(np.vecdot(earlier, net), comparable), -1, 1)

        def influence(slope: Floats) -> Floats:
            as_earlier = emphasis * pairs.by_row(net - somers * outliving)
            agreeing, outlived = pairs.mirrored().below(emphasis * each)
            moved = as_earlier + agreeing - somers * outlived
            if censoring:
                moved += censoring.influence_at(censoring.event_steps, 2 * each * as_earlier)
            return np.asarray(moved * (slope / comparable / 2))

        return cls((1 + somers) / 2, influence)


class UnoPairs(HarrellPairs):
    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, horizon: Horizon = None, censoring_ties: CensoringTies = None
    ) -> Self:
        censoring = Censoring(rows, weights, censoring_ties)
        return cls.of(rows, weights, censoring.event_weights**2 * events_before(rows, horizon), censoring)


@dataclass(frozen=True)
class AtTimes(Statistic):
    """At each time, a case has had the event, and a control is known not to have."""

    times: Floats


class DynamicAreas(AtTimes):
    """The AUC at each time, and after those the share of all rows that have had the event by each."""

    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, times: Times = None, censoring_ties: CensoringTies = None
    ) -> Self:
        at = checked_times(times)
        risks = rows.risks(len(at))
        censoring = Censoring(rows, weights, censoring_ties)
        each = censoring.weights
        events = each * censoring.event_weights

        def levels_at(place: int) -> Levels:
            return Levels(risks[:, place]) if risks.ndim == 2 else rows.memo(cls, lambda: Levels(risks))

        areas, case_weights = np.empty((2, *each.shape[:-1], len(at)))
        for place, time in enumerate(at):
            levels = levels_at(place)
            has_ended = rows.duration <= time
            cases = levels.totals(events * has_ended)
            controls = levels.totals(each * ~has_ended)
            case_weights[..., place] = weight = cases.sum(axis=-1)
            areas[..., place] = quotient(np.vecdot(cases, balance(controls)), weight * controls.sum(axis=-1))
        areas = (1 + np.clip(areas, -1, 1)) / 2
        steps = censoring.steps_at(at)
        ended = np.where(case_weights > 0, 1 - censoring.surviving(steps), 0)

        def influence(slopes: Floats) -> Floats:
            of_areas, of_shares = np.split(slopes, 2)
            as_case, moved = np.zeros((2, len(rows)))
            for place in np.flatnonzero(np.isfinite(areas) & (of_areas != 0)).tolist():
                levels = levels_at(place)
                has_ended = rows.duration <= at[place]
                cases = events * has_ended
                controls = each * ~has_ended
                lead = 2 * areas[place] - 1
                slope = of_areas[place] / 2
                as_case += has_ended * (levels.balance(controls) / controls.sum() - lead) * (slope / cases.sum())
                moved -= ~has_ended * (levels.balance(cases) / cases.sum() + lead) * (slope / controls.sum())
            return np.asarray(moved + censoring.influence(as_case) - censoring.influence_on_survival(steps, of_shares))

        return cls(np.concatenate([areas, ended], axis=-1), influence, at)


class BrierScores(AtTimes):
    @classmethod
    def summarise(
        cls, rows: SurvivalRows, weights: Weights, *, times: Times = None, censoring_ties: CensoringTies = None
    ) -> Self:
        at = checked_times(times)
        censoring = Censoring(rows, weights, censoring_ties)
        each = censoring.weights
        steps = censoring.steps_at(at)
        chances = rows.survival(at)
        total = each.sum(axis=-1)
        observed = censoring.observed.take(steps, axis=-1)
        events = each * censoring.event_weights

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
            scores[..., place] = (events @ of_cases + quotient(each @ of_controls, observed[..., place])) / total

        def influence(slopes: Floats) -> Floats:
            as_case, moved = np.zeros((2, len(rows)))
            of_steps = np.zeros(len(at))
            for place in np.flatnonzero(np.isfinite(scores) & (slopes != 0)).tolist():
                of_cases, of_controls = losses(place)
                of_controls *= slopes[place] / observed[place]
                as_case += slopes[place] * of_cases
                moved += of_controls - slopes[place] * scores[place]
                of_steps[place] = each @ of_controls
            return np.asarray((moved + censoring.influence(as_case) + censoring.influence_at(steps, of_steps)) / total)

        return cls(scores, influence, at)


DISCRIMINATION = Family(
    "survival",
    columns=("duration", "event", "y_score"),
    better="higher",
    bounds=(0, 1),
    undefined="no row is known to have outlived an event that counts",
    interval=ScoreOfEvents(trials=_events),
    blind_to="order",
)


@DISCRIMINATION.metric(aliases={"c_index": {}, "harrell_c": {}, "concordance_index_censored": {}})
def concordance_index(pairs: HarrellPairs) -> Floats:
    """Harrell's C (1982): concordant pairs / comparable pairs, with tied risks counting half.

    A pair is comparable if one row outlived the other's event, and concordant if it has the lower risk.
    A row that is censored at the time of an event outlived it.
    """
    return pairs.value


@DISCRIMINATION.metric(aliases={"concordance_index_ipcw": {}}, interval=ScoreOfWeightedEvents(trials=_events))
def uno_concordance(pairs: UnoPairs) -> Floats:
    """Uno's C (2011): Harrell's, with each pair weighted by 1 / G², for the chance G of being uncensored.

    It does not depend on how much censoring there is. That chance is estimated by Kaplan-Meier on these rows.
    """
    return pairs.value


@DISCRIMINATION.metric(
    aliases={"cumulative_dynamic_auc": {}},
    undefined="no row has had the event by a time, or none is observed past it",
    example={"times": [4, 7]},
)
def time_dependent_auc(
    at_times: DynamicAreas, *, curve: Annotated[bool, Extra, "Add a `curve` of time and auc."] = False
) -> Outcome:
    """The cumulative/dynamic AUC (Uno et al. 2007): P(a case's risk > a control's) at each time.

    A case has had the event, and is weighted by the inverse of its chance of being uncensored.
    A control has outlived the time. `values` has one for each of `times`.
    `value` is their mean, each weighted by the share of events since the time before.
    """
    areas, ended = np.split(at_times.value, 2, axis=-1)
    mean = areas[..., 0] if len(at_times.times) == 1 else mean_of_weighed(areas, np.diff(ended, prepend=0))
    return Outcome(mean, areas, curve={"time": at_times.times, "auc": areas} if curve else None)


BRIER = Family(
    "survival",
    columns=("duration", "event", "y_pred"),
    better="lower",
    bounds=(0, None),
    undefined="the longest duration is censored, and a time is not before it",
    interval=SKEWED_T,
    implied=lambda options, context: {"censoring_ties": context.shared.get("censoring_ties", "before")},
    example={"times": [4, 7]},
)


@BRIER.metric(shapes=("one_time",), example={"times": [4], "y_pred": [0.5, 0.9, 0.8, 0.7, 0.95, 0.9]})
def survival_brier(scores: BrierScores) -> Outcome:
    """The Brier score under censoring (Graf et al. 1999): the mean of (y_pred - whether the row survives t)².

    Each row whose fate at t is known is weighted by the inverse of its chance of being uncensored.
    One of `times` gives a `value`, and several give `values`.
    """
    return Outcome(scores.value[..., 0]) if len(scores.times) == 1 else Outcome(values=scores.value)


@BRIER.metric(shapes=("several_times",), aliases={"integrated_brier_score": {}, "ibs": {}})
def integrated_brier(scores: BrierScores) -> Outcome:
    """The integrated Brier score: ∫ `survival_brier` dt / the span of `times`, by the trapezoidal rule."""
    if len(scores.times) < 2:
        raise Invalid(
            "invalid_option", "integrated_brier needs at least 2 times. For one, use survival_brier.", "times"
        )
    return Outcome(np.trapezoid(scores.value, scores.times) / np.ptp(scores.times))


class KaplanMeier(Dummy):
    strategies = ("kaplan_meier",)
    by_group = False

    def score(self, scorer: Scorer) -> Outcome:
        rows = cast(SurvivalRows, self.observations.rows)
        weights = self.observations.weights
        chances = None
        if "y_pred" in scorer.metric.columns:
            times = checked_times(scorer.options["times"])
            censoring = Censoring(rows, weights, None)
            chances = np.broadcast_to(
                censoring.surviving(censoring.steps_at(times)).clip(0, 1), (len(rows), len(times))
            )
        return scorer.compute(RowSample(replace(rows, y_score=np.zeros(len(rows)), y_pred=chances), weights))


QUESTIONS = {
    "duration": Question("Time observed", AMOUNTS, is_required=True),
    "event": Question("Event seen", CLASSES, "Whether the event happened, or the row is censored.", is_required=True),
    "pos_label": Question("The event is", value_of="event", follows=("event",)),
    "y_score": Question("Risk", AMOUNTS, is_required=True, higher_means=("An earlier event", "A later event")),
    "unit": LINKS["unit"],
    **WEIGHT,
}

TERMS = {
    "concordance_index": PlainName(
        "Concordance",
        "How often the row with the earlier event has the higher risk.",
        "It tells which of two rows has the event first in {percent} of the pairs",
    ),
    "uno_concordance": PlainName("Uno's concordance", "Concordance up to a horizon, corrected for censoring."),
    "time_dependent_auc": PlainName("AUC over time", "How well the risk tells who has had the event by each time."),
    "integrated_brier": PlainName("Integrated Brier score", "The mean squared error of the probabilities, over time."),
    "survival_brier": PlainName("Brier score", "The mean squared error of the probabilities."),
}


def _contents(rows: SurvivalRows) -> Contents:
    has_curve = "y_score" in rows.context.predicted and len(rows.context.shared.get("times", ())) > 1
    return Contents(against_guessing=["concordance_index"], plots=[Shown("time_dependent_auc")] * has_curve)


def default_names(context: FollowUp) -> list[str]:
    names = []
    times = len(context.shared.get("times", ()))
    if context.predicted != {"y_pred"}:
        names.append("concordance_index")
        names += ["uno_concordance"] if "horizon" in context.shared else []
        names += ["time_dependent_auc"] if times else []
    if "y_pred" in context.predicted:
        names.append("integrated_brier" if times > 1 else "survival_brier")
    return names


LAYOUT = Layout(
    Given(
        "duration", "amounts", vocabulary("duration time futime survtime tenure days months years tte"), needs_name=True
    ),
    (
        Made("y_pred", "survival_curves"),
        Made("y_score", "risks", vocabulary("risk hazard lp"), vocabulary("survival surv time duration days months")),
    ),
    keys=(Given("event", "flags", vocabulary("event status dead death died observed")),),
    stacked_by=vocabulary("eval horizon"),
    points=1,
)

TASK = Task(
    "survival",
    SurvivalFields,
    SurvivalRows,
    [DISCRIMINATION, BRIER],
    default_names,
    layouts=[LAYOUT],
    dummy=KaplanMeier,
    outline=Outline(QUESTIONS, TERMS, _contents),
    losses=("concordance_index", "integrated_brier", "survival_brier"),
)
