"""How well the predictions put the rows in order."""

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.engine.thinning import MAX_POINTS, MaxPoints, thin
from scoreline.core.inference.intervals.methods import CORRELATION
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS, over_outputs
from scoreline.core.tasks.regression.summaries.orders import Accumulation, KendallTau, NormalizedGini

family = Family(
    "regression",
    columns=COLUMNS,
    better="higher",
    bounds=(-1, 1),
    apply=over_outputs,
    interval=CORRELATION,
    blind_to="order",
)


@family.metric(aliases={"kendalltau": {}}, undefined="the target or the prediction is constant")
def kendall_tau(pairs: KendallTau) -> Floats:
    """Tau-b: concordant less discordant pairs / the geometric mean of the pairs that each column does not tie."""
    return pairs.value


@family.metric(undefined="the target is constant")
def normalized_gini(gini: NormalizedGini) -> Floats:
    """The area between the Lorenz curve and the diagonal / the same for rows in the order of y_true.

    Tied predictions count as the mean over their orders. With exposure as `sample_weight`, y_true is a rate.
    """
    return gini.value


@family.metric(
    shapes=("flat",),
    better=None,
    bounds=(None, None),
    apply=None,
    interval=None,
    batched=False,
    undefined="every target is 0",
)
def lorenz_curve(reached: Accumulation, *, max_points: MaxPoints = MAX_POINTS) -> Outcome:
    """The `fraction` of the weight with y_pred up to each `threshold`, and its `share` of the total of y_true."""
    curve: Table = {
        "threshold": np.append(-np.inf, reached.predictions),
        "fraction": np.append(0, reached.weight / reached.weight[-1]),
        "share": np.append(0, reached.amount / reached.amount[-1]),
    }
    return Outcome(curve=thin(curve, ("fraction", "share"), max_points))
