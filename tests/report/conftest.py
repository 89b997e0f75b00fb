"""Browsers, for the tests of the page."""

import json
import re
import shutil
import subprocess

import pytest

SEEN = """<script>
const seen = (value) => dump(`SEEN ${JSON.stringify(value)}\\n`);
addEventListener("error", (event) => seen(event.message));
</script>"""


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


@pytest.fixture
def firefox(tmp_path):
    """Open some HTML, and return what its script passes to `seen` by the time it has loaded."""
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("firefox is not on PATH")
    path, profile = tmp_path / "firefox.html", tmp_path / "profile"
    profile.mkdir()
    # Offline, so that it does not call its makers.
    settings = "browser.dom.window.dump.enabled", "browser.offline"
    (profile / "user.js").write_text("".join(f'user_pref("{each}", true);\n' for each in settings))
    flags = ["--headless", "--offline", "--profile", profile, "--screenshot", tmp_path / "page.png"]

    def open_page(html):
        path.write_text(html.replace("<body>", f"<body>{SEEN}", 1), encoding="utf-8")
        command = [program, *flags, path.as_uri()]
        run = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
        (seen,) = re.findall(r"SEEN (.*)", run.stdout)
        return json.loads(seen)

    return open_page
