import shutil

import pytest
from playwright.sync_api import sync_playwright

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It closes with each module, since Playwright's event loop would block other tests' own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("the browser tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """A tab. The test fails if a script in it raises, or if it asks for anything beyond its own file."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True, offline=True)
    context.set_default_timeout(120_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda request: (
            request.is_navigation_request() or request.url.startswith("data:") or faults.append(request.url)
        ),
    )
    yield page
    context.close()
    assert not faults
