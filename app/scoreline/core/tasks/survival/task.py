"""The declaration of survival: its baseline, its outline and its default metrics."""

from dataclasses import replace
from typing import cast

import numpy as np

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import RowSample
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
from scoreline.core.names import vocabulary
from scoreline.core.tasks.survival.censoring import Censoring, checked_times
from scoreline.core.tasks.survival.metrics import BRIER, DISCRIMINATION
from scoreline.core.tasks.survival.rows import FollowUp, SurvivalFields, SurvivalRows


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
    has_curve = rows.context.has_risks and len(rows.context.shared.get("times", ())) > 1
    return Contents(against_guessing=["concordance_index"], plots=[Shown("time_dependent_auc")] * has_curve)


OUTLINE = Outline(QUESTIONS, TERMS, _contents)


def default_names(context: FollowUp) -> list[str]:
    names = []
    times = len(context.shared.get("times", ()))
    if context.has_risks or not context.has_probabilities:
        names.append("concordance_index")
        names += ["uno_concordance"] if "horizon" in context.shared else []
        names += ["time_dependent_auc"] if times else []
    if context.has_probabilities:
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
    outline=OUTLINE,
    losses=("concordance_index", "integrated_brier", "survival_brier"),
)
