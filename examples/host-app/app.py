"""A small web app that signs a user in and embeds the Messages widget. See docs/how-to/embedders/widget.md.

It needs only Python. Its sign-in asks for no password: that is the part which your own app already has.
"""

import json
import os
import secrets
import sys
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import Request, urlopen

HERE = Path(__file__).parent
PORT = int(os.environ.get("PORT", "3000"))
SERVER = os.environ.get("MESSAGES_URL", "http://127.0.0.1:8000").rstrip("/")
# It can sign anyone in, so it never leaves this process.
TOKEN = os.environ.get("MESSAGES_TOKEN") or sys.exit("Set MESSAGES_TOKEN to `messages token --publisher orchard`.")

HOME = f"http://localhost:{PORT}/"
POLICY = f"default-src 'self'; script-src 'self' {SERVER}; connect-src 'self' {SERVER}; img-src 'self' https:"
FILES = {"/app.js": "text/javascript", "/push.js": "text/javascript", "/app.css": "text/css"}
USERS = {"ada": "Ada Lovelace", "grace": "Grace Hopper"}
SAMPLES: dict[str, dict[str, Any]] = {
    "comment.created": {
        "title": "Alan commented on Spring planting",
        "body": "Could we move the pears up a week?",
        "actor": {"id": "alan", "name": "Alan Turing"},
    },
    "invoice.overdue": {
        "title": "Invoice 1042 is overdue",
        "body": "It was due on 1 December, for 1,280 euros.",
        "actions": [{"label": "Pay now", "url": f"{HOME}#pay"}, {"label": "View invoice", "url": f"{HOME}#invoice"}],
    },
    "security.alert": {"title": "New sign-in from Lisbon", "body": "If this was not you, change your password."},
}

sessions: dict[str, str] = {}


def call_messages(method: str, path: str, body: object) -> Any:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = Request(f"{SERVER}/api/messages/v1{path}", json.dumps(body).encode(), headers, method=method)
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def sign_in_to_messages(user: str, next: str | None = None) -> Any:
    """Gives a `token` for the widget, and a one-time `url` for the full inbox."""
    return call_messages("POST", "/tenants/orchard/sign-in", {"person": user, "next": next})


def notify(user: str, type: str) -> None:
    data = {**SAMPLES[type], "url": f"{HOME}#{type}", "audience": {"people": [user]}}
    event = {"specversion": "1.0", "source": "/orchard", "id": secrets.token_hex(), "tenant": "orchard", "type": type}
    call_messages("POST", "/publications", {**event, "data": data})


def page(file: str, **values: str) -> str:
    return Template((HERE / file).read_text("utf-8")).substitute({key: escape(text) for key, text in values.items()})


class App(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            self.route()
        except HTTPError as error:
            self.answer(502, "text/plain", f"Messages refused: {error.read().decode()}")
        except URLError as error:
            self.answer(502, "text/plain", f"Messages does not answer at {SERVER}: {error.reason}")

    do_POST = do_GET

    def route(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("orchard_session")
        session = cookie.value if cookie else ""
        user = sessions.get(session)

        match self.command, url.path:
            case "POST", _ if self.headers.get("Origin") != f"http://{self.headers.get('Host')}":
                self.answer(403, "text/plain", "Only this app's own pages may post to it.")
            case "GET", path if path in FILES:
                self.answer(200, FILES[path], (HERE / path[1:]).read_text("utf-8"))
            case "GET", "/messages-worker.js":
                # A service worker must come from the app's own origin.
                self.answer(200, "text/javascript", f'importScripts("{SERVER}/inbox/push-worker.js");')
            case "POST", "/sign-in" if query.get("user") in USERS:
                user, session = query["user"], secrets.token_urlsafe()
                call_messages("PUT", f"/tenants/orchard/people/{user}", {"name": USERS[user]})
                sessions[session] = user
                target = sign_in_to_messages(user, query["next"])["url"] if query.get("next") else "/"
                self.redirect(target, {"Set-Cookie": f"orchard_session={session}; HttpOnly; SameSite=Lax"})
            case "GET", "/" | "/activity" | "/notifications" if not user:
                self.answer(200, "text/html", page("sign-in.html", query=url.query))
            case _ if not user:
                self.answer(401, "text/plain", "Sign in first.")
            case "GET", "/":
                self.answer(200, "text/html", page("home.html", server=SERVER, name=USERS[user]))
            case "GET", "/activity":
                self.answer(200, "text/html", page("activity.html", server=SERVER))
            case "POST", "/messages-token":
                self.answer(200, "text/plain", sign_in_to_messages(user)["token"])
            case "GET", "/notifications":
                self.redirect(sign_in_to_messages(user, query.get("next"))["url"])
            case "POST", "/notify" if query.get("type") in SAMPLES:
                notify(user, query["type"])
                self.answer(200, "text/plain", "Published.")
            case "POST", "/sign-out":
                del sessions[session]
                # Or this browser's next user could still read their inbox, on the pages or in another tab's bell.
                call_messages("POST", "/tenants/orchard/sign-out", {"person": user})
                self.redirect("/")
            case _:
                self.answer(404, "text/plain", "Not found.")

    def redirect(self, target: str, headers: dict[str, str] | None = None) -> None:
        self.answer(303, "text/plain", "", {"Location": target, **(headers or {})})

    def answer(self, status: int, content_type: str, text: str, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        usual = {"Content-Type": f"{content_type}; charset=utf-8", "Content-Security-Policy": POLICY}
        for name, value in {**usual, "Cache-Control": "no-store", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), App) as server:
        print(f"Orchard is at {HOME}", flush=True)
        server.serve_forever()
