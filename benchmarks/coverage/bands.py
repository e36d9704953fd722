"""python -m benchmarks.coverage.bands: how often a curve's band holds the true curve, point by point."""

import argparse
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtr
from sklearn import metrics

from benchmarks.coverage import populations as draw
from benchmarks.trials import ask, generator_for, table, write_section

FLOOR = 0.92
PLACES = 5
"""Coverage is also counted in this many stretches of the curve, and the worst of them is shown."""


@dataclass(frozen=True)
class Coverage:
    held: float
    worst: float
    width: float


def risks(generator, rows, prevalence=0.3, unit_rows=0):
    """Overconfident risks. Rows of one unit share part of their scores, and part of their outcomes."""
    evidence, units = draw.linked(generator, rows, unit_rows)
    luck = draw.linked(generator, rows, unit_rows)[0]
    truth = ndtr(luck) < expit(logit(prevalence) + 1.3 * evidence)
    return {"y_true": truth.astype(int), "y_score": expit(logit(prevalence) + 0.3 + 1.8 * evidence), **units}


def shared_noise(generator, rows):
    """Each unit has one class, and half of the noise in its scores in common."""
    noise, units = draw.linked(generator, rows, 10)
    truth = (generator.random(units["unit"].max() + 1) < 0.4)[units["unit"]]
    return {"y_true": truth.astype(int), "y_score": expit(1.5 * (noise + 1.5 * truth - 1)), **units}


def true_roc(whole):
    fpr, tpr, _ = metrics.roc_curve(whole["y_true"], whole["y_score"], sample_weight=whole.get("sample_weight"))
    return lambda curve: np.where(curve["fpr"] > 0, np.interp(curve["fpr"], fpr, tpr), np.nan)


def true_precision(whole):
    found = metrics.precision_recall_curve(whole["y_true"], whole["y_score"], sample_weight=whole.get("sample_weight"))
    precision, recall = found[0][::-1], found[1][::-1]
    # The points at a recall of 1 are all those below the last positive, of which the true curve has one.
    return lambda curve: np.where(curve["recall"] < 1, np.interp(curve["recall"], recall, precision), np.nan)


def frequencies(whole, edges):
    codes, weight = (
        np.digitize(whole["y_score"], edges, right=True),
        whole.get("sample_weight", 1.0 + 0 * whole["y_true"]),
    )
    totals = [np.bincount(codes, weight * side, len(edges) + 1) for side in (1, whole["y_score"], whole["y_true"])]
    return totals[1] / totals[0], totals[2] / totals[0]


def true_bins(whole):
    edges = np.arange(1, 10) / 10
    observed = frequencies(whole, edges)[1]
    return lambda curve: observed[np.digitize(curve["mean_score"], edges, right=True)]


def true_risks(whole):
    """The frequency at each score, not a smoothed one, so that the smoother's bias counts against its band."""
    scores, observed = frequencies(whole, np.quantile(whole["y_score"], ndtr(np.linspace(-3, 3, 40))))
    return lambda curve: np.interp(curve["mean_score"], scores, observed)


CURVES = {
    "ROC": ({"name": "roc_curve"}, "tpr", true_roc),
    "precision-recall": ({"name": "precision_recall_curve"}, "precision", true_precision),
    "calibration, 10 bins": ({"name": "calibration_curve", "n_bins": 10}, "fraction_positive", true_bins),
    "calibration, smooth": ({"name": "calibration_curve", "strategy": "smooth"}, "fraction_positive", true_risks),
}

SCENARIOS = {
    "300 rows": (risks, 300),
    "60 rows": (risks, 60),
    "5,000 rows": (risks, 5000),
    "30,000 rows": (risks, 30_000),
    "2% positive, 2,000 rows": (partial(risks, prevalence=0.01), 2000),
    "weighted": (draw.weighted(risks, 0), 300),
    "60 units": (partial(risks, unit_rows=10), 600),
    "60 units of one class": (shared_noise, 600),
}


def coverage(population, name, rows, trials, population_rows=1_500_000):
    generator, (metric, height, truth_of) = generator_for("bands", name), CURVES[name]
    truth, points = truth_of(population(generator, population_rows)), []
    for _ in range(trials):
        sample = population(generator, rows)
        (result,) = ask("evaluate", "classification", {**sample, "metrics": [metric], "interval": True})[
            "metrics"
        ].values()
        curve = {column: np.array(values, float) for column, values in result["curve"].items()}
        true, low, high = truth(curve), curve[f"{height}_low"], curve[f"{height}_high"]
        place = np.arange(len(true)) * PLACES // len(true)
        points.append(np.array([place, (low <= true) & (true <= high), high - low])[:, np.isfinite(true)])
    place, held, width = np.hstack(points)
    return Coverage(held.mean(), min(held[place == each].mean() for each in np.unique(place)), width.mean())


LEGEND = """`python -m benchmarks.coverage.bands --write` writes this table, from {trials:,} samples each. A cell
has the percentage of points at which the 95% band holds the true curve; in brackets, that in the worst fifth of the
curve; and the band's mean width. The risks are overconfident, and a smooth curve is held to the true risk."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--write", action="store_true", help="put the table in docs/evidence/coverage.md")
    arguments = parser.parse_args()
    found = {
        title: [coverage(population, name, rows, arguments.trials) for name in CURVES]
        for title, (population, rows) in SCENARIOS.items()
    }
    rows = [
        [title, *(f"{100 * each.held:.1f} ({100 * each.worst:.1f}), {each.width:.2f}" for each in curves)]
        for title, curves in found.items()
    ]
    print(text := f"{LEGEND.format(trials=arguments.trials)}\n\n{table(['Data', *CURVES], rows)}")
    if arguments.write:
        write_section("coverage.md", "Bands", text)
    if min(each.held for curves in found.values() for each in curves) < FLOOR:
        sys.exit(f"A band covers less than {FLOOR:.0%}.")


if __name__ == "__main__":
    main()
