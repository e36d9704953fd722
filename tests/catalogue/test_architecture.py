"""The steps of docs/architecture.md work as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def follow_the_steps(copy):
    """Each block of Python is added to the file that its first line names."""
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        path = copy / name
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("\n\n" * bool(file.tell()) + code)
    line, name = re.search(r"Add the line `(.+?)` to `MODULES` in `(.+?)`", PAGE).groups()
    path = copy / "app" / "scoreline" / name
    path.write_text(path.read_text(encoding="utf-8").replace("\n}\n", f"\n    {line}\n}}\n", 1), encoding="utf-8")


def test_the_new_metric_and_task_pass_their_oracles_and_laws(tmp_path):
    for folder in ("app", "tests", "benchmarks", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    follow_the_steps(tmp_path)
    files = [
        "catalogue/test_laws.py",
        "catalogue/test_names.py",
        "classification/test_oracles.py",
        "intervals/test_laws.py",
    ]
    chosen = ["-k", "ochiai or latency or late_rate or every_declared", *(f"tests/{name}" for name in files)]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "--tb=short", *chosen],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "app")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
    # Only metrics that have an interval are held to its laws.
    for name in ("ochiai", "late_rate"):
        assert re.search(rf"intervals.test_laws.py::\w+\[{name}\] PASSED", run.stdout)


def test_every_path_on_the_page_exists():
    package = ROOT / "app" / "scoreline"
    for path in re.findall(r"`([a-z_]+(?:/[a-z_]+)*(?:/[a-z_]+|\.py)(?:\.py)?)`", PAGE):
        assert any((base / path).exists() for base in (ROOT, package, package / "core" / "engine")), path
