"""Checks, searches and reports are refused for what they would really take, and for no more."""

import json

import numpy as np
import pytest
from scoreline.server.guards.capacity import Capacity

from scoreline.core.engine.results import Place
from scoreline.server.jobs.worker import work
from scoreline.server.settings import Settings
from tests.asking import answer, refusal, upload


class Unqueued(Place):
    """A server's limits, without its lanes."""

    def _make_room(self, cost):
        pass

    def checkpoint(self):
        pass

    def timed(self, kind, step):
        return step()


@pytest.fixture
def ask():
    token = work.supervisor.set(Unqueued(Capacity(Settings(memory_bytes=1 << 30))))
    yield lambda verb, **body: json.loads(answer(verb, "classification", upload(body)))
    work.supervisor.reset(token)


def scored(rows):
    chance = np.random.default_rng(0)
    return {"y_true": chance.integers(0, 2, rows), "y_score": chance.random(rows)}


def test_keys_count_towards_the_reply_of_a_check(ask):
    group_by = {"k" * 60_000: np.arange(20_000)}
    rules = [{"metric": "accuracy", "min": 0.5, "evidence": False}]
    problem = refusal(ask, "check", **scored(20_000), group_by=group_by, rules=rules)
    assert "values in nested JSON" in problem.detail


def test_a_search_of_many_narrow_columns_fits_a_small_server(ask):
    over = {f"flag{place}": (np.arange(200) + place) % 2 for place in range(110)}
    assert len(ask("search", **scored(200), over=over)["over"]) == 110


def test_a_report_leaves_out_a_search_that_the_memory_cannot_hold(ask):
    over = {f"site{place}": [f"s{row % 100}" for row in range(200)] for place in range(110)}
    assert refusal(ask, "search", **scored(200), over=over).status == 413
    report = ask("report", **scored(200), over=over, format="json")
    assert any("Left out the search" in each["message"] for each in report["warnings"])


@pytest.mark.parametrize("format", ["json", "html"])
def test_keys_count_towards_the_memory_of_a_report(ask, format):
    problem = refusal(ask, "report", **scored(2000), group_by={"k" * 60_000: np.arange(2000)}, format=format)
    assert (problem.status, "the keys of the groups" in problem.detail) == (413, True)
