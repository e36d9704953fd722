import shutil

import numpy as np
import pytest

from benchmarks import report
from benchmarks.measuring import Row, Timing, agree_on_reply, cost, speed_up

CURVE = (np.array([0, 0.25, 0.5, 1]), np.array([np.inf, 0.8, 0.4, 0.1]))


def test_a_thinned_curve_agrees_with_the_whole():
    agree_on_reply({"curve": {"fpr": [0, 1], "threshold": [None, 0.1 + 1e-12]}}, CURVE)


@pytest.mark.parametrize(
    ("reply", "theirs"), [({"value": 0.5}, 0.500001), ({"value": None}, 0.5), ({"curve": {"fpr": [0, 0.3]}}, CURVE)]
)
def test_different_answers_fail(reply, theirs):
    with pytest.raises(AssertionError, match="Answers differ"):
        agree_on_reply(reply, theirs)


def test_the_page_shows_misses_and_keeps_a_suite_that_did_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "hardware", lambda: "Two cores.")
    page = shutil.copy(report.PAGE, tmp_path / "benchmarks.md")
    timings = shutil.copy(report.PAGE.with_name(report.ALL_FIGURES), tmp_path / report.ALL_FIGURES)
    slow = speed_up(Timing(1, None), Timing(3, None), "plain", 4)
    report.write([(Row("targets/auc-1m", "First", None), slow)], [], page)
    report.write([(Row("sweep/large/two", "Second", None), cost(3, 2, "its sibling", 2))], ["sweep/three"], page)
    text = page.read_text()
    assert "| First | plain | 1 s against 3 s | 3.00x | at least 4x (**missed**) |" in text
    assert "| Second | its sibling | 3 s against 2 s | 1.50x | at most 2x |" in timings.read_text()
    assert "These rows failed: sweep/three." in text
    assert "First" in page.with_suffix(".svg").read_text()
