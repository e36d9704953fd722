import numpy as np
import pytest

from tests.asking import ask_many, codes
from tests.datasets.support import TINY, many, scatter


@pytest.mark.parametrize(("other", "warned"), [("North", True), ("north ", True), ("south", False)])
def test_groups_that_are_spelled_nearly_alike_get_a_warning(other, warned):
    reply = ask_many("statistics", x=[1, 2, 3], group_by={"region": ["north", other, None]}, metrics=["mean"])
    assert (len(reply["groups"]), codes(reply)) == (3, ["similar_groups"] * warned)


@pytest.mark.parametrize("is_source", [False, True])
def test_the_histograms_of_groups_have_the_bins_of_all_the_rows(is_source, tmp_path):
    site = np.arange(90) % 3
    x = np.random.default_rng(0).normal(site * 3, 1 + site)
    if is_source:
        scatter(tmp_path, {"x": x, "site": site})
        reply = many("statistics", tmp_path, TINY, group_by="site", metrics=["histogram"])
    else:
        reply = ask_many("statistics", x=x, group_by={"site": site}, metrics=["histogram"])
    edges = np.histogram_bin_edges(x, 10)
    for number, group in enumerate(reply["groups"]):
        result = group["metrics"]["histogram"]
        assert result["table"]["low"] == pytest.approx(edges[:-1])
        assert result["table"]["count"] == np.histogram(x[site == number], edges)[0].tolist()
        assert result["options"]["bins"] == 10
