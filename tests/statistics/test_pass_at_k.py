import numpy as np
import pytest

from tests.asking import ask, ask_many, assert_matches, codes, refusal
from tests.statistics.oracles import pass_at_k


@pytest.mark.parametrize(("samples", "k"), [(5, 1), (5, 3), (5, 5), (200, 100), (200, 150)])
def test_it_agrees_with_exact_binomials(samples, k):
    rng = np.random.default_rng(k)
    unit = rng.permutation(np.arange(12).repeat(samples + rng.integers(0, 4, 12)))
    x = (rng.random(len(unit)) < (rng.random(12) / k)[unit]) * 1
    assert_matches(ask(f"pass@{k}", x=x, unit=unit)["value"], pass_at_k(x, unit, k))


def test_a_count_is_more_samples_of_its_question():
    reply = ask("pass@2", x=[1, 0, 0], unit=["a", "a", "b"], count=[1, 3, 2])
    assert reply["value"] == pytest.approx((1 - 3 / 6 + 0) / 2)


def test_groups_that_share_questions_keep_their_own_samples():
    body = {"x": [1, 0, 0, 0, 0, 0, 0, 0], "unit": [1, 1, 2, 2] * 2, "group_by": {"model": [0] * 4 + [1] * 4}}
    reply = ask_many("statistics", **body, metrics=["pass@2"])
    assert [group["metrics"]["pass@2"]["value"] for group in reply["groups"]] == [0.5, 0]


def test_what_it_cannot_estimate():
    reply = ask("pass@3", x=[1, 0, 1, 1, 0], unit=[1, 1, 1, 2, 2])
    assert (reply["value"], codes(reply)) == (None, ["undefined"])
    assert refusal(ask, "pass@1", x=[1, 0]).field == "unit"
    assert refusal(ask, "pass@1", x=[1, 0.5], unit=[1, 1]).index == 1
