"""Times rivals in turn, checks that they agree, and states each result against its target."""

import json
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.services import Services


@dataclass(frozen=True)
class Figure:
    against: str
    ratio: float
    target: float | None
    is_cost: bool
    """Whether `ratio` must stay under the target. Otherwise it is a speed-up, which must reach it."""

    measured: str

    @property
    def margin(self) -> float:
        """Below 1, the target is missed."""
        if self.target is None:
            return np.inf
        return self.target / self.ratio if self.is_cost else self.ratio / self.target

    @property
    def goal(self) -> str:
        return "none" if self.target is None else f"{'at most' if self.is_cost else 'at least'} {self.target:g}x"


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    measure: Callable[[Services], Iterable[Figure]]
    """Gives nothing when the row does not apply, as when a metric takes no weights."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any

    @property
    def reply(self) -> Any:
        return json.loads(self.result)


def race(*calls: Callable[[], Any], seconds: float, least: int = 3) -> list[Timing]:
    """The median time of each call. They take single turns, for about `seconds` each and at least `least` rounds.

    So none finds the caches as it left them. The first call is ours. Another that needs more than `seconds` runs only
    once; otherwise a first run is a warm-up.
    """
    times: list[list[float]] = [[] for _ in calls]
    results: list[Any] = [None] * len(calls)
    end = time.perf_counter() + seconds * len(calls)
    while len(times[0]) < least or time.perf_counter() < end:
        for at, runs in enumerate(times):
            if at == 0 or not runs or min(runs) < seconds:
                start = time.perf_counter()
                results[at] = calls[at]()
                runs.append(time.perf_counter() - start)
    return [Timing(statistics.median(runs[1:] or runs), result) for runs, result in zip(times, results, strict=True)]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{0 if size > 1e7 else 2}f} MB"


def speed_up(ours: Timing, theirs: Timing, against: str, target: float | None) -> Figure:
    measured = f"{duration(ours.seconds)} against {duration(theirs.seconds)}"
    return Figure(against, theirs.seconds / ours.seconds, target, False, measured)


def cost(ours: float, base: float, against: str, most: float, unit: Callable[[float], str] = duration) -> Figure:
    return Figure(against, ours / base, most, True, f"{unit(ours)} against {unit(base)}")


def agree(ours: Any, theirs: Any, tolerance: float = 1e-9) -> None:
    np.testing.assert_allclose(
        np.array(ours, float), np.array(theirs, float), rtol=tolerance, atol=tolerance, err_msg="Answers differ."
    )


def agree_on_reply(reply: dict[str, Any], theirs: Any) -> None:
    """A table or a thinned curve is laid out otherwise, so each of its numbers need only occur among the peer's."""
    if not (table := reply.get("table") or reply.get("curve")):
        return agree(next(reply[name] for name in ("value", "values", "matrix") if name in reply), theirs)
    known = np.sort(_numbers(theirs))
    # scikit-learn gives no support beside an average.
    ours_only = ("label", "weight", *["support"] * (len(table.get("support", ())) == 1))
    found = _numbers([column for heading, column in table.items() if heading not in ours_only])
    return agree(found, known.take(np.searchsorted(known, found - 1e-10 * (1 + np.abs(found))), mode="clip"))


def _numbers(nested: Any) -> np.ndarray:
    parts = list(nested.values()) if isinstance(nested, dict) else nested
    if isinstance(parts, list | tuple) and any(isinstance(part, dict | list | np.ndarray) for part in parts):
        return np.concatenate([_numbers(part) for part in parts])
    flat = np.array(parts, float).ravel()
    return flat[np.isfinite(flat)]
