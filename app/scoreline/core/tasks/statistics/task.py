"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.rows import Context
from scoreline.core.engine.task import Task
from scoreline.core.tasks.statistics.fields import StatisticsFields
from scoreline.core.tasks.statistics.metrics import area, location, sampling, shape, spread
from scoreline.core.tasks.statistics.outline import OUTLINE
from scoreline.core.tasks.statistics.recognition import recognise
from scoreline.core.tasks.statistics.rows import StatisticsRows


def default_names(context: Context) -> list[str]:
    """The standard deviation refuses weights unless `ddof` is 0, so under them another spread stands in."""
    deviation = "mean_absolute_deviation" if context.weighted else "standard_deviation"
    return ["mean", deviation, "minimum", "median", "maximum", "quantiles", "skewness", "kurtosis"]


TASK = Task(
    "statistics",
    StatisticsFields,
    StatisticsRows,
    [each.family for each in (location, spread, shape, sampling, area)],
    default_names,
    recognise=recognise,
    outline=OUTLINE,
    losses=("mean",),
)
