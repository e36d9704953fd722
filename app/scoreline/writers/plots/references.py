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


def strategies(series: Sequence[Series]) -> list[Series]:
    """Acting on every row and on none. Curves that differ in prevalence get the mean of the first."""
    everyone, first = np.array([each.points["treat_all"] for each in series]), series[0].points
    name = "Treat all" if np.allclose(everyone, everyone[0]) else "Treat all (mean)"
    return [
        Series(name, {"threshold": first["threshold"], "net_benefit": benefits}, Kind.REFERENCE)
        for name, benefits in ((name, everyone.mean(axis=0)), ("Treat none", first["treat_none"]))
    ]


def useful_benefits(series: Sequence[Series]) -> dict[str, tuple[float, float]]:
    """Losses grow without limit as the threshold nears 1, and past the highest score no row is treated."""
    thresholds, benefits, everyone = (
        np.concatenate([each.points[name] for each in series]) for name in ("threshold", "net_benefit", "treat_all")
    )
    top = 1.1 * max(benefits.max(), everyone.max())
    if top <= 0 or not benefits.any():
        return {}
    last = min(1.2 * thresholds[benefits != 0].max(), thresholds.max())
    return {"threshold": (0, last or 1), "net_benefit": (-0.2 * top, top)}


def occupied_risks(series: Sequence[Series]) -> dict[str, tuple[float, float]]:
    """The risks of a rare outcome would lie in a corner of the unit square."""
    names = "mean_score", "fraction_positive"
    top = 1.1 * max(float(np.max(each.points[name])) for each in series for name in names)
    return dict.fromkeys(names, (0, top)) if 0 < top < 0.5 else {}
