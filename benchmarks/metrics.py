"""Metrics that scikit-learn lacks against their usual libraries, and the ones whose formulas are nearly free."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pycm
import statsmodels.api as sm
from fairlearn.metrics import selection_rate
from scipy.special import logit
from sklearn import calibration, metrics
from statsmodels.stats.diagnostic_gen import test_chisquare_binning

import scoreline
from benchmarks import shapes
from benchmarks.bodies import as_json
from benchmarks.measuring import Figure, Row, agree, agree_on_reply, cost, race, speed_up
from benchmarks.services import Services
from benchmarks.sweep import LARGE, loads_and_scores
from benchmarks.targets import MILLION, Figures, only, scored
from scoreline.core.catalogue import find_scorer
from scoreline.readers.document import read
from scoreline.readers.upload import Upload
from scoreline.schemas.requests import metric_request

SECONDS = 0.5
ROWS: list[Row] = []


def labelled(rows: int) -> dict[str, Any]:
    return only(shapes.binary(rows), "y_true", "y_pred")


def impressions(rows: int) -> dict[str, Any]:
    fields = shapes.ranked(rows // 10)
    queries, items = np.indices(fields["y_true"].shape)
    flat = {**fields, "query_id": queries, "item_id": items * 1000 + queries % 1000}
    return {name: matrix.ravel() for name, matrix in flat.items()}


def against(name: str, peer: str, data: Callable[[int], dict[str, Any]], goal: float = 2, **options: Any) -> Any:
    """Registers the function, which takes the columns and gives the metric's value or a column of its table."""

    def register(answer: Callable[..., Any]) -> Any:
        def measure(_: Services) -> Figures:
            columns = data(MILLION)
            calls = partial(scoreline.metric, name, **columns, **options), partial(answer, **columns)
            ours, theirs = race(*calls, seconds=SECONDS)
            if isinstance(theirs.result, pd.Series):
                reply = ours.result.model_dump(exclude_unset=True)
                agree((reply.get("table") or reply["curve"])[theirs.result.name], theirs.result, 1e-7)
            else:
                agree(ours.result.value, theirs.result, 1e-7)
            yield speed_up(ours, theirs, f"{peer} in process", goal)

        rows = "100,000" if data is impressions else "1M"
        ROWS.append(Row(f"targets/metrics/{name}", f"{name}, {rows} rows, in process", measure))
        return answer

    return register


@against("calibration_slope", "statsmodels", scored, 10)
def _(y_true, y_score):
    return sm.Logit(y_true, sm.add_constant(logit(y_score))).fit(disp=False).params[1]


@against("calibration_intercept", "statsmodels", scored, 10)
def _(y_true, y_score):
    return sm.Logit(y_true, np.ones(len(y_true)), offset=logit(y_score)).fit(disp=False).params[0]


@against("observed_expected_ratio", "statsmodels", scored)
def _(y_true, y_score):
    return np.exp(sm.Poisson(y_true, np.ones(len(y_true)), exposure=y_score).fit(disp=False).params[0])


@against("hosmer_lemeshow", "statsmodels", scored)
def _(y_true, y_score):
    outcomes, chances = (np.column_stack([1 - side, side]) for side in (y_true, y_score))
    return test_chisquare_binning(outcomes, chances, sort_var=y_score, df=10).statistic


@against("maximum_calibration_error", "scikit-learn", scored)
def _(y_true, y_score):
    return np.abs(np.subtract(*calibration.calibration_curve(y_true, y_score, n_bins=10))).max()


@against("gini", "scikit-learn", scored)
def _(y_true, y_score):
    return 2 * metrics.roc_auc_score(y_true, y_score) - 1


@against("normalized_entropy", "scikit-learn", scored)
def _(y_true, y_score):
    return 1 - metrics.d2_log_loss_score(y_true, y_score)


@against("selection_rate", "fairlearn", labelled)
def _(y_true, y_pred):
    return selection_rate(y_true, y_pred)


def by_pycm(statistic: str, y_true, y_pred):
    return getattr(pycm.ConfusionMatrix(y_true, y_pred), statistic)[1]


for name, statistic in {
    "false_discovery_rate": "FDR",
    "false_omission_rate": "FOR",
    "markedness": "MK",
    "diagnostic_odds_ratio": "DOR",
}.items():
    against(name, "PyCM", labelled)(partial(by_pycm, statistic))


@against("expected_cost", "scikit-learn", labelled, cost_fp=1, cost_fn=5)
def _(y_true, y_pred):
    return (metrics.confusion_matrix(y_true, y_pred, normalize="all") * [[0, 1], [5, 0]]).sum()


def best_at(best: str, floored: str, y_true, y_score):
    tn, fp, fn, tp, _ = metrics.confusion_matrix_at_thresholds(y_true, y_score)
    rates = {"recall": tp / (tp + fn), "specificity": tn / (tn + fp), "precision": tp / (tp + fp)}
    return rates[best][rates[floored] >= 0.8].max()


for other in ("specificity", "precision"):
    for pair in (("recall", other), (other, "recall")):
        against("_at_".join(pair), "scikit-learn", scored, at_least=0.8)(partial(best_at, *pair))


@against("net_benefit", "scikit-learn", scored, threshold=0.2)
def _(y_true, y_score):
    return (metrics.confusion_matrix(y_true, y_score >= 0.2, normalize="all")[:, 1] * [-0.25, 1]).sum()


@against("decision_curve", "NumPy, a threshold at a time", scored)
def _(y_true, y_score):
    sides, cuts = [y_score[y_true == side] for side in (1, 0)], np.arange(1, 100) / 100
    tp, fp = (np.array([np.count_nonzero(side >= cut) for cut in cuts]) for side in sides)
    return pd.Series((tp - fp * cuts / (1 - cuts)) / len(y_true), name="net_benefit")


@against("lift_table", "pandas", scored)
def _(y_true, y_score):
    return pd.Series(y_true, name="rate").groupby(pd.qcut(-y_score, 10, labels=False)).mean()


@against("ranked_probability_score", "NumPy", lambda rows: only(shapes.score_matrix(rows), "y_true", "y_score"))
def _(y_true, y_score):
    return ((y_score.cumsum(axis=1) - np.eye(5)[y_true].cumsum(axis=1)) ** 2).sum(axis=1).mean() / 4


@against("gauc", "scikit-learn", impressions)
def _(**columns):
    queries = [rows for _, rows in pd.DataFrame(columns).groupby("query_id")]
    areas = [metrics.roc_auc_score(rows.y_true, rows.y_score) for rows in queries]
    return np.average(areas, weights=list(map(len, queries)))


@against("catalog_coverage", "pandas", impressions, k=10)
def _(**columns):
    table = pd.DataFrame(columns).sort_values("y_score", ascending=False)
    return table.groupby("query_id").head(10).item_id.nunique() / table.item_id.nunique()


@against("pass_at_k", "pandas", shapes.attempts, k=5)
def _(x, unit):
    questions = pd.Series(x).groupby(unit).agg(["size", "sum"]).to_numpy().tolist()
    return np.mean([1 - math.comb(size - passed, 5) / math.comb(size, 5) for size, passed in questions])


def near_decoding(services: Services, name: str, shape: Any, options: dict[str, Any], or_decoding: bool) -> Figures:
    """Five times as fast as the peer or, where reading the body is most of the work, close to reading it alone."""
    metric = find_scorer(name).metric
    columns = {field: column for field, column in shape(LARGE).items() if field in metric.columns}
    body = as_json(columns | options)
    decode = partial(read, Upload(body.content, body.media_type, "", (), 1 << 30), metric_request(metric))
    calls = services.ours.post(f"/v1/metrics/{name}", body), partial(loads_and_scores, name, body), decode
    ours, theirs, decoding = race(*calls, seconds=SECONDS)
    agree_on_reply(ours.reply, theirs.result)
    figures: list[Figure] = [speed_up(ours, theirs, "json.loads and scikit-learn", 5)]
    figures += [cost(ours.seconds, decoding.seconds, "decoding the body", 1.3)] * or_decoding
    yield max(figures, key=lambda figure: (figure.margin >= 1, not figure.is_cost))


for label, name, shape, options in [
    ("ovo", "roc_auc", shapes.score_matrix, {"multi_class": "ovo", "average": "weighted"}),
    ("coverage-error", "coverage_error", shapes.ranked, {}),
    ("brier", "brier_score_loss", shapes.binary, {}),
    ("tweedie", "mean_tweedie_deviance", shapes.amounts, {"power": 1.5}),
    ("poisson", "mean_poisson_deviance", shapes.amounts, {}),
    ("gamma", "mean_gamma_deviance", shapes.amounts, {}),
    ("r2", "r2", shapes.amounts, {}),
    ("average-precision", "average_precision", shapes.binary, {}),
    ("mse", "mean_squared_error", shapes.amounts, {}),
]:
    work = ", ".join([name, *map(str, options.values()), "200,000 rows of JSON"])
    measure = partial(near_decoding, name=name, shape=shape, options=options, or_decoding=label != "ovo")
    ROWS.append(Row(f"targets/formulas/{label}", work, measure))
