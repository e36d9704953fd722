"""What a request may ask to know about its results, beyond their values."""

from app.core.results import Addition
from app.schemas.chance import BaselineOptions, PermutationOptions, Strategy, baseline_additions, permutation_additions
from app.schemas.intervals import IntervalOptions, interval_additions
from app.schemas.strict import Strict


class AdditionFields(Strict):
    interval: bool | IntervalOptions = False
    """Add a confidence interval to each value."""

    baseline: bool | Strategy | BaselineOptions = False
    """Add the value of a dummy model that is fitted on the same truth."""

    permutation_test: bool | PermutationOptions = False
    """Add a `p_value`: how often the predictions do at least as well against shuffled truth."""

    def additions(self) -> list[Addition]:
        return [
            *interval_additions(self.interval),
            *baseline_additions(self.baseline),
            *permutation_additions(self.permutation_test),
        ]
