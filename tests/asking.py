"""Requests that take the server's whole path, from bytes to the reply, without a socket."""

import json

import numpy as np
import pytest

from scoreline.readers.upload import Upload
from scoreline.server.problems import problem_from
from scoreline.service.steps import NO_FILES, prepare
from scoreline.service.verbs import VERBS


def upload(body):
    return Upload(json.dumps(body, default=lambda array: array.tolist()).encode(), "application/json", "", (), 1 << 28)


def answer(verb, subject, sent, backend=NO_FILES):
    """The bytes of a verb's reply to an upload."""
    return prepare(VERBS[verb], VERBS[verb].find(subject), sent, backend).reply().content


def ask(name, /, **body):
    """The reply of POST /v1/metrics/{name}."""
    return json.loads(answer("metric", name, upload(body)))


def ask_many(task, /, **body):
    """The reply of POST /v1/evaluate/{task}."""
    return json.loads(answer("evaluate", task, upload(body)))


def ask_comparison(task, /, **body):
    """The reply of POST /v1/compare/{task}."""
    return json.loads(answer("compare", task, upload(body)))


def refusal(asking, name, /, **body):
    """The problem document that the request gets."""
    with pytest.raises(Exception) as raised:  # noqa: PT011
        asking(name, **body)
    problem = problem_from(raised.value)
    if problem.status == 500:
        raise raised.value
    return problem


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def assert_matches(got, want, where="", rel=1e-9):
    """Everything in `want` is in `got`, numbers to 1e-9, and null for NaN or infinity."""
    if isinstance(want, dict):
        for key, part in want.items():
            assert_matches(got[key], part, f"{where}/{key}", rel)
    elif isinstance(want, list | tuple) or np.ndim(want):
        assert len(got) == len(want), f"{where}: {got} is not {want}"
        for place, (left, right) in enumerate(zip(got, want, strict=True)):
            assert_matches(left, right, f"{where}/{place}", rel)
    elif isinstance(want, str):
        assert got == want, where
    elif want is None or not np.isfinite(float(want)):
        assert got is None, f"{where}: {got} is not null"
    else:
        assert got == pytest.approx(float(want), rel=rel, abs=1e-12), f"{where}: {got} is not {want}"
