"""Work asks for room before it starts and pauses at checkpoints, so that a server can place, refuse or stop it."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from scoreline.core.cost import Cost
    from scoreline.core.engine.workload import Workload


class Supervisor(Protocol):
    """Any method may raise, and the core lets the exception through."""

    def admit(self, workload: "Workload") -> None: ...

    def require(self, cost: "Cost") -> None: ...

    def reserve(self, size: int, what: str) -> None: ...

    def checkpoint(self) -> None: ...

    def scored(self, rows: int) -> None: ...


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def admit(workload: "Workload") -> None:
    """Wait until there is room to score this. Where nobody supervises, as in Python, nothing is estimated."""
    if current := supervisor.get():
        current.admit(workload)


def require(cost: "Cost") -> None:
    """Announce work that the estimate left out, since only the data could show that it is needed."""
    if current := supervisor.get():
        current.require(cost)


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
