import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.metrics import precision_score

import scoreline

LABELLED, ROWS = 2_000, 3_000


def weather(seed):
    """A risk that the score does not see, and that lingers from row to row."""
    draw = np.random.default_rng(seed)
    x, unseen = draw.normal(size=ROWS), lfilter([0.9], [1, -0.9], draw.normal(size=ROWS))
    truth = (draw.random(ROWS) < expit(2 * x - 1 + unseen)).astype(int)
    return truth, {"y_true": np.where(np.arange(ROWS) < LABELLED, truth, np.nan), "y_score": expit(2 * x)}


def test_with_time_the_range_holds_what_lingering_risks_give():
    held = []
    for seed in range(60):
        truth, fields = weather(seed)
        found = scoreline.metric("precision", **fields, time=np.arange(ROWS), estimate=True).estimate
        held.append(found.low <= precision_score(truth, fields["y_score"] >= 0.5) <= found.high)
    assert np.mean(held) >= 0.9


def test_too_few_times_get_a_warning():
    reply = scoreline.metric("accuracy", **weather(0)[1], time=np.arange(ROWS) // 500, estimate=True)
    assert [each.code for each in reply.warnings] == ["unused_column"]


def test_forty_labelled_days_tell_how_alike_the_rows_of_a_day_are():
    draw = np.random.default_rng(0)
    day = np.arange(ROWS) // 50
    x = draw.normal(size=ROWS)
    truth = draw.random(ROWS) < expit(2 * x + draw.normal(0, 1.5, 60)[day])
    fields = {"y_true": np.where(day < 40, truth, np.nan), "y_score": expit(2 * x), "estimate": True}
    by_day, plain = scoreline.metric("precision", **fields, time=day), scoreline.metric("precision", **fields)
    assert by_day.warnings == []
    assert by_day.estimate.high - by_day.estimate.low > 2 * (plain.estimate.high - plain.estimate.low)
