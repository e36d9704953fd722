"""Costs, benefits and operating points by PyCM, scikit-learn, pandas, or trying every threshold."""

import numpy as np
import pandas as pd
from sklearn import metrics as sk

from tests.classification.oracles.standard import BINARY, SINGLE, number, oracle, pycm_of

oracle("diagnostic_odds_ratio", kinds=BINARY)(lambda case, scores: number(pycm_of(case).DOR[1]))
oracle("gini", kinds=BINARY)(
    lambda case, scores: number(2 * sk.roc_auc_score(case.truth, scores, sample_weight=case.weight) - 1)
)


@oracle(
    "expected_cost",
    kinds=SINGLE,
    options=[{}, {"cost_fp": 2, "cost_fn": 7}, {"cost_fn": 5}, {"costs": [[0.5, 1], [9, 0]]}],
)
def _(case, scores, cost_fp=1, cost_fn=1, costs=None):
    if case.kind != "binary":
        default = (cost_fp, cost_fn, costs) == (1, 1, None)
        return number(sk.zero_one_loss(case.truth, case.predicted, sample_weight=case.weight)) if default else None
    shares = sk.confusion_matrix(case.truth, case.predicted, sample_weight=case.weight, normalize="all")
    return number((shares * (costs or [[0, cost_fp], [cost_fn, 0]])).sum())


def benefit(case, treated, threshold):
    return np.average(treated * np.where(case.truth, 1, -threshold / (1 - threshold)), weights=case.weight)


@oracle("net_benefit", kinds=BINARY, scores="probabilities", options=[{}, {"threshold": 0.2}, {"threshold": 0}])
def _(case, scores, threshold=0.5):
    return number(benefit(case, scores >= threshold, threshold))


@oracle("decision_curve", kinds=BINARY, scores="probabilities", options=[{}, {"thresholds": [0.5, 0, 0.2, 0.5]}])
def _(case, scores, thresholds=None):
    cuts = thresholds or np.arange(1, 100) / 100
    lines = {"net_benefit": scores, "treat_all": 1, "treat_none": -1}
    curve = {name: [benefit(case, risk >= cut, cut) for cut in cuts] for name, risk in lines.items()}
    return {"curve": {"threshold": cuts, **curve}}


@oracle("lift_table", kinds=BINARY, options=[{}, {"n_bins": 3}])
def _(case, scores, n_bins=10):
    if (case.weights % 1).any():
        return None
    # With a copy of every row for each bin, the bins cut between rows. A tied row counts as the mean of its tie.
    rows = pd.DataFrame({"hit": case.truth, "score": scores})
    rows = rows.loc[rows.index.repeat(case.weights.astype(int) * n_bins)].sort_values("score", ascending=False)
    rows["hit"] = rows.groupby("score")["hit"].transform("mean")
    bins = rows.groupby(np.arange(len(rows)) * n_bins // len(rows))
    rate = bins["hit"].mean()
    table = {
        "min_score": bins["score"].min(),
        "max_score": bins["score"].max(),
        "weight": bins.size() / n_bins,
        "positives": bins["hit"].sum() / n_bins,
        "rate": rate,
        "lift": rate / rate.mean(),
        "gain": rate.cumsum() / rate.sum(),
        "cumulative_lift": rate.expanding().mean() / rate.mean(),
    }
    return {"table": {name: column.tolist() for name, column in table.items()}}


def best_over_thresholds(best, floored):
    @oracle(f"{best}_at_{floored}", kinds=BINARY, options=[{"at_least": floor} for floor in (0, 0.5, 0.8, 1)])
    def _(case, scores, at_least):
        points = [
            {
                "recall": np.average(scores >= cut, weights=case.weights * case.truth),
                "specificity": np.average(scores < cut, weights=case.weights * (1 - case.truth)),
                "precision": np.average(case.truth, weights=case.weights * (scores >= cut)),
            }
            for cut in np.unique(scores)
        ]
        return number(max((point[best] for point in points if point[floored] >= at_least - 1e-12), default=0))


for other in ("specificity", "precision"):
    best_over_thresholds("recall", other)
    best_over_thresholds(other, "recall")
