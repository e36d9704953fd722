"""Seeded data for every task, in the shapes that people bring. Each function takes the number of rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = Callable[[int], dict[str, Any]]


def binary(rows: int) -> dict[str, Any]:
    chance = np.random.default_rng(0)
    truth = (chance.random(rows) < 0.3).astype(int)
    scores = 1 / (1 + np.exp(1 - 1.5 * truth - chance.normal(size=rows)))
    return {"y_true": truth, "y_pred": (scores >= 0.5).astype(int), "y_score": scores}


def labels(rows: int, classes: int) -> dict[str, Any]:
    chance, classes = np.random.default_rng(0), min(classes, rows // 4)
    truth = chance.integers(0, classes, rows)
    predicted = np.where(chance.random(rows) < 0.6, truth, chance.integers(0, classes, rows))
    truth[:classes] = predicted[:classes] = np.arange(classes)
    return {"y_true": truth, "y_pred": predicted, "average": "macro"}


def score_matrix(rows: int) -> dict[str, Any]:
    fields = labels(rows, 5)
    odds = np.exp(np.random.default_rng(1).normal(size=(rows, 5)) + np.eye(5)[fields["y_true"]])
    return {**fields, "y_score": odds / odds.sum(axis=1, keepdims=True)}


def multilabel(rows: int) -> dict[str, Any]:
    return {**{name: column.reshape(rows, 5) for name, column in binary(5 * rows).items()}, "average": "macro"}


def amounts(rows: int, outputs: tuple[int, ...] = ()) -> dict[str, Any]:
    chance = np.random.default_rng(0)
    truth = chance.lognormal(2, 0.5, (rows, *outputs)) + 1
    return {"y_true": truth, "y_pred": truth * chance.lognormal(0, 0.2, truth.shape)}


def forecasts(rows: int) -> dict[str, Any]:
    """Five quantiles, which also serve as an ensemble, and the interval between the outer two."""
    fields = amounts(rows)
    quantiles = fields["y_pred"][:, None] * [0.7, 0.9, 1, 1.1, 1.4]
    bounds = {"y_lower": quantiles[:, 0], "y_upper": quantiles[:, -1]}
    return {**fields, "y_pred": quantiles, **bounds, "quantiles": [0.05, 0.25, 0.5, 0.75, 0.95]}


def censored(rows: int, times: tuple[float, ...] = (4, 7)) -> dict[str, Any]:
    chance = np.random.default_rng(0)
    risk = chance.normal(size=rows)
    ends, leaves = chance.exponential(8 * np.exp(-risk)), chance.exponential(20, rows)
    survival = np.exp(-np.outer(np.exp(risk), times) / 8).squeeze()
    return {"duration": np.minimum(ends, leaves), "event": (ends <= leaves) * 1, "y_score": risk, "y_pred": survival}


def rated(rows: int) -> dict[str, Any]:
    chance = np.random.default_rng(0)
    return {"ratings": (chance.integers(1, 6, (rows, 1)) + chance.integers(-1, 2, (rows, 3))).clip(1, 5)}


def battles(rows: int) -> dict[str, Any]:
    chance = np.random.default_rng(0)
    first = chance.integers(8, size=rows)
    second = (first + chance.integers(1, 8, rows)) % 8
    winner = np.where(chance.logistic(size=rows) < (first - second) / 4, first, second)
    return {"model_a": first, "model_b": second, "winner": winner}


def sample(rows: int) -> dict[str, Any]:
    return {"x": amounts(rows)["y_true"], "y": binary(rows)["y_score"]}


def attempts(rows: int) -> dict[str, Any]:
    return {"x": binary(rows)["y_true"], "unit": np.arange(rows) // 20}


def ranked(rows: int, width: int = 100, top_grade: int = 1) -> dict[str, Any]:
    """`rows` counts items. Scores within a query differ even in single precision, which trec_eval computes in."""
    chance, width = np.random.default_rng(0), min(width, rows // 10)
    shape = rows // width, width
    grades = (chance.random(shape) < 0.1) * chance.integers(1, top_grade + 1, shape)
    grades[:, :2] = top_grade, 0
    ranks = (chance.normal(size=shape) + grades).argsort(axis=1).argsort(axis=1)
    return {"y_true": grades, "y_score": (ranks + chance.random(shape) / 2) / width}


def ranked_rows(rows: int) -> dict[str, Any]:
    fields = ranked(rows)
    order = np.random.default_rng(1).permutation(rows)
    queries = np.char.add("q", (order // fields["y_true"].shape[1]).astype(str))
    return {
        **{name: matrix.ravel()[order] for name, matrix in fields.items()},
        "query_id": queries,
        "item_id": order % 997,
    }


def retrieved(rows: int) -> dict[str, Any]:
    fields = ranked(rows, top_grade=3)
    qrels, run = {}, {}
    for query, (grades, scores) in enumerate(zip(fields["y_true"].tolist(), fields["y_score"].tolist(), strict=True)):
        documents = [f"d{(query * 7919 + place * 104_729) % 5_000_011}" for place in range(len(grades))]
        qrels[f"q{query}"] = {document: grade for document, grade in zip(documents, grades, strict=True) if grade}
        run[f"q{query}"] = dict(zip(documents, scores, strict=True))
    return {"qrels": qrels, "run": run}


def clustered(rows: int, clusters: int = 10, width: int = 4) -> dict[str, Any]:
    fields, chance = labels(rows, clusters), np.random.default_rng(1)
    features = chance.normal(size=(clusters, width))[fields["y_pred"]] + chance.normal(size=(rows, width))
    return {"y_true": fields["y_true"], "y_pred": fields["y_pred"], "features": features}


def biclusters(rows: int) -> dict[str, Any]:
    """Each set has `rows` memberships."""
    marks = np.random.default_rng(0).integers(0, 2, (2, 2, 5, rows // 10))
    marks[..., 0] = 1
    return {name: {"rows": each[0], "columns": each[1]} for name, each in zip("ab", marks, strict=True)}


def weighted(shape: Shape, rows: int) -> dict[str, Any]:
    fields = shape(rows)
    return {**fields, "sample_weight": np.random.default_rng(2).random(len(next(iter(fields.values())))) + 0.1}


def tied(shape: Shape, rows: int) -> dict[str, Any]:
    fields = shape(rows)
    return {name: np.round(column, 1) if column.dtype.kind == "f" else column for name, column in fields.items()}


def ascending(shape: Shape, by: str, rows: int) -> dict[str, Any]:
    fields = shape(rows)
    order = fields[by].argsort()
    return {name: np.take_along_axis(column, order, -1) for name, column in fields.items()}


def named(shape: Shape, rows: int) -> dict[str, Any]:
    fields = shape(rows)
    names = np.char.add("class ", np.arange(fields["y_true"].max() + 1).astype(str))
    texts = {name: names[fields[name]] for name in ("y_true", "y_pred")}
    return {**fields, **texts, **({"pos_label": "class 1"} if len(names) == 2 else {})}


def variants(shape: Shape, ordered_by: str | None = None) -> dict[str, Shape]:
    ordered = {"ties": partial(tied, shape), "sorted": partial(ascending, shape, ordered_by)} if ordered_by else {}
    return {"usual": shape, "indented": shape, "weights": partial(weighted, shape), **ordered}


SHAPES: dict[str, dict[str, Shape]] = {
    "classification": {
        **variants(binary, "y_score"),
        "strings": partial(named, binary),
        "1000-classes": partial(labels, classes=1000),
        "matrix": score_matrix,
        "multilabel": multilabel,
    },
    "regression": {**variants(amounts, "y_true"), "matrix": partial(amounts, outputs=(3,)), "quantiles": forecasts},
    "ranking": {**variants(ranked, "y_score"), "query-ids": ranked_rows, "run": retrieved},
    "clustering": {
        **variants(clustered),
        "strings": partial(named, clustered),
        "1000-classes": partial(clustered, clusters=1000),
        "biclusters": biclusters,
    },
    "statistics": {**variants(sample, "x"), "attempts": attempts},
    "drift": variants(sample, "x"),
    "agreement": variants(rated),
    "preference": variants(battles),
    "survival": {**variants(censored), "ties": partial(tied, censored), "one-time": partial(censored, times=(4,))},
}
