"""No 500 and no reply off its schema. FUZZ_EXAMPLES=200 tries every operation at length."""

import json
import os
import random

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.servers import ROOT

DOCUMENT = json.loads((ROOT / "openapi" / "openapi.json").read_text())
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))


def reply_is_documented(context, response, case):
    """A reply that is JSON by default names its other types in words, so that generated clients keep one type."""
    kind = response.headers.get("content-type", [""])[0].partition(";")[0]
    name = DOCUMENT["paths"][case.path][case.method.lower()]["responses"]["200"].get("$ref", "").rpartition("/")[2]
    asked = (case.query or {}).get("format")
    in_words = DOCUMENT["components"]["responses"][name]["description"] if name else ""
    is_other = (asked in ("rows", "vega-lite") and kind == "application/json") or f"`{kind}`" in in_words
    if response.status_code == 200 and asked and is_other:
        return
    content_type_conformance(context, response, case)
    response_schema_conformance(context, response, case)


CHECKS = [not_a_server_error, status_code_conformance, reply_is_documented]


def chosen_operations():
    """The operations of single metrics share their code, so the short run takes a few of them and all the others."""
    operations = [(path, method) for path, methods in DOCUMENT["paths"].items() for method in methods]
    metrics = [one for one in operations if one[0].startswith(("/v1/metrics/", "/v1/plots/")) and "{" not in one[0]]
    left_out = [] if EXAMPLES else random.Random(0).sample(metrics, len(metrics) - 5)
    return [one for one in operations if one not in left_out]


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(DOCUMENT)


@pytest.mark.parametrize(("path", "method"), chosen_operations())
def test_generated_requests_get_documented_replies(schema, server, path, method):
    operation = schema[path][method]
    content = DOCUMENT["paths"][path][method].get("requestBody", {}).get("content", {})
    example = content.get("application/json", {}).get("example")

    @seed(0)
    @settings(
        max_examples=EXAMPLES or 6,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
    def check(case):
        case.call_and_validate(base_url=server.url, checks=CHECKS)
        if isinstance(example, dict):
            # Random columns are nearly always refused, so each random option is also tried alone on good ones.
            options = case.body if isinstance(case.body, dict) and case.media_type == "application/json" else {}
            variants = [{"body": example | {name: value}} for name, value in options.items()]
            variants += [{"body": example, "query": {name: value}} for name, value in (case.query or {}).items()]
            for variant in variants:
                alone = operation.Case(path_parameters=case.path_parameters, media_type="application/json", **variant)
                alone.call_and_validate(base_url=server.url, checks=CHECKS)

    check()
