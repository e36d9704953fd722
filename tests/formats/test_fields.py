import pytest
from pydantic import ValidationError

from scoreline.core.errors import Invalid
from tests.formats.support import CSV, JSON, plain, request

TABLE = 'y_true,a,b,count,"c,d",Code\n1,0.1,0.9,5,0.3,01\n2,0.2,0.8,5,0.4,1\n'


@pytest.mark.parametrize(
    ("query", "field", "expected"),
    [
        ("threshold=1", "threshold", 1),
        ("threshold=-2.5e-1", "threshold", -0.25),
        ("interval=true", "interval", True),
        ('interval={"level": 0.9, "seed": 1}', "interval", {"level": 0.9, "seed": 1}),
        ("metrics=f1", "metrics", ["f1"]),
        ("metrics=f1,recall&metrics=ndcg@10", "metrics", ["f1", "recall", "ndcg@10"]),
        ('metrics=f1&metrics={"name": "fbeta", "beta": 2}', "metrics", ["f1", {"name": "fbeta", "beta": 2}]),
        ("labels=2,1.0", "labels", [2, 1]),
        ("pos_label=true", "pos_label", 1),
        ("y_true=code&labels=01,1", "labels", ["01", "1"]),
        ("y_true=code&pos_label=1", "pos_label", "1"),
        ('y_true=code&labels=["a,b", "c"]', "labels", ["a,b", "c"]),
    ],
)
def test_a_parameter_takes_the_type_of_its_field(query, field, expected):
    assert getattr(request(TABLE, CSV, query), field) == expected


@pytest.mark.parametrize(
    "query", ["treshold=1", "threshold=high", "threshold=", "threshold=1&threshold=2", "sheet=1", "y_score=a,a"]
)
def test_no_parameter_is_ignored(query):
    with pytest.raises((Invalid, ValidationError), match=query.partition("=")[0]):
        request(TABLE, CSV, query)


def test_parameters_beside_a_json_object():
    assert request({"y_true": ["1", "2"]}, "", "pos_label=2").pos_label == "2"
    with pytest.raises(Invalid, match="both"):
        request({"threshold": 1}, JSON, "threshold=2")


def test_several_names_make_a_matrix():
    scores = request(TABLE, CSV, "y_score=B&y_score=a").y_score
    assert (plain(scores), scores.headers) == ([[0.9, 0.1], [0.8, 0.2]], ("b", "a"))


def test_a_name_with_a_comma():
    assert plain(request(TABLE, CSV, "y_score=c,d").y_score) == [0.3, 0.4]


def test_count_is_read_only_when_named():
    assert request(TABLE, CSV).count is None
    assert plain(request(TABLE, CSV, "count=count").count) == [5, 5]


def test_the_exact_name_wins_over_another_letter_case():
    assert plain(request("Y_TRUE,y_true\n1,0\n", CSV).y_true) == [0]


def test_names_and_arrays_mix():
    rows = [{"cat": 0.2, "y_score": 1}, {"cat": 0.7, "y_score": 1}, {"cat": 0.1, "y_score": 1}]
    read = request({"rows": rows, "y_true": ["cat", "dog", "cat"], "models": [{"name": "m", "y_score": "cat"}]})
    assert (plain(read.y_true), plain(read.models[0].y_score)) == (["cat", "dog", "cat"], [0.2, 0.7, 0.1])
    assert read.y_score is None


def test_a_label_with_a_comma():
    assert request('y_true,n\n"a, b",1\nc,1\nd,1\n', CSV, "labels=a, b&labels=d,c").labels == ["a, b", "d", "c"]


def test_a_header_names_its_class_in_either_unicode_form():
    assert request("y_true,cafe\u0301\na,1\n", CSV, "y_score=caf\u00e9").y_score.headers == ("caf\u00e9",)
