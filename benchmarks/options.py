"""The options that the sweep tries on each metric, beside its defaults."""

from collections.abc import Iterator
from typing import Any

from scoreline.core.engine.declaration import Metric
from scoreline.schemas.catalogue import describe

NUMBERS = {
    "power": (0, 1, 1.5, 2, 3),
    "max_fpr": (0.2,),
    "k": (1, 10),
    "alpha": (0.9,),
    "n_bins": (100,),
}
"""Values that take another path through the code. Choices and switches come from the declarations."""

TOGETHER = {"roc_auc": [{"multi_class": "ovo", "average": "weighted"}]}
SAME_WORK = ("zero_division", "pos_label")


def variants(metric: Metric) -> Iterator[dict[str, Any]]:
    """One option changed at a time, and the combinations that have code of their own."""
    usual = metric.defaults | metric.example_options
    for name, schema in describe(metric).options.items():
        if name not in SAME_WORK:
            yield from ({name: value} for value in (*_choices(schema), *NUMBERS.get(name, ())) if value != usual[name])
    yield from TOGETHER.get(metric.name, ())


def label(options: dict[str, Any]) -> str:
    return ",".join(f"{name}={value}" for name, value in options.items())


def _choices(schema: dict[str, Any]) -> list[Any]:
    if "anyOf" in schema:
        return [value for each in schema["anyOf"] for value in _choices(each)]
    return [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
