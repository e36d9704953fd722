import re

import pytest

from scoreline.core.errors import Invalid
from scoreline.readers import trec

QRELS = "1 0 a 1\n1 0 b#2 0\n2 Q0 a -1\n1 0 c 2\n"
RUN = "1 Q0 a 1 0.5 tag\n1 Q0 c 2 1e1 tag\n2 Q0 a 1 -3 tag\n"


def read_trec(text, field):
    return trec.read_trec(text, field, is_run=field == "run")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", " \t "),
        lambda text: re.sub(r"\S+", r'"\g<0>"', text),
        lambda text: re.sub(r"\S+", r'"\g<0>"', text).replace(" ", "\t"),
        lambda text: "# é\n" + text.replace("\n", " more fields\n\n  # 1 0 z 1 2 3\n"),
    ],
)
def test_files_as_people_save_them(saved, monkeypatch):
    monkeypatch.setattr(trec, "CHUNK", 20)
    assert read_trec(saved(QRELS), "qrels") == {"1": {"a": 1, "b#2": 0, "c": 2}, "2": {"a": -1}}
    assert read_trec(saved(RUN), "run") == {"1": {"a": 0.5, "c": 10}, "2": {"a": -3}}


def test_what_is_unambiguous_is_read():
    for line in ("1\tQ0\tApollo 11\t3\t2.5\ttag", '1 Q0 "Apollo 11" 3 2.5 tag'):
        assert read_trec(line, "run") == {"1": {"Apollo 11": 2.5}}
    assert read_trec("1 0 a 1\n1 0 a 1\n", "qrels") == {"1": {"a": 1}}
    assert read_trec("1 Q0 new\u00a0york 1 2.5\n", "run") == {"1": {"new\u00a0york": 2.5}}


@pytest.mark.parametrize(
    ("field", "text", "words"),
    [
        ("run", QRELS, "Line 1 .* swapped"),
        ("qrels", RUN, "Line 1 .* swapped"),
        ("run", RUN + "\n2 Q0 b 2 0.1", "Line 5 .* cut short"),
        ("run", RUN + "1 Q0 a 3 0.1 tag", "Line 4 .* repeats the document 'a'"),
        ("qrels", QRELS + "1 0 a 2", "Line 5 .* repeats the document 'a'"),
        ("qrels", "query iteration document grade\n", "Line 1 .* grade 'grade'"),
        *(("run", f"{RUN}3 Q0 a 1 {score} tag", "Line 4 .* score") for score in ("nan", "inf", "0,5", "1_0")),
        ("run", RUN + "1 Q0 new york 3 0.1 tag", "Line 4 .* rank 'york'"),
        ("run", "# nothing\n", "is empty"),
    ],
)
def test_a_bad_line_is_named(field, text, words, monkeypatch):
    monkeypatch.setattr(trec, "CHUNK", 20)
    with pytest.raises(Invalid, match=words):
        read_trec(text, field)


def test_files_score_over_http(client):
    files = {"qrels": ("qrels.txt", QRELS.encode("utf-8-sig")), "run": ("run.txt", RUN)}
    reply = client.post("/v1/evaluate/ranking?metrics=map,precision_at_k&k=4&min_relevance=2", files=files).json()
    assert [result["value"] for result in reply["metrics"].values()] == [0.5, 0.125]


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_long_regular_files_read_as_short_ones_do(separator, monkeypatch):
    monkeypatch.setattr(trec, "WORTH_PYARROW", 0)
    qrels, run = QRELS.replace(" ", separator), RUN.replace(" ", separator)
    assert trec._read_regular(qrels, trec.QRELS) == {"1": {"a": 1, "b#2": 0, "c": 2}, "2": {"a": -1}}
    assert trec._read_regular(run, trec.RUN) == {"1": {"a": 0.5, "c": 10}, "2": {"a": -3}}
    for line in "1 Q0 a 3 0.1 tag", "3 Q0 a 1 nan tag", "2 Q0 b 2 0.1":
        with pytest.raises(Invalid, match="Line 4"):
            read_trec(run + line.replace(" ", separator), "run")
