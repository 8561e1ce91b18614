"""One browser for all tests of the flame graph page."""

import pytest

from harness.pages import write_profile


@pytest.fixture(scope="session")
def shared_browser():
    chromium = pytest.importorskip("harness.browser")
    if not chromium.is_installed():
        pytest.skip("needs chromium and its driver")
    browser = chromium.Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    shared_browser.set_screen()
    assert shared_browser.complaints() == []


@pytest.fixture
def show(browser, sampler, tmp_path):
    """Opens the page that a command writes."""

    def run(*command, fragment=""):
        sampler(*command, "-o", "page.html")
        browser.open(tmp_path / "page.html", fragment)

    return run


@pytest.fixture
def flame(show, tmp_path):
    def run(stacks, fragment="", **metadata):
        path = write_profile(tmp_path / "in.collapsed.gz", stacks, **metadata)
        show("flame", path, fragment=fragment)

    return run
