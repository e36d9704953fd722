"""The routes that describe the entries."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request

from scoreline.core.catalogue import ENTRIES, find_call
from scoreline.core.errors import Invalid, quote
from scoreline.schemas.catalogue import Catalogue, CatalogueEntry, describe


def _refuse_parameters(request: Request) -> None:
    for name in request.query_params:
        raise Invalid("unknown_field", f"Unknown parameter {quote(name)}. The catalogue takes none.", name)


router = APIRouter(tags=["catalogue"], dependencies=[Depends(_refuse_parameters)])


@router.get("/v1/metrics", operation_id="list_metrics")
def list_metrics() -> Catalogue:
    """Every entry, with its options, direction and bounds."""
    return Catalogue(metrics=[describe(entry) for entry in ENTRIES])


@router.get("/v1/metrics/{name}", operation_id="describe_metric")
def describe_metric(name: Annotated[str, Path(examples=["roc_auc"])]) -> CatalogueEntry:
    """One entry, by its name or any alias."""
    return describe(find_call(name).entry)
