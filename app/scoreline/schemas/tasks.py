"""The model of each task's fields, derived from its declaration."""

from typing import Annotated, Any, ClassVar, Self, get_args, get_origin, get_type_hints

from pydantic import Field, create_model, model_validator

from scoreline.core.caching import Lazy
from scoreline.core.catalogue import TASKS
from scoreline.core.engine.task import Task
from scoreline.schemas.options import pascal_case
from scoreline.schemas.strict import NO_SOURCE, Strict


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
