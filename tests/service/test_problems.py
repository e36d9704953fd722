from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scoreline.core.errors import Invalid
from scoreline.server.problems import problem_from, problem_response
from tests.service.harness import assert_problem


class Interval(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    level: float = Field(0.95, lt=1)
    method: Literal["wilson", "delong"] = "wilson"


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    name: str
    interval: bool | Interval = False
    entries: list[str | Interval] = []
    label: int | str = 0


@pytest.mark.parametrize(
    ("fields", "field", "detail"),
    [
        ({"name": None}, "name", "name should be a string, not null."),
        ({"name": [0] * 100_000}, "name", "name should be a string, not a list."),
        ({"interval": {"level": 95}}, "interval.level", "interval.level should be less than 1, not 95."),
        ({"interval": {"Level": 1}}, "interval.Level", "interval.Level is not a known field."),
        ({"interval": "yes"}, "interval", "interval should be true or false or an object, not 'yes'."),
        ({"label": 0.5}, "label", "label should be a whole number or a string, not 0.5."),
        (
            {"entries": ["f1", {"method": "z"}, 3]},
            "entries[1].method",
            "entries[1].method should be 'wilson' or 'delong', not 'z'.",
        ),
    ],
)
def test_a_validation_error_names_the_field_in_plain_words(fields, field, detail):
    with pytest.raises(ValidationError) as raised:
        Order.model_validate({"name": "a"} | fields)
    problem = problem_from(raised.value)
    assert (problem.status, problem.field, problem.detail) == (422, field, detail)


@pytest.mark.parametrize("letter", ["x", '"', "\x00", "\ud800", "\U0001f600"], ids=ascii)
def test_no_text_makes_a_long_or_unwritable_document(letter):
    assert len(problem_response(Invalid("code", letter * 10_000, letter * 10_000), {}).body) < 4096


def test_the_routers_own_errors_are_problem_documents(tight):
    assert_problem(tight.client.get("/nowhere"), 404, "not_found")
    reply = tight.client.post("/metrics")
    assert "GET" in assert_problem(reply, 405, "method_not_allowed")["detail"]
    assert "GET" in reply.headers["allow"]


@pytest.mark.parametrize(("path", "allowed"), [("/v1/metrics/f1", "GET, POST"), ("/healthz", "GET, HEAD")])
def test_allow_names_every_method_of_the_path(tight, path, allowed):
    assert tight.client.delete(path).headers["allow"] == allowed


@pytest.mark.parametrize("wanted", ["bytes=999999999-", "some"])
def test_a_bad_range_of_a_file_is_no_error(tight, wanted):
    assert tight.client.get("/docs", headers={"range": wanted}).content == tight.client.get("/docs").content
