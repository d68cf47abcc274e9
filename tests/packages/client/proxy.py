"""A proxy on loopback that misbehaves as a test tells it to, once for each fault."""

import json
import threading
from collections import deque
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes


def lose_the_answer(forward):
    forward()


def lose_the_request(forward):
    pass


def answer(status, body=b"<h1>Sorry</h1>", **headers):
    return lambda forward: Answer(status, {name.replace("_", "-"): value for name, value in headers.items()}, body)


def refuse(status, code, **headers):
    document = {"type": f"urn:messages:problem:{code}", "title": code, "status": status, "detail": "From the proxy."}
    return answer(status, json.dumps(document).encode(), content_type="application/problem+json", **headers)


def rewrite(change):
    """`change` edits the real answer's JSON in place."""

    def fault(forward):
        real = forward()
        change(document := json.loads(real.body))
        return real._replace(body=json.dumps(document).encode())

    return fault


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        given = self.server.faults.popleft()(self.forward) if self.server.faults else self.forward()
        if given:
            self.send_response(given.status)
            for name, value in (given.headers | {"content-length": len(given.body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(given.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request

    def forward(self):
        connection = HTTPConnection(self.server.upstream)
        try:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            real = connection.getresponse()
            return Answer(real.status, {"content-type": real.headers["Content-Type"]}, real.read())
        finally:
            connection.close()

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"
        self.faults, self.requests = deque(), []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def will(self, *faults):
        self.faults.extend(faults)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
