"""Ratings, the corrected mean and Krippendorff's alpha in process, each beside its peer."""

from collections.abc import Iterator
from functools import partial

import evalica
import krippendorff
import numpy as np
import ppi_py

import scoreline
from benchmarks import judges
from benchmarks.coverage.scenarios.agreement import ratings
from benchmarks.measuring import Figure, Row, agree, race, speed_up
from benchmarks.services import Services

SECONDS = 1.0
MILLION = 1_000_000
RESAMPLES = 100
"""A tenth of evalica's default, which favours it."""

WINNERS = {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y, "tie": evalica.Winner.Draw}


def battles(_: Services) -> Iterator[Figure]:
    fields = judges.battles(np.random.default_rng(0), MILLION, 200, 4)
    lists = fields["model_a"].tolist(), fields["model_b"].tolist(), [WINNERS[each] for each in fields["winner"]]
    ours, theirs = race(
        partial(scoreline.metric, "bradley_terry", **fields, interval=True),
        partial(evalica.bootstrap, evalica.bradley_terry, *lists, n_resamples=RESAMPLES, bootstrap_method="percentile"),
        seconds=SECONDS,
    )
    points = 400 * np.log10(theirs.result.result.scores.sort_index())
    agree(ours.result.values, 1000 + points - points.mean(), 1e-4)
    yield speed_up(ours, theirs, f"evalica, {RESAMPLES} resamples", 20)


def corrected_mean(_: Services, interval: bool) -> Iterator[Figure]:
    generator = np.random.default_rng(0)
    x, truth = judges.passes(generator, MILLION, 0.7, 0.3, 0.05)
    gold = np.where(generator.random(MILLION) < 0.01, truth, np.nan)

    def peer() -> object:
        is_trusted = ~np.isnan(gold)
        parts = gold[is_trusted], x[is_trusted], x[~is_trusted]
        return ppi_py.ppi_mean_ci(*parts, alpha=0.05) if interval else ppi_py.ppi_mean_pointestimate(*parts)

    ours, theirs = race(partial(scoreline.metric, "mean", x=x, gold=gold, interval=interval), peer, seconds=SECONDS)
    agree(ours.result.value, np.mean(theirs.result))
    yield speed_up(ours, theirs, "ppi-python", 5)


def alpha(_: Services, scale: str) -> Iterator[Figure]:
    fields = ratings(np.random.default_rng(0), MILLION, gaps=0.1)
    ours, theirs = race(
        partial(scoreline.metric, "krippendorff_alpha", **fields, scale=scale),
        partial(krippendorff.alpha, fields["ratings"].T, level_of_measurement=scale),
        seconds=SECONDS,
    )
    agree(ours.result.value, theirs.result)
    yield speed_up(ours, theirs, "krippendorff", 5)


ROWS = [
    Row("targets/judges/bradley_terry", "ratings with intervals, 1M battles among 200 models", battles),
    Row("targets/judges/mean", "the corrected mean, 1M rows", partial(corrected_mean, interval=False)),
    Row("targets/judges/mean_interval", "the same with its interval", partial(corrected_mean, interval=True)),
    *(
        Row(f"targets/judges/alpha_{scale}", f"{scale} alpha, 1M items of 3 raters", partial(alpha, scale=scale))
        for scale in ("nominal", "ordinal")
    ),
]
