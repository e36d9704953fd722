"""The two distributions of each column, for a picture. It is scored as a metric is, but has no route."""

import numpy as np

from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome, Table, stack
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.tasks.drift.rows import Reference
from scoreline.core.tasks.drift.summaries import Binned

family = Family("drift", columns=("x",))


@family.metric()
def overlay(sample: Sample[Reference]) -> Outcome:
    """The share of each side in each bin. The last bin of a column holds its missing cells."""
    tables: list[Table] = [
        {
            "label": np.array([None] * bins.size if bins.labels is None else [*bins.labels, None], object),
            "low": np.array([None] * bins.size if bins.edges is None else [None, *bins.edges, None], object),
            "current": own.weight,
            "reference": bins.reference.weight,
        }
        for own, bins in sample.summary(Binned, purpose="picture").columns
    ]
    return Outcome(table=stack("column", [feature.name for feature in sample.context.features], tables))


OVERLAY = Scorer("overlay", family.metrics["overlay"], {})
