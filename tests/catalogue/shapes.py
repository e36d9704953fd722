"""Row-aligned columns of every task, in the shapes that the laws are tried on."""

import numpy as np

from scoreline.core.catalogue import TASKS

ROWS = 24


def shapes(task, seed):
    """Columns for each name in the `shapes` of the task's fields, in that order."""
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
        "statistics": [{"x": amounts()}, {"x": labels(3) // 2, "unit": labels(6)}],
        "survival": [
            {
                "duration": amounts() + 2,
                "event": labels(3) > 0,
                "y_score": amounts().round(),
                "y_pred": -np.sort(-amounts(*width)) / 8 if width else amounts() / 8,
            }
            for width in ((), (2,))
        ],
        "drift": [{"x": amounts()}],
    }
    found["regression"][0] |= {"y_lower": amounts() / 3, "y_upper": 2.5 + amounts()}
    return found.get(task) or [drawn_from_example(TASKS[task].fields, rng)]


def drawn_from_example(fields, rng):
    """For a task with one shape: each column of its example, repeated and shuffled by itself."""
    columns = {name: np.array(column) for name, column in fields.example.items() if isinstance(column, list)}
    return {name: column[rng.permutation(ROWS) % len(column)] for name, column in columns.items()}


def named_shapes(task, seed):
    return dict(zip(TASKS[task].fields.shapes, shapes(task, seed), strict=True))


def shapes_of(metric, seed):
    """The columns that it reads, in each shape that it declares."""
    return [read_by(metric, columns) for name, columns in named_shapes(metric.task, seed).items() if metric.takes(name)]


def read_by(metric, columns):
    return {name: column for name, column in columns.items() if name in metric.columns}


def metrics_of(task, place):
    """The metrics that declare the task's shape at that place."""
    return [metric for metric in TASKS[task].metrics if metric.takes(TASKS[task].fields.shapes[place])]


def request_for(metrics):
    """`metrics` with the options that each needs, and any further fields that they need at the top."""
    request = {"metrics": []}
    for metric in metrics:
        own = {name: value for name, value in metric.example_options.items() if name in metric.options}
        request |= {name: value for name, value in metric.example_options.items() if name not in own}
        request["metrics"].append({"name": metric.name, **own})
    return request


def taken(columns, rows):
    return {name: column[rows] for name, column in columns.items()}
