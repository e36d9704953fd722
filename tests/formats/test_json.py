import json
import math
import random
import struct
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest

from scoreline.core.errors import Invalid, Unreadable
from scoreline.readers import json as json_body
from scoreline.readers import lists
from tests.formats.support import LINES, as_if_large, plain, request


@pytest.fixture(params=["small", "large"])
def _both_decoders(request):
    with as_if_large() if request.param == "large" else nullcontext():
        yield


@pytest.mark.usefixtures("_both_decoders")
class TestEitherDecoder:
    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ("[0, 1, 1, 0]", [0, 1, 1, 0]),
            ("[true, 0, 1.0, false]", [1, 0, 1, 0]),
            ("[true, false, false,true]", [True, False, False, True]),
            ("[9007199254740993, 9007199254740992, 1.0]", [2**53 + 1, 2**53, 1]),
            ("[18446744073709551615, 0, null]", [2**64 - 1, 0, None]),
            ("[-9223372036854775808, 9223372036854775807]", [-(2**63), 2**63 - 1]),
            ("[1, null, NaN, -3]", [1, None, None, -3]),
            ('["NA", NaN, "EU"]', ["NA", None, "EU"]),
            ('[1, NaN, "NA"]', [1, None, None]),
            ('["NaN", NaN, "Infinity", "null", null]', ["NaN", None, "Infinity", "null", None]),
            ('["a,b", "\\"],", "a\\", \\"b", ""]', ["a,b", '"],', 'a", "b', ""]),
            ("[[0, 1], [1, 1], null]", [[0, 1], [1, 1], [None, None]]),
            ("[\n [\n  true,\n  false\n ],\n [\n  false,\n  true\n ]\n]", [[True, False], [False, True]]),
        ],
    )
    def test_labels(self, text, expected):
        assert plain(request(f'{{"y_true": {text}, "threshold": 1}}').y_true) == expected

    def test_two_unicode_forms_are_one_label(self):
        assert request({"y_true": ["caf\u00e9", "cafe\u0301"]}).y_true.texts == ["caf\u00e9"]

    @pytest.mark.parametrize(
        ("field", "item", "code"),
        [
            ("y_true", '"1"', "mixed_types"),
            ("y_true", "0.5", "invalid_label"),
            ("y_true", "18446744073709551616", "invalid_label"),
            ("y_true", "[1]", "mixed_types"),
            ("y_true", "{}", "invalid_type"),
            ("y_score", '"0.5"', "invalid_type"),
            ("y_score", "true", "mixed_types"),
            ("y_score", "Infinity", "not_finite"),
            ("y_score", "-Infinity", "not_finite"),
            ("y_score", "1e999", "not_finite"),
            ("y_score", "1" + "0" * 400, "not_finite"),
        ],
    )
    def test_a_bad_value_is_refused_with_its_field_and_index(self, field, item, code):
        with pytest.raises(Invalid) as refused:
            request(f'{{"{field}": [{"10, " * 70}{item}, 1]}}')
        assert (refused.value.code, refused.value.field, refused.value.index) == (code, field, 70)

    @pytest.mark.parametrize(
        "item", ["+1", ".5", "5.", "05", "-05", "1.e3", "1 2", "nan", "inf", "-NaN", "", "nul", "1]", "[1", "0x1"]
    )
    @pytest.mark.parametrize("layout", ["[0.5, %s, 0.5]", "[%s, 0.5]", "[0.5,%s]", "[[0.5, 2], [%s, 1]]"])
    def test_what_is_not_json_is_unreadable(self, layout, item):
        with pytest.raises(Unreadable):
            request(f'{{"y_score": {layout % item}}}')

    @pytest.mark.parametrize(
        "body",
        [
            '{"y_true": [0, 1], "y_true": [1, 0]}',
            '{"y_true": [0, 1], "y\\u005ftrue" : [1, 0]}',
            '{"run": {"q": {"http://a": 1, "http://a": 2}}}',
            '[{"y_true": 0}, {"y_true": 0}, {"y_true": 0}, {"y_true": 0, "y_true": 1}]',
        ],
    )
    def test_a_repeated_key_is_refused(self, body):
        with pytest.raises(Invalid, match="occurs twice"):
            request(body)

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_a_byte_order_mark(self, encoding):
        assert plain(request('{"y_true": ["é", "b"]}'.encode(encoding)).y_true) == ["é", "b"]

    @pytest.mark.parametrize("body", [b'{"y_true": ["\xe9"]}', b'{"y_true": ["\\ud800"]}', b'{"y_true": [1]', b""])
    def test_broken_text(self, body):
        with pytest.raises(Unreadable):
            request(body)

    def test_three_dimensions(self):
        with pytest.raises(Invalid, match="two dimensions"):
            request({"y_score": [[[1], [2]], [[3], [4]]]})

    def test_rows_of_different_lengths(self):
        with pytest.raises(Invalid) as refused:
            request({"y_score": [[0.5, 0.5]] * 20 + [[0.5], [0.5, 0.5, 0.5]]})
        assert (refused.value.code, refused.value.index) == ("ragged", 20)

    def test_columns_in_group_by_and_models(self):
        read = request({"group_by": {"g": ["a", None]}, "models": [{"name": "m", "y_score": [0.5, 1]}]})
        assert (plain(read.group_by["g"]), plain(read.models[0].y_score)) == (["a", None], [0.5, 1])

    def test_other_arrays_stay_lists(self):
        document = {"qrels": {"y_true": ["a", "b"]}, "labels": [3, 1], "metrics": ['a": [1, 2], "b']}
        read = request(document)
        assert {name: getattr(read, name) for name in document} == document

    def test_a_record_without_a_key_has_a_missing_value(self):
        rows = [{"y_true": 1}] * 9 + [{"y_true": 0, "y_pred": 1, "note": {"a": [{}, {}]}}]
        for read in (request({"rows": rows}), request("\r\n\r\n".join(map(json.dumps, rows)), LINES)):
            assert plain(read.y_pred) == [None] * 9 + [1]

    def test_a_broken_line_is_named(self):
        with pytest.raises(Unreadable, match="Line 21 "):
            request('{"y_true": 1}\n' * 20 + '{"y_true": ', LINES)

    def test_a_carriage_return_within_a_line_is_white_space(self):
        assert plain(request('{"y_true": 1}\n' * 3 + '{"y_true"\r: 0}\n', LINES).y_true) == [1, 1, 1, 0]


def test_a_large_run():
    run = {f"q{query}": {f"doc:{rank}": rank / 7 for rank in range(100)} for query in range(400)}
    document = {"qrels": {query: list(ranked) for query, ranked in run.items()}, "run": run, "threshold": 1}
    body = json.dumps(document).encode()
    read = request(body)
    assert (read.qrels, read.run, read.threshold) == tuple(document.values())
    with pytest.raises(Invalid, match="'q0' occurs twice"):
        request(body.replace(b'"q399": {', b'"q0": {'))


def test_absurd_nesting():
    with pytest.raises(Invalid, match="nesting"):
        request('{"y_true": ' + "[" * 100_000 + "]" * 100_000 + "}")


def test_a_column_name_without_a_table():
    with pytest.raises(Invalid, match="no table"):
        request({"y_true": "truth"})


def test_floats_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    doubles = (struct.unpack("d", rng.randbytes(8))[0] for _ in range(20_000))
    texts = [f"{value:.{rng.randint(1, 30)}e}" for value in doubles if abs(value) < 1e308]
    texts += [
        "9007199254740993",
        "2.2250738585072011e-308",
        "4.9e-324",
        "1e-999",
        "0.500000000000000166533453693773481",
    ]
    for items in (texts, texts[-100:]):
        assert plain(request(f'{{"y_score": [{", ".join(items)}]}}').y_score) == list(map(float, items))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("values", [[0, 1], [0.25, 1e-7], [12, None], [0.5, math.nan], ["cat", "dog"]], ids=str)
def test_common_columns_make_no_object_for_each_value(monkeypatch, values, indent):
    longest = []

    def from_list(items, *arguments):
        longest.append(len(items))
        return lists.from_list(items, *arguments)

    monkeypatch.setattr(json_body, "from_list", from_list)
    column = request(json.dumps({"group_by": {"g": values * 50_000}}, indent=indent)).group_by["g"]
    assert plain(column) == [None if value != value else value for value in values] * 50_000
    assert max(longest, default=0) < 10


def peak_memory(body):
    tracemalloc.start()
    try:
        request(body)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_one_long_label_costs_its_length():
    body = json.dumps({"y_true": ["x" * 1_000_000, *["a"] * 20_000]}).encode()
    request(body)
    assert peak_memory(body) < 20 * len(body)


def test_null_rows_do_not_multiply_a_wide_row():
    column = lists.from_list([[0.5] * 10_000, *[None] * 10_000], lists.Role.NUMBERS, "y_score")
    assert column.values.size == 20_000


def test_a_million_wrong_values_stop_at_the_first():
    with pytest.raises(Invalid) as refused:
        request(b'{"y_score": [' + b'"high", ' * 1_000_000 + b'"low"]}')
    assert refused.value.index == 0


def test_a_flood_of_empty_objects_is_refused_before_it_is_built():
    with pytest.raises(Invalid, match="limit"):
        request(b'{"metrics": [' + b"{}," * json_body.JSON_CONTAINERS.most + b"{}]}")


def test_a_thousand_score_columns_named_in_json():
    names = [f"probability_{index}" for index in range(1000)]
    scores = np.random.default_rng(0).random((2, 1000)).tolist()
    read = request({"rows": [dict(zip(names, row, strict=True)) for row in scores], "y_score": names})
    assert (plain(read.y_score), read.y_score.headers) == (scores, tuple(names))


def test_long_arrays_read_as_short_ones_do():
    """Including their refusals, over arrays that are nearly of one kind."""
    kinds = [
        [0, 1],
        [3, 250],
        [0.5, 1e-9],
        [True, False],
        ["a", "b,c"],
        [[0, 1], [1, 1]],
        [[0.5], [1, 2]],
        [[True, False]],
    ]
    strays = [None, math.nan, "NA", 2**63, -(2**63), 2**53 + 1, 1e20, True, 7, 0.5, [], [None], [[1]], {}, "e"]
    rng = random.Random(0)

    def outcome(body):
        try:
            return [plain(column) for column in (lambda read: (read.y_pred, read.y_score))(request(body))]
        except Invalid as refusal:
            # A null row is as wide as the others in its piece, so which row is the first odd one may differ.
            return refusal.code, refusal.code == "ragged" or refusal.index

    for _ in range(1500):
        items = rng.choices(rng.choice(kinds), k=40)
        for stray in rng.choices(strays, k=rng.randint(0, 2)):
            items[rng.randrange(40)] = stray
        body = json.dumps({rng.choice(["y_pred", "y_score"]): items}, indent=rng.choice([None, 1]))
        expected = outcome(body)
        with as_if_large(rng.choice([64, 300])):
            assert outcome(body) == expected, body
