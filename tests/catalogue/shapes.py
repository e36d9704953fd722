"""Row-aligned columns of every task, in the shapes that the laws are tried on."""

import numpy as np

ROWS = 24


def shapes(task, seed):
    rng = np.random.default_rng(seed)

    def labels(classes):
        return rng.permutation(np.arange(ROWS) % classes)

    def amounts(*width):
        return rng.integers(1, 30, (ROWS, *width)) / 4

    def indicators():
        return rng.permuted(np.tile([0, 0, 1, 1], (ROWS, 1)), axis=1)

    scores = amounts(3) + rng.random((ROWS, 3))
    found = {
        "classification": [
            {"y_true": labels(2), "y_pred": labels(2), "y_score": amounts() / 8},
            {"y_true": labels(3), "y_pred": labels(3), "y_score": scores / scores.sum(axis=1, keepdims=True)},
            {"y_true": indicators(), "y_pred": indicators(), "y_score": amounts(4) / 8},
        ],
        "regression": [
            {"y_true": amounts(), "y_pred": amounts()},
            {"y_true": amounts(2), "y_pred": amounts(2)},
        ],
        "ranking": [{"y_true": indicators(), "y_score": amounts(4).round()}],
        "clustering": [{"y_true": labels(3), "y_pred": labels(4), "features": amounts(2)}],
        "statistics": [{"x": amounts()}],
        "survival": [
            {
                "duration": amounts() + 2,
                "event": labels(3) > 0,
                "y_score": amounts().round(),
                "y_pred": amounts(*width) / 8,
            }
            for width in ((), (2,))
        ],
    }
    found["regression"][0] |= {"y_lower": amounts() / 3, "y_upper": 2.5 + amounts()}
    return found[task]


def taken(columns, rows):
    return {name: column[rows] for name, column in columns.items()}
