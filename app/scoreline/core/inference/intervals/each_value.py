"""A result with a value for each class, output or quantile gets an interval for each, as if it were asked for alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.engine.notices import has_code, notices_by_cause
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Context
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import quote_some

MOST_VALUES = 1000
SHARED_WARNINGS = {
    "small_sample": "The intervals for {} rest on few observations, so they may miss more often than they say.",
    "no_interval": "There is no interval for {}: the observations are too few or too alike.",
}


def single_scorers(scorer: Scorer, context: Context, count: int) -> list[Scorer]:
    """For each of `count` values, a scorer that gives it as its one number. None do where no interval is known."""
    if not scorer.metric.interval or count > MOST_VALUES:
        return []
    narrowed = (context.single_out(scorer.options, place) for place in range(count))
    return [
        replace(
            scorer, key=f"{scorer.key}[{place}]", options=options or scorer.options, place=None if options else place
        )
        for place, options in enumerate(narrowed)
    ]


def taken_apart(result: Result, context: Context) -> list[Result]:
    if (values := result.outcome.values) is None:
        return []
    scorers = single_scorers(result.scorer, context, values.shape[-1])
    return [Result(scorer, Outcome(values[..., place]), [], {}, result.size) for place, scorer in enumerate(scorers)]


def put_together(result: Result, parts: Sequence[Result], context: Context) -> None:
    """One warning of each kind names all the values that it holds for."""
    records = [_records(part.analyses["interval"]) for part in parts]
    result.analyses["interval_values"] = np.stack(records, axis=-1)
    names = result.names_of_values(context.labels)
    for code, message in sorted({notice.code: notice.message for part in parts for notice in part.warnings}.items()):
        warned = np.stack([has_code(part.warnings, code, result.shape) for part in parts], axis=-1)
        unsaid = warned.any(axis=-1) & ~has_code(result.warnings, code, result.shape)
        result.warnings += notices_by_cause(unsaid, code, warned, partial(_naming, names, code, message))


def _records(interval: dict[str, NDArray[Any]]) -> NDArray[Any]:
    rows = zip(*(np.ravel(column).tolist() for column in interval.values()), strict=True)
    records = (dict(zip(interval, row, strict=True)) for row in rows)
    found = np.array([record if record["method"] else None for record in records], object)
    return found.reshape(np.shape(interval["low"]))


def _naming(names: Sequence[Any], code: str, message: str, warned: NDArray[Any]) -> str:
    some = quote_some(names[place] for place in np.flatnonzero(warned).tolist())
    return SHARED_WARNINGS[code].format(some) if code in SHARED_WARNINGS else f"For {some}: {message}"
