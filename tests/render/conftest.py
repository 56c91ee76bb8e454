"""Headless Chromium, for the pages."""

import shutil

import pytest

from pytest_arena.render.html import parts

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
NAMES = ("chromium", "chromium-browser", "google-chrome")


def find_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


@pytest.fixture(scope="module")
def browser(require):
    from playwright.sync_api import sync_playwright

    require(find_chromium(), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab):
    """Fails its test on a script error, or on a request for anything but the page's own files."""
    problems = []

    def check(request):
        is_own = request.url.startswith("file:") and "_files/" in request.url
        problems.extend([] if is_own or request.is_navigation_request() else [request])

    def note(message):  # such as what the policy blocked
        problems.extend([] if "ERR_FILE_NOT_FOUND" in message.text else [message])

    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", note)
    tab.on("request", check)

    def visit(path, fragment="", width=1280, scheme="light"):
        tab.set_viewport_size({"width": width, "height": 900})
        tab.emulate_media(color_scheme=scheme)
        tab.goto("about:blank")
        tab.goto(path.as_uri() + fragment)
        tab.wait_for_selector("header")
        return tab

    yield visit
    assert not problems


@pytest.fixture
def little_room(monkeypatch):
    """So that a few hundred samples need files beside the page."""
    monkeypatch.setattr(parts, "PART_SIZE", 2_000)
    monkeypatch.setattr(parts, "ROOM_FOR_ROWS", 5_000)
    monkeypatch.setattr(parts, "ROOM", 10_000)
