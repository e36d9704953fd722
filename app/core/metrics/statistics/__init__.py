"""Descriptive statistics of one column."""

from app.core.metrics.declaration import Task
from app.core.metrics.statistics import area, location, shape, spread
from app.core.rows.base import Frame
from app.core.rows.statistics import StatisticsRows


def default_names(frame: Frame) -> list[str]:
    """The standard deviation refuses weights unless `ddof` is 0, so under them another spread stands in."""
    deviation = "mean_absolute_deviation" if frame.weighted else "standard_deviation"
    return ["mean", deviation, "minimum", "median", "maximum", "quantiles", "skewness", "kurtosis"]


TASK = Task("statistics", StatisticsRows, [each.metrics for each in (location, spread, shape, area)], default_names)
