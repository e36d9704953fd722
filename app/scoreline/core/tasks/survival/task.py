"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.survival.dummy import KaplanMeier
from scoreline.core.tasks.survival.fields import SurvivalFields
from scoreline.core.tasks.survival.metrics import brier, discrimination
from scoreline.core.tasks.survival.outline import OUTLINE
from scoreline.core.tasks.survival.recognition import recognise
from scoreline.core.tasks.survival.rows import Predicted, SurvivalRows


def default_names(context: Predicted) -> list[str]:
    names, times = [], len(context.shared.get("times", ()))
    if context.has_risks or not context.has_probabilities:
        names.append("concordance_index")
        names += ["uno_concordance"] if "horizon" in context.shared else []
        names += ["time_dependent_auc"] if times else []
    if context.has_probabilities:
        names.append("integrated_brier" if times > 1 else "survival_brier")
    return names


TASK = Task(
    "survival",
    SurvivalFields,
    SurvivalRows,
    [each.family for each in (discrimination, brier)],
    default_names,
    recognise=recognise,
    dummy=KaplanMeier,
    outline=OUTLINE,
    losses=("concordance_index", "integrated_brier", "survival_brier"),
)
