import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, server):
    """Open a page. The test fails on a script error, a breach of the page's policy, or a request to another host."""
    contexts, faults = [], []

    def open_page(path="/", url=server.url, **device):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        own = (url, f"blob:{url}", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
