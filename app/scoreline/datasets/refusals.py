"""Refusals that are passed from task to task."""

from collections.abc import Iterable

from scoreline.core.errors import Invalid


def first_refusal(results: Iterable[object]) -> Invalid | None:
    """The one for the earliest row, if any of the results is a refusal."""
    refusals = (each for each in results if isinstance(each, Invalid))
    return min(refusals, key=lambda refusal: refusal.index or 0, default=None)


def detached(refusal: Invalid) -> Invalid:
    """A copy without the traceback, which holds the rows."""
    return Invalid(refusal.code, refusal.detail, refusal.field, refusal.index)
