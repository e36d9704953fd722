"""The area under a curve that the caller brings."""

from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.arithmetic import total
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.errors import Invalid
from scoreline.core.tasks.statistics.rows import StatisticsRows

family = Family("statistics", columns=("x", "y"), weighted=False, batched=False)


def trapezoids(rows: StatisticsRows) -> Floats:
    """The area between each point and the one before it."""
    heights = required(rows.y, "y", "It holds the height of the curve at each x.")
    widths = np.diff(rows.x)
    rising, falling = widths > 0, widths < 0
    if rising.any() and falling.any():
        turn = int(max(rising.argmax(), falling.argmax())) + 1
        raise Invalid("out_of_domain", "x changes direction. Sort the points by x, up or down.", "x", turn)
    areas = np.zeros(len(heights))
    np.add(heights[1:], heights[:-1], out=areas[1:])
    areas[1:] *= widths
    areas *= -0.5 if falling.any() else 0.5
    return areas


@family.metric(shapes=())
def auc(areas: Annotated[Distribution, trapezoids]) -> Floats:
    """The area under the points (x, y) by the trapezoid rule. x must never fall, or never rise."""
    if (len(areas.values) if areas.weights is None else areas.weights.sum()) < 2:
        raise Invalid("too_few_rows", "An area needs at least two points.", "x")
    return total(areas.values, None)
