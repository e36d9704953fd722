"""No column or option is accepted and then ignored in silence."""

from itertools import product
from typing import get_args

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from scoreline.core.catalogue import METRICS, TASKS
from scoreline.core.errors import Invalid
from scoreline.schemas.requests import evaluate_request, example_of
from scoreline.schemas.tasks import options_model
from tests.asking import ask, ask_many, codes
from tests.catalogue.shapes import ROWS, request_for, shapes, shapes_of

each_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
LINKS = {"unit": np.arange(ROWS) // 3, "time": np.arange(ROWS) // 2}
"""Weights and counts have laws of their own."""

TRIED = [True, False, 0, 1, 2, 3, 0.25, 0.5, 0.999, 1e-9, "recall", {"recall": 0.9}]
TRIED += [[0.25, 0.75], [3, 5], [1, 2, 3], ["a", "b"], [[0, 1], [5, 0]]]
WITHOUT_EFFECT = {"ndcg": {"log_base"}, "consensus": {"similarity"}}
"""A base cancels in a ratio, and `similarity` has only one value."""


def outcome(metric, body):
    """The reply without the echo of the options; None for a refusal."""
    try:
        reply = ask(metric.name, **body)
    except Invalid:
        return None
    return {name: part for name, part in reply.items() if name != "options"}


def bodies(metric):
    found = ({**metric.example_options, **columns} for seed in range(2) for columns in shapes_of(metric, seed))
    return [(body, reply) for body in (*found, example_of(metric)) if (reply := outcome(metric, body))]


def of_rows(metric):
    return [(body, reply) for body, reply in bodies(metric) if reply["n"] == ROWS]


@each_metric
def test_a_further_column_changes_the_reply_or_is_warned_of_and_never_both(metric):
    others = {name: column for columns in shapes(metric.task, 5) for name, column in columns.items()}
    for name, column in (others | LINKS).items():
        tried = [
            (reply, outcome(metric, {**body, name: column})) for body, reply in of_rows(metric) if name not in body
        ]
        warned = [(before, after) for before, after in tried if after and "unused_column" in codes(after)]
        assert not tried or name in metric.columns or any(before != after for before, after in tried), name
        assert all(before.get("value") == after.get("value") for before, after in warned), name


@each_metric
@pytest.mark.parametrize("name", ["unit", "time"])
def test_links_move_an_interval(metric, name):
    for body, _ in of_rows(metric)[:1] if metric.interval else ():
        plain, linked = (outcome(metric, {**body, **links, "interval": True}) for links in ({}, {name: LINKS[name]}))
        assert "unit" in body or plain != linked


def values_of(metric, name):
    field = options_model(metric).model_fields[name]
    return [each for each in (*words(field.annotation), *TRIED) if is_valid(field, each)]


def hard_bodies(metric):
    """Many options matter only on ties or undefined values, so each column in turn is rounded or made constant."""
    for body, _ in bodies(metric):
        yield body
        for name in metric.columns:
            if isinstance(column := body.get(name), np.ndarray):
                yield from ({**body, name: each} for each in (column // 2 * 2, column * 0, column * 0 + 1))


def has_effect(metric, name):
    """Under the defaults, or else beside some value of one other option."""
    beside = [{other: value} for other in metric.options if other != name for value in values_of(metric, other)]
    for others, body in product([{}, *beside], hard_bodies(metric)):
        plain = outcome(metric, body | others)
        if plain and any(outcome(metric, body | others | {name: each}) != plain for each in values_of(metric, name)):
            return True
    return False


@each_metric
def test_every_option_can_change_the_reply(metric):
    assert {name for name in metric.options if not has_effect(metric, name)} == WITHOUT_EFFECT.get(metric.name, set())


@pytest.mark.parametrize("task", TASKS)
def test_an_option_at_the_top_that_no_metric_has_is_warned_of(task):
    for name in TASKS[task].fields.shared_options:
        schema = evaluate_request(TASKS[task]).model_fields[name]
        value = next(each for each in (*words(schema.annotation), 1, 0.5, True, [0.5]) if is_valid(schema, each))
        for metric in [metric for metric in TASKS[task].metrics if name not in metric.options][:1]:
            reply = ask_many(task, **shapes_of(metric, 0)[0], **request_for([metric]), **{name: value})
            assert "unused_option" in codes(reply), name


def words(annotation):
    return (
        [annotation] if isinstance(annotation, str) else [word for each in get_args(annotation) for word in words(each)]
    )


def is_valid(field, value):
    try:
        return TypeAdapter(field.rebuild_annotation()).validate_python(value, strict=True) is not None
    except (ValidationError, Invalid):
        return False
