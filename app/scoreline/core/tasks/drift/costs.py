"""How drift grows: with the cells of both sides, and in every group with the columns and their bins."""

from scoreline.core.cost import MICROSECOND, NANOSECOND, Effort, Size
from scoreline.core.engine.declaration import Options
from scoreline.core.tasks.drift.categories import MOST_BINS

A_COLUMN = 150 * MICROSECOND


def _effort(size: Size, nanoseconds: float, memory: float, bins: float) -> Effort:
    """The reference is read once, so a group bears its share of that."""
    features = size.context.features
    current, reference = (len(side.column) for side in (features[0].current, features[0].reference))
    rows, once = size.rows * (1 + reference / current), size.rows / current
    seconds = len(features) * (rows * nanoseconds * NANOSECOND + once * A_COLUMN) + 60 * bins * NANOSECOND
    replicate = (4 * len(features) * size.rows + 60 * bins) * NANOSECOND
    return Effort(seconds, rows * (memory + 24 * len(features)) + 96 * bins, replicate, calls=len(features))


def binning(size: Size, options: Options) -> Effort:
    return _effort(size, 10, 40, sum(feature.most_bins for feature in size.context.features))


def reporting(size: Size, options: Options) -> Effort:
    features = size.context.features
    bins = sum(min(feature.most_bins, MOST_BINS["report"]) for feature in features)
    return _effort(size, 10, 40, 4 * bins)._replace(calls=4 * len(features), returned=7 * len(features))


def sorting(size: Size, options: Options) -> Effort:
    effort = _effort(size, 80, 120, 0)
    return effort._replace(replicate=effort.seconds / 2)
