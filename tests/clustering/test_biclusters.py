import numpy as np
import pytest

from tests.asking import ask, ask_many, assert_matches, refusal
from tests.clustering.oracles import ORACLES

ONE = {"rows": [[1, 0]], "columns": [[True, True, False]]}


@pytest.mark.parametrize("sizes", [(1, 1), (3, 5), (6, 2)])
def test_consensus_agrees_with_scikit_learn(sizes):
    rng = np.random.default_rng(0)
    sets = {
        name: {"rows": rng.random((size, 3000)) < 0.4, "columns": rng.integers(0, 2, (size, 20))}
        for name, size in zip("ab", sizes, strict=True)
    }
    assert_matches(ask("consensus", **sets), ORACLES["consensus"](sets))
    assert_matches(ask_many("clustering", **sets)["metrics"]["consensus"], ORACLES["consensus"](sets))


def test_two_empty_biclusters_have_no_similarity():
    empty = {**ONE, "rows": [[0, 0]]}
    assert ask("consensus", a=empty, b=ONE)["value"] == 0
    assert ask("consensus", a=empty, b=empty)["value"] is None


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"b": None}, "b"),
        ({"b": [[1], [1]]}, "b"),
        ({"b": {**ONE, "rows": [[0, 2]]}}, "b.rows"),
        ({"b": {**ONE, "rows": [[0, "1"]]}}, "b.rows"),
        ({"b": {**ONE, "rows": [1, 0]}}, "b.rows"),
        ({"b": {**ONE, "rows": [[1, 0, 0]]}}, "b.rows"),
        ({"b": {**ONE, "rows": [[1, 0], [0, 1]]}}, "b.columns"),
        ({"count": [1, 2]}, "count"),
        ({"sample_weight": [1, 2]}, "sample_weight"),
    ],
)
def test_bad_biclusters_are_refused(change, field):
    assert refusal(ask, "consensus", **{"a": ONE, "b": ONE, **change}).field == field
