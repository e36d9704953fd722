"""The library as a notebook and an editor meet it."""

import inspect
import math
import pickle
import pydoc
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

import scoreline
from tests.servers import ROOT

MODELS = {"old": {"y_score": "old_score"}, "new": {"y_score": "y_score"}}
FIELDS = {
    "evaluate": {"group_by": {"g": np.arange(1000) % 50}},
    "compare": {"models": MODELS},
    "check": {"rules": [{"metric": "f1", "min": 0.5}]},
    "search": {},
    "report": {},
}


@pytest.mark.parametrize("verb", FIELDS)
def test_a_reply_shows_as_a_short_table(verb, frame):
    reply = getattr(scoreline, verb)("classification", frame, **FIELDS[verb])
    page = ElementTree.fromstring(f"<div>{reply._repr_html_()}</div>")
    assert {node.tag for node in page.iter()} <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert "value" in [node.text for node in page.iter("th")]
    assert len(repr(reply)) < 6000
    assert str(reply) == repr(reply) == repr(pickle.loads(pickle.dumps(reply)))
    assert reply.to_pandas().shape == reply.to_polars().shape == reply.table().shape


def test_users_text_stays_text_in_a_notebook():
    reply = scoreline.evaluate("statistics", x=[1, 2], metrics="mean", group_by={"<i>": ["<b>", "\x1b"]})
    page = ElementTree.fromstring(reply._repr_html_())
    assert [row[0].text for row in page.iter("tr")] == ["<i>", "\\x1b", "<b>"]


def test_a_leaderboard_puts_the_best_first_in_either_direction(frame):
    reply = scoreline.compare("classification", frame, models=MODELS, metrics=["roc_auc", "log_loss"])
    board = reply.leaderboard().to_pylist()
    for key, oracle, is_higher in (("roc_auc", metrics.roc_auc_score, True), ("log_loss", metrics.log_loss, False)):
        values = {name: oracle(frame.y_true, frame[own["y_score"]]) for name, own in MODELS.items()}
        rows = [row for row in board if row["metric"] == key]
        assert [row["model"] for row in rows] == sorted(values, key=values.get, reverse=is_higher)
        assert {row["model"]: row["value"] for row in rows} == pytest.approx(values)
        assert rows[0]["rank_low"] == 1
    assert repr(reply).split()[:3] == ["metric", "model", "value"]


def test_one_value_is_a_float_and_its_warning_points_at_the_caller():
    assert float(scoreline.metric("mae", y_true=[1, 2], y_pred=[2, 4])) == 1.5
    assert float(scoreline.evaluate("statistics", x=[1, 2], metrics="mean")) == 1.5
    with pytest.warns(scoreline.DataWarning, match="^undefined") as caught:
        assert math.isnan(float(scoreline.metric("roc_auc", y_true=[1, 1], y_score=[0.2, 0.4])))
    assert caught[0].filename == __file__
    with pytest.raises(TypeError, match="not one number"):
        float(scoreline.metric("confusion_matrix", y_true=[0, 1], y_pred=[0, 1]))


@pytest.mark.parametrize(
    ("verb", "name", "fields", "said"),
    [
        ("metric", "mean", {"x": [1], "group_by": {"g": [1]}}, 'scoreline.evaluate("statistics")'),
        ("metric", "mena", {}, "Did you mean"),
        ("compare", "regression", {"y_true": [1], "models": {"a": [1], "b": [2]}}, "maps each name"),
    ],
)
def test_a_refusal_speaks_of_python(verb, name, fields, said):
    with pytest.raises(scoreline.Invalid) as refused:
        getattr(scoreline, verb)(name, **fields)
    assert said in str(refused.value)
    assert "/v1" not in str(refused.value)


def test_help_knows_the_keywords():
    assert {"y_true", "qrels", "group_by", "format"} <= inspect.signature(scoreline.evaluate).parameters.keys()
    assert "zero_division=" in pydoc.render_doc(scoreline.metric)


def test_mypy_takes_the_manual_and_finds_misspellings(tmp_path):
    example = (ROOT / "docs" / "reference" / "python.md").read_text().split("```python\n")[1].split("```")[0]
    mistakes = ["scoreline.evalute", "scoreline.evaluate('drift', group_bye='a')", "scoreline.plot('f1', zoom='a')"]
    (tmp_path / "use.py").write_text(
        "\n".join([*mistakes, example]).replace("scoreline.evalute", "import scoreline; scoreline.evalute")
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(tmp_path / "use.py")]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert {line.partition("use.py:")[2].partition(":")[0] for line in said.splitlines() if "error:" in line} == {
        "1",
        "2",
        "3",
    }
