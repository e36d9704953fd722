"""Every call of the Python package or the command that the docs show works, and prints what is shown below it."""

import os
import re
import subprocess
import sys

import pytest

from tests.servers import ROOT

BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>(?:(?!```).*\n)*)```\n(?:\n```text\n(?P<printed>(?:(?!```).*\n)*)```)?",
    re.MULTILINE,
)
IS_LOCAL = re.compile(r"^(import scoreline$|scoreline (?!serve)\w+ .*examples/)", re.MULTILINE)
EXAMPLES = [
    pytest.param(block, id=f"{page.stem}-{block['language']}")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if page.stem != "monitoring"
    for block in BLOCK.finditer(page.read_text(encoding="utf-8"))
    if IS_LOCAL.search(block["code"])
]
COMMAND = f'scoreline() {{ "{sys.executable}" -m scoreline "$@"; }}\n'


@pytest.mark.parametrize("block", EXAMPLES)
def test_example(tmp_path, block):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    is_python, printed = block["language"] == "python", block["printed"]
    command = [sys.executable, "-c", block["code"]] if is_python else ["sh", "-ec", COMMAND + block["code"]]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "app"), "PYTHONWARNINGS": "ignore:position_bias"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (int("Not passed" in (printed or "")), "")
    assert printed in (None, done.stdout)
