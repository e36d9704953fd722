"""The models of each task's fields and of each metric's options, derived from their declarations."""

from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin, get_type_hints

from annotated_types import BaseMetadata, GroupedMetadata
from pydantic import Field, create_model, model_validator

from scoreline.core.arrays import Label
from scoreline.core.caching import Lazy
from scoreline.core.catalogue import TASKS
from scoreline.core.engine.declaration import REQUIRED, Metric, Option
from scoreline.core.engine.fields import OneLabel
from scoreline.core.engine.task import Task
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


class TaskFields(Strict):
    example: ClassVar[dict[str, Any]]
    predictions: ClassVar[tuple[str, ...]]
    shared_options: ClassVar[tuple[str, ...]]
    linking: ClassVar[str | None]

    @model_validator(mode="after")
    def _link(self) -> Self:
        unit = self.linking and getattr(self, self.linking)
        if unit and "unit" not in self.model_fields_set and unit.varies:
            self.unit = unit
        return self


def _model(task: Task) -> type[TaskFields]:
    fields: dict[str, Any] = {}
    for name, annotation in get_type_hints(task.fields, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            *kind, description = get_args(annotation)
            fields[name] = Annotated[*kind, Field(getattr(task.fields, name), description=description)]
    model = create_model(f"{pascal_case(task.name)}Fields", __base__=TaskFields, __cls_kwargs__=NO_SOURCE, **fields)
    for name in TaskFields.__class_vars__:
        setattr(model, name, getattr(task.fields, name))
    return model


FIELDS = Lazy(TASKS, lambda name: _model(TASKS[name]))
