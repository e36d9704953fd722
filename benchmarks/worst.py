"""python -m benchmarks.worst. The CPU time of `worst` against an evaluation, and `suspect` beside cleanlab."""

import argparse
import sys
import time
from functools import partial

import numpy as np
from cleanlab.filter import find_label_issues
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import scoreline
from benchmarks.trials import table
from scoreline.core.tasks.classification.plausibility import suspect_labels

MOST_SLOWDOWN = 2
LEAST_SPEEDUP = 10
FLIPPED = 0.05
MOST_GAP = 0.02
TRIALS = 20


def seconds(call, repeats=5):
    def once():
        start = time.process_time()
        call()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def noisy_classes(generator, rows, classes):
    truth = generator.integers(classes, size=rows)
    probabilities = softmax(generator.normal(size=(rows, classes)) + 2.5 * np.eye(classes)[truth], axis=1)
    return flipped(generator, truth), probabilities


def flipped(generator, truth):
    classes = truth.max() + 1
    others = (truth + generator.integers(1, classes, len(truth))) % classes
    return np.where(generator.random(len(truth)) < FLIPPED, others, truth)


def finding_flips(generator, load):
    """Precision and recall, ours and then cleanlab's, from a model that is cross-validated on the flipped labels."""
    features, truth = load(return_X_y=True)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    figures = []
    for _ in range(TRIALS):
        labels = flipped(generator, truth)
        probabilities = cross_val_predict(model, features, labels, method="predict_proba")
        ours = np.zeros(len(labels), bool)
        for row in scoreline.worst("classification", y_true=labels, y_score=probabilities, top=len(labels)).rows:
            ours[row.index] = row.suspect
        marked = ours, find_label_issues(labels, probabilities, n_jobs=1)
        figures.append([score(labels != truth, each) for each in marked for score in (precision_score, recall_score)])
    return np.mean(figures, axis=0)


def main():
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
    missed = [name for name, *_, is_met in found if not is_met]
    lines = []
    for load in (load_breast_cancer, load_digits, load_wine):
        name = load.__name__.removeprefix("load_")
        figures = finding_flips(generator, load)
        lines.append([name, *(f"{figure:.1%}" for figure in figures)])
        missed += [name] * bool((figures[2:] - figures[:2] > MOST_GAP).any())
    print("", table(["Table", "Precision", "Recall", "cleanlab's precision", "cleanlab's recall"], lines), sep="\n")
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
