"""How alike two sets of biclusters are."""

from typing import Annotated, Literal

import numpy as np

from scoreline.core.engine.declaration import Family
from scoreline.core.engine.rows import required
from scoreline.core.errors import Invalid
from scoreline.core.limits import Limit
from scoreline.core.tasks.clustering.rows import ClusteringContext

family = Family("clustering", columns=("a", "b"), weighted=False, batched=False)

BICLUSTER_PAIRS = Limit(10_000_000, "pairs of biclusters", "Compare smaller sets.")

EXAMPLE = {
    "a": {"rows": [[1, 1, 0], [0, 0, 1]], "columns": [[1, 0], [0, 1]]},
    "b": {"rows": [[0, 1, 1], [1, 0, 0]], "columns": [[0, 1], [1, 0]]},
}


@family.metric(
    shapes=(), better="higher", bounds=(0, 1), undefined="both sets hold an empty bicluster", example=EXAMPLE
)
def consensus(
    context: ClusteringContext,
    *,
    similarity: Annotated[Literal["jaccard"], "How two biclusters are compared."] = "jaccard",
) -> float:
    """Consensus score: the total similarity of the best one-to-one matching / the biclusters in the larger set.

    The similarity of two biclusters is the Jaccard index of the cells that they cover.
    """
    from scipy.optimize import linear_sum_assignment

    a = required(context.a, "a")
    b = required(context.b, "b")
    BICLUSTER_PAIRS.check(len(a.rows) * len(b.rows), "b")
    shared = np.ones((len(a.rows), len(b.rows)))
    for name, first, second in (("rows", a.rows, b.rows), ("columns", a.columns, b.columns)):
        if first.shape[1] != second.shape[1]:
            detail = f"a covers data with {first.shape[1]} {name}, but b covers data with {second.shape[1]}."
            raise Invalid("shape_mismatch", detail, f"b.{name}")
        shared *= first.astype(np.float64) @ second.T.astype(np.float64)
    first_areas, second_areas = (each.rows.sum(axis=1) * each.columns.sum(axis=1) for each in (a, b))
    similarities = shared / (first_areas[:, None] + second_areas - shared)
    if np.isnan(similarities).any():
        return np.nan
    return float(similarities[linear_sum_assignment(similarities, maximize=True)].sum() / max(similarities.shape))
