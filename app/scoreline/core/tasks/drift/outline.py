"""Drift as the page asks for it and a report tells it."""

from scoreline.core.engine.task import AMOUNTS, WEIGHT, Contents, Listing, Outline, Question, Shown
from scoreline.core.tasks.drift.metrics import OVERLAY

QUESTIONS = {
    "x": Question("Columns", (*AMOUNTS, "boolean"), "Without any, all that both files have.", takes_several=True),
    **WEIGHT,
}

COLUMNS = Listing(
    "Change from the reference",
    [Shown("drift_report")],
    {
        "column": "Column",
        "distance": "Distance",
        "missing": "Share empty",
        "reference_missing": "Share empty in the reference",
        "drifted": "Changed",
    },
    "A distance of 0 means the same distribution, and 1 means no overlap.",
    flag=(
        "drifted",
        "These columns have changed from the reference: {}.",
        "No column shows a change from the reference that is both large and beyond chance.",
    ),
)
CONTENTS = Contents(listings=[COLUMNS], plots=[Shown("drift_report")])

OUTLINE = Outline(QUESTIONS, contents=lambda _: CONTENTS, overlay=OVERLAY)
