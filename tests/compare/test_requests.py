import numpy as np
import pytest

from benchmarks.coverage.simulation import ends
from scoreline.core.catalogue import TASKS
from scoreline.schemas.comparison import CompareReply
from scoreline.schemas.tasks import FIELDS
from tests.asking import ask_comparison, ask_many, assert_matches, refusal
from tests.catalogue.shapes import ROWS, metrics_of, request_for, shapes

COMPARED = [(task, place) for task in TASKS if FIELDS[task].predictions for place in range(len(shapes(task, 0)))]
Y = [0, 1, 0, 1]
A, B = {"name": "a", "y_pred": [0, 1, 0, 1]}, {"name": "b", "y_pred": [0, 1, 1, 0]}
LONG = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1], "model_by": list("aabb"), "pair_by": {"id": [1, 2, 1, 2]}}


def contest(task, place):
    """The shared columns, and two models' own."""
    first, second = shapes(task, 0)[place], shapes(task, 1)[place]
    own = [name for name in first if name in FIELDS[task].predictions]
    shared = {name: column for name, column in first.items() if name not in own}
    return shared, [{name: columns[name] for name in own} for columns in (first, second)]


def single_numbers(task, place, columns):
    metrics = metrics_of(task, place)
    results = ask_many(task, **request_for(metrics), **columns)["metrics"]
    return request_for(metric for metric in metrics if results[metric.name].get("value") is not None)


@pytest.mark.parametrize(("task", "place"), COMPARED)
def test_every_metric_can_be_compared(task, place):
    shared, (a, b) = contest(task, place)
    shared |= single_numbers(task, place, shared | a)
    reply = ask_comparison(task, models=[a, b, a], permutations=60, **shared)
    CompareReply.model_validate(reply)
    for model, own in zip(reply["models"], (a, b), strict=False):
        assert_matches(model["metrics"], ask_many(task, **shared, **own)["metrics"])
    rows = reply["differences"]
    for forward, same, backward in zip(rows[::3], rows[1::3], rows[2::3], strict=True):
        if same["p_value"] is not None:
            assert (same["difference"], same["p_value"]) == (0, 1), same
            assert ends(same)[0] < 0 < ends(same)[1], same
        if forward["p_value"] is not None:
            assert forward["difference"] == -backward["difference"]
            low, high = ends(forward)
            assert low <= forward["difference"] <= high, forward
            assert (low > 0 or high < 0) == (forward["p_value"] <= 0.05), forward
    assert sum(row["p_value"] is None for row in rows) <= 3


@pytest.mark.parametrize(("task", "place"), COMPARED)
def test_a_shuffled_long_table_equals_the_list_of_models(task, place):
    shared, (a, b) = contest(task, place)
    options = {"permutations": 200, "baseline": True}
    listed = ask_comparison(task, models=[a, b], group_by={"g": np.arange(ROWS) % 2}, **shared, **options)
    order = np.r_[0, 1 + np.random.default_rng(0).permutation(2 * ROWS - 1)]
    table = {name: np.concatenate([column, (shared | b)[name]])[order] for name, column in (shared | a).items()}
    table |= {"model_by": np.repeat(["model_1", "model_2"], ROWS)[order], "group_by": {"g": order % 2}}
    assert ask_comparison(task, pair_by={"id": order % ROWS}, **table, **options) == listed


def test_a_slice_equals_its_rows_alone_and_count_equals_repeats():
    shared, models = contest("classification", 0)
    count, group = np.arange(ROWS) % 3 + 1, np.arange(ROWS) // 12
    sliced = ask_comparison("classification", models=models, count=count, group_by={"g": group}, **shared)["groups"][1]
    rows = np.repeat(np.arange(ROWS), count * group)
    own = [{name: column[rows] for name, column in model.items()} for model in models]
    alone = ask_comparison("classification", models=own, y_true=shared["y_true"][rows])
    for row in alone["differences"]:
        del row["p_adjusted"], row["rows_needed"]
    assert_matches(sliced, {name: alone[name] for name in ("n", "models", "differences")})


@pytest.mark.parametrize(
    ("metric", "sign", "verdict"),
    [("mae", -1, "a_better"), ("neg_mean_absolute_error", 1, "a_better"), ("mean_error", -1, "undefined")],
)
def test_a_verdict_follows_the_direction_of_the_metric(metric, sign, verdict):
    y = np.arange(10.0)
    reply = ask_comparison("regression", y_true=y, metrics=metric, models=[{"y_pred": y + 1}, {"y_pred": y + 2}])
    assert_matches(reply["differences"], [{"difference": sign, "p_value": 2 / 2**10, "verdict": verdict}])


def test_the_level_sets_the_verdict_and_too_few_units_are_named():
    body = {"y_true": [0] * 5, "metrics": "mae", "models": [{"y_pred": [2, 3, 2, 3, 4]}, {"y_pred": [1] * 5}]}
    (strict,), (lax,) = (ask_comparison("regression", level=level, **body)["differences"] for level in (0.95, 0.9))
    assert_matches(strict, {"verdict": "inconclusive", "low": None, "warnings": [{"code": "small_sample"}]})
    assert_matches(lax, {"verdict": "b_better", "low": 1, "high": 3, "warnings": []})


def test_classes_are_shared_and_each_model_has_its_threshold():
    models = [{"y_pred": [0, 1, 2, 1]}, {"y_pred": Y}]
    reply = ask_comparison("classification", y_true=Y, models=models, metrics="confusion_matrix")
    assert reply["labels"] == [0, 1, 2]
    assert reply["models"][1]["metrics"]["confusion_matrix"]["matrix"] == [[2, 0, 0], [0, 2, 0], [0, 0, 0]]
    assert reply["differences"][0]["verdict"] == "undefined"
    scores = [0.1, 0.4, 0.6, 0.9]
    models = [{"y_score": scores}, {"y_score": scores, "threshold": 0.8}, {"y_pred": Y}]
    reply = ask_comparison("classification", y_true=Y, models=models, threshold=0.3)
    assert [model["metrics"]["precision"]["value"] for model in reply["models"]] == [2 / 3, 1, 1]
    assert "roc_auc" not in reply["models"][0]["metrics"]


def test_a_flat_score_can_face_a_matrix():
    shared, (a, b) = contest("classification", 0)
    models = [{"y_score": a["y_score"]}, {"y_score": np.column_stack([1 - b["y_score"], b["y_score"]])}]
    mixed, flat = (
        ask_comparison("classification", models=each, metrics=["roc_auc", "log_loss"], **shared)["differences"]
        for each in (models, [a, b])
    )
    assert_matches(mixed[0], flat[0])
    assert mixed[1]["p_value"] == pytest.approx(flat[1]["p_value"], abs=0.03)


def test_a_row_that_one_model_misses_is_dropped_from_all():
    models = [A, {"name": "b", "y_pred": [None, 1, 1, 0]}]
    reply = ask_comparison("classification", y_true=[0, 1, 0, None], models=models, metrics="accuracy", missing="drop")
    assert_matches(reply, {"n": 2, "n_dropped": 2, "differences": [{"difference": 0.5}]})
    for gap in ({"y_true": [0, 1, None, 1]}, {"y_pred": [0, 1, None, 1]}):
        reply = ask_comparison("classification", metrics="accuracy", missing="drop", **LONG | gap)
        assert_matches(reply, {"n": 1, "n_dropped": 1, "differences": [{"difference": 0}]})


def test_rankers_in_a_long_table_may_retrieve_different_items():
    table = {
        "model_by": list("aaabbbbb"),
        "query_id": [1, 1, 2, 2, 1, 2, 1, 1],
        "y_true": [1, 0, 1, 0, 0, 1, 0, 1],
        "y_score": [2, 1, 1, 2, 3, 1, 2, 1],
    }
    reply = ask_comparison("ranking", metrics="mrr", **table)
    assert_matches(reply, {"n": 2, "warnings": [], "differences": [{"difference": 1 - (1 / 3 + 1 / 2) / 2}]})
    reply = ask_comparison("ranking", metrics="mrr", **table | {"y_true": [1, 1, 1, 0, 0, 1, 0, 1]})
    assert reply["warnings"][0]["code"] == "unequal_judgements"


@pytest.mark.parametrize(
    ("table", "query"),
    [
        ("y_true,p,q\ncat,cat,dog\ndog,dog,dog\n", "models.v1.2.y_pred=p&models.old.y_pred=q"),
        ("id,m,y_true,y_pred\n1,v1.2,cat,cat\n2,old,dog,dog\n2,v1.2,dog,dog\n1,old,cat,dog\n", "model_by=m&pair_by=id"),
    ],
)
def test_a_csv_needs_only_the_query_string(client, table, query):
    url = f"/v1/compare/classification?metrics=recall&pos_label=cat&interval.level=0.9&interval=true&{query}"
    reply = client.post(url, content=table, headers={"content-type": "text/csv"}).json()
    assert_matches(reply["differences"], [{"a": "v1.2", "b": "old", "difference": 1}])
    assert reply["models"][1]["metrics"]["recall"]["interval"]["level"] == 0.9


@pytest.mark.parametrize(
    ("body", "code", "field", "index"),
    [
        ({"y_true": Y}, "missing_field", "models", None),
        ({"y_true": Y, "models": ["a", "b"]}, "invalid_type", "models", None),
        ({"y_true": Y, "models": [A]}, "too_few_models", "models", None),
        ({"y_true": Y, "models": [A, A]}, "repeated_key", "models", 1),
        ({"y_true": Y, "models": [A, {"name": "b"}]}, "missing_column", "models", 1),
        ({"y_true": Y, "models": [A, {"y_pred": [1]}]}, "length_mismatch", "models[1].y_pred", None),
        ({"y_true": Y, "models": [A, {"y_pred": [1, 0, None, 1]}]}, "missing_value", "models[1].y_pred", 2),
        ({"y_true": Y, "models": [A, {"y_proba": Y}]}, "unknown_field", "y_proba", None),
        ({"y_true": Y, "models": [A, B], "y_pred": Y}, "conflict", "y_pred", None),
        ({"y_true": Y, "models": [A, B], "metrics": "roc_auc"}, "missing_column", "y_score", None),
        ({"y_true": Y, "models": [{"y_pred": Y}] * 51}, "limit_exceeded", "models", None),
        ({"y_true": Y, "models": [A, B], "permutations": 10**7}, "limit_exceeded", "permutations", None),
        (LONG | {"models": [A, B]}, "conflict", "models", None),
        (LONG | {"pair_by": None}, "missing_column", "pair_by", None),
        (LONG | {"pair_by": {"id": [1, 2, 1, 3]}}, "unmatched_rows", "pair_by", 3),
        (LONG | {"pair_by": {"id": [1, 1, 1, 1]}}, "repeated_row", "pair_by", 1),
        (LONG | {"pair_by": {"id": [1, None, 1, None]}}, "missing_value", "pair_by.id", 1),
        (LONG | {"y_true": [0, 1, 0, 0]}, "unmatched_rows", "y_true", 3),
        (LONG | {"group_by": {"g": [1, 1, None, 1]}}, "unmatched_rows", "group_by.g", 2),
        (LONG | {"y_score": [0, 1, 0, 7], "metrics": "log_loss"}, "not_probabilities", "y_score", 3),
    ],
)
def test_refusals_name_their_cause(body, code, field, index):
    problem = refusal(ask_comparison, "classification", **body)
    assert (problem.code, problem.field, problem.index) == (code, field, index)


def test_two_trec_runs_are_two_parts(client):
    files = {
        "qrels": ("qrels.txt", "1 0 a 1\n2 0 b 1\n"),
        "models.bm25.run": ("bm25.txt", "1 Q0 x 1 2 t\n1 Q0 a 2 1 t\n"),
        "models.dense.run": ("dense.txt", "1 Q0 a 1 2 t\n2 Q0 b 1 1 t\n"),
    }
    reply = client.post("/v1/compare/ranking?metrics=mrr", files=files).json()
    assert_matches(reply["differences"], [{"a": "bm25", "b": "dense", "difference": -0.75}])
    assert reply["warnings"][0]["code"] == "missing_query"


def test_the_default_set_leaves_out_slow_tests_and_a_named_one_stays():
    y = np.random.default_rng(0).normal(size=(3, 11_000))
    body = {"y_true": y[0], "models": [{"y_pred": y[1]}, {"y_pred": y[2]}]}
    reply = ask_comparison("regression", permutations=10_000, **body)
    assert "max_error" in reply["warnings"][0]["message"]
    assert {"r2", "max_error"} & reply["models"][0]["metrics"].keys() == {"r2"}
    assert len(ask_comparison("regression", metrics=["r2", "max_error"], permutations=1, **body)["differences"]) == 2
