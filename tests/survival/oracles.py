"""An independent answer for each survival metric, from scikit-survival."""

from sksurv import metrics as sk
from sksurv.util import Surv


def fitted(function, column):
    """Censoring is estimated on the rows that are scored."""

    def oracle(columns, *options):
        y = Surv.from_arrays(columns["event"], columns["duration"])
        return function(y, y, columns[column], *options)

    return oracle


def harrell(columns):
    return {"value": sk.concordance_index_censored(columns["event"] > 0, columns["duration"], columns["y_score"])[0]}


def uno(columns, horizon=None):
    return {"value": fitted(sk.concordance_index_ipcw, "y_score")(columns, horizon)[0]}


def auc(columns, times):
    return dict(zip(("values", "value"), fitted(sk.cumulative_dynamic_auc, "y_score")(columns, times), strict=True))


ORACLES = {
    "concordance_index": harrell,
    "uno_concordance": uno,
    "time_dependent_auc": auc,
    "survival_brier": lambda columns, times: {"values": fitted(sk.brier_score, "y_pred")(columns, times)[1]},
    "integrated_brier": lambda columns, times: {"value": fitted(sk.integrated_brier_score, "y_pred")(columns, times)},
}
