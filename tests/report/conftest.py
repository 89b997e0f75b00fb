"""A browser, for the tests of the page."""

import shutil

import pytest


@pytest.fixture(scope="module")
def tab():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        yield browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a result's report. Any error, or request for anything else, fails the test."""
    path, trouble = tmp_path / "report.html", []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "request": lambda request: (
            request.url.startswith(tmp_path.as_uri()) or trouble.append(request.url)
        ),
    }

    def open_report(result):
        result.to_html(path)
        tab.emulate_media(media="screen", color_scheme="light")
        tab.set_viewport_size({"width": 390, "height": 800})
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []
