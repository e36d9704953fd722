"""A limit on a count is checked before the memory for that many is spent."""

import tracemalloc

import numpy as np
import pytest

import scoreline
from scoreline.core.limits import GROUPS

ROWS = GROUPS.most + 1
IDS = np.arange(ROWS) + 1000
ZEROS = np.zeros(ROWS)
CLASSES = np.arange(2000)


def peak_of_refusal(verb, subject, **fields):
    tracemalloc.start()
    try:
        with pytest.raises(scoreline.Invalid, match="The limit is"):
            verb(subject, **fields)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("verb", "subject", "fields"),
    [
        (scoreline.evaluate, "regression", {"y_true": ZEROS, "y_pred": ZEROS, "group_by": {"id": IDS}}),
        (scoreline.metric, "f1", {"y_true": IDS, "y_pred": IDS}),
        (scoreline.metric, "adjusted_rand", {"y_true": IDS, "y_pred": IDS}),
        (scoreline.compare, "regression", {"y_true": ZEROS, "y_pred": ZEROS, "model_by": IDS, "pair_by": {"id": IDS}}),
    ],
)
def test_too_many_distinct_values_never_become_python_objects(verb, subject, fields):
    """Counting them takes about 17 bytes for each, and a list of them 40 more."""
    peak_of_refusal(verb, subject, **fields)  # The first call also imports.
    assert peak_of_refusal(verb, subject, **fields) < 40 * ROWS


def test_the_limit_of_a_reply_holds_for_all_models_together():
    models = [{"name": str(number), "y_pred": CLASSES} for number in range(10)]
    peak = peak_of_refusal(
        scoreline.compare, "classification", y_true=CLASSES, models=models, metrics=["confusion_matrix"]
    )
    assert peak < 5 * 8 * len(CLASSES) ** 2
