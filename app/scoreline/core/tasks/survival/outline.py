"""Survival as the page asks for it and a report tells it."""

from scoreline.core.engine.outline import AMOUNTS, LINKS, NUMBERS, WEIGHT, Contents, Outline, Question, Shown, Term
from scoreline.core.tasks.survival.rows import SurvivalRows

QUESTIONS = {
    "duration": Question("Time observed", AMOUNTS, is_required=True),
    "event": Question("Event seen", (*NUMBERS, "boolean"), "1 for the event, 0 for a censored row.", is_required=True),
    "y_score": Question("Risk", AMOUNTS, "Higher means an earlier event.", is_required=True),
    "unit": LINKS["unit"],
    **WEIGHT,
}

TERMS = {
    "concordance_index": Term(
        "Concordance",
        "How often the row with the earlier event has the higher risk.",
        "It tells which of two rows has the event first in {percent} of the pairs",
    ),
    "uno_concordance": Term("Uno's concordance", "Concordance up to a horizon, corrected for censoring."),
    "time_dependent_auc": Term("AUC over time", "How well the risk tells who has had the event by each time."),
    "integrated_brier": Term("Integrated Brier score", "The mean squared error of the probabilities, over time."),
    "survival_brier": Term("Brier score", "The mean squared error of the probabilities."),
}


def _contents(rows: SurvivalRows) -> Contents:
    has_curve = rows.context.has_risks and len(rows.context.shared.get("times", ())) > 1
    return Contents(against_guessing=["concordance_index"], plots=[Shown("time_dependent_auc")] * has_curve)


OUTLINE = Outline(QUESTIONS, TERMS, _contents)
