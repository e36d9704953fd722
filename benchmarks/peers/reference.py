"""Scores a request with scikit-learn and pytrec_eval, as their users would call them."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np
import pytrec_eval
from sklearn import calibration, metrics

TREC_MEASURES = {"mrr": "recip_rank", "map": "map", "ndcg@10": "ndcg_cut_10"}
COLUMNS = ("y_true", "y_pred", "y_score", "features", "x", "y", "sample_weight")


@cache
def function_of(name: str) -> Callable[..., Any] | None:
    homes = (metrics, metrics.cluster, calibration)
    found = (getattr(home, spelling, None) for home in homes for spelling in (f"{name}_score", name))
    return next(filter(inspect.isfunction, found), None)


@cache
def parameters_of(name: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function_of(name)).parameters


def with_arrays(body: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value) if name in COLUMNS else value for name, value in body.items()}


def score(name: str, body: Mapping[str, Any]) -> Any:
    """`body` is a Scoreline request whose columns are arrays."""
    parameters = parameters_of(name)
    first, second, *names = parameters
    if first == "a":
        arguments = [(np.asarray(body[each]["rows"]), np.asarray(body[each]["columns"])) for each in "ab"]
    elif first in ("X", "x"):
        arguments = [body["features"], body["y_pred"]] if first == "X" else [body["x"], body["y"]]
    elif second in ("y_pred", "y2", "labels_pred"):
        arguments = [body["y_true"], body["y_pred"] if "y_pred" in body else (body["y_score"] >= 0.5).astype(int)]
    else:
        arguments = [body["y_true"], body["y_score"]]
    if "sample_weight" in body and "sample_weight" not in parameters:
        raise ValueError(f"{name} takes no weights")
    options = {"multi_class": "ovr", "output_dict": True, "metric_func": metrics.f1_score, **body}
    if options.get("average") == "none":
        options["average"] = None
    return function_of(name)(*arguments, **{option: options[option] for option in names if option in options})


def trec_scores(qrels: Mapping[str, Any], run: Mapping[str, Any]) -> dict[str, float]:
    by_query = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_MEASURES.values())).evaluate(run).values()
    return {name: fmean(query[measure] for query in by_query) for name, measure in TREC_MEASURES.items()}
