"""What the line below a title says of the results."""

import math
from collections.abc import Iterable

from scoreline.core.engine.results import Result
from scoreline.writers.plots.scene import Scene
from scoreline.writers.plots.words import figure, label


def bounds_of(result: Result) -> tuple[float, float] | None:
    """An end that the rows cannot bound is infinite."""
    interval = result.fields().get("interval")
    if interval is None or math.isnan(interval["low"]) or math.isnan(interval["high"]):
        return None
    return interval["low"], interval["high"]


def interval_facts(results: Iterable[Result]) -> list[str]:
    levels = {result.fields()["interval"]["level"] for result in results if bounds_of(result)}
    return [f"{100 * level:g}% intervals" for level in levels]


def chance_facts(scene: Scene) -> list[str]:
    """The permutation test of a lone model on all its rows."""
    p_value = scene.wholes[0].results[-1].fields().get("p_value") if len(scene.wholes) == 1 else None
    return [] if p_value is None else [f"p = {figure(p_value)} against shuffled truth"]


def grouping_facts(scene: Scene) -> list[str]:
    return [f"by {', '.join(map(label, scene.slices[0].key))}"] if scene.slices else []
