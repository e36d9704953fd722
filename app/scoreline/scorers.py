"""Metrics as scorers for scikit-learn's cross-validation and searches."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.engine.declaration import Metric
from scoreline.core.errors import DataWarning, Invalid, Refusal
from scoreline.core.own_metrics import OwnMetric, PythonMetric
from scoreline.readers.upload import Upload
from scoreline.schemas.requests import scorer_of
from scoreline.service.steps import prepare
from scoreline.service.verbs import VERBS


@dataclass
class EstimatorScorer:
    """It follows scikit-learn's protocol: a callable of an estimator, X and y, for which higher is better."""

    items: list[str | dict[str, Any]]
    is_single: bool
    fields: dict[str, Any]
    routed: dict[str, bool | str | None] = field(default_factory=lambda: {"sample_weight": True})

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        usual = TASKS["classification" if hasattr(estimator, "classes_") else "regression"]
        # Metrics that read the same responses share a request. A model's classes need not follow its scores.
        requests: dict[tuple[str, tuple[str, ...]], list[tuple[Any, Metric]]] = {}
        for item in self.items:
            name = _name(item)
            task = TASKS[find_scorer(name, usual).metric.task] if name else usual
            asked = scorer_of(item, task)
            methods = _methods(asked.metric, estimator, is_cut="threshold" in {**asked.options, **self.fields})
            requests.setdefault((task.name, methods), []).append((item, asked.metric))
        responses = {
            method: _response(estimator, method, X) for method in {each for _, own in requests for each in own}
        }
        scores: dict[str, float] = {}
        for (name, methods), members in requests.items():
            fields = {"y_true": y, "sample_weight": sample_weight, "metrics": [item for item, _ in members]}
            fields |= {"y_pred" if method == "predict" else "y_score": responses[method] for method in methods}
            if name == "classification" and np.shape(y)[1:] in ((), (1,)):
                fields |= _classes(estimator.classes_.tolist(), has_scores="y_score" in fields)
            reads = {each for _, metric in members if isinstance(metric, OwnMetric) for each in metric.reads}
            fields["variables"] = {each: X[each] for each in reads.intersection(getattr(X, "columns", ()))}
            scores |= _scores(name, {name: each for name, each in (fields | self.fields).items() if each is not None})
        return next(iter(scores.values())) if self.is_single else scores

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """With metadata routing: whether it takes the weights, or under which name. By default it does."""
        self.routed = {"sample_weight": sample_weight}
        return self

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest  # type: ignore[import-untyped]

        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self.routed["sample_weight"])
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with a dictionary of scorers asks this of each."""
        return True


def _name(item: str | dict[str, Any]) -> str | None:
    return item.get("name") if isinstance(item, dict) else item


def _methods(metric: Metric, estimator: Any, *, is_cut: bool) -> tuple[str, ...]:
    """As scikit-learn chooses. A decision function keeps the order that probabilities near 0 and 1 round away."""
    reads = metric.reads if isinstance(metric, OwnMetric) else metric.columns
    if metric.task != "classification":
        return ("predict",)
    scoring = ["predict_proba", "decision_function"]
    if metric.blind_to == "order" and (len(estimator.classes_) == 2 or metric.name != "roc_auc"):
        scoring.reverse()
    scores = next((method for method in scoring if hasattr(estimator, method)), scoring[0])
    if "y_pred" not in reads or is_cut:
        return (scores,)
    return ("predict", scores) if isinstance(metric, OwnMetric) and "y_score" in reads else ("predict",)


def _response(estimator: Any, method: str, features: Any) -> Any:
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


def _scores(task: str, fields: dict[str, Any]) -> dict[str, float]:
    scores = {}
    for result in prepare(VERBS["evaluate"], TASKS[task], Upload(fields=fields)).run().results:
        if result.value is None:
            raise Invalid("invalid_option", f"A scorer gives one number, and {result.scorer.key} has none.", "metrics")
        for notice in result.warnings:
            warnings.warn(f"{notice.code}: {notice.message}", DataWarning, stacklevel=3)
        scores[result.scorer.key] = -result.value if result.scorer.better == "lower" else result.value
    return scores


def scorer(metrics: Any, /, **fields: Any) -> EstimatorScorer:
    """For `scoring` in scikit-learn: a name, an object with options or a formula, a `Metric`, or a list of those.

    A metric of which less is better is negated. `fields` are those of `evaluate`, such as `pos_label`.
    """
    is_single = not isinstance(metrics, list | tuple)
    items = [each.item() if isinstance(each, PythonMetric) else each for each in ([metrics] if is_single else metrics)]
    # A search would turn a refusal into a score of NaN, so a misspelt name is refused here.
    try:
        for name in filter(None, map(_name, items)):
            find_scorer(str(name))
    except Refusal as refusal:
        raise Invalid(refusal.code, refusal.detail, "metrics") from None
    return EstimatorScorer(items, is_single, fields)
