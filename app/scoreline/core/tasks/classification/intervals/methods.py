"""The interval methods of classification, and how they change with averaging."""

from collections.abc import Callable
from dataclasses import replace

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Options
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.inference.intervals.methods import SCORE, SHARE_OF_ROWS, Method, Scale
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.metrics.averaging import confusion_of
from scoreline.core.tasks.classification.summaries.confusion import Counts

CELLS = Method("dirichlet", by_class=True)
RATIO_OF_CELLS = replace(CELLS, scale="log")
SHARE_OF_LABELS = replace(SHARE_OF_ROWS, instead=lambda context, options: SCORE if context.multilabel else None)
MEAN_RECALL = replace(CELLS, bounds=(0, 1), instead=lambda context, options: CELLS if options["adjusted"] else None)
SCORE_BY_CLASS = Method("score", by_class=True)

ROC_AREA = replace(
    SCORE_BY_CLASS,
    ranks="concordance",
    instead=lambda context, options: (
        SCORE_BY_CLASS
        if options["max_fpr"] not in (None, 1) or (options["multi_class"] == "ovo" and options["average"] != "binary")
        else None
    ),
)
PRECISION_AREA = replace(
    SCORE_BY_CLASS,
    ranks="precision",
    instead=lambda context, options: None if options["interpolation"] == "none" else SCORE_BY_CLASS,
)


def share_of(trials: Callable[[Counts], Floats], scale: Scale = "plain", *, pools_to_rows: bool = False) -> Method:
    """A proportion within one class's outcomes. `pools_to_rows` says that its micro average is a share of the rows."""

    def of_reported_class(sample: Sample[Classes], options: Options) -> Floats:
        return trials(confusion_of(sample, options["threshold"]).classes[sample.context.code(options["pos_label"])])

    def averaged(context: Classes, options: Options) -> Method | None:
        if options["average"] == "binary":
            return None
        every_class = not context.multilabel and context.listed == len(context.known)
        return SHARE_OF_ROWS if options["average"] == "micro" and pools_to_rows and every_class else CELLS

    return Method("wilson", scale, of_reported_class, instead=averaged)
