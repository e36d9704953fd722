"""The models of each task's fields and of each metric's options, derived from their declarations."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin, get_type_hints

from annotated_types import BaseMetadata, GroupedMetadata
from pydantic import Field, create_model, model_validator

from scoreline.core.arrays import Label
from scoreline.core.caching import Lazy
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import REQUIRED, Metric, Option
from scoreline.core.engine.fields import Fields, FurtherTable, OneLabel
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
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
    declared: ClassVar[type[Fields]]
    example: ClassVar[dict[str, Any]]
    predictions: ClassVar[tuple[str, ...]]
    operands: ClassVar[tuple[str, ...]]
    shared_options: ClassVar[tuple[str, ...]]
    linking: ClassVar[str | None]
    implied_with: ClassVar[dict[str, str]]

    @model_validator(mode="after")
    def _link(self) -> Self:
        unit = self.linking and getattr(self, self.linking)
        if unit and "unit" not in self.model_fields_set and unit.varies:
            self.unit = unit
        return self


class LongTableFields(TaskFields):
    """A long table gets a row for each case as it is validated, so that no verb meets it."""

    @model_validator(mode="after")
    def _collapse(self) -> Self:
        given = self.model_fields_set
        keys = self.declared.long_keys
        if given.isdisjoint(keys):
            if "pair_by" in given and "model_by" not in type(self).model_fields:
                raise Invalid("missing_column", f"pair_by needs {' or '.join(keys)}.", keys[0])
            return self
        collapsed = self.declared.collapsing(self.sent())
        for name in given & {*keys, *(() if "model_by" in given else ["pair_by"])}:
            setattr(self, name, None)
            given.discard(name)
        _collapse_columns(self, collapsed)
        return self


def _collapse_columns(holder: Strict, collapsed: Callable[[str, Column], Column]) -> None:
    fields = type(holder).model_fields
    further = {name: note for name in fields for note in fields[name].metadata if isinstance(note, FurtherTable)}
    apart = {*further, *(name for table in further.values() for name in table.own)}
    for name, value in holder.sent().items():
        if name in apart:
            continue
        if isinstance(value, Column):
            setattr(holder, name, collapsed(name, value))
        elif isinstance(value, list) and value and isinstance(value[0], Strict):
            for item in value:
                _collapse_columns(item, collapsed)
        elif isinstance(value, dict):
            for key in [key for key, column in value.items() if isinstance(column, Column)]:
                # A column that varies within a case cannot describe it, and these two take all of a table's.
                with suppress(*[Invalid] * (name in ("over", "show"))):
                    value[key] = collapsed(f"{name}.{key}", value.pop(key))


def _model(task: Task) -> type[TaskFields]:
    fields: dict[str, Any] = {}
    for name, annotation in get_type_hints(task.fields, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            *kind, description = get_args(annotation)
            fields[name] = Annotated[*kind, Field(getattr(task.fields, name), description=description)]
    base: type[TaskFields] = LongTableFields if task.fields.long_keys else TaskFields
    model: type[TaskFields] = create_model(
        f"{pascal_case(task.name)}Fields", __base__=base, __cls_kwargs__=NO_SOURCE, **fields
    )
    model.declared = task.fields
    for name in TaskFields.__class_vars__ - {"declared"}:
        setattr(model, name, getattr(task.fields, name))
    return model


FIELDS = Lazy(TASKS, lambda name: _model(TASKS[name]))
