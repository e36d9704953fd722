"""What a request will take, estimated from its shape before any of it is scored."""

from typing import NamedTuple


class Cost(NamedTuple):
    """It comes from sizes and never from a clock, so that the same request always meets the same fate."""

    seconds: float = 0
    """Of one core."""

    memory: int = 0
    """Bytes at the peak."""

    what: str = ""
    """Names the work in a refusal, as in "3 metrics on 5,000,000 rows"."""

    def within(self, most: "Cost") -> bool:
        return self.seconds <= most.seconds and self.memory <= most.memory
