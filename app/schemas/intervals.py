"""How a request asks for confidence intervals."""

from typing import Annotated

from pydantic import Field

from app.core.intervals.addition import Intervals
from app.core.intervals.plans import Asked
from app.core.results import Addition
from app.schemas.chance import Seed
from app.schemas.strict import Strict


class IntervalOptions(Strict):
    level: Annotated[float, Field(ge=0.01, lt=1)] = 0.95
    """The share of samples in which the interval should hold the true value."""

    method: Asked = "auto"
    """`auto` is the method that each entry declares, which holds its coverage in simulation."""

    resamples: Annotated[int, Field(ge=2)] | None = None
    """How many draws a method that draws makes. By default 1,000, and more at levels above 0.95."""

    seed: Seed = 0
    """The same seed gives the same draws."""


def interval_additions(asked: bool | IntervalOptions) -> list[Addition]:
    if isinstance(asked, bool):
        return [Intervals()] if asked else []
    return [Intervals(asked.level, asked.method, asked.resamples, asked.seed)]
