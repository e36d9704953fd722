"""Recognises a table with a row for each model and case, whose rows would count as fresh evidence if pooled."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from scoreline.core.arrays import Ints, kinds
from scoreline.core.columns import Column
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice, quote, quote_some
from scoreline.core.limits import MODELS
from scoreline.core.names import vocabulary, words
from scoreline.schemas.report import ModelReportRequest

MODEL = vocabulary("model method algorithm algo estimator classifier learner system variant")
BESIDE_MODEL = vocabulary("name id type version")
"""With any other word, as in `car_model` or `payment_method`, the column is a feature."""

MOST_KEYS, MOST_TRIED = 3, 6
FEWEST_ROWS_A_CASE = 1.5
POSITION = "position"


class Long(NamedTuple):
    model_by: str
    pair_by: dict[str, Column]


def long_layout(columns: Mapping[str, Column], shared: Sequence[Column]) -> Long | None:
    """The name says which column may hold the models. The cases must then recur, with the same `shared` values."""
    flat = {name: column for name, column in columns.items() if column.is_flat}
    for name, column in flat.items():
        if not MODEL.intersection(words(name)) or set(words(name)) - MODEL - BESIDE_MODEL:
            continue
        if any(len(each) != len(column) for each in (*flat.values(), *shared)):
            return None
        names, models = column.factors
        if column.missing is not None or not 1 < len(names) <= MODELS.most:
            continue
        same, refuted = [each.values for each in shared if each.is_flat], list[set[str]]()
        for keys in _keys({other: each for other, each in flat.items() if other != name}, models, same):
            # That a column agrees says nothing if it never varies, or is itself a key.
            is_telling = any(each.values.size and each.varies and each not in keys.values() for each in shared)
            if not is_telling or any(each <= keys.keys() for each in refuted):
                continue
            firsts, cases = kinds(*(each.values for each in keys.values()))
            if len(cases) >= FEWEST_ROWS_A_CASE * len(firsts) and len(kinds(cases, models)[0]) == len(cases):
                if all(_are_equal(each, each.take(firsts[cases])) for each in shared):
                    return Long(name, keys)
                # A further key would only set apart the rows that disagree.
                refuted.append(set(keys))
    return None


def _are_equal(one: Column, other: Column) -> bool:
    return np.array_equal(one.values, other.values, equal_nan=True)


def _keys(columns: Mapping[str, Column], models: Ints, same: Sequence[Any]) -> Iterator[dict[str, Column]]:
    """Few columns before many, and last of all the order of each model's rows."""
    usable = (name for name, each in columns.items() if each.missing is None and each.values.dtype.kind != "f")
    sizes = {name: len(columns[name].factors[0]) for name in usable}
    recurring = [name for name, size in sizes.items() if size > 1 and size * FEWEST_ROWS_A_CASE <= len(models)]
    tried, rows = sorted(recurring, key=lambda name: -sizes[name])[:MOST_TRIED], np.bincount(models)
    for count in range(1, MOST_KEYS + 1):
        for names in combinations(tried, count):
            if np.prod([float(sizes[name]) for name in names]) >= rows.max():
                yield {name: columns[name] for name in names}
    # Two samples that are sorted by class agree row by row without being the same cases.
    changes = (np.count_nonzero(np.diff(each[models == 0])) >= len(np.unique(each)) for each in same)
    if rows.min() == rows.max() and any(changes):
        places = np.empty(len(models), np.int64)
        places[np.argsort(models, kind="stable")] = np.arange(len(models)) % rows[0]
        yield {POSITION: Column(places)}


def with_models(task: Task, body: ModelReportRequest) -> tuple[ModelReportRequest, list[Notice]]:
    """The request that compares the models in its table, if it holds several and does not say so."""
    if not body.over or body.model_fields_set & {"models", "model_by", "pair_by"} or "qrels" in body.model_fields_set:
        return body, []
    sent = {name: each for name, each in body.inputs().items() if isinstance(each, Column)}
    shared = [each for name, each in sent.items() if name not in {*task.fields.predictions, *task.rows.unaligned}]
    read = {each.headers[0]: each for each in shared if each.headers}
    if (long := long_layout({**read, **body.over}, shared)) is None or long.model_by not in body.over:
        return body, []
    said = f"The table has a row for each {quote(long.model_by)} and {quote_some(long.pair_by)}"
    if long.model_by in (body.group_by or ()):
        message = f"{said}, so the figures of all the rows pool the models, and seem surer than they are."
        return body, [Notice("long_table", f"{message} To compare them, do not slice by that column.")]
    over = {name: each for name, each in body.over.items() if name not in (long.model_by, *long.pair_by)}
    fields: dict[str, Any] = {"model_by": body.over[long.model_by], "pair_by": long.pair_by, "over": over}
    if long.model_by in (reference := getattr(body, "reference", None) or {}).get("over", ()):
        fields["reference"] = {**reference, "model_by": reference["over"][long.model_by]}
    message = f"{said}, so its models are compared."
    if len(long.pair_by) > 1 and "unit" not in sent:
        message += " Each row of a model counts as a case of its own. If some are repeats of one, send unit."
    return body.model_copy(update=fields), [Notice("long_table", message)]
