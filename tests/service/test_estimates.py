import unicodedata

import numpy as np
import pytest

from benchmarks.estimates.cases import cases
from benchmarks.estimates.measuring import Recorder
from scoreline.core import work
from scoreline.core.errors import Invalid
from scoreline.core.estimates.scoring import estimate
from scoreline.server.guards.capacity import QUICK
from scoreline.server.settings import Settings
from tests.asking import ask_many
from tests.service.harness import assert_problem

RNG = np.random.default_rng(0)
BINARY = {"y_true": [0, 1] * 1000, "y_score": RNG.random(2000).tolist()}
MANY = {name: column * 50 for name, column in BINARY.items()}
POINTS = {"features": RNG.random((2000, 2)).tolist(), "y_pred": [0, 1] * 1000, "metrics": ["silhouette"]}
BOOTSTRAP = {"interval": {"method": "bootstrap", "resamples": 100_000}}


class Estimated(Exception):
    pass


class Estimator(Recorder):
    def admit(self, workload):
        raise Estimated(estimate(workload))


def cost(task, **body):
    token = work.supervisor.set(Estimator())
    try:
        with pytest.raises(Estimated) as stop:
            ask_many(task, **body)
    finally:
        work.supervisor.reset(token)
    return stop.value.args[0]


@pytest.mark.parametrize(
    ("task", "body", "words"),
    [
        ("classification", MANY | BOOTSTRAP | {"group_by": {"g": [*range(1000)] * 100}}, "in 1,000 groups"),
        ("clustering", POINTS | BOOTSTRAP, "1 metric on 2,000 rows"),
        ("classification", BINARY | {"count": [10**9] * 2000, "permutation_test": True}, "permutation_test"),
    ],
)
def test_too_much_work_is_refused_before_it_starts(client, task, body, words):
    problem = assert_problem(client.post(f"/v1/evaluate/{task}", json=body), 422, "limit_exceeded")
    assert "seconds of estimated work" in problem["detail"]
    assert words in problem["detail"]


def test_few_rows_with_many_outputs_are_not_quick():
    wide = {name: RNG.random((3, 10_000)) for name in ("y_true", "y_pred")}
    assert not cost("regression", **wide, metrics="mean_absolute_error", **BOOTSTRAP).within(QUICK)
    assert cost("regression", **wide, metrics="mean_absolute_error").within(QUICK)


def test_intervals_in_many_groups_of_ten_classes_are_within_the_limit():
    labels = {name: RNG.integers(10, size=150_000) for name in ("y_true", "y_pred")}
    found = cost("classification", **labels, group_by={"g": np.arange(150_000) % 3000}, interval=True)
    assert QUICK.seconds < found.seconds < Settings().max_work_seconds


def test_every_case_of_the_benchmark_has_a_finite_estimate():
    """Each metric's declared growth is called on each shape of data, with groups and every analysis."""
    found, token = {}, work.supervisor.set(Estimator())
    for case in (each for each in cases() if not each.name.startswith(("format", "report"))):
        try:
            case.prepared(case.upload(200)).reply()
        except Estimated as stop:
            found[case.name] = stop.args[0]
        except Invalid:
            continue
    work.supervisor.reset(token)
    assert not [name for name, each in found.items() if not (0 < each.seconds < np.inf and 0 < each.memory < np.inf)]
    assert {"roc_auc", "silhouette", "consensus", "ndcg", "regression"} <= {name.split("/")[1] for name in found}


def test_a_label_of_heaped_accents_is_never_normalised_whole(monkeypatch):
    """That takes quadratic time with the interpreter held, which no estimate foresees and no checkpoint stops."""
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, text: lengths.append((form, len(text))) or normalize(form, text)
    )
    label = "a" + "\u0301" * 2000 + "\u0316" * 2000
    assert ask_many("classification", y_true=[label, "b"], y_pred=["b", "b"])["metrics"]["accuracy"]["value"] == 0.5
    assert {form for form, _ in lengths} == {"NFC", "NFKC"}
    assert max(length for _, length in lengths) <= 256
