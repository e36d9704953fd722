import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from scripts.generate import ROOT, generated

SPEC = json.loads((ROOT / "openapi" / "openapi.json").read_text(encoding="utf-8"))
OPERATIONS = [(method, path, operation) for path, each in SPEC["paths"].items() for method, operation in each.items()]


def check(instance, schema):
    Draft202012Validator({**schema, "components": SPEC["components"]}).validate(instance)


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `make generated`."


def test_the_server_serves_the_same_document(client):
    assert client.get("/openapi.json").json() == SPEC


def test_every_query_parameter_has_a_description():
    assert not [name for name, parameter in SPEC["components"]["parameters"].items() if not parameter["description"]]


@pytest.mark.parametrize("fields", [{"y_true": 1}, {"y_score": [{}]}, {"zero_division": 2}, {"y_ture": [0]}])
def test_the_shapes_that_suit_generators_still_refuse_wrong_fields(fields):
    with pytest.raises(ValidationError):
        check(fields, {"$ref": "#/components/schemas/F1Request"})


def test_operation_ids_are_distinct():
    assert len({operation["operationId"] for _, _, operation in OPERATIONS}) == len(OPERATIONS)


@pytest.mark.parametrize(
    ("method", "path", "operation"), OPERATIONS, ids=[each[2]["operationId"] for each in OPERATIONS]
)
def test_every_example_works_and_its_reply_fits_the_schema(client, method, path, operation):
    for parameter in operation.get("parameters", ()):
        if parameter.get("in") == "path":
            example = parameter.get("example") or parameter["schema"]["examples"][0]
            path = path.replace(f"{{{parameter['name']}}}", example)
    body = None
    if method == "post":
        content = operation["requestBody"]["content"]["application/json"]
        body = content["example"]
        check(body, content["schema"])
    reply = client.request(method, path, json=body)
    assert reply.status_code == 200, reply.text
    media_type = reply.headers["content-type"].partition(";")[0]
    answer = operation["responses"]["200"]
    answer = SPEC["components"]["responses"][answer["$ref"].rpartition("/")[2]] if "$ref" in answer else answer
    described = answer["content"][media_type]
    if media_type == "application/json":
        check(reply.json(), described["schema"])
        assert reply.json().get("value", 0) is not None
