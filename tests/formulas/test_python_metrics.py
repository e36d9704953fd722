import numpy as np
import pytest
from sklearn import metrics

import scoreline

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.DataWarning")

MODELS = {"new": {"y_score": "y_score"}, "old": {"y_score": "old"}}


def cost(y_true, y_pred, amount):
    return amount * (y_true != y_pred)


def brier(y_true, y_score):
    return np.mean((y_true - y_score) ** 2)


def weighted_brier(y_true, y_score, sample_weight):
    return np.average((y_true - y_score) ** 2, weights=sample_weight)


COST = scoreline.Metric(cost, per_row=True, better="lower", columns=["amount"])


def test_a_loss_for_each_row_is_its_formula(loans):
    formula = {"key": "cost", "better": "lower", "formula": "mean(amount * (y_true != y_pred))"}
    fields = {"group_by": "region", "versus": "rest", "interval": True, "sample_weight": "w"}
    own, expected = (scoreline.evaluate("classification", loans, metrics=[each], **fields) for each in (COST, formula))
    assert own.metrics["cost"].value == pytest.approx(
        np.average(cost(loans.y_true, loans.y_score >= 0.5, loans.amount), weights=loans.w)
    )
    assert own.to_pandas().equals(expected.to_pandas())
    own, expected = (scoreline.search("classification", loans, metric=each) for each in (COST, formula))
    assert own.to_pandas().equals(expected.to_pandas())
    # The model errs more in the west, and there large amounts hold most of the cost.
    assert own.slices[0].where["region"] == "west"
    assert own.slices[0].where.keys() <= {"region", "amount"}
    found = scoreline.search("classification", loans, metric=COST, over=["region", "w", "times"])
    assert found.slices[0].where == {"region": "west"}
    rules = [{"metric": COST, "max": 1}, {"metric": COST, "max": 1e4}]
    assert [rule.outcome for rule in scoreline.check("classification", loans, rules=rules).rules] == ["fail", "pass"]


def test_a_function_of_scikit_learn(loans):
    auc = scoreline.Metric(metrics.roc_auc_score, uses="y_score", better="higher")
    reply = scoreline.evaluate("classification", loans, metrics=[auc], sample_weight="w", group_by="region")
    west = loans[loans.region == "west"]
    expected = metrics.roc_auc_score(west.y_true, west.y_score, sample_weight=west.w)
    assert reply.groups[2].metrics["roc_auc_score"].value == pytest.approx(expected)


@pytest.mark.parametrize("fields", [{}, {"count": "times"}, {"unit": "amount"}])
def test_one_without_weights_is_resampled_as_one_with(loans, fields):
    own = [scoreline.Metric(function, uses="y_score") for function in (brier, weighted_brier)]
    reply = scoreline.evaluate("classification", loans, metrics=[*own, "brier_score_loss"], interval=True, **fields)
    plain, weighted, ours = ([each.interval.low, each.value, each.interval.high] for each in reply.metrics.values())
    assert plain == pytest.approx(weighted)
    assert plain == pytest.approx(ours, abs=np.ptp(ours) / 8)


def test_weights_are_never_ignored(loans):
    with pytest.raises(scoreline.Invalid, match="sample_weight has no meaning in brier"):
        scoreline.evaluate(
            "classification", loans, metrics=[scoreline.Metric(brier, uses="y_score")], sample_weight="w"
        )


@pytest.mark.parametrize("columns", [(), ("amount",)])
def test_compared(loans, columns):
    own = scoreline.Metric(lambda *pair, **_: brier(*pair), uses="y_score", better="lower", columns=columns)
    reply = scoreline.compare(
        "classification", loans, models=MODELS, metrics=[own, "brier_score_loss"], permutations=500
    )
    found, ours = ([each.low, each.difference, each.high] for each in reply.differences)
    assert found == pytest.approx(ours, abs=np.ptp(ours) / 8)
    assert reply.differences[0].verdict == "a_better"


@pytest.mark.parametrize("calls", [0, 5])
def test_its_exception_reaches_the_caller(loans, calls):
    error = ValueError("mine")
    left = iter(range(calls))

    def failing(y_true, y_pred):
        if next(left, None) is None:
            raise error
        return 1

    with pytest.raises(ValueError, match="mine") as raised:
        scoreline.evaluate("classification", loans, metrics=[scoreline.Metric(failing)], interval=True)
    assert raised.value is error


def test_it_cannot_change_the_rows():
    def spoiling(y_true, y_pred):
        y_pred[:] = y_true
        return 0

    fields = {"y_true": np.array([1.0, 2]), "y_pred": np.array([2.0, 3])}
    reply = scoreline.evaluate("regression", metrics=[scoreline.Metric(spoiling), "mean_absolute_error"], **fields)
    assert reply.metrics["mean_absolute_error"].value == 1


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        (scoreline.Metric(lambda y_true, y_pred: y_true - y_pred), "one number"),
        (scoreline.Metric(brier, per_row=True), "a number for each row"),
        (scoreline.Metric(lambda *_: None), "one number"),
        (scoreline.Metric(brier, uses="scores"), "uses one of"),
        (scoreline.Metric(brier, better="less"), "better"),
        (scoreline.Metric(cost, columns=["amout"]), "Did you mean amount"),
    ],
)
def test_mistakes(loans, metric, said):
    with pytest.raises(scoreline.Invalid, match=said):
        scoreline.evaluate("classification", loans, metrics=[metric])
