"""Metrics as scorers for scikit-learn's cross-validation and searches."""

import warnings
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np

from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.engine.declaration import Metric
from scoreline.core.engine.task import Task
from scoreline.core.errors import DataWarning, Invalid, Unknown
from scoreline.core.own_metrics import OwnMetric, PythonMetric
from scoreline.readers.upload import Upload
from scoreline.schemas.requests import scorer_of
from scoreline.service.steps import prepare
from scoreline.service.verbs import VERBS


@dataclass
class EstimatorScorer:
    """It follows scikit-learn's protocol: a callable of an estimator, X and y, for which higher is better."""

    items: list[Any]
    is_single: bool
    fields: dict[str, Any]
    routed_as: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Each metric gets only the responses that it reads, since a model's classes need not follow its scores."""
        response = cache(partial(_response, estimator, X))
        usual = TASKS["classification" if hasattr(estimator, "classes_") else "regression"]
        scores = {}
        for item in self.items:
            task = _task(item) or usual
            asked = scorer_of(item, task)
            fields = {"y_true": y, "sample_weight": sample_weight, "metrics": [item]}
            reads = set(asked.metric.columns)
            if isinstance(asked.metric, OwnMetric):
                reads = set(asked.metric.reads)
                fields["variables"] = {name: X[name] for name in reads.intersection(getattr(X, "columns", ()))}
            elif "y_pred" in reads:
                reads.discard("y_score")
            if "y_pred" in reads and "threshold" not in {**asked.options, **self.fields}:
                fields["y_pred"] = response("predict")
            if "y_score" in reads or "y_pred" not in fields:
                fields["y_score"] = response(_scoring_method(asked.metric, estimator))
            if task.name == "classification" and np.shape(y)[1:] in ((), (1,)):
                fields |= _classes(estimator.classes_.tolist(), has_scores="y_score" in fields)
            if asked.key in scores:
                raise Invalid(
                    "repeated_key", f"Two scores would have the key {asked.key}. Give one its own.", "metrics"
                )
            scores[asked.key] = _score(task, fields | self.fields)
        return scores[asked.key] if self.is_single else scores

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """With metadata routing: whether it takes the weights, or under which name. By default it does."""
        self.routed_as = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest  # type: ignore[import-untyped]

        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self.routed_as)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with a dictionary of scorers asks this of each."""
        return True


def _task(item: Any) -> Task | None:
    """None for a metric of the caller's own."""
    name = item.get("name") if isinstance(item, dict) else item
    try:
        return None if name is None else TASKS[find_scorer(str(name)).metric.task]
    except Unknown as refusal:
        raise Invalid(refusal.code, refusal.detail, "metrics") from None


def _scoring_method(metric: Metric, estimator: Any) -> str:
    """As scikit-learn chooses. A decision function keeps the order that probabilities near 0 and 1 round away."""
    is_of_order = metric.blind_to == "order" and (len(estimator.classes_) == 2 or metric.name != "roc_auc")
    if hasattr(estimator, "decision_function") and (is_of_order or not hasattr(estimator, "predict_proba")):
        return "decision_function"
    return "predict_proba"


def _response(estimator: Any, features: Any, method: str) -> Any:
    """Scores come with a column for each class, or for each label of multilabel data."""
    response = getattr(estimator, method)(features)
    if method == "predict":
        return response
    if isinstance(response, list):
        return np.column_stack([label[:, -1] for label in response])
    return response if response.ndim == 2 else np.column_stack([-response, response])


def _classes(labels: list[Any], *, has_scores: bool) -> dict[str, Any]:
    """A fold may lack a class that the estimator has a column for. As in scikit-learn, 1 is positive if it is one."""
    fields = {"labels": labels} if has_scores else {}
    return fields | {"pos_label": 1 if 1 in labels else labels[-1]} if len(labels) == 2 else fields


def _score(task: Task, fields: dict[str, Any]) -> float:
    sent = {name: value for name, value in fields.items() if value is not None}
    (result,) = prepare(VERBS["evaluate"], task, Upload(fields=sent)).run().results
    if result.value is None:
        raise Invalid("invalid_option", f"A scorer gives one number, and {result.scorer.key} has none.", "metrics")
    for notice in result.warnings:
        warnings.warn(f"{notice.code}: {notice.message}", DataWarning, stacklevel=3)
    return float(-result.value if result.scorer.better == "lower" else result.value)


def scorer(metrics: Any, /, **fields: Any) -> EstimatorScorer:
    """For `scoring` in scikit-learn: a name, an object with options or a formula, a `Metric`, or a list of those.

    A metric of which less is better is negated. `fields` are those of `evaluate`, such as `pos_label`.
    """
    is_single = not isinstance(metrics, list | tuple)
    items = [each.item() if isinstance(each, PythonMetric) else each for each in ([metrics] if is_single else metrics)]
    # A search would turn a refusal into a score of NaN, so a misspelt name is refused here.
    for item in items:
        _task(item)
    return EstimatorScorer(items, is_single, fields)
