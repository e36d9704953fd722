"""Pictures as a caller gets them, without a socket."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np

from tests.asking import answer, upload

SVG = "{http://www.w3.org/2000/svg}"


def picture(name, form, /, **body):
    return answer("plot", name, replace(upload(body), query=[("format", form)]))


def spec(name, /, **body):
    return json.loads(picture(name, "vega-lite", **body))


def svg(name, /, **body):
    return ElementTree.fromstring(picture(name, "svg", **body))


def texts(root):
    """What the picture says, with the lines of a title joined."""
    return [" ".join(node.itertext()) for node in root.iter(f"{SVG}text")]


def lines(root):
    """The corners of each drawn line, in pixels."""
    groups = (group for group in root.iter(f"{SVG}g") if "mark-line" in group.get("class", ""))
    return [
        np.array([point.split(",") for point in path.get("d")[1:].split("L")], dtype=float)
        for group in groups
        for path in group
    ]


def series(drawn):
    """Each series of a specification as named columns."""
    found = {}
    for row in drawn["datasets"]["points"]:
        for name, value in row.items():
            found.setdefault(row["series"], {}).setdefault(name, []).append(value)
    return found


def binary(rows=200, seed=0):
    chance = np.random.default_rng(seed)
    truth = chance.integers(2, size=rows)
    return {"y_true": truth, "y_score": 1 / (1 + np.exp(0.5 - truth - chance.normal(size=rows)))}


def multiclass(labels, rows=611):
    chance = np.random.default_rng(0)
    truth = np.arange(rows) % len(labels)
    odds = np.exp(chance.normal(size=(rows, len(labels))) + 2 * np.eye(len(labels))[truth])
    return {"y_true": [labels[code] for code in truth], "y_score": odds / odds.sum(1, keepdims=True), "labels": labels}
