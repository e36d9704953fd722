import numpy as np
import pytest

from scoreline.core.pairs import Pairs, earlier_and_lower, stable_order


@pytest.mark.parametrize("size", [1, 2, 33, 64, 65, 300, 1100])
@pytest.mark.parametrize("levels", [2, 40, 10**9])
def test_each_row_has_its_pairs_as_forming_them_all_gives(size, levels):
    rng = np.random.default_rng(size)
    first, second = rng.integers(-levels, levels, (2, size)) / 7
    pairs = Pairs.of(first, second)
    for view, sign in ((pairs, 1), (pairs.mirrored(), -1)):
        lower = sign * first[:, None] < sign * first
        agreement = lower * np.sign(sign * (second - second[:, None]))
        for weights in (None, rng.random(size), rng.random((3, size))):
            each = np.ones(size) if weights is None else weights
            np.testing.assert_allclose(view.below(weights), [each @ agreement, each @ lower], atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_permutation_that_fills_many_blocks(weighted):
    rng = np.random.default_rng(0)
    ranks, weights = rng.permutation(70_001), rng.integers(1, 5, 70_001) if weighted else np.ones(70_001)
    found = earlier_and_lower(ranks, weights.astype(float) if weighted else None)
    for item in [0, 70_000, *rng.integers(70_001, size=200)]:
        assert found[item] == weights[:item][ranks[:item] < ranks[item]].sum()


def test_values_that_differ_in_their_last_bit_are_not_tied():
    rng = np.random.default_rng(0)
    values = rng.choice([1.0, -1.0, 0.0, -0.0, 5e-324], 3000) * (1 + rng.integers(0, 50, 3000) * 2.0**-52)
    order, starts = stable_order(values)
    assert order.tolist() == np.argsort(values, kind="stable").tolist()
    assert values[order[starts]].tolist() == np.unique(values).tolist()
