import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.servers import ROOT


def test_a_generated_client_compiles_and_scores_a_model(server, program, tmp_path):
    npm, node = program("npm"), program("node")
    shutil.copytree(Path(__file__).parent / "typescript", tmp_path, dirs_exist_ok=True)

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(npm, "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
    run("node_modules/.bin/openapi-typescript", ROOT / "openapi" / "openapi.json", "--output", "scoreline.ts")
    run("node_modules/.bin/tsc", "--strict", "--target", "es2022", "--module", "nodenext", "score.ts")

    # Three of the four pairs are in order. At 0.5, precision is 1 and recall is 1/2.
    expected = {"area": 3 / 4, "f2": pytest.approx(5 * 0.5 / (4 + 0.5)), "code": "length_mismatch"}
    assert json.loads(run(node, "score.js", server.url)) == expected
