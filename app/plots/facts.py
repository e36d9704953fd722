"""What the line below a title says of the results."""

import math
from collections.abc import Iterable

from app.core.results import Result
from app.plots.scene import Scene
from app.plots.words import label


def bounds_of(result: Result) -> tuple[float, float] | None:
    interval = result.additions.get("interval")
    if interval is None or not math.isfinite(interval["low"] + interval["high"]):
        return None
    return interval["low"], interval["high"]


def interval_facts(results: Iterable[Result]) -> list[str]:
    levels = {result.additions["interval"]["level"] for result in results if bounds_of(result)}
    return [f"{100 * level:g}% intervals" for level in levels]


def grouping_facts(scene: Scene) -> list[str]:
    return [f"by {', '.join(map(label, scene.slices[0].key))}"] if scene.slices else []
