import json
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml

import scoreline
from tests.servers import ROOT

RULES = [{"metric": "roc_auc", "min": 0.8}, {"metric": "log_loss", "max": 0.6, "where": {"region": "north"}}]
YAML = """# The release gate
y_score: old_score
rules:
  - metric: roc_auc  # not metric: f1
    min: 8e-1

  - metric: log_loss
    max: 0.6
    where: {region: north}
"""
TOML = """# The release gate
y_score = "old_score"
[[rules]]
metric = "roc_auc"  # not metric = "f1"
min = 8e-1
[[rules]]
metric = "log_loss"
max = 0.6
where = {region = "north"}
"""
JSON = """{
"y_score": "old_score",
"rules": [
{"metric": "roc_auc",
"min": 8e-1},

{"metric": "log_loss",
"max": 0.6,
"where": {"region": "north"}}]}
"""
FILES = {"gate.yaml": YAML, "gate.toml": TOML, "gate.json": JSON}


@pytest.fixture
def check(tmp_path, path):
    def run(name, text, field="request", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return scoreline.check("classification", path, **{field: tmp_path / name})

    return run


@pytest.mark.parametrize("name", FILES)
def test_a_file_means_what_its_fields_do(check, client, path, name):
    expected = scoreline.check("classification", path, y_score="old_score", rules=RULES, format="json")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        reply = check(name, FILES[name].replace("\n", "\r\n"), encoding=encoding)
        assert [each.value for each in reply.rules] == [each["value"] for each in json.loads(expected.text)["rules"]]
    files = {"data": ("rows.csv", path.read_bytes()), "request": (name, FILES[name])}
    assert client.post("/v1/check/classification", files=files).json() == json.loads(expected.text)


def test_rules_may_stand_alone_or_under_their_name(check):
    alone = check("a.yml", "- {metric: roc_auc, min: 0.8}", "rules")
    assert alone == check("b.toml", "[[rules]]\nmetric = 'roc_auc'\nmin = 0.8", "rules")
    assert alone.passed


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("old_score", "olds", 2),
        ("y_score", "y_scor", 2),
        ("8e-1", "80", 4),
        ("log_loss", "log_los", 7),
        ("max", "most", 8),
        ("region", "regio", 9),
    ],
)
def test_a_mistake_is_named_by_file_and_line(check, name, right, wrong, line):
    with pytest.raises(scoreline.Invalid, match=rf"See {name}, line {line}\.$"):
        check(name, FILES[name].replace(right, wrong))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gate.yaml", "rules:\n\t- metric: f1", "line 2"),
        ("gate.yaml", YAML + "    max: 9", "duplicate key.*line 10"),
        ("gate.yaml", "a: &a [1]\nb: [*a, *a]", "aliases.*line 2"),
        ("gate.yaml", "rules: !!python/name:len", "line 1"),
        ("gate.yaml", "rules: !!bool maybe", "maybe"),
        ("gate.yaml", "# nothing", "must hold fields"),
        ("gate.toml", "[[rules]]\nmetric = f1", "line 2"),
        ("gate.toml", "a = " + "[" * 5000, "recursion"),
    ],
)
def test_a_broken_file_is_refused(check, name, text, cause):
    with pytest.raises(scoreline.Invalid, match=f"{name}.*{cause}"):
        check(name, text)


def test_on_and_no_are_text_and_a_date_is_a_date(tmp_path):
    (file := tmp_path / "fields.yaml").write_text("on: id\nwhere: {country: NO, day: {gte: 2026-03-02}}")
    days = ["2026-03-01", "2026-03-02", "2026-03-03"]
    rows = {"id": [1, 2, 3], "country": ["NO", "NO", "SE"], "day": days, "y_pred": [1, 2, 4]}
    assert scoreline.metric("mae", rows, truth={"id": [3, 2, 1], "y_true": [0, 9, 0]}, request=file).value == 7


def test_the_workflows_command_writes_the_files_that_it_keeps(tmp_path):
    steps = yaml.safe_load((ROOT / "examples" / "github-workflow.yaml").read_text())["jobs"]["gate"]["steps"]
    (command,) = [step["run"] for step in steps if step.get("run", "").startswith("scoreline")]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=tmp_path, check=True)
    assert len(ElementTree.parse(tmp_path / "gate.xml").findall(".//testcase")) == 3
    assert "log" in (tmp_path / "gate.md").read_text("utf-8")
