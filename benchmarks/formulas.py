"""A caller's own metrics: their speed targets, and, when run, the coverage of ratios of sums on real tables."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import datasets, linear_model, metrics

import scoreline
from benchmarks import populations
from benchmarks.measuring import Figure, Row, agree, cost, race, speed_up
from benchmarks.services import Services

CAUGHT = "sum({0} * y_true * y_pred) / sum({0} * y_true)"
AMOUNTS = {
    "churn": "total_day_minutes",
    "late_flights": "distance",
    "bad_loans": "funded_amnt",
    "card_defaults": "balance",
    "bad_credit": "Amount",
    "uninsured": "family",
}
SIZES = (300, 3000)
LEAST_COVERAGE = 0.92
RESAMPLES = 1000
"""As many as our own bootstrap draws. SciPy's default is ten times as many."""


def formula_speed(_: Services) -> Iterator[Figure]:
    generator = np.random.default_rng(0)
    y_true, y_pred = generator.integers(2, size=(2, 1_000_000))
    amount = generator.lognormal(5, 1, len(y_true))
    evaluate = partial(scoreline.evaluate, "classification", y_true=y_true, y_pred=y_pred, interval=True)

    def caught(y_true, y_pred, amount):
        return (amount * y_true * y_pred).sum() / (amount * y_true).sum()

    options = {"paired": True, "n_resamples": RESAMPLES, "batch": 1, "method": "percentile", "rng": 0}
    ours, recall, theirs = race(
        partial(evaluate, metrics=[{"formula": CAUGHT.format("amount")}], variables={"amount": amount}),
        partial(evaluate, metrics=["recall"], sample_weight=amount),
        partial(stats.bootstrap, (y_true, y_pred, amount), caught, **options),
        seconds=2,
    )
    interval = ours.result.metrics["formula"].interval
    agree([interval.low, interval.high], theirs.result.confidence_interval, 1e-3)
    yield cost(ours.seconds, recall.seconds, "our weighted recall", 2)
    yield speed_up(ours, theirs, "scipy.stats.bootstrap", 50)


def scorer_speed(_: Services, rows: int) -> Iterator[Figure]:
    """On one fold. The figure is that of the name on which we gain least."""
    features, classes = datasets.make_classification(rows, 6, random_state=0)
    amounts = np.exp(features[:, 0] / 2)
    classifier = linear_model.LogisticRegression().fit(features, classes)
    regressor = linear_model.PoissonRegressor().fit(features, amounts)
    figures = []
    for name in metrics.get_scorer_names():
        peer = metrics.get_scorer(name)
        if name.endswith("_samples") or name == "top_k_accuracy":
            continue
        is_regression = peer._score_func.__module__.endswith("_regression")
        fold = (regressor, features, amounts) if is_regression else (classifier, features, classes)
        ours, theirs = race(partial(scoreline.scorer(name), *fold), partial(peer, *fold), seconds=0.1)
        agree(ours.result, theirs.result, 1e-7)
        figures.append(speed_up(ours, theirs, f"scikit-learn's {name}", 1))
    yield min(figures, key=lambda figure: figure.ratio)


ROWS = [
    Row("targets/formula", "A ratio of sums with its interval, 1M rows, in process", formula_speed),
    Row("targets/scorer-200", "Each scorer of scikit-learn, 200 rows", partial(scorer_speed, rows=200)),
    Row("targets/scorer-100k", "Each scorer of scikit-learn, 100,000 rows", partial(scorer_speed, rows=100_000)),
]


def ratios(name: str) -> Iterator[tuple[str, pd.DataFrame, dict, float]]:
    """Each with its table, its request and its value in the whole table."""
    table = populations.load(name)
    if amount := AMOUNTS.get(name):
        cut = table.y_true.mean()
        at_stake = table[amount] * table.y_true
        request = {"metrics": [{"formula": CAUGHT.format(amount)}], "threshold": cut}
        truth = at_stake[table.y_score >= cut].sum() / at_stake.sum()
        table = table[["y_true", "y_score", amount]]
        yield "value caught", table, request, truth
        yield (
            "the same with `bounds`",
            table,
            request | {"metrics": [{**request["metrics"][0], "bounds": [0, 1]}]},
            truth,
        )
        return
    pairs = table[["y_true", "y_pred"]]
    size = table.y_true.abs().sum()
    for title, term, values in (
        ("error over actual", "abs(y_true - y_pred)", (table.y_true - table.y_pred).abs()),
        ("forecast over actual", "y_pred", table.y_pred),
    ):
        yield title, pairs, {"metrics": [{"formula": f"sum({term}) / sum(abs(y_true))"}]}, values.sum() / size


def main() -> int:
    """Width is over that of the middle 95% of the estimates. Power is against a value that far from the truth."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.formulas", description=main.__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", scoreline.DataWarning)
    generator = np.random.default_rng(0)
    print(
        "| Table | Ratio | Rows | Covered | No interval | Width | Power |\n| --- | --- | --- | --- | --- | --- | --- |"
    )
    coverages = []
    for name, population in populations.POPULATIONS.items():
        for title, table, request, truth in ratios(name):
            for size in SIZES:
                drawn = table.iloc[generator.integers(len(table), size=size * trials)]
                drawn = drawn.assign(trial=np.arange(trials).repeat(size))
                fields = {"group_by": "trial", "interval": True, "independent": True, **request}
                results = [
                    each.metrics["formula"] for each in scoreline.evaluate(population.task, drawn, **fields).groups
                ]
                # An interval that is absent or open counts as a miss.
                ends = [(each.interval.low, each.interval.high) if each.interval else (None, None) for each in results]
                low, high = np.array(ends, float).T
                span = np.ptp(np.nanquantile(np.array([each.value for each in results], float), [0.025, 0.975]))
                coverages.append(np.mean((low <= truth) & (truth <= high)))
                power = np.mean([low > truth - span, high < truth + span])
                width = np.nanmedian(high - low) / span
                figures = f"{coverages[-1]:.1%} | {np.isnan(high - low).mean():.1%} | {width:.2f} | {power:.0%}"
                print(f"| {name} | {title} | {size:,} | {figures} |", flush=True)
    missed = sum(each < LEAST_COVERAGE for each in coverages)
    print(f"\n{missed} of {len(coverages)} cover less than {LEAST_COVERAGE:.0%}. The mean is {np.mean(coverages):.1%}.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
