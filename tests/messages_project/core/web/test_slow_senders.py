"""Headers and bodies have deadlines, and a large body is taken only from a caller who is authenticated."""

import asyncio
import json
import socket
import threading

import pytest
import uvicorn

from messages_project.core.web import bodies
from messages_project.launcher.postgres import free_port
from messages_project.site import asgi
from messages_project.site.management.commands import serve
from tests.support.clients import event
from tests.support.turns import CSRF_TOKEN, cookies_of
from tests.support.workers import eventually

PUBLISH, LARGE = "/api/messages/v1/publications", 100_000


class Upload:
    """A request whose body arrives only as the test says."""

    def __init__(self, path, length, **headers):
        headers = {"content-type": "application/json", "host": "localhost"} | headers
        headers |= {"content-length": str(length)} if length else {}
        self.scope = {"method": "POST", "path": path, "query_string": b"", "http_version": "1.1"}
        self.scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        self.chunks, self.times_asked = asyncio.Queue(), 0

    def give(self, chunk, *, more=False):
        self.chunks.put_nowait({"type": "http.request", "body": chunk, "more_body": more})
        return self

    async def _receive(self):
        self.times_asked += 1
        return await self.chunks.get()

    async def status(self):
        sent = asyncio.Queue()
        await asgi.application(self.scope, self._receive, sent.put)
        return sent.get_nowait()["status"]


def padded_event():
    return json.dumps(event(people=["ada"])).encode().ljust(LARGE)


@pytest.mark.parametrize("length", [9, LARGE])
def test_a_stalled_body_is_refused(billing, monkeypatch, length):
    monkeypatch.setattr(bodies, "DEADLINE_SECONDS", 0.01)
    assert asyncio.run(Upload(PUBLISH, length, authorization=f"Bearer {billing.token}").status()) == 408


FORM = {"content-type": "application/x-www-form-urlencoded", "cookie": f"messages_csrf={CSRF_TOKEN}"}


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        (PUBLISH, {}, 401),
        ("/api/messages/v1/tenants/acme/people", {"authorization": "Bearer wrong"}, 401),
        ("/api/messages/v1/providers/relay/feedback", {}, 401),
        ("/scim/v2/acme/Users", {}, 401),
        ("/inbox/preferences", FORM, 413),
        ("/admin/login/", FORM, 413),
        ("/healthz", FORM, 413),
    ],
)
def test_a_strangers_large_body_is_never_asked_for(world, path, headers, status):
    upload = Upload(path, LARGE, **headers).give(b"x" * LARGE)
    assert (asyncio.run(upload.status()), upload.times_asked) == (status, 0)


def test_of_a_strangers_chunks_only_the_first_are_taken(world):
    upload = Upload(PUBLISH, None)
    for _ in range(100):
        upload.give(b" " * 40_000, more=True)
    assert (asyncio.run(upload.status()), upload.times_asked) == (401, 2)


def test_a_large_form_is_taken_with_a_session(world):
    upload = Upload("/inbox/sign-out", LARGE, **FORM | cookies_of("ada")).give(b"padding=".ljust(LARGE, b"x"))
    assert (asyncio.run(upload.status()), upload.times_asked) == (303, 1)


@pytest.mark.parametrize("length", [LARGE, None], ids=["of a stated length", "in chunks"])
def test_stalled_uploads_hold_no_thread(billing, length):
    async def statuses():
        uploads = [Upload(PUBLISH, length, authorization=f"Bearer {billing.token}") for _ in range(20)]
        stalled = [asyncio.create_task(upload.give(padded_event()[:-1], more=True).status()) for upload in uploads]
        async with asyncio.timeout(50):
            while any(upload.times_asked < 2 for upload in uploads):
                await asyncio.sleep(0.01)
        threads_in_use = asgi._views._lanes._in_use
        for upload in uploads:
            upload.give(b" ")
        return threads_in_use, set(await asyncio.gather(*stalled))

    assert asyncio.run(statuses()) == (0, {202})


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setattr(serve, "HEADERS_SECONDS", 0.5)

    async def slow(scope, receive, send):
        await asyncio.sleep(2 * serve.HEADERS_SECONDS)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 600}
    server = uvicorn.Server(uvicorn.Config(slow, port=free_port(), http=serve.HeadersDeadline, **options))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield server.config.port
    server.should_exit = True
    thread.join(30)


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: loc"])
def test_a_connection_without_whole_headers_is_closed(port, sent):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(sent)
        assert client.recv(1000) == b""


def test_the_deadline_spares_a_slow_answer_and_holds_for_the_next_request(port):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(1000).startswith(b"HTTP/1.1 204")
        client.sendall(b"GET / HT")
        assert client.recv(1000) == b""
