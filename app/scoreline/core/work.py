"""Long computations announce their cost and pause at checkpoints, so that the caller can place, refuse or stop them."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from scoreline.core.engine.workload import Workload


class Supervisor(Protocol):
    """Any method may raise, and the core lets the exception through."""

    def admit(self, workload: "Workload") -> None: ...

    def expect(self, seconds: float, what: str) -> None: ...

    def reserve(self, size: int, what: str) -> None: ...

    def checkpoint(self) -> None: ...

    def scored(self, rows: int) -> None: ...


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def admit(workload: "Workload") -> None:
    """Wait until there is room to score this. Where nobody supervises, as in Python, nothing is estimated."""
    if current := supervisor.get():
        current.admit(workload)


def expect(seconds: float, what: str) -> None:
    """Announce, before it starts, work that the size of the body does not predict: resampling, pairs, unpacking.

    `seconds` is a rough estimate for one core, computed from sizes and never from a clock, so that the same request
    always meets the same fate. `what` names the work in a refusal, such as "1,000 resamples of 5,000,000 rows".
    """
    if current := supervisor.get():
        current.expect(seconds, what)


def reserve(size: int, what: str) -> None:
    """Announce, before it is allocated, memory that the size of the body does not predict.

    `size` is the bytes of the data itself: an unpacked body, a table's decoded columns, a dense matrix. The caller
    allows for working copies, and keeps the largest size announced, so a growing total may be announced repeatedly.
    """
    if current := supervisor.get():
        current.reserve(size, what)


def checkpoint() -> None:
    """Stop here if the result is no longer wanted. Every long loop calls this once a turn."""
    if current := supervisor.get():
        current.checkpoint()


def scored(rows: int) -> None:
    """Report how many rows the request holds, for the log and the monitor. The last report counts."""
    if current := supervisor.get():
        current.scored(rows)
