import io
import json
import os
import pty
import shlex
import subprocess
import sys
import time

import pytest
from sklearn import metrics

from scoreline.cli import main, progress
from scoreline.service.verbs import VERBS


@pytest.fixture
def command(capfd):
    def run(*words):
        return main(list(map(str, words))), *capfd.readouterr()

    return run


def test_it_prints_an_aligned_table_with_its_warnings(command, tmp_path):
    (file := tmp_path / "day=3.csv").write_text("y_true,y_pred\n1,0\n0,0\n0,0\n")
    status, out, _ = command("evaluate", "classification", file, "metrics=accuracy,precision")
    assert status == 0
    assert out.splitlines()[:4] == [
        "metric      value  n  warnings",
        "accuracy   0.6667  3",
        "precision       -  3  undefined",
        "",
    ]
    assert out.splitlines()[4].startswith("undefined (precision): ")


def test_a_table_from_standard_input_and_fields_from_a_file(path, frame, tmp_path):
    (tmp_path / "fields.json").write_text('{"y_score": "old_score"}')
    words = ["metric", "roc_auc", "-", f"request=@{tmp_path}/fields.json", "format=json"]
    out = subprocess.check_output([sys.executable, "-m", "scoreline", *words], input=path.read_bytes())
    assert json.loads(out)["value"] == pytest.approx(metrics.roc_auc_score(frame.y_true, frame.old_score))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["y_score=scroe"], "no column 'scroe'"),
        (["--metrics=f1"], "metrics=VALUE"),
        (["request=@absent.json"], "Cannot read 'absent.json'"),
        (["format=xml"], "no format 'xml'"),
        (["."], "use source"),
    ],
)
def test_a_refusal_exits_with_2(command, path, words, said):
    status, out, err = command("evaluate", "classification", path, *words)
    assert (status, out) == (2, "")
    assert said in err


def test_the_proposal_of_columns_is_a_command_that_runs(command, frame, tmp_path):
    renamed = frame[["y_true", "y_score"]].set_axis(["true label", "score"], axis=1)
    renamed.to_csv(file := tmp_path / "scores.csv", index=False)
    *table, proposed = command("columns", file)[1].splitlines()
    assert table[1].split()[2:5] == ["integer", "truth", "2"]
    words = [file if word == "TABLE" else word for word in shlex.split(proposed)[2:]]
    assert f"{metrics.roc_auc_score(frame.y_true, frame.y_score):.4f}" in command(*words)[1]


def test_a_cell_cannot_drive_the_terminal(command, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps({"y_true": ["a\x1b[2J", "b"], "y_pred": ["b", "b"]}))
    out = command("metric", "recall", file, "average=none")[1]
    assert "a\\x1b[2J" in out


@pytest.mark.parametrize("name", VERBS)
def test_help_lists_the_fields(command, name):
    subject = {"task": ["classification"], "metric": ["roc_curve"], "": []}[VERBS[name].subject]
    assert VERBS[name].summary in command(name, "--help")[1]
    status, out, _ = command(name, *subject, "--help")
    assert status == 0
    assert ("  y_score " if subject else "  sheet ") in out


def test_progress_is_shown_on_a_terminal_and_nowhere_else(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.05)
    near, far = pty.openpty()
    with os.fdopen(far, "w") as terminal, progress.progress_line(terminal) as report:
        report("reading", 3, 8)
        while b"Reading: 3 of 8" not in os.read(near, 100):
            pass
    os.close(near)
    with progress.progress_line(file := io.StringIO()):
        time.sleep(0.1)
    assert file.getvalue() == ""


def test_each_output_has_the_format_of_its_suffix(command, path, tmp_path):
    words = "check", "classification", path, 'rules=[{"metric": "roc_auc", "min": 0.99}]'
    formats = {"gate.md": "markdown", "gate.XML": "junit", "gate.json": "json", "gate.txt": "text"}
    assert command(*words, *(f"output={tmp_path / name}" for name in formats)) == (1, "", "")
    for name, format in formats.items():
        assert (tmp_path / name).read_text("utf-8").strip() == command(*words, f"format={format}")[1].strip()
    command(*words, "format=parquet", f"output={tmp_path}/gate.json")
    assert (tmp_path / "gate.json").read_bytes().startswith(b"PAR1")


@pytest.mark.parametrize(
    ("name", "cause"), [("rows.csv", "would overwrite"), ("out.doc", "names no format"), ("no/out.csv", "Cannot write")]
)
def test_an_output_that_cannot_be_written_is_refused(command, tmp_path, name, cause):
    (file := tmp_path / "rows.csv").write_text(rows := "y_true,y_pred\n1,0\n0,0\n")
    status, _, error = command("metric", "accuracy", file, f"output={tmp_path}/./{name}")
    assert status == 2
    assert cause in error
    assert file.read_text() == rows
