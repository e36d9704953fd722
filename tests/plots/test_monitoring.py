import numpy as np
import pytest

from tests.plots.drawing import spec, svg, texts

DAYS = np.arange(1200) // 300
DATES = [f"2026-03-0{day + 1}" for day in DAYS]


def table():
    rng = np.random.default_rng(0)
    columns = {"day": DATES, "<b>age": rng.normal(size=1200) + 2 * (DAYS == 3), "plan": rng.choice(["a", "b"], 1200)}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"rows": rows, "reference_where": {"day": DATES[0]}}


def test_both_distributions_are_drawn_with_the_drifted_column_first():
    drawn = spec("drift_report", **table())
    numbers, categories = (panel["data"]["values"] for panel in drawn["concat"])
    for side, rows in (("Reference", DAYS == 0), ("Current", DAYS > 0)):
        plans = np.array([row["plan"] for row in table()["rows"]])[rows]
        shares = {cell["label"]: cell["share"] for cell in categories if cell["side"] == side}
        assert shares == pytest.approx({plan: np.mean(plans == plan) for plan in "ab"})
        # The last point only closes the last step.
        assert sum([cell["share"] for cell in numbers if cell["side"] == side][:-1]) == pytest.approx(1)
    titles = [text for text in texts(svg("drift_report", **table())) if ": 0." in text]
    assert [(title.partition(":")[0], title.endswith("drifted")) for title in titles] == [
        ("<b>age", True),
        ("plan", False),
    ]


@pytest.mark.parametrize(
    ("x", "reference"),
    [
        ([None], [None]),
        ([3, 3], [3]),
        ([1, None], [None]),
        ([1e-300, 1e300], [-1e300, 0]),
        (list(map(str, range(99))), ["a"]),
    ],
)
def test_odd_columns_still_have_a_picture(x, reference):
    assert "Reference" in texts(svg("psi", x=x, reference=reference))


def test_groups_give_a_cell_for_each_column_and_period():
    cells = spec("drift_report", **table(), group_by="day")["data"]["values"]
    assert len(cells) == 6
    assert [(cell["step"], cell["column"]) for cell in cells if cell["drifted"]] == [("2026-03-04", "<b>age")]


@pytest.mark.parametrize("keys", [DATES, list("abcd" * 300)], ids=["time", "rows"])
def test_an_estimate_is_never_drawn_as_a_value(keys):
    rng, keys = np.random.default_rng(0), np.array(keys)
    scores = rng.random(1200)
    truth = np.where(keys == keys[-1], None, (rng.random(1200) < scores) * 1)
    body = {"y_true": truth, "y_score": scores, "group_by": {"g": keys}, "estimate": True}
    drawn = spec("accuracy", **body)
    *measured, estimated = drawn["data"]["values"]
    assert estimated["value"] is None
    assert estimated["estimate_low"] < estimated["estimate"] < estimated["estimate_high"]
    assert not any("estimate" in row for row in measured)
    (diamonds,) = (layer for layer in drawn["layer"] if layer["mark"].get("shape") == "diamond")
    assert {channel.get("field") for channel in diamonds["encoding"].values()} & {"estimate", "value"} == {"estimate"}
    assert any("are estimates" in text for text in texts(svg("accuracy", **body)))
