"""Pictures as a caller gets them, without a socket."""

import json
import re
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution
from urllib.parse import quote
from xml.etree import ElementTree

import jsonschema_rs
import numpy as np

from tests.asking import answer, upload

SVG = "{http://www.w3.org/2000/svg}"


def picture(name, form, /, **body):
    return answer("plot", name, replace(upload(body), query=[("format", form)]))


@cache
def vega_lite_schema():
    """Altair carries the published schema, and holds every chart to it."""
    path = distribution("altair").locate_file("altair/vegalite/v6/schema/vega-lite-schema.json")
    # Its references hold brackets and bars, which a strict validator wants escaped.
    text = re.sub(
        r'(?<="\$ref": "#)(\\.|[^"])+', lambda found: quote(found[0].replace('\\"', '"')), path.read_text("utf-8")
    )
    return jsonschema_rs.Draft7Validator(json.loads(text), validate_formats=False)


def spec(name, /, **body):
    drawn = json.loads(picture(name, "vega-lite", **body))
    assert vega_lite_schema().is_valid(drawn), f"The picture of {name} breaks the schema of Vega-Lite."
    return drawn


def svg(name, /, **body):
    spec(name, **body)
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
