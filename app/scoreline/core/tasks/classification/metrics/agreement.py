"""How well predicted classes agree with the true ones, over all classes at once."""

from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.errors import Invalid
from scoreline.core.tasks.classification.classes import ONE_LABEL, Classes
from scoreline.core.tasks.classification.confusion import Confusion, MultilabelConfusion
from scoreline.core.tasks.classification.intervals import CELLS, MEAN_RECALL, SHARE_OF_HITS, SHARE_OF_LABELS
from scoreline.core.tasks.classification.metrics.averaging import on_all_classes
from scoreline.core.tasks.classification.metrics.rates import Replacement, recall, replaced

family = Family(
    "classification",
    columns=("y_true", "y_pred", "y_score"),
    apply=on_all_classes,
    better="higher",
    bounds=(0, 1),
    interval=CELLS,
)

Normalize: TypeAlias = Annotated[bool, "False gives the weighted total instead of the mean."]


@family.metric(interval=SHARE_OF_HITS)
def accuracy(confusion: Confusion | MultilabelConfusion, *, normalize: Normalize = True) -> Floats:
    """Accuracy: right rows / all rows. A multilabel row needs every label right."""
    return confusion.right / (confusion.right + confusion.wrong) if normalize else confusion.right


@family.metric(better="lower", interval=SHARE_OF_HITS)
def zero_one_loss(confusion: Confusion | MultilabelConfusion, *, normalize: Normalize = True) -> Floats:
    """Zero-one loss: 1 - accuracy, the share of rows predicted wrong."""
    return confusion.wrong / (confusion.right + confusion.wrong) if normalize else confusion.wrong


@family.metric(better="lower", interval=SHARE_OF_LABELS)
def hamming_loss(confusion: Confusion | MultilabelConfusion) -> Floats:
    """Hamming loss: wrong labels / all labels. With one class a row, it is the zero-one loss."""
    if not isinstance(confusion, MultilabelConfusion):
        return zero_one_loss(confusion)
    counts = confusion.classes.pooled()
    return (counts.fp + counts.fn) / counts.total


@family.metric(
    shapes=ONE_LABEL,
    bounds=(-1, 1),
    undefined="it is adjusted and only one class is true",
    interval=MEAN_RECALL,
)
def balanced_accuracy(
    confusion: Confusion,
    *,
    adjusted: Annotated[bool, "Rescale so that chance scores 0 and a perfect model 1."] = False,
) -> Floats:
    """Balanced accuracy: the mean recall of the classes that have true rows."""
    present = confusion.classes.positives > 0
    total = np.where(present, recall(confusion.classes), 0).sum(axis=-1)
    classes = present.sum(axis=-1)
    return replaced((total - 1) / (classes - 1) if adjusted else total / classes, None)


@family.metric(
    shapes=ONE_LABEL,
    bounds=(-1, 1),
    undefined="only one class is true",
    aliases={"mcc": {}},
)
def matthews_corrcoef(confusion: Confusion) -> Floats:
    """Matthews correlation coefficient: (tp tn - fp fn) / √((tp+fp)(tp+fn)(tn+fp)(tn+fn)).

    For more classes it is the correlation of the true and the predicted indicator matrices (Gorodkin 2004). A constant
    prediction of several true classes scores 0.
    """
    counts = confusion.classes
    covariance = (counts.tp * counts.tn - counts.fp * counts.fn).sum(axis=-1)
    true = (counts.positives * counts.negatives).sum(axis=-1)
    predicted = (counts.predicted * (counts.tn + counts.fn)).sum(axis=-1)
    correlation = np.clip(covariance / true * np.sqrt(true / predicted), -1, 1)
    return np.where(true > 0, np.where(predicted > 0, correlation, 0), np.nan)


@family.metric(
    shapes=ONE_LABEL,
    apply=None,
    bounds=(-1, 1),
    undefined="one class is true and predicted for every row",
)
def cohen_kappa(
    confusion: Confusion,
    context: Classes,
    *,
    weights: Annotated[
        Literal["linear", "quadratic"] | None,
        "Weigh a disagreement by the distance between the ratings, or by its square. "
        "Integers are as far apart as their values; with `labels`, as their places in it.",
    ] = None,
    replace_undefined_by: Replacement = None,
) -> Floats:
    """Cohen's kappa: 1 - observed disagreement / the disagreement expected of independent raters (Cohen 1960)."""
    confusion = confusion.among(context.listed)
    counts = confusion.classes
    total = counts.total[..., :1]
    true = counts.positives / total
    predicted = counts.predicted / total
    if weights is None:
        observed = confusion.wrong
        expected = (true * ((counts.fn + counts.tn) / total)).sum(axis=-1)
    else:
        places = _places(context)
        distances = np.abs(places[confusion.true] - places[confusion.predicted])
        observed = confusion.weight @ (distances if weights == "linear" else distances**2)
        expected = (_mean_distance if weights == "linear" else _mean_square_distance)(places, true, predicted)
    return replaced(1 - observed / total[..., 0] / expected, replace_undefined_by)


def _places(context: Classes) -> Floats:
    if context.ordered:
        return np.arange(float(context.listed))
    ratings = [label for label in context.labels if isinstance(label, int)]
    if not ratings:
        detail = "Weighted kappa needs the order of text ratings. Send labels, from the lowest to the highest."
        raise Invalid("labels_needed", detail, "labels")
    return np.array([float(rating - ratings[0]) for rating in ratings])


def _mean_distance(places: Floats, first: Floats, second: Floats) -> Floats:
    """Each gap between neighbouring places counts when the two draws fall on opposite sides of it."""
    below = [np.cumsum(shares[..., :-1], axis=-1) for shares in (first, second)]
    above = [np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1] for shares in (first, second)]
    return np.asarray((below[0] * above[1] + below[1] * above[0]) @ np.diff(places))


def _mean_square_distance(places: Floats, first: Floats, second: Floats) -> Floats:
    offsets = places - (second @ places)[..., None]
    return np.asarray(((first + second) * offsets**2).sum(axis=-1))
