"""How the catalogue describes a metric."""

from functools import cache
from typing import Annotated, Any, Literal

from annotated_types import Len

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.declaration import REQUIRED, Metric, spellings
from scoreline.schemas.replies import Number, Reply
from scoreline.schemas.tasks import options_model


class CatalogueMetric(Reply):
    name: str
    task: str
    aliases: list[str]
    """Other names that work wherever this one does. Some spell options; `neg_` negates the value."""

    description: str
    columns: list[str]
    """The columns that it can read."""

    shapes: list[str]
    """The forms of its task's data that it takes, such as `binary` or `multilabel`. `pos_label` may admit more."""

    options: dict[str, dict[str, Any]]
    """The JSON Schema of each option, with its description and default."""

    required: list[str]
    """The options that have no default."""

    better: Literal["higher", "lower"] | None
    bounds: Annotated[list[Number], Len(2, 2)]
    """The least and the greatest value, or null for no bound."""

    undefined: str | None
    """When the value is null."""

    interval: str | None
    """The method of its default interval, or null if it has none. Averaging and `unit` may call for another."""

    merges: bool
    """Whether its default options score a `source` of any size. If not, it gathers the columns, up to a limit."""


class Catalogue(Reply):
    metrics: list[CatalogueMetric]


@cache
def describe(metric: Metric) -> CatalogueMetric:
    schema = options_model(metric).model_json_schema()
    return CatalogueMetric(
        name=metric.name,
        task=metric.task,
        aliases=[scorer.key for scorer in spellings(metric) if scorer.key != metric.name],
        description=metric.description,
        columns=[*metric.columns, *(["sample_weight"] if metric.weighted else [])],
        shapes=[shape for shape in TASKS[metric.task].fields.shapes if metric.takes(shape)],
        options=_inlined(schema["properties"], schema.get("$defs", {})),
        required=[name for name, default in metric.defaults.items() if default is REQUIRED],
        better=metric.better,
        bounds=list(metric.bounds),
        undefined=metric.undefined,
        interval=metric.interval.name if metric.interval else None,
        merges=metric.merges(metric.defaults) and not TASKS[metric.task].rows.needs_all_rows,
    )


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    """A schema that stands alone: references replaced by what they name, and no generated titles."""
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    named = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
    return {key: _inlined(value, definitions) for key, value in (named | node).items() if key not in ("$ref", "title")}
