"""The option model of each metric, derived from its declaration."""

from functools import cache
from typing import Annotated, Any, get_args

from annotated_types import BaseMetadata, GroupedMetadata
from pydantic import Field, create_model

from scoreline.core.arrays import Label
from scoreline.core.engine.declaration import REQUIRED, Metric, Option
from scoreline.core.engine.fields import OneLabel
from scoreline.schemas.strict import NO_SOURCE, Strict


def pascal_case(name: str) -> str:
    return name.title().replace("_", "")


def option_fields(metric: Metric) -> dict[str, Any]:
    """A required option may come from the name, as in `ndcg@10`, so the core is the one to insist on it."""
    return {name: _field(option) for name, option in metric.options.items()}


def _field(option: Option) -> Any:
    kind, *notes = get_args(option.annotation)
    bounds = [note for note in notes if isinstance(note, BaseMetadata | GroupedMetadata)]
    default = None if option.default is REQUIRED else option.default
    described = Field(default, description=option.description)
    return Annotated[OneLabel | None if kind == Label | None else kind, *bounds, described]


@cache
def options_model(metric: Metric) -> type[Strict]:
    name = f"{pascal_case(metric.name)}Options"
    return create_model(name, __base__=Strict, __cls_kwargs__=NO_SOURCE, **option_fields(metric))
