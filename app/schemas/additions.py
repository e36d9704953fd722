"""What a request may ask to know about its results, beyond their values."""

from app.core.results import Addition
from app.schemas.intervals import IntervalOptions, interval_additions
from app.schemas.strict import Strict


class AdditionFields(Strict):
    interval: bool | IntervalOptions = False
    """Add a confidence interval to each value."""

    def additions(self) -> list[Addition]:
        return interval_additions(self.interval)
