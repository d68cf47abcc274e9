"""Chromium, and the real ASGI application on loopback over the test database."""

import os
import threading

import pytest
import uvicorn
from django.db import connection
from playwright.sync_api import expect, sync_playwright

from messages_project.launcher.postgres import free_port
from tests.support import needs
from tests.support.environment import ROOT
from tests.support.workers import eventually

NODE_MODULES = ROOT / "tests" / "node" / "node_modules"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]

expect.set_options(timeout=30_000)  # The limit only keeps a broken run from hanging.


def node_package(name):
    if not (NODE_MODULES / name).exists():
        needs.missing(f"{name} (npm ci --prefix tests/node)")
    return NODE_MODULES / name


def accessibility_faults(page):
    """What axe-core finds serious or critical."""
    page.evaluate((node_package("axe-core") / "axe.min.js").read_text())
    found = page.evaluate("axe.run().then(results => results.violations)")
    return {f["id"]: [node["html"] for node in f["nodes"]] for f in found if f["impact"] in ("serious", "critical")}


@pytest.fixture(scope="session")
def _server_url(superuser):
    port = free_port()
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config("messages_project.site.asgi:application", port=port, **options))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield f"http://127.0.0.1:{port}"
    server.should_exit = True
    thread.join(30)


@pytest.fixture
def live(_server_url, db, settings):
    """The server's base URL. No worker runs: the test drains the steps itself."""
    settings.BASE_URL = _server_url
    return _server_url


@pytest.fixture(scope="module")
def browser():
    chromium = needs.program("chromium", "chromium-browser", "google-chrome")
    # Playwright keeps an event loop on this thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        # Under that loop Django has another connection, which would lie idle until the next browser.
        connection.close()
    del os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"]


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
