"""Every request that the README and the docs show works, and gives the figures shown below it."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.servers import ROOT

ADDRESS = re.compile(r"(?:http://)?(?:127\.0\.0\.1|localhost):8000(?=/v1)")
BLOCK = re.compile(
    r"^```(?P<language>\w+)\n(?P<code>(?:(?!```).*\n)*)```\n"
    r"(?:\n(?:.*:\n\n)?```json\n(?P<reply>[^`]*)```|\n(?P<figures>\| (?:Rows|Metric) .*\n(?:\|.*\n)*))?",
    re.MULTILINE,
)
RUNNERS = {
    "sh": ["sh", "-e", "call.sh"],
    "python": [sys.executable, "call.py"],
    "js": ["node", "call.mjs"],
    "go": ["go", "run", "call.go"],
    "r": ["Rscript", "call.R"],
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CALLS = [
    pytest.param(page.name, block, id=f"{page.stem}-{block['language']}")
    for page in PAGES
    for block in BLOCK.finditer(page.read_text(encoding="utf-8"))
    if ADDRESS.search(block["code"])
]


@pytest.fixture(scope="module")
def example():
    return pd.read_csv(ROOT / "examples" / "predictions.csv")


def assert_shown(reply, shown):
    if isinstance(shown, dict):
        for key, part in shown.items():
            assert_shown(reply[key], part)
    elif isinstance(shown, list) and shown and isinstance(shown[0], dict | float):
        for record, part in zip(reply[: len(shown)], shown, strict=True):
            assert_shown(record, part)
    else:
        assert reply == (pytest.approx(shown, abs=5e-5) if isinstance(shown, float) else shown)


@pytest.mark.parametrize(("page", "block"), CALLS)
def test_request(server, example, tmp_path, page, block):
    command, shown = RUNNERS[block["language"]], json.loads(block["reply"] or "{}")
    if not shutil.which(program := "curl" if command[0] == "sh" else command[0]):
        pytest.skip(f"{program} is not installed")
    code = ADDRESS.sub(server.url, block["code"])
    (tmp_path / command[-1]).write_text(code if "status" in shown else code.replace("curl ", "curl --fail-with-body "))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "qrels.txt").write_text("q 0 a 1\nq 0 b 0\n")
    (tmp_path / "run.txt").write_text("q Q0 a 1 0.9 mine\nq Q0 b 2 0.1 mine\n")
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"no_proxy": "127.0.0.1"}, text=True)

    if shown:
        assert_shown(json.loads(printed), shown)
    numbers = [float(number) for number in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", printed)]
    for figure in re.findall(r"-?\d\.\d+", block["figures"] or ""):
        assert figure in {f"{number:.{len(figure.partition('.')[2])}f}" for number in numbers}
    for picture in (*tmp_path.glob("*.svg"), *tmp_path.glob("*.png")):
        assert picture.read_bytes()[1:4].decode().lower() == picture.suffix[1:]
    if page == "clients.md":
        expected = roc_auc_score(example.y_true, example.y_score) if "predictions.csv" in code else 0.75
        assert numbers[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_request_stands_outside_a_block_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert not ADDRESS.search(BLOCK.sub("", text))
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
