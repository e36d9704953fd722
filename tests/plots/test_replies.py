import io
import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import altair
import numpy as np
import pytest
import vl_convert
from PIL import Image

from scoreline.core.catalogue import METRICS, find_scorer
from scoreline.core.errors import Refusal
from scoreline.schemas.plots import Appearance
from scoreline.schemas.requests import example_of
from scoreline.service.verbs.plot import FORMATS
from scoreline.writers.plots.gallery import pictured
from scoreline.writers.plots.look import FONT, THEMES, Look
from scoreline.writers.plots.renderer import as_svg
from scoreline.writers.plots.scene import Figure, Scene, View, empty_panel, frame
from tests.plots.drawing import SVG, multiclass, picture, spec, svg, texts
from tests.servers import ROOT

BODY = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}
MARKUP = "<b a='{x}'>&\"\\]"


@pytest.mark.parametrize("name", [metric.name for metric in pictured()])
def test_every_plot_renders_its_example(name):
    root = svg(name, **example_of(find_scorer(name).metric), title="Mine")
    assert "Mine" in texts(root)
    assert "Nothing to draw" not in " ".join(texts(root))
    assert not any("NaN" in value for node in root.iter() for value in node.attrib.values())


def test_altair_reads_a_specification():
    assert altair.Chart.from_dict(spec("roc_curve", **BODY)).to_dict()["title"]["subtitle"][0].startswith("n = 4")


def test_every_metric_is_drawn_across_groups_or_refused_with_a_reason():
    drawn = 0
    for metric in METRICS:
        try:
            drawn += "$schema" in spec(
                metric.name, **example_of(metric), group_by={"g": list("aaabbb")}, interval=False
            )
        except Refusal as refused:
            assert refused.code in ("no_plot", "length_mismatch", "conflict"), metric.name  # noqa: PT017
    assert drawn > len(METRICS) / 2


def test_the_three_formats_are_one_picture(client):
    replies = {form: client.post(f"/v1/plots/roc_curve?format={form}", json={**BODY, "zoom": 2}) for form in FORMATS}
    assert [reply.headers["content-type"] for reply in replies.values()] == [
        "image/svg+xml",
        "image/png",
        "application/json",
    ]
    assert vl_convert.vegalite_to_svg(replies["vega-lite"].text) == replies["svg"].text
    root = svg("roc_curve", **BODY)
    assert Image.open(io.BytesIO(replies["png"].content)).size == (
        2 * int(root.get("width")),
        2 * int(root.get("height")),
    )


def test_a_table_takes_the_format_among_its_other_parameters(client):
    table = {"content": "truth,p\n0,0.1\n1,0.9\n", "headers": {"content-type": "text/csv"}}
    reply = client.post("/v1/plots/roc_curve?y_true=truth&y_score=p&theme=dark", **table)
    assert "AUC 1.000" in reply.text
    assert reply.headers["content-security-policy"] == "default-src 'none'; sandbox"
    assert client.post("/v1/plots/roc_curve?y_true=truth&format=png&y_score=p", **table).content.startswith(b"\x89PNG")


@pytest.mark.parametrize("query", ["format=gif", "format=svg&format=png", "width=1", "widht=300"])
def test_a_wrong_parameter_is_named(client, query):
    reply = client.post(f"/v1/plots/roc_curve?{query}", json=BODY)
    assert (reply.status_code, reply.json()["field"]) == (422, query.partition("=")[0])


@pytest.mark.parametrize(
    ("name", "key"),
    [("roc_curve", None), ("confusion_matrix", None), ("roc_curve", "text"), ("f1", "text"), ("f1", "time")],
)
def test_users_text_stays_text(name, key):
    body = {**multiclass([MARKUP, "__proto__", "constructor", "a\x00\u202eb"], rows=48), "title": MARKUP}
    if key:
        body["group_by"] = {MARKUP: [MARKUP] * 24 + ["toString"] * 24}
    if key == "time":
        body["group_by"]["day"] = ["2026-01-01", "2026-01-02", "2026-01-03"] * 16
    root = svg(name, **body)
    assert sum(MARKUP in text for text in texts(root)) >= 2
    assert {node.tag.removeprefix(SVG) for node in root.iter()} <= {"svg", "g", "rect", "path", "line", "text", "tspan"}

    def check(node):
        for place in ("signal", "expr", "test", "update", "field", "as", "name"):
            assert "<b" not in json.dumps(node.get(place))
        return node

    json.loads(json.dumps(vl_convert.vegalite_to_vega(spec(name, **body))), object_hook=check)


@pytest.mark.parametrize(
    ("name", "title"), [("calibration_curve", "constructor"), ("confusion_matrix", "if"), ("accuracy", "\\")]
)
def test_a_word_of_javascript_is_a_name_like_any_other(name, title):
    words = ["constructor", "if", "\\", "datum.x"]
    said = texts(svg(name, **BODY, title=title, group_by={title: words}))
    assert [said.count(word) for word in words] == [1 + (word == title) for word in words]


@pytest.mark.parametrize("name", ["roc_auc", "calibration_curve", "confusion_matrix"])
@pytest.mark.parametrize("keys", [["a", "valueOf"], ["2026-01-01", "2026-01-02"]])
def test_a_model_may_have_any_name_that_an_object_of_javascript_has(name, keys):
    words = ["constructor", "__proto__", "toString", "hasOwnProperty", "__defineGetter__", "if"]
    models = [{"name": word, "y_score": BODY["y_score"]} for word in words]
    body = {"y_true": BODY["y_true"], "models": models, "group_by": {"g": keys * 2}, "interval": False}
    said = " ".join(texts(svg(name, **body)))
    assert [word for word in words if word not in said] == []
    for step in (
        step for data in vl_convert.vegalite_to_vega(spec(name, **body))["data"] for step in data.get("transform", ())
    ):
        assert "constructor" not in json.dumps(step)


@pytest.mark.parametrize("keys", [[], ["toString"], ["toString", "valueOf"]])
def test_a_drifting_column_or_its_values_may_have_such_names(keys):
    words = ["constructor", "__proto__", "if"]
    rows = [dict.fromkeys([*words, *keys], word) for word in words * 20]
    said = " ".join(
        texts(svg("drift_report", rows=rows, reference=rows, x=words, **({"group_by": keys} if keys else {})))
    )
    assert [word for word in words if word not in said] == []


@pytest.mark.parametrize("word", ["constructor", "if", "toString"])
def test_a_word_of_javascript_may_be_a_whole_line_of_a_subtitle(word):
    scene = Scene([View(None, {}, 4, [SimpleNamespace(fields=dict)])], [], None, None, [], Look(THEMES["light"]))
    figure = Figure("Title", [empty_panel("", {"width": 200, "height": 200}, scene.look)], notes=[word])
    assert f">{word}</tspan>".encode() in as_svg(json.dumps(frame(figure, scene)).encode())


def test_drawn_text_stays_out_of_the_log(server):
    labels = ["बिल्ली", "猫", "\U00013000"]
    server.client.post(
        "/v1/plots/confusion_matrix?format=png", json={"y_true": labels, "y_pred": labels}
    ).raise_for_status()
    assert server.log().isascii()


def test_no_metric_has_an_option_that_a_picture_takes_for_its_own():
    assert not {name for metric in METRICS for name in metric.options} & {*Appearance.model_fields, "format"}


def test_the_dark_theme_is_dark():
    assert (
        np.asarray(Image.open(io.BytesIO(picture("roc_curve", "png", **BODY, theme="dark"))).convert("L")).mean() < 60
    )


def test_a_machine_with_no_fonts_draws_letters_of_the_measured_width(tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    word = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="40">'
        f'<text y="30" font-size="20" font-family="{FONT}">illicit little fill</text></svg>'
    )
    script = "import sys; from scoreline.writers.plots.renderer import as_png; "
    script += "sys.stdout.buffer.write(as_png(sys.argv[1].encode(), 1))"
    bare = {**os.environ, "FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    drawn = subprocess.run([sys.executable, "-c", script, word], env=bare, cwd=ROOT, capture_output=True, check=True)
    ink, expected = (Image.open(io.BytesIO(png)).getbbox() for png in (drawn.stdout, vl_convert.svg_to_png(word)))
    assert ink == pytest.approx(expected, abs=2)


def test_the_renderer_fetches_nothing():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        remote = {"data": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/rows.json"}, "mark": "point"}
        with pytest.raises(RuntimeError, match="PermissionError"):
            as_svg(json.dumps(remote).encode())
        with pytest.raises(BlockingIOError):
            listener.accept()
