import json
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.servers import ROOT

EXAMPLE = ROOT / "app" / "scoreline" / "server" / "web" / "example.csv"
MARKUP = "<img src=x onerror=a()>"


def settled(page):
    page.wait_for_selector("#output[aria-busy=false]", state="attached")
    return page


def choose(page, text, name="rows.csv"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/vnd.ms-excel", "buffer": text.encode()})
    return settled(page)


def card(page, key):
    return page.locator(f"[data-metric={key}]")


def cells(page):
    return [int(page.text_content(f"[data-cell={name}] strong")) for name in ("tn", "fp", "fn", "tp")]


def test_the_example_by_keyboard(page, client):
    table = pd.read_csv(EXAMPLE)
    page.get_by_role("link", name="Scoreline").focus()
    for key in ["Tab"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#file-name")).to_have_text("example.csv")
    settled(page)
    reply = client.post(
        "/v1/evaluate/classification?interval=true&baseline=true&group_by=region",
        files={"data": ("example.csv", EXAMPLE.read_bytes())},
    ).json()
    for key in ("accuracy", "f1", "roc_auc", "log_loss"):
        result = reply["metrics"][key]
        expect(card(page, key).locator(".value")).to_have_text(f"{result['value']:.3f}")
        expect(card(page, key)).to_contain_text(f"{result['interval']['low']:.3f} to {result['interval']['high']:.3f}")
        expect(card(page, key)).to_contain_text(f"Baseline {result['baseline']:.3f}")
    expect(page.locator("figure img")).to_have_count(6)
    assert all(
        page.locator("figure img").evaluate_all("all => Promise.all(all.map(i => i.decode().then(() => i.width)))")
    )

    for _ in range(7):
        page.press("#slider", "ArrowLeft")
    assert cells(page) == metrics.confusion_matrix(table.y_true, table.y_score >= 0.43).ravel().tolist()

    ranked = sorted(reply["groups"], key=lambda group: group["metrics"]["recall"]["value"])
    for order in (ranked, ranked[::-1]):
        page.get_by_role("button", name="Recall", exact=True).press("Enter")
        expect(page.locator("#slices tbody th")).to_have_text([group["key"]["region"] for group in order])

    page.press("#apply", "Enter")
    expect(card(page, "f1").locator(".value")).to_have_text(
        f"{metrics.f1_score(table.y_true, table.y_score >= 0.43):.3f}"
    )


def test_markup_stays_text_and_the_copied_command_runs(page, program, tmp_path):
    name, text = """it's "a"; $(b),c.csv""", f"it's $true,pred\n{MARKUP},{MARKUP}\n{MARKUP},cat\ncat,cat\ndog,dog\n"
    choose(page, text, name)
    expect(card(page, "accuracy").locator(".value")).to_have_text("0.750")
    page.get_by_label("Slice by").select_option("pred")
    expect(page.locator("#slices tbody th")).to_have_text([MARKUP, "cat", "dog"])
    settled(page)
    assert page.locator("img[src=x]").count() == 0
    with page.expect_download() as download:
        page.locator("[data-plot=confusion_matrix]").get_by_text("Download").click()
    assert "&lt;img src=x onerror=a()&gt;" in download.value.path().read_text()

    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    program("curl")
    (tmp_path / name).write_text(text)
    command = page.evaluate("navigator.clipboard.readText()") + " --noproxy '*'"
    printed = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(printed)["metrics"]["accuracy"]["value"] == 0.75


def test_an_error_stands_beside_its_cause_with_a_way_out(page):
    choose(page, "actual,forecast\n0,0.5\n2.5,\n3.5,3\n4.5,4\n")
    expect(page.get_by_label("Task", exact=True)).to_have_value("Regression")
    expect(page.get_by_label("Predicted value")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".field:has(#field-y_pred) .problem")).to_contain_text("missing")
    page.get_by_text("Leave those rows out").click()
    expect(card(page, "mean_absolute_error").locator(".value")).to_have_text("0.500")
    expect(page.locator("#counts")).to_contain_text("1 left out")
    expect(card(page, "mean_absolute_percentage_error").locator(".warning").first).to_contain_text("MAPE has no value")

    choose(page, "PAR1\x15 cut short", "rows.parquet")
    expect(page.locator("#file-problem")).to_contain_text("Parquet")
    expect(page.locator("#results")).to_be_hidden()

    choose(page, "Dear reader\nThis is no table\n", "letter.txt")
    expect(page.locator("#general-problem")).to_contain_text("No column holds numbers")


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("y_true,y_score\n1,0.2\n0,oops\n1,0.7\n", "y_score"),
        ("actual,forecast\n1.5,0.2\n2.5,oops\n3.5,0.7\n", "y_pred"),
        ("actual,forecast\n1.5,0.2\noops,0.5\n3.5,0.7\n", "y_true"),
    ],
)
def test_a_stray_word_among_numbers_is_pointed_out(page, text, field):
    expect(choose(page, text).locator(f".field:has(#field-{field}) .problem")).to_contain_text("oops")


def test_decision_values_get_a_threshold_and_the_positive_class_is_asked_for(page):
    choose(page, "truth,score\ncat,-2\ndog,3\ncat,1\ndog,-1\ndog,2\n")
    expect(page.locator("#general-problem")).to_contain_text("Positive class")
    page.get_by_label("Positive class").select_option("dog")
    expect(card(page, "accuracy").locator(".value")).to_have_text("0.600")
    page.fill("#field-threshold", "1.5")
    page.keyboard.press("Enter")
    expect(card(page, "accuracy").locator(".value")).to_have_text("0.800")


def test_it_asks_for_a_key_and_keeps_it_out_of_the_command(visit, serve):
    with visit(url=serve(api_keys="open-sesame-0123456789").url) as page:
        page.set_input_files("#file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"y_true,y_pred\n0,0\n1,0\n"})
        for key, reason in (("wrong", "Ask whoever runs it"), ("open-sesame-0123456789", "not accepted")):
            expect(page.locator("dialog[open]")).to_contain_text(reason)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        expect(card(page, "accuracy").locator(".value")).to_have_text("0.500")
        expect(card(page, "precision").locator(".warning").first).to_contain_text("undefined")
        assert "$SCORELINE_KEY" in page.text_content("#curl")
        assert "sesame" not in page.content()


def test_a_dropped_file_fits_a_dark_phone(visit):
    with visit(viewport={"width": 360, "height": 740}, color_scheme="dark", is_mobile=True) as page:
        text = (
            "obs,pred_a,pred_b,pred_c,fold\n"
            + "a,.7,.2,.1,1\nb,.2,.5,.3,1\nc,.5,.1,.4,1\na,.6,.2,.2,2\nb,.1,.8,.1,2\nc,0,0,1,2\n"
        )
        dropped = page.evaluate_handle(
            "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.csv')); return d }", text
        )
        with page.expect_response("**/plots/roc_curve") as plot:
            page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        assert plot.value.ok
        expect(settled(page).locator("[data-metric=accuracy] .value")).to_have_text("0.833")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"


PROPOSALS = [
    (
        "id,churn,churn_prob\n1,no,.2\n2,yes,.7\n",
        "classification",
        {"y_true": "churn", "y_score": "churn_prob", "pos_label": "yes"},
    ),
    (
        "qid,doc,grade,score\n1,a,0,.3\n1,b,2,.1\n",
        "ranking",
        {"query_id": "qid", "y_true": "grade", "y_score": "score"},
    ),
    ("species,cluster\na,0\nb,1\nb,1\n", "clustering", {"y_true": "species", "y_pred": "cluster"}),
    ("latency\n1.5\n2.5\n4\n", "statistics", {"x": "latency"}),
]


def test_the_task_and_columns_are_proposed(page):
    for text, task, fields in PROPOSALS:
        command = choose(page, text).text_content("#curl")
        assert f"/v1/evaluate/{task}" in command
        assert fields.items() <= json.loads(command.partition("request=")[2].rstrip("'")).items()
        expect(page.locator(".problem")).to_have_count(0)


def test_a_repeated_subject_gives_the_ranges_of_the_api(page, client):
    text = "patient,y_true,y_pred\n" + "".join(f"{row % 40},{row % 2},{row % 5 // 3}\n" for row in range(200))
    choose(page, text)
    page.get_by_label("Repeated subject").select_option("patient")
    reply = client.post("/v1/metrics/accuracy?interval=true&unit=patient", files={"data": ("rows.csv", text)})
    expect(card(page, "accuracy")).to_contain_text("{low:.3f} to {high:.3f}".format(**reply.json()["interval"]))
    expect(settled(page).locator(".problem")).to_have_count(0)


def test_the_explorer_sends_a_request_offline(visit):
    with visit("/docs") as page:
        page.click("[data-tag=evaluate]")
        page.locator("#operations-evaluate-evaluate_classification button").first.click()
        page.click("button.execute")
        expect(page.locator(".live-responses-table")).to_contain_text('"roc_auc"')


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_carry_a_strict_policy(client, path):
    policy = client.get(path).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
