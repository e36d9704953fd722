"""The lines that a curve is judged against."""

from collections.abc import Callable, Sequence

import numpy as np

from scoreline.writers.plots.series import Kind, Series
from scoreline.writers.plots.words import figure


def fixed(name: str, **columns: list[float]) -> Callable[[Sequence[Series]], list[Series]]:
    return lambda series: [Series(name, dict(columns), Kind.REFERENCE)]


def flat(name: str, across: str, **heights: float) -> Callable[[Sequence[Series]], list[Series]]:
    """A flat line as long as the curves."""

    def lines(series: Sequence[Series]) -> list[Series]:
        places = np.concatenate([each.points[across] for each in series])
        ends = {column: [height, height] for column, height in heights.items()}
        return [Series(name, {across: [places.min(), places.max()], **ends}, Kind.REFERENCE)]

    return lines


def prevalence(series: Sequence[Series]) -> list[Series]:
    """The precision of guessing, which is where a curve starts. Curves that differ in it get the pooled or mean one."""
    pooled = [each for each in series if each.kind is Kind.AVERAGE] or series
    levels = [float(each.points["precision"][0]) for each in pooled]
    level = float(np.mean(levels))
    is_shared = len(pooled) == len(series) and np.allclose(levels, level)
    name = f"{'Prevalence' if is_shared else 'Mean prevalence'} {figure(level)}"
    return [Series(name, {"recall": [0, 1], "precision": [level, level]}, Kind.REFERENCE)]


def perfect_prediction(series: Sequence[Series]) -> list[Series]:
    values = np.concatenate([each.points[name] for each in series for name in ("actual", "predicted")])
    ends = [values.min(), values.max()]
    return [Series("", {"actual": ends, "predicted": ends, "residual": [0, 0]}, Kind.REFERENCE)]
