import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import ROOT, environment

HERE = Path(__file__).parent
SPECIFICATION = ROOT / "openapi" / "openapi.json"

# Three of the four pairs are in order. At 0.5, precision is 1 and recall is 1/2.
AREA, F2 = 3 / 4, pytest.approx(5 * 0.5 / (4 + 0.5))


@pytest.fixture
def run(tmp_path):
    def run(*command):
        env = environment() | {"PYTHONPATH": str(tmp_path / "packages")}
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=180)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_a_typescript_client_compiles_and_scores_a_model(server, program, tmp_path, run):
    npm, node = program("npm"), program("node")
    shutil.copytree(HERE / "typescript", tmp_path, dirs_exist_ok=True)
    run(npm, "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
    run("node_modules/.bin/openapi-typescript", SPECIFICATION, "--output", "scoreline.ts")
    run("node_modules/.bin/tsc", "--strict", "--target", "es2022", "--module", "nodenext", "score.ts")
    assert json.loads(run(node, "score.js", server.url)) == {"area": AREA, "f2": F2, "code": "length_mismatch"}


def test_a_python_client_lacks_nothing_and_calls_every_operation(server, tmp_path, run):
    shutil.copytree(HERE / "python", tmp_path, dirs_exist_ok=True)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "packages", "-r", "requirements.txt")
    # The generator warns of each model, body or reply that it drops.
    options = ("--meta", "none", "--config", "config.json", "--output-path", "client", "--fail-on-warning")
    run(sys.executable, "-m", "openapi_python_client", "generate", "--path", SPECIFICATION, *options)
    assert json.loads(run(sys.executable, "score.py", server.url, SPECIFICATION)) == {
        "areas": [AREA] * 3,
        "f1": 1,
        "f2": F2,
        "level": 0.9,
        "sites": ["a", "b"],
        "code": "length_mismatch",
        "picture": "<svg",
        "failed": [],
    }
