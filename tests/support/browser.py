"""Chromium, and the real ASGI application on loopback over the test database."""

import asyncio
import os
from functools import cache

import pytest
from django.db import connection
from playwright.sync_api import expect, sync_playwright

from tests.support import needs
from tests.support.environment import ROOT
from tests.support.live_server import serving

NODE_MODULES = ROOT / "tests" / "node" / "node_modules"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
_NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # Emulating one costs more than drawing without.

expect.set_options(timeout=30_000)  # The limit only keeps a broken run from hanging.


def node_package(name):
    if not (NODE_MODULES / name).exists():
        needs.missing(f"{name} (npm ci --prefix tests/node)")
    return NODE_MODULES / name


def accessibility_faults(page):
    """Every violation that axe-core finds, of any impact."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((node_package("axe-core") / "axe.min.js").read_text())
    # Preloading copies style sheets inline, which the pages' policy refuses. No rule that applies here needs it.
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)")
    return {f["id"]: [node["html"] for node in f["nodes"]] for f in found}


@pytest.fixture(scope="session")
def _server_url(superuser):
    with serving() as url:
        yield url


@pytest.fixture
def live(_server_url, db, settings):
    """The server's base URL. No worker runs: the test drains the steps itself."""
    settings.BASE_URL = _server_url
    return _server_url


@pytest.fixture(scope="session")
def _driver():
    """Playwright, and the event loop that it leaves running on this thread."""
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)  # The test may yet skip, before `_playwright` takes charge of it.
    yield playwright, loop
    asyncio._set_running_loop(loop)
    playwright.stop()


@pytest.fixture(scope="module")
def _playwright(_driver):
    """The loop counts as running only in the files that need it, since `asyncio.run` refuses to start under it."""
    playwright, loop = _driver
    asyncio._set_running_loop(loop)
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Django would take the tests for async code.
    yield playwright
    connection.close()  # Under the loop Django has another connection, which would lie idle.
    del os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"]
    asyncio._set_running_loop(None)


@cache
def _launched(playwright, program):
    return playwright.chromium.launch(executable_path=program, args=_QUIET + _NO_GPU)


@pytest.fixture
def browser(_playwright, request):
    """The headless shell opens a page for a third of the work, but only the whole browser shows notifications."""
    shell = [] if request.node.get_closest_marker("notifications") else ["chromium-headless-shell"]
    return _launched(_playwright, needs.program(*shell, "chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
