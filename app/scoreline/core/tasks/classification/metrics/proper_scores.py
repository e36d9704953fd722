"""Further proper scoring rules: one that allows for the base rate, and one for ordered classes."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.methods import RATIO, SCORE
from scoreline.core.tasks.classification.classes import ONE_LABEL
from scoreline.core.tasks.classification.metrics.losses import ONE_CLASS, clipping, d2_log_loss, squared_error, surprise
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.confusion import Support

family = Family("classification", columns=("y_true", "y_score"), shapes=ONE_LABEL, better="lower")


@family.metric(bounds=(0, None), undefined=ONE_CLASS, interval=replace(RATIO, light_tails=True))
def normalized_entropy(
    loss: Annotated[Mean, surprise], clipped: Annotated[Mean, clipping], support: Support
) -> Outcome:
    """The log loss over that of always predicting the class shares, as used for click-through rates."""
    explained = d2_log_loss(loss, clipped, support)
    return Outcome(1 - np.asarray(explained.value), warnings=explained.warnings)


def cumulative_error(rows: ClassRows) -> Floats:
    rows.require_one_label()
    scores = rows.distributions
    if scores.ndim == 1:
        return squared_error(rows) / 2
    reached, total = np.zeros((2, len(rows)))
    for code in range(scores.shape[1] - 1):
        reached += scores[:, code]
        total += (reached - (rows.truth <= code)) ** 2
    return np.asarray(np.minimum(total / (scores.shape[1] - 1), 1))


@family.metric(bounds=(0, 1), aliases={"rps": {}}, interval=SCORE)
def ranked_probability_score(error: Annotated[Mean, cumulative_error]) -> Floats:
    """The mean over rows of Σ (cumulative probability - cumulative outcome)² / (classes - 1), as in yardstick.

    The classes are ordered as the columns of `y_score` are, so a near miss costs less. For two it is the Brier score.
    """
    return error.mean
