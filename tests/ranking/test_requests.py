import math

import pytest

from tests.asking import ask, ask_many, assert_matches, codes, refusal

MATRICES = {"y_true": [[0, 1, 2], [0, 0, 0]], "y_score": [[3, 2, 1], [3, 2, 1]]}
FLAT = {"y_true": [0, 1, 1], "y_score": [3, 2, 1], "query_id": ["b", "b", "a"]}
RUN = {"qrels": {"q": ["a"]}, "run": {"q": {"a": 1, "b": 1}}}
FACTORS = {"user_factors": [[1, 0], [0, 1]], "item_factors": [[3, 0], [2, 1], [0, 2]], "qrels": {"0": [1], "1": [0]}}


def test_ties_default_to_doc_id_only_for_a_run():
    assert_matches(ask("mrr", **RUN), {"value": 0.5, "options": {"ties": "doc_id"}, "warnings": []})
    assert_matches(ask("mrr", **RUN, ties="average"), {"value": 0.75})
    assert [ask("mrr", **body)["options"]["ties"] for body in (MATRICES, FLAT, FACTORS)] == ["average"] * 3


def test_ids_compare_as_text():
    assert ask("mrr", qrels={"q": [10]}, run={"q": {"9": 1, "10": 1}})["value"] == 0.5
    assert ask("mrr", qrels={"q": {"7": 1}}, run={"q": ["007", 7.0]})["value"] == 0.5


def test_scores_stay_float64():
    assert ask("mrr", qrels={"q": ["a"]}, run={"q": {"a": 1 + 1e-12, "b": 1}})["value"] == 1


def test_queries_follow_qrels_and_unmatched_ones_warn():
    body = {"qrels": {"z": ["a"], "absent": ["a"], "b": ["a"]}, "run": {"b": ["x", "a"], "extra": ["a"], "z": ["a"]}}
    reply = ask("map", **body, per_query=True, sample_weight=[1, 2, 4])
    assert_matches(reply, {"value": 3 / 7, "n": 3, "table": {"query_id": ["z", "absent", "b"], "value": [1, 0, 0.5]}})
    assert codes(reply) == ["missing_query", "unjudged_query"]


def test_a_repeated_document_keeps_its_first_rank():
    reply = ask("map", qrels={"q": ["a", "b"]}, run={"q": ["a", "x", "a", "b"]})
    assert_matches(reply["value"], (1 + 2 / 3) / 2)
    assert codes(reply) == ["repeated_document"]


def test_truncate_divides_by_at_most_k():
    body = {"qrels": {"q": list("abcd"), "r": ["a"]}, "run": {"q": list("ab"), "r": list("ba")}, "k": 2}
    assert [ask("map", **body, truncate=truncate)["value"] for truncate in (False, True)] == [0.5, 0.75]


def test_a_query_with_nothing_relevant_counts_or_is_skipped():
    counted, skipped = (ask("mrr", **MATRICES, no_relevant=rule, per_query=True) for rule in (None, "skip"))
    assert (counted["value"], codes(counted)) == (0.25, ["no_relevant"])
    assert (skipped["value"], skipped["table"], codes(skipped)) == (0.5, {"query_id": [0], "value": [0.5]}, [])
    none_left = ask("mrr", **MATRICES, min_relevance=3, no_relevant="skip")
    assert (none_left["value"], codes(none_left)) == (None, ["undefined"])


def test_roc_auc_needs_both_kinds_of_item():
    body = {"y_true": [[0, 1, 0], [0, 0], [1, 1]], "y_score": [[3, 2, 1], [2, 1], [2, 1]]}
    assert ask("mean_roc_auc", **body)["value"] is None
    assert ask("mean_roc_auc", **body, no_relevant="skip")["value"] == 0.5


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("mean_roc_auc", [0.25, 0]),
        ("label_ranking_loss", [0.75, 1]),
        ("label_ranking_average_precision", [0.25, 0]),
        ("coverage_error", [None, None]),
    ],
)
def test_a_relevant_document_never_retrieved_earns_nothing(name, values):
    body = {"qrels": {"q": ["a", "lost"], "absent": ["a"]}, "run": {"q": ["x", "a", "y"]}}
    assert ask(name, **body, per_query=True)["table"]["value"] == values


def test_a_negative_grade_is_a_penalty_only_in_y_true():
    assert ask("dcg", qrels={"q": {"a": -2, "b": 1}}, run={"q": ["b", "a"]})["value"] == 1
    body = {"y_true": [[1, -2]], "y_score": [[2, 1]]}
    assert_matches(ask("dcg", **body)["value"], 1 - 2 / math.log2(3))
    reply = ask_many("ranking", **body)
    assert (codes(reply), reply["metrics"]["mean_average_precision"]["value"]) == (["skipped"], 1)


def test_an_excluded_held_out_item_is_never_retrieved():
    reply = ask("recall_at_k", **{**FACTORS, "qrels": {"0": [0, 1]}}, exclude={"0": [0]})
    assert (reply["value"], codes(reply)) == (0.5, ["unjudged_query", "excluded_judgement"])


def test_options_at_the_top_serve_metrics_without_their_own():
    metrics = ["precision_at_k", "precision@3", "r_precision", {"name": "mrr", "min_relevance": 1, "ties": "average"}]
    reply = ask_many("ranking", **MATRICES, metrics=metrics, k=2, min_relevance=2, no_relevant="skip")
    assert_matches([result["value"] for result in reply["metrics"].values()], [0, 1 / 3, 0, 0.5])


def test_the_default_set_follows_k():
    assert {"ndcg@10", "mean_average_precision"} <= ask_many("ranking", **RUN)["metrics"].keys()
    assert {result["options"]["k"] for result in ask_many("ranking", **RUN, k=3)["metrics"].values()} == {3}


def test_a_dropped_row_keeps_the_numbers_of_the_others():
    body = {"y_true": [[1, None], [0, 1], []], "y_score": [[2, 1], [2, 1], []], "missing": "drop"}
    reply = ask("mrr", **body, per_query=True)
    assert_matches(reply, {"n": 2, "n_dropped": 1, "table": {"query_id": [1, 2], "value": [0.5, 0]}})


def test_flat_rows_may_be_records():
    rows = [dict(zip(FLAT, row, strict=True)) for row in zip(*FLAT.values(), strict=True)]
    assert_matches(
        ask("mrr", rows=rows, per_query=True), {"n": 2, "table": {"query_id": ["a", "b"], "value": [1, 0.5]}}
    )


@pytest.mark.parametrize(
    ("name", "body", "code", "field"),
    [
        ("mrr", {}, "missing_column", "y_true"),
        ("mrr", {**FLAT, "query_id": None}, "missing_column", "query_id"),
        ("mrr", {**FLAT, "sample_weight": [1, 2, 1]}, "varies_within_query", "sample_weight"),
        ("mrr", {**MATRICES, "y_score": [[3, 2, 1], [3, 2]]}, "length_mismatch", "y_score"),
        ("mrr", {**MATRICES, "y_score": [1, 2]}, "shape_mismatch", "y_score"),
        ("mrr", {**MATRICES, "query_id": ["a", "a"]}, "repeated_query", "query_id"),
        ("mrr", {**MATRICES, "ties": "doc_id"}, "invalid_option", "ties"),
        ("mrr", {**MATRICES, "k": 0}, "invalid_value", "k"),
        ("mrr", {**MATRICES, "k": 10**30}, "invalid_value", "k"),
        ("mrr@2", {**MATRICES, "k": 3}, "conflicting_options", "k"),
        ("r_precision", {**MATRICES, "k": 3}, "unknown_field", "k"),
        ("dcg", {**MATRICES, "log_base": 1}, "invalid_value", "log_base"),
        ("ndcg", {**FLAT, "y_true": [0, -1, 1]}, "out_of_domain", "y_true"),
        ("mrr", {**RUN, "y_true": [[1]]}, "conflict", "y_true"),
        ("mrr", {**RUN, "exclude": {"q": ["a"]}}, "conflict", "exclude"),
        ("mrr", {**RUN, "run": None}, "missing_column", "run"),
        ("mrr", {**RUN, "qrels": None}, "missing_column", "qrels"),
        ("mrr", {**RUN, "qrels": {}}, "empty", "qrels"),
        ("mrr", {**RUN, "qrels": [["a"]]}, "invalid_type", "qrels"),
        ("mrr", {**RUN, "qrels": {"q": 1.5}}, "invalid_type", "qrels"),
        ("mrr", {**RUN, "qrels": {"q": {"a": "1"}}}, "not_a_number", "qrels"),
        ("mrr", {**RUN, "run": {"q": {"a": None}}}, "missing_value", "run"),
        ("mrr", {**RUN, "run": {"q": {"a": math.nan}}}, "missing_value", "run"),
        ("mrr", {**RUN, "run": {"q": {"a": math.inf}}}, "not_finite", "run"),
        ("mrr", {**RUN, "run": {"q": {"a": 10**400}}}, "not_finite", "run"),
        ("mrr", {**RUN, "run": {"q": [0.5]}}, "invalid_id", "run"),
        ("mrr", {**RUN, "run": {"q": [["a", 1]]}}, "invalid_id", "run"),
        ("mrr", {**RUN, "sample_weight": [1, 2]}, "length_mismatch", "sample_weight"),
        ("mrr", {**FACTORS, "item_factors": None}, "missing_column", "item_factors"),
        ("mrr", {**FACTORS, "item_factors": [[1, 2, 3]]}, "shape_mismatch", "item_factors"),
        ("mrr", {**FACTORS, "item_biases": [1]}, "length_mismatch", "item_biases"),
        ("mrr", {**FACTORS, "user_factors": [[1, None], [0, 1]]}, "missing_value", "user_factors"),
        ("mrr", {**FACTORS, "user_factors": [[1e308, 0], [0, 1]]}, "not_finite", "user_factors"),
        ("mrr", {**FACTORS, "qrels": {"2": [0]}}, "unknown_id", "qrels"),
        ("mrr", {**FACTORS, "qrels": {"0": [-1]}}, "unknown_id", "qrels"),
        ("mrr", {**FACTORS, "exclude": {"0": [3]}}, "unknown_id", "exclude"),
        ("mrr", {**FACTORS, "exclude": {"ann": [0]}}, "unknown_id", "exclude"),
    ],
)
def test_bad_input_names_its_field(name, body, code, field):
    problem = refusal(ask, name, **body)
    assert (problem.status, problem.code, problem.field) == (422, code, field)


@pytest.mark.parametrize(
    ("option", "metrics"), [({"k": 1}, ["bpref"]), ({"k": 1}, ["ndcg@3"]), ({"ties": "average"}, ["coverage_error"])]
)
def test_a_shared_option_that_no_metric_takes_warns(option, metrics):
    (warning,) = ask_many("ranking", **MATRICES, **option, metrics=metrics)["warnings"]
    assert warning["code"] == "unused_option"
    assert ask_many("ranking", **MATRICES, **option, metrics=[*metrics, "mrr"])["warnings"] == []


def test_a_lone_document_is_a_list_of_one():
    assert ask("mrr", qrels={"a": "gold", "b": "gold"}, run={"a": ["other", "gold"], "b": "gold"})["value"] == 0.75


def test_the_classification_name_of_a_ranking_metric_gets_its_own():
    assert "precision_at_k" in refusal(ask_many, "ranking", **RUN, metrics=["precision"]).detail
