"""Debian's Chromium, driven by Playwright."""

import shutil

import pytest

from support import TIMEOUT

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def window(browser):
    """A browser profile of the test's own, in which to open pages."""
    context = browser.new_context(viewport={"width": 1280, "height": 860})
    context.set_default_timeout(TIMEOUT * 1000)
    yield context
    context.close()


@pytest.fixture
def screenshot(tmp_path):
    """Saves a page under pytest's temporary folder, for a person to look at."""
    return lambda page, name: page.screenshot(path=tmp_path / f"{name}.png")


@pytest.fixture
def expect(browser):
    """Playwright's waiting assertion. Stacks without Playwright still import the test files."""
    from playwright.sync_api import expect

    return expect
