"""The body of a request for a picture: a metric's own, with groups, models and a look."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, cast

from pydantic import Field, create_model

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.declaration import Metric
from scoreline.core.engine.fields import KeyColumns
from scoreline.core.engine.task import Task
from scoreline.schemas.comparison import Contenders, models_field
from scoreline.schemas.grouping import Grouping
from scoreline.schemas.requests import ScoringRequest, Variables, compose, metric_request
from scoreline.schemas.strict import Strict
from scoreline.schemas.tasks import FIELDS, pascal_case

Pixels = Annotated[int | None, Field(ge=120, le=2000)]


class Appearance(Strict):
    title: Annotated[str | None, Field(max_length=200)] = None
    """Replaces the picture's title."""

    theme: Literal["light", "dark"] = "light"
    """The background that the colours suit."""

    width: Pixels = None
    """The width of each panel in pixels, without its axes and legend."""

    height: Pixels = None
    """The height of each panel. By default it follows the width."""

    wrap: Annotated[int | None, Field(ge=1, le=12)] = None
    """How many panels stand side by side."""

    zoom: Annotated[float, Field(ge=0.5, le=4)] = 1
    """For PNG: image pixels for each pixel of the layout. 2 suits dense screens and print."""


class PlotRequest(Appearance, ScoringRequest, Grouping):
    @property
    def has_models(self) -> bool:
        return bool(self.model_fields_set & {"models", "model_by", "pair_by"})


@cache
def plot_request(metric: Metric) -> type[PlotRequest]:
    return cast(type[PlotRequest], metric_request(metric, _base(TASKS[metric.task])))


@cache
def task_plot_request(task: Task) -> type[PlotRequest]:
    """For a metric that has no name of its own in a route."""
    own = {
        "metric": (str | dict[str, Any], Field(description="A name, or an object with options or with a `formula`.")),
        "variables": (KeyColumns, Variables.model_fields["variables"]),
    }
    return compose(f"Plot{pascal_case(task.name)}Request", task.name, _base(task), own)


@cache
def _base(task: Task) -> type[PlotRequest]:
    if not (predictions := FIELDS[task.name].predictions):
        return PlotRequest
    own: Any = {"models": models_field(task), "predictions": (ClassVar[tuple[str, ...]], predictions)}
    return cast(type[PlotRequest], create_model("PlotRequest", __base__=(PlotRequest, Contenders), **own))
