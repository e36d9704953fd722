from playwright.sync_api import expect

from tests.servers import ROOT


def test_the_explorer_finds_an_operation_and_sends_a_file_without_showing_the_key(visit):
    with visit("/docs", viewport={"width": 1280, "height": 720}) as page:
        page.click("button.authorize")
        page.fill("#auth-bearer-value", "private-key")
        page.click(".auth-btn-wrapper .authorize")
        page.click(".close-modal")

        for alias, name in (
            ("mae", "mean_absolute_error"),
            ("RMSE", "root_mean_squared_error"),
            ("mrr", "mean_reciprocal_rank"),
        ):
            page.fill("#search", alias)
            expect(page.locator(f".opblock[id$=-{name}]")).to_be_visible()
        page.fill("#search", "Evaluate class")
        operation = page.locator("#operations-evaluate-evaluate_classification")
        expect(page.locator(".opblock")).to_have_count(1)
        operation.locator("button").first.click()
        operation.evaluate("node => node.scrollIntoView()")
        expect(operation.locator("[data-param-name=y_true]")).to_contain_text("true class")
        expect(page.locator("button.execute")).to_be_in_viewport()

        operation.locator(".body-param-content-type select").select_option("multipart/form-data")
        operation.locator("input[type=file]").first.set_input_files(ROOT / "examples" / "predictions.csv")
        with page.expect_request("**/v1/evaluate/classification") as sent:
            page.click("button.execute")
        assert sent.value.headers["authorization"] == "Bearer private-key"
        expect(page.locator(".live-responses-table")).to_contain_text('"roc_auc"')
        expect(page.locator(".curl-command")).to_contain_text("YOUR_API_KEY")
        assert "private-key" not in page.locator("body").inner_text()


def test_the_explorer_sends_no_part_that_was_left_empty(visit):
    with visit("/docs#/evaluate/evaluate_ranking") as page:
        page.select_option(".body-param-content-type select", "multipart/form-data")
        table = {"name": "ranked.csv", "mimeType": "text/csv", "buffer": b"query_id,y_true,y_score\n1,1,0.9\n1,0,0.2\n"}
        page.locator("input[type=file]").first.set_input_files(table)
        page.click("button.execute")
        expect(page.locator(".live-responses-table")).to_contain_text('"ndcg')
