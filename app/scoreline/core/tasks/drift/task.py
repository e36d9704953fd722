"""The declaration of the task: its fields, its rows, its metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.drift import metrics
from scoreline.core.tasks.drift.outline import OUTLINE
from scoreline.core.tasks.drift.rows import DriftRows
from scoreline.core.tasks.drift.sides import DriftFields

TASK = Task(
    "drift",
    DriftFields,
    DriftRows,
    [metrics.family],
    lambda _: ["drift_report"],
    outline=OUTLINE,
)
