"""How the metrics of classification grow with the rows and the classes."""

from scoreline.core.cost import MICROSECOND, NANOSECOND, SORTING, Effort, Size
from scoreline.core.engine.declaration import Options
from scoreline.core.inference.intervals.each_value import MOST_VALUES


def _singles(size: Size, options: Options) -> int:
    return min(size.classes, MOST_VALUES) if options.get("average") == "none" else 1


def counting(size: Size, options: Options) -> Effort:
    """A multilabel row falls in several cells, so no table stands for the rows."""
    values, classes = size.values, size.classes
    cells = 0 if size.context.multilabel else min(classes**2, size.rows) + classes
    seconds, memory = (9 * values + 200 * classes) * NANOSECOND, 40 * values + 400 * classes
    return Effort(seconds, memory, 3 * values * NANOSECOND, cells, singles=_singles(size, options))


def tabulating(size: Size, options: Options) -> Effort:
    return counting(size, options)._replace(returned=size.classes**2)


def ranking_classes(size: Size, options: Options) -> Effort:
    each = SORTING(size, options)._replace(singles=_singles(size, options))
    if not options.get("curve"):
        each = each._replace(returned=0)
    if options.get("multi_class") != "ovo":
        return each
    pairs = size.classes**2
    seconds = each.seconds + pairs * MICROSECOND
    return each._replace(seconds=seconds, memory=each.memory + 64 * pairs, replicate=seconds)
