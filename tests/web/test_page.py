"""What only a browser can show. tests/report holds what the page says for each kind of file."""

import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.servers import ROOT

EXAMPLE = pd.read_csv(ROOT / "app" / "scoreline" / "server" / "web" / "example.csv")
MARKUP = "<img src=x onerror=a()>"
LABELS = "y_true,y_pred\n0,0\n1,0\n"


def choose(page, text, name="rows.csv"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/vnd.ms-excel", "buffer": text.encode()})


def drop(page, text):
    script = "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.csv')); return d }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(script, text)})


def figure(page, key):
    return page.locator(f"#output[aria-busy=false] [data-metric={key}] .value")


def copied_command_writes(page, folder):
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(["sh", "-c", f"export no_proxy='*'; {command}"], cwd=folder, check=True)
    return (folder / "report.html").read_text()


def test_the_example_takes_one_upload_a_change_and_its_report_can_be_sent_on(visit, program, tmp_path):
    program("curl")
    with visit(viewport={"width": 1280, "height": 800}) as page:
        uploads = []
        page.on("request", lambda request: request.method == "POST" and uploads.append(request.url))
        page.press("#example", "Enter")
        expect(figure(page, "roc_auc")).to_have_text(f"{metrics.roc_auc_score(EXAMPLE.y_true, EXAMPLE.y_score):.3f}")
        expect(page.locator("[data-topic=comparison]")).to_contain_text("“y_score” beats “old_score”")
        widths = page.locator("figure img").evaluate_all("all => Promise.all(all.map(i => i.decode().then(() => 1)))")
        assert len(widths) == 4
        assert page.locator(".scroller").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")

        areas = EXAMPLE.groupby("region").apply(lambda rows: metrics.roc_auc_score(rows.y_true, rows.y_score))
        for is_ascending in (True, False):
            page.locator(".slices").get_by_role("button", name="ROC AUC").click()
            expect(page.locator(".slices tbody th")).to_have_text(list(areas.sort_values(ascending=is_ascending).index))
        with page.expect_download() as picture:
            page.locator("figure a").first.click()
        assert picture.value.suggested_filename.endswith(".svg")
        assert "False positive rate" in picture.value.path().read_text()

        page.fill("#field-threshold", "0.42")
        page.keyboard.press("ArrowUp")
        recall = f"{metrics.recall_score(EXAMPLE.y_true, EXAMPLE.y_score >= 0.43):.3f}"
        expect(figure(page, "recall")).to_have_text(recall)
        expect(page.locator("#field-threshold")).to_be_focused()
        assert len(uploads) == 2

        page.locator(".matrix button").nth(2).click()
        missed = EXAMPLE.y_score[(EXAMPLE.y_true == 1) & (EXAMPLE.y_score < 0.43)]
        expect(page.locator("#rows td").first).to_have_text(f"{missed.idxmin() + 1:,}")
        page.keyboard.press("Escape")
        expect(page.locator(".matrix button").nth(2)).to_be_focused()

        page.goto(page.url + "docs")
        page.go_back()
        expect(figure(page, "recall")).to_have_text(recall)

        with page.expect_download() as download:
            page.click("#download")
        assert download.value.path().read_text() == copied_command_writes(page, tmp_path)


def test_markup_stays_text_and_any_file_name_can_be_copied(page, program, tmp_path):
    program("curl")
    name, text = """it's "a"; $(b),c.csv""", f"it's $true,pred\n{MARKUP},{MARKUP}\n{MARKUP},cat\ncat,cat\ndog,dog\n"
    choose(page, text, name)
    expect(figure(page, "accuracy")).to_have_text("0.750")
    expect(page.locator(".matrix tbody th").first).to_have_text(f"Truly {MARKUP}")
    assert page.locator("img[src=x]").count() == 0
    (tmp_path / name).write_text(text)
    assert ">0.750<" in copied_command_writes(page, tmp_path)
    (tmp_path / name).write_text("other,columns\n1,2\n")
    with pytest.raises(subprocess.CalledProcessError):
        copied_command_writes(page, tmp_path)
    page.locator(".matrix button").nth(1).click()
    expect(page.locator("#rows tbody")).to_contain_text(MARKUP)
    page.keyboard.press("Escape")


def test_an_old_workbook_is_told_as_such(page):
    page.set_input_files("#file", {"name": "a.xls", "mimeType": "", "buffer": b"\xd0\xcf\x11\xe0" + bytes(99)})
    expect(page.locator("#problem")).to_contain_text("Save it as .xlsx")


def test_a_second_file_that_is_dropped_joins_the_first(page):
    choose(page, "id,predicted\na,cat\nb,cat\nc,dog\nd,dog\n")
    expect(page.locator("#settings")).to_be_visible()
    drop(page, "key,actual\nd,dog\nc,dog\nb,dog\na,cat\n")
    expect(figure(page, "accuracy")).to_have_text("0.750")
    page.get_by_label("Remove a.csv").click()
    expect(page.locator("#file-name")).to_have_text("rows.csv")


def test_verdicts_and_a_matrix_of_ten_classes_fit_a_phone(visit):
    with visit(viewport={"width": 360, "height": 640}, is_mobile=True) as page:
        rows = (f"class {row % 10},class {row % 10 if row % 3 else row % 7},{'ab'[row % 4 > 0]}" for row in range(900))
        choose(page, "\n".join(["y_true,y_pred,site", *rows]))
        expect(page.locator(".slices, .matrix")).to_have_count(2)
        assert page.locator(".scroller").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")


def test_nothing_stale_stays_and_a_lost_upload_can_be_tried_again(page):
    choose(page, LABELS)
    expect(figure(page, "accuracy")).to_have_text("0.500")
    held = []
    page.route("**/page", lambda route: held.append(route))
    with page.expect_request("**/page"):
        choose(page, "y_true,y_pred\n0,0\n1,1\n", "second.csv")
    expect(page.locator(".report, #settings:visible, #download:visible")).to_have_count(0)
    held[0].abort()
    expect(page.locator("#problem")).to_contain_text("could not be sent")
    page.unroute("**/page")
    page.get_by_role("button", name="Try again").click()
    expect(figure(page, "accuracy")).to_have_text("1.000")


def test_it_asks_for_a_key_and_keeps_it_out_of_the_command(visit, serve):
    with visit(url=serve(api_keys="open-sesame-0123456789").url) as page:
        choose(page, LABELS)
        for key, reason in (("wrong", "Ask whoever runs it"), ("open-sesame-0123456789", "not accepted")):
            expect(page.locator("dialog[open]")).to_contain_text(reason)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        expect(figure(page, "accuracy")).to_have_text("0.500")
        page.click("#copy")
        expect(page.locator("#curl")).to_contain_text("$SCORELINE_KEY")
        assert "sesame" not in page.content()


def test_a_question_about_a_dropped_file_is_in_view_on_a_dark_phone(visit):
    with visit(viewport={"width": 360, "height": 640}, color_scheme="dark", is_mobile=True) as page:
        drop(page, "actual,forecast,site\n0,0.5,a\n2.5,,a\n3.5,3,b\n4.5,4,b\n")
        expect(page.locator(".marked")).to_be_in_viewport(ratio=1)
        page.get_by_label("Leave those rows out").check()
        expect(figure(page, "mean_absolute_error")).to_have_text("0.500")
        expect(page.get_by_label("Leave those rows out")).to_be_focused()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_carry_a_strict_policy(client, path):
    policy = client.get(path).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
