from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def visit(program, server):
    """Open a page. It fails on a script error, a breach of the page's policy, or a request to another host."""
    program_path = program("chromium", "chromium-browser", "google-chrome")

    @contextmanager
    def open_page(path="/", url=server.url, **device):
        faults, own = [], (url, f"blob:{url}", "data:")
        with browser.new_page(permissions=["clipboard-read", "clipboard-write"], **device) as page:
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(url + path)
            yield page
        assert not faults

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program_path, args=["--disable-gpu", "--disable-quic"])
        yield open_page


@pytest.fixture(scope="module")
def page(visit):
    """One page for the tests that bring a file, as a user would keep it. Opening one costs more than they do."""
    with visit() as shared:
        yield shared
