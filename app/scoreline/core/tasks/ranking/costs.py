"""How the metrics of ranking grow. Lists are ranked once, and a replicate only weighs each query's value anew."""

from scoreline.core.cost import NANOSECOND, Effort, Size
from scoreline.core.engine.declaration import Options


def ranking_lists(size: Size, options: Options) -> Effort:
    seconds = 40 * size.values * NANOSECOND
    if (items := size.inputs.get("item_factors")) is not None:
        seconds = size.rows * (20_000 + 5 * len(items) + 0.1 * items.values.size) * NANOSECOND
    return Effort(seconds, 120 * size.values + 200 * size.rows, 5 * size.rows * NANOSECOND)


def naming_items(size: Size, options: Options) -> Effort:
    """Each document of a run is looked up by its name."""
    ranked, names = ranking_lists(size, options), size.values * ("run" in size.inputs)
    return ranked._replace(seconds=ranked.seconds + 800 * names * NANOSECOND, memory=ranked.memory + 200 * names)
