"""How often each class is predicted, which needs no truth."""

import numpy as np

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.methods import SHARE_OF_ROWS
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.metrics.averaging import PosLabel, Threshold
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.confusion import confusion_of

family = Family("classification", columns=("y_true", "y_pred", "y_score"))


def is_predicted(rows: ClassRows, *, code: int, threshold: float | None) -> Bools:
    predictions = rows.predictions(threshold)
    return np.asarray(predictions[:, code] if rows.context.multilabel else predictions == code)


@family.metric(bounds=(0, 1), interval=SHARE_OF_ROWS)
def selection_rate(sample: Sample[Classes], *, pos_label: PosLabel = None, threshold: Threshold = None) -> Outcome:
    """The share of rows predicted positive. Among more classes with none positive, each one's share.

    It needs no `y_true`.
    """
    context = sample.context
    for_each = pos_label is None and not context.binary
    codes = list(range(context.listed)) if for_each else [context.code(pos_label)]
    shares: Floats
    if context.has_truth:
        # The label metrics beside it have made these counts already, and a dummy model has expected ones.
        counts = confusion_of(sample, threshold).classes[codes]
        shares = counts.predicted / counts.total
    else:
        terms = (Term(is_predicted, (("code", code), ("threshold", threshold))) for code in codes)
        shares = np.stack([sample.summary(Mean, term=term).mean for term in terms], axis=-1)
    return Outcome(values=shares) if for_each else Outcome(shares[..., 0])
