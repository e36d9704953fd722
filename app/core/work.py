"""Long computations announce their cost and pause at checkpoints, so that the caller can place, refuse or stop them."""

from contextvars import ContextVar
from typing import Protocol


class Supervisor(Protocol):
    """Either method may raise, and the core lets the exception through."""

    def expect(self, seconds: float, what: str) -> None: ...

    def checkpoint(self) -> None: ...


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def expect(seconds: float, what: str) -> None:
    """Announce, before it starts, work that the size of the body does not predict: resampling, pairs, unpacking.

    `seconds` is a rough estimate for one core, computed from sizes and never from a clock, so that the same request
    always meets the same fate. `what` names the work in a refusal, such as "1,000 resamples of 5,000,000 rows".
    """
    if current := supervisor.get():
        current.expect(seconds, what)


def checkpoint() -> None:
    """Stop here if the result is no longer wanted. Every long loop calls this once a turn."""
    if current := supervisor.get():
        current.checkpoint()
