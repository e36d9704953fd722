"""python -m benchmarks.worst. The CPU time of `worst` against an evaluation, and of `suspect` against cleanlab."""

import argparse
import sys
import time
from functools import partial

import numpy as np
from scipy.special import softmax

import scoreline
from benchmarks.trials import table
from scoreline.core.tasks.classification.plausibility import suspect_labels

MOST_SLOWDOWN = 2
LEAST_SPEEDUP = 10
FLIPPED = 0.05


def seconds(call, repeats=5):
    def once():
        start = time.process_time()
        call()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def noisy_classes(generator, rows, classes):
    truth = generator.integers(classes, size=rows)
    probabilities = softmax(generator.normal(size=(rows, classes)) + 2.5 * np.eye(classes)[truth], axis=1)
    labels = np.where(generator.random(rows) < FLIPPED, (truth + generator.integers(1, classes, rows)) % classes, truth)
    return labels, probabilities


def main():
    from cleanlab.filter import find_label_issues

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    generator = np.random.default_rng(0)
    two, ten = (noisy_classes(generator, rows, classes) for classes in (2, 10))
    truth = generator.normal(size=rows)
    cases = {
        "MAE": ("regression", "mae", {"y_true": truth, "y_pred": truth + generator.normal(size=rows)}),
        "log loss, 2 classes": ("classification", "log_loss", {"y_true": two[0], "y_score": two[1][:, 1].copy()}),
        "log loss, 10 classes": ("classification", "log_loss", {"y_true": ten[0], "y_score": ten[1]}),
    }
    found = []
    for name, (task, metric, fields) in cases.items():
        ours = seconds(partial(scoreline.worst, task, metric=metric, **fields))
        other = seconds(partial(scoreline.evaluate, task, metrics=[metric], interval=True, **fields))
        found.append((f"worst, {name}", "evaluate", ours, other, ours <= MOST_SLOWDOWN * other))
    for labels, probabilities in (two, ten):
        ours = seconds(partial(suspect_labels, labels, probabilities))
        other = seconds(partial(find_label_issues, labels, probabilities, n_jobs=1), repeats=2)
        found.append(
            (f"suspect, {probabilities.shape[1]} classes", "cleanlab", ours, other, LEAST_SPEEDUP * ours <= other)
        )
    lines = [
        [name, peer, f"{1000 * ours:.0f}", f"{1000 * other:.0f}", f"{ours / other:.2f}"]
        for name, peer, ours, other, _ in found
    ]
    print(table(["Case", "Against", "Ours, ms", "Other, ms", "Ratio"], lines, left=2))
    if missed := [name for name, *_, is_met in found if not is_met]:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
