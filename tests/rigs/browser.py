"""Headless Chromium, the one on PATH."""

import pytest

from tests.rigs.needs import need_program

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = need_program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Opens a file with no network. Any error, dialog or request for another file fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_file(path, viewport=DESKTOP):
        page = context.new_page()
        page.set_viewport_size(viewport)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert not trouble
