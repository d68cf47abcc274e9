import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.firefox import _firefox, firefox  # noqa: F401
from tests.support.world import configure

PAGE = """<!doctype html><html lang="{language}"><meta charset="utf-8"><title>Host</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<main><h1>Host</h1><messages-inbox {attributes}></messages-inbox></main>
<script src="{server}/inbox/widget.js"></script></html>"""
POLICY = "default-src 'none'; img-src data: https:; script-src {0}; connect-src {0}; require-trusted-types-for 'script'"


class HostPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Security-Policy", self.server.policy)
        self.end_headers()
        self.wfile.write(self.server.html.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def _host():
    with ThreadingHTTPServer(("127.0.0.1", 0), HostPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


class Widget:
    def __init__(self, page):
        self.page, self.element = page, page.locator("messages-inbox")
        for part in ("bell", "badge", "panel", "item"):
            setattr(self, part, page.locator(f"[part~={part}]"))
        self.titles = self.item.locator(".title")

    def open(self):
        self.bell.click()
        expect(self.panel).to_contain_text("Acme Ltd")
        return self

    def press(self, name, within=None):
        (within or self.panel).get_by_role("button", name=name, exact=True).click()

    def style(self, css):
        """As a style sheet of the host's page."""
        self.page.evaluate(
            "css => new CSSStyleSheet().replace(css).then((sheet) => { document.adoptedStyleSheets = [sheet] })", css
        )

    def tab(self, name):
        self.panel.get_by_role("tab", name=name).click()


@pytest.fixture
def host(_host, live, world):
    """Puts the widget on a page of another origin, under a policy that allows nothing else, and gives its address."""

    def host(token=None, *, language="en", server=live, attributes=""):
        attributes += f' server="{server}"' + (f' token="{token}"' if token else "")
        _host.policy = POLICY.format(server)
        _host.html = PAGE.format(server=server, attributes=attributes, language=language)
        return host.origin

    host.origin = f"http://127.0.0.1:{_host.server_port}"
    configure(allowed_origins=[host.origin], categories={"invoice": {"label": "Invoices"}})
    return host


@pytest.fixture
def embed(host, page):
    """Shows the widget in Chromium. No script may fail, or break the page's policy."""
    faults = []
    page.context.on("weberror", lambda failure: faults.append(failure.error))
    page.context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

    def embed(token=None, *, page=page, **options):
        page.goto(host(token, **options))
        return Widget(page)

    embed.origin = host.origin
    yield embed
    assert not faults


@pytest.fixture
def arrive(billing, workers):
    def arrive(*arguments, **options):
        sent = billing.send(*arguments, **options)
        workers.fan_out()
        return sent

    return arrive
