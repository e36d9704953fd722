"""The shape of an evaluation, known once its rows are validated and before any of them is scored."""

from collections.abc import Sequence
from typing import NamedTuple

from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.models import Model
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.task import Task


class Workload(NamedTuple):
    task: Task
    shared: Inputs
    models: Sequence[Model]
    observations: Observations
    """Those of the first model."""

    groups: Groups | None
    scorers: Sequence[Scorer] | None
    analyses: Sequence[Analysis]
