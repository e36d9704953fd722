import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import scoreline

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(2000)
TRUTH = (RANDOM.random(2000) < SCORES).astype(int)
FLOOR = {"maximize": "recall", "at_least": {"precision": 0.8}}


def safe(**fields):
    reply = scoreline.metric("best_threshold", **{"y_true": TRUTH, "y_score": SCORES, **FLOOR, **fields})
    return reply.columns["safe_threshold"][0]


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_it_is_the_lowest_score_whose_interval_keeps_the_floor(level):
    order = np.argsort(-SCORES)
    low, _ = proportion_confint(TRUTH[order].cumsum(), np.arange(1, 2001), 1 - level, "wilson")
    kept = (low >= 0.8) & (TRUTH[order] == 1)
    assert safe(**({} if level == 0.95 else {"interval": {"level": level}})) == SCORES[order][kept][-1]


def test_too_few_rows_give_none_and_no_floor_gives_no_column():
    assert safe(y_true=[0, 1, 1], y_score=[0.1, 0.8, 0.9]) is None
    assert "safe_threshold" not in scoreline.metric("best_threshold", y_true=TRUTH, y_score=SCORES).columns


def test_copies_of_a_row_add_evidence_unless_they_are_one_unit():
    copies = {"y_true": TRUTH.repeat(20), "y_score": SCORES.repeat(20)}
    assert safe(**copies, independent=True) == safe(count=np.full(2000, 20)) < safe() - 0.01
    assert safe(**copies, unit=np.arange(2000).repeat(20)) == pytest.approx(safe(), abs=0.005)
    assert safe(sample_weight=np.full(2000, 20.0)) == pytest.approx(safe(), abs=0.005)


def test_a_class_is_scored_alike_wherever_it_stands():
    matrix = np.column_stack([(1 - SCORES) / 2, (1 - SCORES) / 2, SCORES])
    labels = np.where(TRUTH, 2, np.arange(2000) % 2)
    assert safe(y_true=labels, y_score=matrix, pos_label=2) == safe()
    metrics = [{"name": "best_threshold", "pos_label": 0, **FLOOR}]
    flipped = scoreline.evaluate("classification", y_true=1 - TRUTH, y_score=1 - SCORES, metrics=metrics)
    assert flipped.metrics["best_threshold"].columns["safe_threshold"] == [pytest.approx(safe())]


def test_each_group_has_its_own():
    half = np.arange(2000) % 2
    metrics = [{"name": "best_threshold", **FLOOR}]
    reply = scoreline.evaluate("classification", y_true=TRUTH, y_score=SCORES, group_by={"half": half}, metrics=metrics)
    alone = [safe(y_true=TRUTH[half == each], y_score=SCORES[half == each]) for each in (0, 1)]
    assert reply.to_pandas().filter(like="safe_threshold").iloc[:, 0].tolist() == alone
