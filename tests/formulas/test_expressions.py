import os
import subprocess
import sys

import numpy as np
import pytest

from scoreline.core.columns import Column
from scoreline.core.expressions import computed, parse
from tests.servers import ROOT


def test_fuzz():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "app"), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, ROOT / "tests/formulas/fuzz.py", "5000"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert 250 < int(done.stdout) < 4750


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + 1", [0, -3, -8]),
        ("a ** -1 / 2", [0.5, 0.25, 1 / 6]),
        ("(a > 1) - (a > 2)", [0, 1, 0]),
        ("1 < a <= 2 or not a != 3 and True", [0, 1, 1]),
        ("max(a, 2, 4 - a) + exp(0) * sqrt(abs(-4))", [5, 4, 5]),
        ("""where(a == 1, "it's", 'x`#') == 'x`#'""", [0, 1, 1]),
    ],
)
def test_forms(text, expected):
    found = computed(parse(text, "derive", in_rows=True), lambda _: Column(np.array([1, 2, 3])), "derive")
    assert found.astype(float) == pytest.approx(expected)
