"""The routes that describe the metrics."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request

from scoreline.core.catalogue import METRICS, find_scorer
from scoreline.core.errors import Invalid, quote
from scoreline.schemas.catalogue import Catalogue, CatalogueMetric, describe


def _refuse_parameters(request: Request) -> None:
    for name in request.query_params:
        raise Invalid("unknown_field", f"Unknown parameter {quote(name)}. The catalogue takes none.", name)


router = APIRouter(tags=["catalogue"], dependencies=[Depends(_refuse_parameters)])


@router.get("/v1/metrics", operation_id="list_metrics")
def list_metrics() -> Catalogue:
    """Every metric, with its options, direction and bounds."""
    return Catalogue(metrics=[describe(metric) for metric in METRICS])


@router.get("/v1/metrics/{name}", operation_id="describe_metric")
def describe_metric(name: Annotated[str, Path(examples=["roc_auc"])]) -> CatalogueMetric:
    """One metric, by its name or any alias."""
    return describe(find_scorer(name).metric)
