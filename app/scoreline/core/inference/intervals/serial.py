"""Warns where errors follow one another, and the request did not say that the rows are in order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Sides
from scoreline.core.errors import Invalid, Notice

FEWEST_ROWS = 30
ROWS_READ = 10_000
PLAIN_CORRELATION = 0.3
PLAIN_ERRORS = 4
"""The correlation must also be this many standard errors from 0."""


def serial_warnings(scorers: Sequence[Scorer], observations: Observations) -> list[Notice]:
    if not scorers or observations.is_linked:
        return []
    if (first := observations.leading(ROWS_READ)) is None or first.rows.size < FEWEST_ROWS:
        return []
    sides = next(_sides(scorers, first), None)
    if sides is None or sides.truth.ndim > 1 or sides.predictions.ndim > 1:
        return []
    truth, predictions = (side[:ROWS_READ].astype(np.float64) for side in (sides.truth, sides.predictions))
    errors = _unit(predictions - truth if sides.predictions.dtype.kind == "f" else 1.0 * (predictions != truth))
    # Sorting a file by either side makes neighbours alike, though the rows are independent.
    for side in (truth, predictions):
        if ((steps := np.diff(side)) >= 0).all() or (steps <= 0).all():
            errors = _unit(errors - (along := _unit(side)) * (along @ errors), least=1e-6)
    if not (correlation := errors[1:] @ errors[:-1]) > max(PLAIN_CORRELATION, PLAIN_ERRORS / np.sqrt(len(errors))):
        return []
    message = (
        f"Neighbouring rows err alike (correlation {correlation:.2f}), which makes intervals too narrow and p-values "
        "too small. If the rows follow one another, name the column that orders them in time; if they share a "
        "source, name it in unit."
    )
    return [Notice("serial_errors", message)]


def _sides(scorers: Sequence[Scorer], observations: Observations) -> Iterator[Sides | None]:
    """A metric of the truth alone, or of the predictions alone, has no errors."""
    for scorer in scorers:
        with suppress(Invalid):
            yield observations.rows.swappable(scorer.metric.columns, scorer.options)


def _unit(values: Floats, least: float = 0) -> Floats:
    """Centred and of length 1, or all 0 if no more than `least` is left of them."""
    centred = values - values.mean()
    length = np.linalg.norm(centred)
    return centred / length if length > max(least, 1e-9 * np.abs(values).max()) else np.zeros_like(values)
