"""How the metrics of clustering grow with the rows and the clusters."""

import math

from scoreline.core.cost import NANOSECOND, Effort, Size
from scoreline.core.engine.declaration import Options
from scoreline.core.tasks.clustering.summaries.distances import seconds_for

BAND_BYTES = 16 << 20
"""Distances are taken a band of rows at a time."""


def counting(size: Size, options: Options) -> Effort:
    cells = min(len(size.context.classes) * len(size.context.clusters), size.rows)
    return Effort(
        (12 * size.rows + 50 * cells) * NANOSECOND, 40 * size.rows + 100 * cells, 4 * size.rows * NANOSECOND, cells
    )


def tabulating(size: Size, options: Options) -> Effort:
    return counting(size, options)._replace(returned=len(size.context.classes) * len(size.context.clusters) / 2)


def summing_chances(size: Size, options: Options) -> Effort:
    """There is a sum for each pair of a class's size and a cluster's, and n rows make at most √2n distinct sizes."""
    first, second = (min(len(each), math.sqrt(2 * size.rows)) for each in (size.context.classes, size.context.clusters))
    counted = counting(size, options)
    seconds = counted.seconds + (200_000 + 40 * first * second) * NANOSECOND
    return Effort(seconds, counted.memory + 100 * first * second + (1 << 21), seconds)


def between_centres(size: Size, options: Options) -> Effort:
    clusters = min(len(size.context.clusters), size.rows)
    seconds = 15 * size.values * NANOSECOND + seconds_for(clusters, size.values / size.rows, "euclidean")
    return Effort(seconds, 40 * size.values + min(16 * clusters**2, BAND_BYTES), seconds)


def between_rows(size: Size, options: Options) -> Effort:
    rows = min(size.rows, options.get("sample_size") or math.inf)
    seconds = 15 * size.values * NANOSECOND + seconds_for(rows, size.values / size.rows, options["metric"])
    return Effort(seconds, 48 * size.values + min(24 * rows**2, BAND_BYTES), seconds)


def matching(size: Size, options: Options) -> Effort:
    a, b = size.context.a, size.context.b
    if not (a and b):
        return Effort(0, 0, 0)
    pairs, length = len(a.rows) * len(b.rows), min(len(a.rows), len(b.rows)) + a.rows.shape[1] + a.columns.shape[1]
    seconds = (5 * size.values + pairs * (30 + 0.1 * length)) * NANOSECOND
    return Effort(seconds, 24 * size.values + 48 * pairs, seconds)
